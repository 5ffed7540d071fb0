//! `killpoint merge`.

use std::path::PathBuf;

use anyhow::Result;

use super::gate;
use crate::run::gate::Shards;
use crate::support::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "It judges every history again, and exits as the whole run would have.\n\n\
Example:\n  killpoint merge shard-1 shard-2 shard-3 --out whole --baseline baseline.json")]
pub struct Args {
    /// Every shard's --out folder or report.json, in any order
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    /// The folder for the joined report
    #[arg(long, value_name = "DIR", default_value = super::OUT)]
    out: PathBuf,
    #[command(flatten)]
    gate: gate::Args,
}

pub fn main(args: Args) -> Result<Exit> {
    let gate = args.gate.open(&args.out)?;
    let shards = Shards::read(&args.reports)?;
    gate.require_match(shards.header.adapters.keys(), shards.header.cases.values())?;
    gate.conclude(shards.merge(&args.out)?)
}
