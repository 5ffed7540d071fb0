//! `killpoint doctor`.

use anyhow::Result;

use crate::run::Selection;
use crate::runtime::{self, Check};
use crate::sandbox::clock;
use crate::sandbox::{self, Network};
use crate::support::console::{self, BAD, GOOD, paint, say};
use crate::support::exit::Exit;
use crate::support::text;
use crate::world::OwnAddress;

#[derive(clap::Args)]
pub struct Args {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(args: Args) -> Result<Exit> {
    let check = |name: &str, found: Result<String>| Check {
        name: name.to_owned(),
        ok: found.is_ok(),
        detail: found.unwrap_or_else(|error| format!("{error:#}")),
    };
    let plan = Selection::default().plan().and_then(|plan| {
        plan.adapters.values().try_for_each(|adapter| adapter.refuse_live_keys(&plan.cases))?;
        Ok(format!("{} on {}", text::count(plan.cases.len(), "scenario"), text::list(plan.adapters.keys())))
    });
    let scratch = tempfile::tempdir().map(|_| std::env::temp_dir().display().to_string());
    let mut checks = vec![
        check("bare run", plan),
        check("sandbox", sandbox::prove().await.map(|means| means.describe().to_owned()).map_err(anyhow::Error::msg)),
        check("loopback", OwnAddress::bind(&Network::default()).map(|_| "can listen".to_owned()).map_err(Into::into)),
        check("state folders", scratch.map_err(Into::into)),
    ];
    // A missing layer is no fault of the machine's: trials go on without it, and say so.
    let clock = clock::probe().await.map_or_else(
        |error| format!("not here, so apps keep real time: {error:#}"),
        |()| "apps see the world's time, which jumps when they are idle".to_owned(),
    );
    let blind = crate::sandbox::prove().await.unwrap_or_default().why_no_files();
    let commits =
        blind.map_or("files, SQLite and database servers".to_owned(), |why| format!("database servers only: {why}"));
    checks.extend([check("clock", Ok(clock)), check("commits", Ok(commits))]);
    checks.extend(runtime::doctor().await);
    if args.json {
        console::json(&checks);
    } else {
        for Check { name, ok, detail } in &checks {
            let mark = if *ok { paint(GOOD, "ok ") } else { paint(BAD, "BAD") };
            say(format!("{mark} {name:<14} {}", text::block(detail, "    ")));
        }
    }
    Ok(if checks.iter().all(|check| check.ok) { Exit::Passed } else { Exit::Failed })
}
