//! `killpoint record`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::files;
use crate::record::{self, AppLaunch, Cues, FILES, LearntProject, SideProcess};
use crate::run::Interrupt;
use crate::run::ModelFlags;
use crate::spec::adapter::MAIN;
use crate::spec::scenario::Rule;
use crate::support::console::{DOUBT, GOOD, paint, say};
use crate::support::exit::{Exit, Fatal};
use crate::support::text;
use crate::support::value::{self, Object};

const EXAMPLES: &str = "\
Make one request and approve it, make another and decline it, then press Ctrl-C.

Examples:
  killpoint record -- npm run dev
  killpoint record --listen 8080 --tool refund --args '{\"order\": \"A100\"}' -- uvicorn app:app --port {port}";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The port of 127.0.0.1 at which you use the app [default: a free one]
    #[arg(long, value_name = "PORT")]
    listen: Option<u16>,
    /// The tool that needs approval [default: you choose from those that the app offers]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// The arguments with which the model calls it [default: made up from its schema]
    #[arg(long, value_name = "JSON", value_parser = object, conflicts_with = "model")]
    args: Option<Object>,
    /// For an app that reads its calls from the model's text: that text, with {args} or {args.NAME} in it
    #[arg(long, value_name = "TEXT", requires_all = ["tool", "args"])]
    call_as: Option<String>,
    /// A reply of the model's: to the requests that hold the words CUE, or without those where it has no call to make
    #[arg(long, value_name = "[CUE=]TEXT", value_parser = cued, conflicts_with = "model")]
    say: Vec<Rule>,
    /// The reply to the app's requests whose path ends so, where no built-in provider has one
    #[arg(long, value_name = "PATH=JSON", value_parser = reply)]
    reply: Vec<(String, Value)>,
    /// A variable for the app. A value is written to the manifest, unless it is a credential; NAME alone passes yours on
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Give the app an empty PostgreSQL database, in DATABASE_URL
    #[arg(long)]
    postgres: bool,
    /// A shell command that runs before the app, such as its migrations
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// A shell command for another of the app's processes, such as a queue worker. It dies with the app
    #[arg(long, value_name = "NAME=COMMAND", value_parser = named)]
    process: Vec<(String, String)>,
    /// A shell command for a server that the app needs and that no kill takes, such as a broker. It gets a port as
    /// {port}, which the others have as {ports.NAME}
    #[arg(long, value_name = "NAME=COMMAND", value_parser = named)]
    service: Vec<(String, String)>,
    /// Let the app reach your real files, ports and vendors
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    model: ModelFlags,
    /// Starts the app, which gets a port in PORT and as {port}
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

fn object(text: &str) -> Result<Object, String> {
    value::parse(text.as_bytes())?.as_object().cloned().ok_or_else(|| "it is not a JSON object".to_owned())
}

/// JSON is a reply as it stands, whatever signs it holds.
fn cued(text: &str) -> Result<Rule, String> {
    let (saw, say) = match text.split_once('=').filter(|_| !text.starts_with(['{', '['])) {
        Some((cue, say)) => (Some(cue.to_owned()).filter(|cue| !cue.is_empty()), say),
        None => (None, text),
    };
    if say.starts_with('{') {
        value::parse(say.as_bytes())?;
    }
    Ok(Rule { saw, say: Some(say.to_owned()), ..Rule::default() })
}

fn named(text: &str) -> Result<(String, String), String> {
    let is_word = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    match text.split_once('=').filter(|(name, command)| is_word(name) && *name != MAIN && !command.is_empty()) {
        Some((name, command)) => Ok((name.to_owned(), command.to_owned())),
        None => Err(format!("write a name other than `{MAIN}`, `=` and a command, as in worker='python worker.py'")),
    }
}

fn reply(text: &str) -> Result<(String, Value), String> {
    let (path, body) = text.split_once('=').ok_or("write a path, `=` and JSON, as in /orders/7={\"total\": 5}")?;
    Ok((path.to_owned(), value::parse(body.as_bytes())?))
}

pub async fn main(args: Args) -> Result<Exit> {
    let paths = FILES.map(PathBuf::from);
    files::require_room(&paths)?;
    let launch = launch(&args)?;
    let (tool, call_as, says) = (args.tool, args.call_as, args.say);
    let cues = Cues { tool, args: args.args, call_as, says, replies: args.reply, model: args.model };
    let interrupt = Interrupt::listen()?;
    let recording = record::record(launch, args.listen.unwrap_or(0), cues, args.no_sandbox, &interrupt).await?;
    let lacking = |lack| anyhow!(Fatal(Exit::Inconclusive, format!("nothing was written, because {lack}")));
    let project = record::learn(&recording).map_err(lacking)?;

    say("");
    project.understood.iter().for_each(|line| say(text::line(line)));
    files::create(&Vec::from_iter(project.files.iter().map(|file| file.clone().into_bytes()).zip(paths)))?;
    project.guesses.iter().for_each(|guess| say(format!("Guessed: {}.", text::line(guess))));
    project.problems.iter().for_each(|problem| say(paint(DOUBT, format!("To do: {}.", text::line(problem)))));
    // Any other signal asks for an end, and not for a trial.
    if let Some(exit) = interrupt.exit().filter(|exit| *exit != Exit::Signal(libc::SIGINT as u8)) {
        return Ok(exit);
    }
    if project.has_effect {
        prove(&project, args.no_sandbox).await?;
    }
    if !project.secrets.is_empty() {
        say(format!("No credential was written. Before a run, set {}.", text::list(project.secrets.keys())));
    }
    say("Next: killpoint run");
    Ok(Exit::Passed)
}

fn launch(args: &Args) -> Result<AppLaunch> {
    ensure!(!args.command[0].is_empty(), "the command needs a program");
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("app").to_owned();
    let mut launch = AppLaunch { name, command: args.command.clone(), postgres: args.postgres, ..AppLaunch::default() };
    launch.setup = args.setup.clone();
    for (lasts, given) in [(true, &args.service), (false, &args.process)] {
        for (name, command) in given {
            let process = SideProcess { command: command.clone(), lasts, port: None };
            ensure!(launch.processes.insert(name.clone(), process).is_none(), "two processes are called `{name}`");
        }
    }
    for variable in &args.env {
        ensure!(!variable.is_empty() && !variable.starts_with('='), "--env takes NAME or NAME=VALUE");
        match variable.split_once('=') {
            Some((name, value)) => drop(launch.env.insert(name.to_owned(), value.to_owned())),
            None => launch.pass_env.push(variable.clone()),
        }
    }
    Ok(launch)
}

/// Runs the plain case from the files, in a process that has the credentials which they leave out.
async fn prove(project: &LearntProject, no_sandbox: bool) -> Result<()> {
    say("\nReplaying the approval from these files.");
    let mut command = Command::new(std::env::current_exe().context("cannot find this program's own file")?);
    command.args(["run", "--scenario", "standard/approve", "--quiet"]).envs(&project.secrets);
    command.args(no_sandbox.then_some("--no-sandbox"));
    // Outside the terminal's group, the Ctrl-C that ended the recording cannot reach it. A second one ends us.
    let mut group = crate::sandbox::process::Group::spawn(command).context(Fatal::machine("cannot replay"))?;
    let status = group.wait().await?;
    group.end().await?;
    say(match status.code() {
        Some(0) => paint(GOOD, "\nThe project works: the approval was replayed and its effect seen."),
        Some(1) => paint(DOUBT, "\nThe replay shows a violation: a first finding, unless one of the guesses is wrong."),
        _ => paint(DOUBT, "\nThe project does not work yet. Change what is named above."),
    });
    Ok(())
}
