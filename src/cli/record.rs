//! `killpoint record`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::files;
use crate::live;
use crate::record::{self, Cues, FILES, Launch, Project};
use crate::run::Interrupt;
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
    /// The model's reply when the app asks for JSON of this form
    #[arg(long, value_name = "JSON", value_parser = object, conflicts_with = "model")]
    say: Vec<Object>,
    /// The reply to the app's requests whose path ends so, where no built-in provider has one
    #[arg(long, value_name = "PATH=JSON", value_parser = reply)]
    reply: Vec<(String, Value)>,
    /// A variable for the app. A value is written to the manifest; NAME alone passes yours on
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Give the app an empty PostgreSQL database, in DATABASE_URL
    #[arg(long)]
    postgres: bool,
    #[command(flatten)]
    model: live::Flags,
    /// Starts the app, which gets a port in PORT and as {port}
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

fn object(text: &str) -> Result<Object, String> {
    value::parse(text.as_bytes())?.as_object().cloned().ok_or_else(|| "it is not a JSON object".to_owned())
}

fn reply(text: &str) -> Result<(String, Value), String> {
    let (path, body) = text.split_once('=').ok_or("write a path, `=` and JSON, as in /orders/7={\"total\": 5}")?;
    Ok((path.to_owned(), value::parse(body.as_bytes())?))
}

pub async fn main(args: Args) -> Result<Exit> {
    let paths = FILES.map(PathBuf::from);
    files::require_room(&paths)?;
    let launch = launch(&args)?;
    let says = args.say.into_iter().map(|say| Value::from(say).to_string()).collect();
    let cues = Cues { tool: args.tool, args: args.args, says, replies: args.reply, model: args.model };
    let interrupt = Interrupt::listen()?;
    let recording = record::record(launch, args.listen.unwrap_or(0), cues, &interrupt).await?;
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
    prove(&project).await?;
    Ok(Exit::Passed)
}

fn launch(args: &Args) -> Result<Launch> {
    ensure!(!args.command[0].is_empty(), "the command needs a program");
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("app").to_owned();
    let mut launch = Launch { name, command: args.command.clone(), postgres: args.postgres, ..Launch::default() };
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
async fn prove(project: &Project) -> Result<()> {
    say("\nReplaying the approval from these files.");
    let mut command = Command::new(std::env::current_exe().context("cannot find this program's own file")?);
    command.args(["run", "--scenario", "standard/approve", "--quiet"]).envs(&project.secrets);
    // Outside the terminal's group, the Ctrl-C that ended the recording cannot reach it. A second one ends us.
    let mut group = crate::process::Group::spawn(command).context(Fatal::machine("cannot replay"))?;
    let status = group.wait().await?;
    group.end().await?;
    say(match status.code() {
        Some(0) => paint(GOOD, "\nThe project works: the approval was replayed and its effect seen."),
        Some(1) => paint(DOUBT, "\nThe replay shows a violation: a first finding, unless one of the guesses is wrong."),
        _ => paint(DOUBT, "\nThe project does not work yet. Change what is named above."),
    });
    if !project.secrets.is_empty() {
        say(format!("No credential was written. Before a run, set {}.", text::list(project.secrets.keys())));
    }
    say("Next: killpoint run");
    Ok(())
}
