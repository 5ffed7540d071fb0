//! `killpoint pack`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::reproduce::{Saved, packing};
use crate::support::console::{self, say};
use crate::support::exit::Exit;
use crate::support::text;

#[derive(clap::Args)]
#[command(
    after_help = "The archive holds every file of each adapter's sources, but for hidden ones, installed packages\n\
and links that lead out of those sources.\n\n\
Example:\n  killpoint pack killpoint-out --out finding.tar.gz\n  killpoint reproduce finding.tar.gz"
)]
pub struct Args {
    /// An --out folder or its report.json
    report: PathBuf,
    /// The archive to write
    #[arg(long, value_name = "FILE", default_value = "killpoint-pack.tar.gz")]
    out: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<Exit> {
    let written = packing::write(&Saved::open(&args.report)?, &args.out)?;
    written.warnings.iter().for_each(console::warn);
    let out = args.out.to_string_lossy();
    if args.json {
        console::json(&json!({"pack": out, "trials": written.trials, "warnings": written.warnings}));
    } else {
        say(format!("Packed {} into {}", text::count(written.trials, "trial"), text::line(&out)));
    }
    Ok(Exit::Passed)
}
