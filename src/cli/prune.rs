//! `killpoint prune`.

use anyhow::Result;

use crate::runtime;
use crate::support::console::say;
use crate::support::exit::Exit;
use crate::support::period::Period;
use crate::support::text;

#[derive(clap::Args)]
pub struct Args {
    /// Keep what a run has used within this time. Do not go below the length of a run that is going on
    #[arg(long, value_name = "TIME", default_value = "7d")]
    unused_for: Period,
}

pub fn main(args: Args) -> Result<Exit> {
    let (folders, bytes) = runtime::prune(args.unused_for.0)?;
    say(format!("Removed {} from the cache, {} MB in all.", text::count(folders, "folder"), bytes / 1_000_000));
    Ok(Exit::Passed)
}
