//! `killpoint reproduce`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::report::terminal;
use crate::run::reproduce::compare::Comparison;
use crate::run::reproduce::rerun::{Reproduced, reproduce};
use crate::run::{Finished, Interrupt, Jobs, Options};
use crate::support::console::{self, BAD, DOUBT, GOOD, paint, say};
use crate::support::exit::Exit;
use crate::support::text;

const EXAMPLES: &str = "\
Exits 0 if every trial comes out as recorded, violations included, and 1 if one does not.

Examples:
  killpoint reproduce reports/approval-2026-09-29.json
  killpoint reproduce finding.tar.gz --trust";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An --out folder, its report.json, a pack or a published table
    report: PathBuf,
    /// The folder for the new report
    #[arg(long, value_name = "DIR", default_value = "killpoint-reproduced")]
    out: PathBuf,
    /// Run code, lockfiles and variables that are not Killpoint's own
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let mut options = Options { quiet: args.quiet, ..Options::new(args.jobs) };
    options.jobs.startup.fresh = !options.jobs.startup.fork;
    let reproduced = reproduce(&args.report, &args.out, options, args.trust, interrupt).await?;
    let exit = reproduced.exit();
    let Reproduced { source, searched, finished: Finished { header, trials, folder }, comparison } = &reproduced;
    if args.json {
        let Comparison { setting, trials, same, .. } = comparison;
        console::json(
            &json!({"reproduced": exit == Exit::Passed, "report": folder.to_string_lossy(), "setting": setting, "trials": trials, "same": same}),
        );
        return Ok(exit);
    }
    source.iter().for_each(|source| say(format!("Table: {}\n", text::line(source))));
    terminal::results(header, trials);
    terminal::gaps(header, trials);
    say("");
    super::diff::print(comparison);
    if *searched {
        say(paint(DOUBT, "The search itself was not repeated, only its scenarios and findings: `explore` repeats it."));
    }
    let tally = format!("{} of {}", comparison.same, text::count(comparison.same + comparison.trials.len(), "trial"));
    say(match exit {
        Exit::Passed => paint(GOOD, format!("Reproduced: {tally} came out as recorded.")),
        Exit::Failed => paint(BAD, format!("Not reproduced: {tally} came out as recorded.")),
        _ => paint(DOUBT, format!("Inconclusive: {tally} came out as recorded, and not all of them prove anything.")),
    });
    terminal::link(folder);
    Ok(exit)
}
