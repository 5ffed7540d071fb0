//! `killpoint pack`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::run::reproduce::Saved;
use crate::run::reproduce::packing::{self, Written};
use crate::support::console::{self, say};
use crate::support::exit::Exit;
use crate::support::text;

/// How many of the ignored files are named.
const NAMED: usize = 20;

#[derive(clap::Args)]
#[command(
    after_help = "The archive holds every file of each adapter's sources, but for those that git ignores, hidden ones,\n\
installed packages and links that lead out of those sources.\n\n\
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
        let Written { trials, files, ignored, warnings } = written;
        console::json(
            &json!({"pack": out, "trials": trials, "files": files, "ignored": ignored, "warnings": warnings}),
        );
    } else {
        let (logs, others): (Vec<_>, Vec<_>) = written.files.iter().partition(|name| name.starts_with("worker-logs/"));
        others.into_iter().for_each(|name| say(format!("  {}", text::line(name))));
        if !logs.is_empty() {
            say(format!("  worker-logs/ ({})", text::count(logs.len(), "file")));
        }
        if !written.ignored.is_empty() {
            let more = written.ignored.len().checked_sub(NAMED + 1).map(|more| format!("{} more", more + 1));
            let names = text::list(written.ignored.iter().take(NAMED).chain(&more));
            say(format!("Left out, since git ignores them: {}", text::line(&names)));
        }
        say(format!("Packed {} into {}", text::count(written.trials, "trial"), text::line(&out)));
    }
    Ok(Exit::Passed)
}
