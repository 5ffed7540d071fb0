//! `--baseline`, and how `run` and `merge` end.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::MOST_LISTED;
use crate::report::baseline::Baseline;
use crate::report::views::github;
use crate::report::{EffectFaults, GateRuling, Identity, Output, Report, Trial, terminal};
use crate::run::gate;
use crate::run::reproduce::Saved;
use crate::run::{Finished, Unpublished};
use crate::spec::scenario::Case;
use crate::support::console::{self, DOUBT, FAINT, aside, paint, say};
use crate::support::exit::Exit;
use crate::support::text;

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

/// What `--json` prints.
#[derive(Serialize)]
struct Results<'a> {
    report: &'a str,
    partial: bool,
    trials: &'a [Trial],
    /// The scenarios that gave no trial.
    untried: &'a [String],
    gate: Option<&'a GateRuling>,
}

fn read(path: &Path) -> Result<Baseline> {
    let saved = Saved::open(path)?;
    let (baseline, name) = (saved.baseline()?, &saved.document.name);
    ensure!(!baseline.partial, "{name} is from a run that was stopped: a gate needs a whole baseline");
    Ok(baseline)
}

impl Args {
    /// Reads the baseline, before anything runs or is written to `out`.
    pub fn open(self, out: &Path) -> Result<Gate> {
        let is_replaced = self.baseline.as_ref().is_some_and(|path| Output::replaces(out, &Report::file(path)));
        // A report that failed its gate is no baseline, or the same command would pass the second time.
        let kept = Some(out.join(REPLACED)).filter(|kept| is_replaced && kept.is_file());
        let baseline = kept.or(self.baseline).as_deref().map(read).transpose().context("cannot use the baseline")?;
        Ok(Gate { baseline, is_replaced, json: self.json })
    }
}

impl Gate {
    pub fn require_match<'a>(
        &self,
        specs: impl Iterator<Item = &'a String>,
        cases: impl Iterator<Item = &'a Case> + Clone,
    ) -> Result<()> {
        let planned = specs.flat_map(|spec| cases.clone().map(|case| Identity::new(spec, case, 0)));
        self.baseline.as_ref().map_or(Ok(()), |baseline| gate::require_match(baseline, &Vec::from_iter(planned)))
    }

    /// Rules on the run first, so that its report and every view of it say what the exit code does.
    pub fn conclude(&self, mut run: Unpublished) -> Result<Exit> {
        if let Some(baseline) = &self.baseline {
            let mut now = Baseline::new(&run.header);
            run.trials().try_for_each(|trial| trial.map(|trial| now.add(&run.header, &trial)))?;
            run.header.gate = Some(gate::judge(baseline, &run.header, &now));
        }
        let finished = run.publish()?;
        let Finished { header, trials, folder } = &finished;
        let (ruling, shortfall) =
            (header.gate.as_ref(), EffectFaults::of(header, trials.iter().map(Trial::verdict)).shortfall());
        let exit = match finished.exit() {
            Exit::Passed if shortfall.is_some() => Exit::Inconclusive,
            exit => exit,
        };
        if self.json {
            let (report, untried) = (&folder.to_string_lossy(), &header.run.untried);
            console::json(&Results { report, partial: header.partial, trials, untried, gate: ruling });
        } else {
            print(&finished);
        }
        shortfall.iter().for_each(|why| aside(paint(DOUBT, format!("\n{}", text::line(why)))));
        github::announce(header, trials, folder);
        let kept = folder.join(REPLACED);
        let name = text::line(&kept.to_string_lossy());
        let is_wider = |baseline: &Baseline| {
            let ran: HashSet<_> = trials.iter().map(|trial| &trial.id).collect();
            // In a whole run, the sweep's trials follow the app.
            let is_whole = header.run.shard.is_none() && ruling.is_some_and(|ruling| ruling.left_out == 0);
            !is_whole && baseline.trials.iter().any(|entry| !ran.contains(&entry.id))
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

fn print(Finished { header, trials, folder }: &Finished) {
    terminal::results(header, trials);
    let tally = if trials.is_empty() { "nothing ran".to_owned() } else { terminal::tally(trials) };
    say(format!("\n{} in {:.1} s: {tally}", text::count(trials.len(), "trial"), header.run.seconds));
    if header.partial {
        let planned = header.plan().count();
        say(paint(DOUBT, format!("The report is partial: {planned} were planned. --resume goes on from here.")));
    }
    terminal::gaps(header, trials);
    if let Some(ruling) = &header.gate {
        print_ruling(ruling);
    }
    terminal::link(folder);
    terminal::blind_spots(header, trials);
}

fn print_ruling(ruling: &GateRuling) {
    say("\nAgainst the baseline:");
    for group in ruling.listed().chunk_by(|a, b| a.standing == b.standing) {
        let name = paint(terminal::style(group[0].standing.tone()), group[0].standing.label());
        for finding in group.iter().take(MOST_LISTED) {
            say(format!("  {name}: {}", text::line(&format!("{}: {}", finding.id, finding.detail))));
        }
        if group.len() > MOST_LISTED {
            say(format!("  … and {} more", group.len() - MOST_LISTED));
        }
    }
    ruling.remarks().iter().for_each(|remark| say(paint(FAINT, format!("  {remark}"))));
    say(paint(terminal::style(ruling.verdict), format!("{}.", ruling.headline())));
}
