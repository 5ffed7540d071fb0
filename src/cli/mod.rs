//! The command line. Each command has a file of its own.

mod bisect;
mod diff;
mod doctor;
mod explore;
mod files;
mod gate;
mod help;
mod init;
mod list;
mod merge;
mod pack;
mod prune;
mod record;
mod reproduce;
mod run;
mod schema;
mod selftest;
mod show;
mod verify;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::lab::reference;
use crate::lab::service;
use crate::run::Interrupt;
use crate::sandbox::process;
use crate::support::console::{self, BAD, aside, paint, say};
use crate::support::exit::{Exit, Fatal};
use crate::support::text;
use crate::{runtime, sandbox};

/// Where reports go unless `--out` says otherwise.
const OUT: &str = "killpoint-out";
/// More entries of one list than this are left to `--json`.
const MOST_LISTED: usize = 200;

const EXAMPLES: &str = "\
Examples:
  killpoint record -- npm run dev      write a project that tests your app
  killpoint run                        run that project, or with none a test of three SDKs
  killpoint show killpoint-out         the timeline of the first failure

Exit status: 0 all passed; 1 a violation, regression or mismatch; 2 bad usage or input;
3 inconclusive, or nothing ran; 128+N after signal N.";

/// Tests whether an agent does exactly what was approved, once, when processes die and tools fail
#[derive(Parser)]
#[command(name = "killpoint", version, after_help = EXAMPLES)]
struct Cli {
    /// Log each process, event and jump of the clock to stderr, as it happens
    #[arg(long, short, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Test an app with kills and faults, and write a report
    Run(Box<run::Args>),
    /// Search for the kill points and races that no scenario names
    Explore(explore::Args),
    /// Print one trial's timeline
    Show(show::Args),
    /// Judge a report's histories again, without running anything
    Verify(verify::Args),
    /// Run a report's trials again on its package versions, and compare
    Reproduce(reproduce::Args),
    /// Compare two reports
    Diff(diff::Args),
    /// Join the shards of a run
    Merge(merge::Args),
    /// Write one archive from which a report can be reproduced
    Pack(pack::Args),
    /// Find the first release of a package at which a trial changes
    Bisect(bisect::Args),
    /// Watch you use your app once, and write the project that tests it
    Record(Box<record::Args>),
    /// Write a project that tests your own agent
    Init(init::Args),
    /// List the suites, scenarios and adapters
    List(list::Args),
    /// Check this machine, and say what a run would install
    Doctor(doctor::Args),
    /// Remove the installed packages that no run has used for a while
    Prune(prune::Args),
    /// Prove that the checker catches broken workers
    Selftest(selftest::Args),
    /// Print the JSON Schema of a file format
    Schema(schema::Args),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },

    /// Print the folder of a program, which is installed if it is missing
    #[command(hide = true)]
    Which { name: String },
}

pub fn main() -> ExitCode {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    // Workers are started by the thousand, so they do without the parser and a pool of threads.
    let result = match words.first().map(String::as_str) {
        Some("reference-worker") => work(async { reference::work().await.map(|()| ExitCode::SUCCESS) }),
        Some("service-worker") => work(service::host(&words[1..])),
        Some(crate::spec::adapter::TYPIST) => work(crate::trial::client::terminal::serve(&words[1..])),
        Some(crate::spec::adapter::ROWS_HOOK) => work(crate::trial::rows_hook(&words[1..])),
        Some("canary") => sandbox::canary(&words[1..]),
        _ => control(parse()).map(|exit| exit.code().into()),
    };
    result.unwrap_or_else(|error| {
        let message = format!("{error:#}");
        // Our own messages have several lines. None of a worker's may pass for a CI runner's command.
        let lines = message
            .lines()
            .map(|line| format!("{}{}", if line.trim_start().starts_with("::") { "| " } else { "" }, text::line(line)));
        aside(format!("{}: {}", paint(BAD, "error"), Vec::from_iter(lines).join("\n")));
        Exit::of(&error).code().into()
    })
}

