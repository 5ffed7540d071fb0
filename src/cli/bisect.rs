//! `killpoint bisect`.

use anyhow::{Result, anyhow};

use crate::lab::bisect::{Bisected, Bisection};
use crate::run::{Interrupt, Jobs, Options, Selection};
use crate::support::console::{self, DOUBT, STRONG, paint, say};
use crate::support::exit::Exit;
use crate::support::text::{self, line};

#[derive(clap::Args)]
#[command(after_help = "Releases that won't install or start are skipped.\n\n\
Example:\n  killpoint bisect @langchain/langgraph --adapter langgraph --scenario decline")]
pub struct Args {
    /// One of the adapter's packages
    package: String,
    /// An adapter's name or folder, then options
    #[arg(long, value_name = "SPEC")]
    adapter: String,
    /// The scenario to watch
    #[arg(long, value_name = "NAME")]
    scenario: String,
    /// Where the scenario is [default: the project's suites, or approval]
    #[arg(long, value_name = "SUITE|PATH")]
    suite: Option<String>,
    /// The workload of a portable scenario
    #[arg(long, value_name = "NAME|FILE")]
    workload: Option<String>,
    /// The oldest release to try [default: the locked one]
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    /// The newest release to try [default: latest]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// Try the releases one by one, which also finds a change that was later undone
    #[arg(long)]
    every: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(args: Args, interrupt: &Interrupt) -> Result<Exit> {
    let package = format!("{}@latest", args.package).parse();
    let package =
        package.map_err(|_| anyhow!("{:?} is not a package's name: versions go in --from and --to", args.package))?;
    let selection = Selection {
        suites: Vec::from_iter(args.suite),
        adapters: vec![args.adapter],
        scenarios: vec![args.scenario],
        workload: args.workload,
        ..Selection::default()
    };
    let (plan, options) = (selection.plan()?, Options { quiet: args.quiet, ..Options::new(args.jobs) });
    let found =
        Bisection { plan, package, from: args.from, to: args.to, every: args.every, options, interrupt }.run().await?;
    if args.json {
        console::json(&found);
    } else {
        print(&found, args.every);
    }
    Ok(Exit::Passed)
}

fn print(Bisected { package, last_same, first_changed, changes, moved_too, untried, .. }: &Bisected, every: bool) {
    let last_same = line(last_same);
    match first_changed {
        Some(first) => say(format!(
            "{} is the first release that differs, after {last_same}:",
            paint(STRONG, line(&format!("{package}@{first}")))
        )),
        None if every => say(format!("Nothing changes in {package} up to {last_same}.")),
        None => say(format!("{package}@{last_same} behaves as the oldest release does. --every tries those between.")),
    }
    changes.iter().for_each(|change| say(format!("  {}", line(&change.to_string()))));
    moved_too.iter().for_each(|change| say(format!("  moved with it: {}", line(&change.to_string()))));
    if !untried.is_empty() {
        say(paint(
            DOUBT,
            format!("A change may lie in a release that could not be tried: {}.", line(&text::list(untried))),
        ));
    }
}
