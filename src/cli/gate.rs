//! `--baseline`, and how `run` and `merge` end.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::MOST_LISTED;
use crate::console::{self, BAD, DOUBT, FAINT, GOOD, aside, paint, say};
use crate::exit::Exit;
use crate::gate::{self, Ruling, Standing};
use crate::report::baseline::Baseline;
use crate::report::views::github;
use crate::report::{Output, Report, Trial, terminal};
use crate::run::Finished;
use crate::text;

/// Where a baseline goes when a run that fails the gate, or a narrower one, has replaced it.
const REPLACED: &str = "replaced-baseline.json";

#[derive(clap::Args)]
#[group(id = "gate")]
pub struct Args {
    /// Fail only on what is worse than in this report or baseline.json
    #[arg(long, value_name = "REPORT")]
    baseline: Option<PathBuf>,
    /// Print the results as JSON, without events
    #[arg(long)]
    json: bool,
}

pub struct Gate {
    baseline: Option<Baseline>,
    /// The baseline is one of the files that this run writes.
    is_replaced: bool,
    json: bool,
}

impl Args {
    /// Reads the baseline, before anything runs or is written to `out`.
    pub fn open(self, out: &Path) -> Result<Gate> {
        let is_replaced = self.baseline.as_ref().is_some_and(|path| Output::replaces(out, &Report::file(path)));
        // A report that failed its gate is no baseline, or the same command would pass the second time.
        let kept = Some(out.join(REPLACED)).filter(|kept| is_replaced && kept.is_file());
        let baseline =
            kept.or(self.baseline).as_deref().map(gate::read).transpose().context("cannot use the baseline")?;
        Ok(Gate { baseline, is_replaced, json: self.json })
    }
}

impl Gate {
    pub fn conclude(&self, finished: &Finished) -> Result<Exit> {
        let Finished { header, trials, folder } = finished;
        let ruling = self.baseline.as_ref().map(|baseline| gate::judge(baseline, header, trials));
        let exit = ruling.as_ref().map_or_else(|| finished.exit(), |ruling| ruling.exit);
        if self.json {
            console::json(
                &json!({"report": folder.to_string_lossy(), "partial": header.partial, "trials": trials, "gate": ruling}),
            );
        } else {
            print(finished, ruling.as_ref());
        }
        github::announce(header, blamed(trials, ruling.as_ref()), folder);
        let kept = folder.join(REPLACED);
        let name = text::line(&kept.to_string_lossy());
        let is_wider = |baseline: &Baseline| {
            let ran: HashSet<_> = trials.iter().map(|trial| &trial.id).collect();
            baseline.trials.iter().any(|entry| !ran.contains(&entry.id))
        };
        match &self.baseline {
            _ if header.partial => {}
            Some(_) if !self.is_replaced => {}
            Some(baseline) if exit != Exit::Passed || is_wider(baseline) => {
                Output::replace(&kept, |file| baseline.write(file)).with_context(|| format!("cannot write {name}"))?;
                let why = if exit == Exit::Passed { "has only some of its trials" } else { "did not pass" };
                aside(paint(DOUBT, format!("This report {why}, so the baseline is still the old one: {name}")));
            }
            _ if kept.is_file() => std::fs::remove_file(&kept).with_context(|| format!("cannot remove {name}"))?,
            _ => {}
        }
        Ok(exit)
    }
}

/// The trials that keep the run from passing.
fn blamed<'a>(trials: &'a [Trial], ruling: Option<&'a Ruling>) -> impl Iterator<Item = &'a Trial> {
    trials.iter().filter(move |trial| match ruling {
        Some(ruling) => ruling.blamed.contains(&trial.id),
        None => trial.judgement.verdict.fails(),
    })
}

fn print(Finished { header, trials, folder }: &Finished, ruling: Option<&Ruling>) {
    terminal::matrix(header, trials);
    terminal::caveats(trials);
    terminal::failures(header, blamed(trials, ruling));
    let tally = if trials.is_empty() { "nothing ran".to_owned() } else { terminal::tally(trials) };
    say(format!("\n{} in {:.1} s: {tally}", text::count(trials.len(), "trial"), header.run.seconds));
    if header.partial {
        let planned = header.plan().count();
        say(paint(DOUBT, format!("The report is partial: {planned} were planned. --resume goes on from here.")));
    }
    if let Some(ruling) = ruling {
        print_ruling(ruling);
    }
    terminal::link(folder);
}

fn print_ruling(Ruling { findings, new_trials, exit, .. }: &Ruling) {
    say("\nAgainst the baseline:");
    for group in findings.chunk_by(|a, b| a.standing == b.standing) {
        let standing = group[0].standing;
        let (style, name) = match standing {
            _ if standing.is_regression() => (BAD, format!("regression ({})", text::name(standing))),
            Standing::Fixed => (GOOD, text::name(standing)),
            _ => (DOUBT, text::name(standing)),
        };
        for finding in group.iter().take(MOST_LISTED) {
            say(format!("  {}: {}", paint(style, &name), text::line(&format!("{}: {}", finding.id, finding.detail))));
        }
        if group.len() > MOST_LISTED {
            say(format!("  … and {} more", group.len() - MOST_LISTED));
        }
    }
    if *new_trials > 0 {
        say(paint(FAINT, format!("  not in the baseline: {}", text::count(*new_trials, "trial"))));
    }
    let regressions = findings.iter().filter(|finding| finding.standing.is_regression()).count();
    say(match exit {
        Exit::Passed => paint(GOOD, "The gate passes: nothing got worse."),
        Exit::Failed => paint(BAD, format!("The gate fails: {}.", text::count(regressions, "regression"))),
        _ => paint(DOUBT, "The gate is inconclusive: a trial proved nothing, or too little ran."),
    });
}
