//! `killpoint run`.

use std::path::PathBuf;

use anyhow::Result;

use super::gate;
use crate::exit::Exit;
use crate::run::{self, Interrupt, Options, Selection};

const EXAMPLES: &str = "\
Examples:
  killpoint run approval --adapter langgraph,store=memory
  killpoint run ./scenarios --adapter ./my-worker --out reports/today
  killpoint run --baseline baseline.json
  killpoint run --adapter langgraph --with @langchain/langgraph@latest";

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
    #[command(flatten)]
    gate: gate::Args,
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let plan = args.selection.plan()?;
    let gate = args.gate.open(&args.out)?;
    gate.require_match(plan.adapters.keys(), plan.cases.iter().map(|case| &**case))?;
    gate.conclude(run::conduct(&plan, &args.options, &args.out, interrupt).await?)
}