fn parse() -> Cli {
    Cli::from_arg_matches(&help::grouped(Cli::command()).get_matches()).unwrap_or_else(|error| error.exit())
}

fn work(worker: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(worker)
}

fn control(Cli { verbose, command }: Cli) -> Result<Exit> {
    if verbose {
        let own = Targets::new().with_target("killpoint", tracing::Level::DEBUG);
        let lines =
            tracing_subscriber::fmt::layer().with_writer(|| console::Aside).with_target(false).with_level(false);
        tracing_subscriber::registry().with(own).with(lines).init();
    }
    use Command::{Bisect, Doctor, Explore, Record, Reproduce, Run, Selftest};
    if matches!(command, Run(_) | Explore(_) | Reproduce(_) | Bisect(_) | Selftest(_) | Record(_) | Doctor(_)) {
        sandbox::prepare();
    }
    process::adopt_orphans();
    let runtime = tokio::runtime::Runtime::new().context(Fatal::machine("cannot start"))?;
    let result = runtime.block_on(dispatch(command));
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    process::end_orphans();
    process::Scratch::clear();
    match (result, console::lost()) {
        (Ok(Exit::Passed), Some(error)) => Err(Fatal::machine(format!("cannot write to stdout: {error}")).into()),
        (result, _) => result,
    }
}

async fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => interruptible(async |interrupt| run::main(*args, interrupt).await).await,
        Command::Explore(args) => interruptible(async |interrupt| explore::main(args, interrupt).await).await,
        Command::Reproduce(args) => interruptible(async |interrupt| reproduce::main(args, interrupt).await).await,
        Command::Bisect(args) => interruptible(async |interrupt| bisect::main(args, interrupt).await).await,
        Command::Selftest(args) => interruptible(async |interrupt| selftest::main(args, interrupt).await).await,
        // Its Ctrl-C is the way to finish.
        Command::Record(args) => record::main(*args).await,
        Command::Show(args) => show::main(args),
        Command::Verify(args) => verify::main(args),
        Command::Diff(args) => diff::main(args),
        Command::Merge(args) => merge::main(args),
        Command::Pack(args) => pack::main(args),
        Command::Init(args) => init::main(args),
        Command::List(args) => list::main(args),
        Command::Doctor(args) => doctor::main(args).await,
        Command::Prune(args) => prune::main(args),
        Command::Schema(args) => schema::main(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "killpoint", &mut script);
            say(String::from_utf8_lossy(&script));
            Ok(Exit::Passed)
        }
        Command::Which { name } => {
            say(runtime::tool(&name).await?.display());
            Ok(Exit::Passed)
        }
    }
}

/// For commands that start workers. After a signal, its exit code outranks any other.
async fn interruptible(command: impl AsyncFnOnce(&Interrupt) -> Result<Exit>) -> Result<Exit> {
    let interrupt = Interrupt::listen()?;
    let result = command(&interrupt).await;
    match (interrupt.exit(), result) {
        (None, result) => result,
        (Some(exit), Ok(_)) => Ok(exit),
        (Some(exit), Err(error)) => Err(Fatal(exit, format!("{error:#}")).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// tests/docs.rs runs those that need no model.
    #[test]
    fn every_command_in_the_docs_parses() {
        let docs = ["docs", "docs/lab"]
            .into_iter()
            .flat_map(|it| std::fs::read_dir(it).unwrap())
            .map(|entry| entry.unwrap().path());
        let pages =
            docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).chain(["README.md".into()]);
        let text: String = pages.map(|page| std::fs::read_to_string(page).unwrap().replace("\\\n", "")).collect();
        let commands = Vec::from_iter(text.lines().filter(|line| line.starts_with("killpoint ")));
        assert!(commands.len() > 20);
        for command in commands {
            if let Err(error) = Cli::try_parse_from(shlex::split(command).unwrap()) {
                panic!("{command}\n{error}");
            }
        }
    }
}
