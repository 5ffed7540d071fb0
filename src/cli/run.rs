//! `killpoint run`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::gate;
use crate::exit::Exit;
use crate::place::Place;
use crate::report::Run;
use crate::run::{self, Interrupt, Options, Selection};
use crate::scenario;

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
    let mut plan = args.selection.plan()?;
    note_filters(&args.selection, &mut plan.run);
    let gate = args.gate.open(&args.out)?;
    gate.conclude(&run::execute(&plan, &args.options, &args.out, interrupt).await?)
}

/// What the command line leaves out has not vanished. What the project leaves out has.
fn note_filters(selection: &Selection, run: &mut Run) {
    let built_in = scenario::built_in_suites();
    let filter = |suite: &String| match Place::Disk(suite.into()) {
        file if file.is_file() && !built_in.contains(suite) => format!("{}/{}", file.folder().name(), file.name()),
        folder => folder.name(),
    };
    run.only_adapters = !selection.adapters.is_empty();
    run.only_suites = selection.suites.iter().map(filter).collect();
    if selection.suites.is_empty() && !Path::new("killpoint.toml").is_file() {
        run.only_suites = run.suites.clone();
    }
}
