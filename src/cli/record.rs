//! `killpoint record`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::files;
use crate::record::answers::{self, Answers, Chosen};
use crate::record::kept::Kept;
use crate::record::{self, AppLaunch, AppRecording, Cues, FILES, LearntProject, Lessons, Question, Replayer};
use crate::record::{SideProcess, keyboard};
use crate::run::Interrupt;
use crate::run::ModelFlags;
use crate::spec::adapter::MAIN;
use crate::spec::scenario::Rule;
use crate::support::console::{DOUBT, GOOD, aside, paint, say, warn};
use crate::support::exit::{Exit, Fatal};
use crate::support::period::Period;
use crate::support::text;
use crate::support::value::{self, Object};

const EXAMPLES: &str = "\
Make one request and approve it, make another and decline it, then press Ctrl-C.

Examples:
  killpoint record -- npm run dev
  killpoint record --listen 8080 --tool refund --args '{\"order\": \"A100\"}' -- uvicorn app:app --port {port}
  killpoint record --terminal -- python main.py
  killpoint record --again";

const SLOW_DAY: &str = "The first replay skips through a day. If your app polls so much that this takes too long, \
    press Ctrl-C and run `killpoint record --again --linger 10m`.";

const AGAIN: &str = "The recording is kept, and `killpoint record --again` learns from it once more";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The port of 127.0.0.1 at which you use the app [default: a free one]
    #[arg(long, value_name = "PORT")]
    listen: Option<u16>,
    /// The app is no server: it asks on stdin
    #[arg(long, conflicts_with = "listen")]
    terminal: bool,
    /// Learn from the last recording once more, with the answers in killpoint/answers.toml and in --say and --reply
    #[arg(long, conflicts_with_all = [
        "command", "listen", "terminal", "tool", "args", "call_as", "env", "postgres", "mysql", "mongodb", "redis",
        "setup", "process", "service", "model",
    ])]
    again: bool,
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
    /// Where the app takes a vendor's webhooks, if that is no usual path
    #[arg(long, value_name = "VENDOR=PATH", value_parser = endpoint)]
    webhook: Vec<(String, String)>,
    /// How long a finished job is watched for more sends, here and in trials [default: 26h]
    #[arg(long, value_name = "PERIOD", value_parser = period, conflicts_with = "terminal")]
    linger: Option<Period>,
    /// A variable for the app. A value is written to the manifest, unless it is a credential; NAME alone passes yours on
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Give the app an empty PostgreSQL database, in DATABASE_URL
    #[arg(long)]
    postgres: bool,
    /// Give the app an empty MySQL server, in MYSQL_URL and DATABASE_URL
    #[arg(long)]
    mysql: bool,
    /// Give the app an empty MongoDB server, in MONGODB_URI and DATABASE_URL
    #[arg(long)]
    mongodb: bool,
    /// Give the app an empty Redis server, in REDIS_URL
    #[arg(long)]
    redis: bool,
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
    #[arg(last = true, required_unless_present = "again", value_name = "COMMAND")]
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

fn period(text: &str) -> Result<Period, String> {
    humantime::parse_duration(text).map(Period).map_err(|why| format!("{why}: write a time such as 10m"))
}

fn endpoint(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(_, path)| path.starts_with('/'));
    let (vendor, path) = parts.ok_or("write a vendor, `=` and a path, as in stripe=/billing/events")?;
    Ok((vendor.to_owned(), path.to_owned()))
}

fn reply(text: &str) -> Result<(String, Value), String> {
    let (path, body) = text.split_once('=').ok_or("write a path, `=` and JSON, as in /orders/7={\"total\": 5}")?;
    Ok((path.to_owned(), value::parse(body.as_bytes())?))
}

