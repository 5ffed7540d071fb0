//! `killpoint run`.

use std::path::PathBuf;

use anyhow::Result;

use super::gate;
use crate::lab::shrink_shapes::shrink_shapes;
use crate::run::{self, Interrupt, Options, Selection};
use crate::support::console::{LAB_HEADING, aside, warn};
use crate::support::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  killpoint run                                   the project in this folder
  killpoint run --scenario lost-reply             one scenario of it
  killpoint run --baseline baseline.json          fail only on what got worse
  killpoint run ./scenarios --adapter ./my-app    scenarios of your own";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The folder for the report
    #[arg(long, value_name = "DIR", default_value = super::OUT)]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Do not shrink the failed trials of the suite `shapes`
    #[arg(long, help_heading = LAB_HEADING, hide_short_help = true)]
    no_shrink: bool,
    #[command(flatten)]
    gate: gate::Args,
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let plan = args.selection.plan()?;
    let gate = args.gate.open(&args.out)?;
    // Which trials the sweep has is not known yet, so a run of nothing else cannot be checked.
    if !plan.cases.is_empty() {
        gate.require_match(plan.adapters.keys(), plan.cases.iter().map(|case| &**case))?;
    }
    let options = Options { plain_first: true, ..args.options };
    let run = run::conduct(&plan, &options, &args.out, interrupt).await?;
    let causes = match args.no_shrink {
        true => Ok(Vec::new()),
        false => shrink_shapes(&plan, &run, &options, &args.out, interrupt).await,
    };
    // The trials are published whatever came of the shrinking.
    let exit = gate.conclude(run)?;
    match causes {
        Ok(causes) if causes.is_empty() => {}
        Ok(causes) => aside(format!("\nThe failed shapes, with only the values that matter:\n{}", causes.join("\n"))),
        Err(error) => warn(format!("the failed shapes were not shrunk: {error:#}")),
    }
    Ok(exit)
}
