//! `killpoint doctor`.

use anyhow::Result;

use crate::console::{self, BAD, GOOD, paint, say};
use crate::exit::Exit;
use crate::run::Selection;
use crate::runtime::{self, Check};
use crate::text;
use crate::world::Server;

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
        check("loopback", Server::bind().map(|_| "can listen".to_owned()).map_err(Into::into)),
        check("state folders", scratch.map_err(Into::into)),
    ];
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