pub async fn main(args: Args) -> Result<Exit> {
    let (answers, earlier) = (Answers::load()?, args.again.then(Kept::load).transpose()?);
    let is_untouched = |path: &&PathBuf| {
        let print = std::fs::read(path).map(text::fingerprint);
        earlier.as_ref().zip(print.ok()).is_some_and(|(kept, print)| kept.written.contains(&print))
    };
    let paths = FILES.map(PathBuf::from);
    files::require_room(paths.iter().filter(|path| !is_untouched(path)))?;
    let mut recording = match &earlier {
        Some(kept) => kept.recording()?,
        None => {
            AppRecording { launch: launch(&args)?, tool: args.tool, call_as: args.call_as, ..AppRecording::default() }
        }
    };
    answers.give(&mut recording)?;
    record::endpoints::give(&mut recording, &args.webhook)?;
    recording.launch.linger = args.linger.or(recording.launch.linger);
    recording.says.splice(..0, args.say);
    args.reply
        .iter()
        .rev()
        .for_each(|(path, reply)| _ = recording.replies.shift_insert(0, path.clone(), reply.clone()));
    Answers::default().give(&mut recording)?;
    let mut stopped = None;
    if !args.again {
        let (interrupt, cues) = (Interrupt::listen()?, Cues { args: args.args, model: args.model });
        recording = record::record(recording, args.listen.unwrap_or(0), cues, args.no_sandbox, &interrupt).await?;
        // Any other signal asks for an end, and not for replays.
        stopped = interrupt.exit().filter(|exit| *exit != Exit::Signal(libc::SIGINT as u8));
    }

    let mut lessons = Lessons { choices: answers.choices(), ..Lessons::default() };
    let recorded = learn(&recording, &lessons)?;
    let mut kept = Kept::of(&recording, &recorded);
    kept.written = earlier.as_ref().map(|earlier| earlier.written.clone()).unwrap_or_default();
    kept.save()?;
    if let Some(error) = recorded.error.as_ref().filter(|_| !args.again) {
        return Err(refusal(error));
    }
    if stopped.is_none() {
        aside("\nTrying each guess on the app.");
        if recording.launch.linger.is_none() && !recording.launch.is_terminal {
            aside(SLOW_DAY);
        }
        let interrupt = Interrupt::listen()?;
        let (recording, lessons) = (&mut recording, &mut lessons);
        Replayer { recording, lessons, no_sandbox: args.no_sandbox, interrupt: &interrupt }.try_guesses().await?;
        interrupt.exit().map_or(Ok(()), |exit| Err(Fatal(exit, format!("interrupted. {AGAIN}"))))?;
    }
    if let Some(error) = recorded.error.and(lessons.replays.same.as_ref().and_then(record::error_in)) {
        return Err(refusal(&error));
    }
    if let Some((path, why)) = args.reply.iter().find_map(|(path, _)| Some((path, recording.ignores(path)?))) {
        bail!("nothing was written, because --reply {path} was ignored: {why}. {AGAIN}");
    }
    let ignored = answers.reply.iter().filter_map(|reply| Some((&reply.path, recording.ignores(&reply.path)?)));
    ignored.for_each(|(path, why)| warn(format!("the reply for {path} in {} was ignored: {why}", answers::FILE)));

    let project = settle(&recording, &mut lessons, stopped.is_none()).await?;
    say("");
    project.understood.iter().for_each(|line| say(text::line(line)));
    paths.iter().filter(is_untouched).try_for_each(std::fs::remove_file)?;
    files::create(&Vec::from_iter(project.files.iter().map(|file| file.clone().into_bytes()).zip(paths.clone())))?;
    kept.written = project.files.iter().map(text::fingerprint).collect();
    kept.save()?;
    list_guesses(&project, &lessons);
    if let Some(exit) = stopped {
        return Ok(exit);
    }
    if project.has_effect {
        prove(&project, args.no_sandbox).await?;
    }
    if !project.secrets.is_empty() {
        say(format!("No credential was written. Before a run, set {}.", text::list(project.variables().keys())));
    }
    say("Next: killpoint run");
    Ok(Exit::Passed)
}

fn learn(recording: &AppRecording, lessons: &Lessons) -> Result<LearntProject> {
    record::learn(recording, lessons).map_err(|lack| {
        let thrown = record::exception(recording.log.iter().map(|(_, line)| &**line));
        let thrown = thrown.map(|exception| format!("the app threw an error:\n{exception}\nSo ")).unwrap_or_default();
        anyhow!(Fatal(Exit::Inconclusive, format!("{thrown}nothing was written, because {lack}")))
    })
}

fn refusal(error: &str) -> anyhow::Error {
    let advice = format!(
        "If the app needs another reply or record, put that in {} or in --reply or --say. {AGAIN}",
        answers::FILE
    );
    let message = format!("the approved run ended in an error:\n{error}\nSo no project was written. {advice}");
    anyhow!(Fatal(Exit::Inconclusive, message))
}

/// Asks what is still a guess, if someone is there. An answer may bring another question.
async fn settle(recording: &AppRecording, lessons: &mut Lessons, may_ask: bool) -> Result<LearntProject> {
    loop {
        let project = learn(recording, lessons)?;
        let read = |Question { choices, .. }: &Question, line: &str| {
            let choice = choices.iter().find(|choice| **choice == line);
            choice.map(|choice| (*choice).to_owned()).ok_or_else(|| text::unknown("answer", line, choices))
        };
        for question in &project.questions {
            let given = lessons.choices.get(&question.about).map(|answer| read(question, answer)).transpose();
            given.map_err(|why| anyhow!("in {}, about `{}`: {why}", answers::FILE, question.about))?;
        }
        let open = project.questions.iter().find(|question| !lessons.choices.contains_key(&question.about));
        let Some(question) = open.filter(|_| may_ask && keyboard::is_attended()) else { return Ok(project) };
        let Question { about, guess, choices } = question;
        let asked =
            format!("A guess: {guess}. Press Enter to agree ({}), or type {}:", choices[0], choices[1..].join(" or "));
        let answer = keyboard::ask(&asked, |line| read(question, line)).await.unwrap_or_else(|| choices[0].to_owned());
        lessons.choices.insert(about.clone(), answer.clone());
        Answers { guess: vec![Chosen { about: about.clone(), answer }], ..Answers::default() }.save();
    }
}

fn list_guesses(project: &LearntProject, lessons: &Lessons) {
    project.guesses.iter().for_each(|guess| say(format!("Guessed: {}.", text::line(guess))));
    let open = Vec::from_iter(project.questions.iter().filter(|it| !lessons.choices.contains_key(&it.about)));
    for Question { about, guess, choices } in &open {
        say(text::line(&format!(
            "Guessed: {guess}. [about `{about}`: {}, or else {}]",
            choices[0],
            choices[1..].join(" or ")
        )));
    }
    if !open.is_empty() {
        say(format!("To answer one, add [[guess]] with `about` and `answer` to {}. {AGAIN}.", answers::FILE));
    }
    let is_untried = project.effects > 0 && lessons.replays.same.as_ref().is_none_or(|it| it.made().next().is_none());
    let untried = is_untried.then(|| "no replay had an effect, so none of the guesses was tried".to_owned());
    project.problems.iter().chain(&untried).for_each(|it| say(paint(DOUBT, format!("To do: {}.", text::line(it)))));
}

fn launch(args: &Args) -> Result<AppLaunch> {
    ensure!(!args.command[0].is_empty(), "the command needs a program");
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("app").to_owned();
    let asked = [("postgres", args.postgres), ("mysql", args.mysql), ("mongodb", args.mongodb), ("redis", args.redis)];
    let stores = asked.into_iter().filter(|(_, is_asked)| *is_asked).map(|(store, _)| store.to_owned()).collect();
    let mut launch = AppLaunch { name, command: args.command.clone(), stores, ..AppLaunch::default() };
    (launch.setup, launch.is_terminal) = (args.setup.clone(), args.terminal);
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
    command.args(["run", "--scenario", "standard/approve", "--quiet"]).envs(project.variables());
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
