//! The app as it runs while it is recorded: with a trial's variables, in a sandbox, so that what the
//! user does leaves nothing behind for the trials to find.

use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::select_all;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::task::JoinSet;

use super::recording::{AppLaunch, Tape};
use super::{learn, listening};
use crate::runtime::Database;
use crate::sandbox::Sandbox;
use crate::sandbox::clock::Clock;
use crate::sandbox::process::{Group, Scratch};
use crate::spec::adapter::{Adapter, MAIN, Ready};
use crate::spec::scenario::Case;
use crate::support::console::{FAINT, aside, paint};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::support::value::{self, Object};
use crate::taps::intercept::Door;
use crate::trial::Fitting;
use crate::trial::client::Port;

/// The key that the app is given for every vendor.
pub const TOKEN: &str = "sk_test_killpoint_record";

/// The likeliest reason why an app ends before it is used.
pub const FEW_VARIABLES: &str =
    "It gets almost none of your variables: give it those that it needs with --env NAME=VALUE or --env NAME";

pub struct App<'a> {
    ready: &'a Ready,
    case: &'a Case,
    fitting: Fitting,
    scope: Object,
    /// By name, in the order in which they started.
    processes: Vec<(String, Group)>,
    /// What the `setup` hook left running.
    hook: Option<Group>,
    logs: JoinSet<()>,
    database: Option<Database>,
    sandbox: Arc<Sandbox>,
    _held: (Scratch, Vec<Port>),
}

/// The manifest as far as it is known before anything is recorded.
pub fn adapter(launch: &AppLaunch) -> Result<Adapter> {
    let folder = Place::Disk(".".into());
    let manifest = Source::new(folder.join("adapter.toml"), &learn::opening(launch)).parse()?;
    Ok(Adapter { folder, manifest, options: BTreeMap::new(), without: Vec::new(), suffix: String::new() })
}

impl<'a> App<'a> {
    /// Makes its database and its ports, and starts nothing.
    pub async fn prepare(ready: &'a Ready, case: &'a Case, url: &str, door: Arc<Door>) -> Result<Self> {
        let (manifest, state) = (&ready.adapter.manifest, Scratch::new()?);
        let mut scope = value::object([
            ("url", url.into()),
            ("token", TOKEN.into()),
            ("state", state.path().to_string_lossy().into()),
            ("seed", 0.into()),
        ]);
        let sandbox = door.cell().sandbox;
        let others = manifest.server.iter().flat_map(|server| server.processes.keys()).map(String::as_str);
        let ports = others.chain([MAIN]).map(|name| Ok(Port::take(&sandbox.network, None)?.named(name, &mut scope)));
        let _held = (state, ports.collect::<Result<_>>()?);
        let mut database = None;
        if let Some(postgres) = &ready.postgres {
            database = Some(postgres.database().await?);
        }
        let fitting = Fitting::new(&mut Clock::new(0, false), database.as_ref(), door, None)?;
        scope.extend(fitting.database.clone());
        let (processes, logs) = (Vec::new(), JoinSet::new());
        Ok(Self { ready, case, fitting, scope, processes, hook: None, logs, database, sandbox, _held })
    }

    /// Starts its processes in a trial's order, and notes on the tape where they listen. Gives the main one's port.
    pub async fn start(&mut self, tape: &Tape) -> Result<u16> {
        let (ready, manifest) = (self.ready, &self.ready.adapter.manifest);
        let others = manifest.server.iter().flat_map(|server| &server.processes);
        let (lasting, mortal): (Vec<_>, Vec<_>) = others.partition(|(_, process)| process.lasts);
        let began = Instant::now();
        for (name, process) in lasting {
            let fixed = self.serve(name, &process.command).await?;
            tape.open().launch.processes[name].port = fixed;
        }
        if let Some(words) = &manifest.hooks.setup {
            let hook = self.spawn(words, self.scope.clone())?;
            let status = self.hook.insert(hook).wait().await?;
            ensure!(status.success(), "the command of --setup failed ({status})");
        }
        for (name, process) in mortal {
            self.add(name, &process.command)?;
        }
        let fixed = self.serve(MAIN, &ready.launch.command).await?;
        let mut recording = tape.open();
        (recording.launch.port, recording.launch.took) = (fixed, began.elapsed());
        Ok(fixed.unwrap_or(Port::of(MAIN, &self.scope)))
    }

    /// Says which of its processes is the first to end, and how.
    pub async fn ended(&mut self) -> Result<String> {
        let (status, index, others) =
            select_all(self.processes.iter_mut().map(|(_, group)| Box::pin(group.wait()))).await;
        drop(others);
        Ok(ending(&self.processes[index].0, status?))
    }

    pub async fn stop(mut self) -> Result<()> {
        for group in self.processes.into_iter().map(|(_, group)| group).rev().chain(self.hook) {
            group.end().await.context("cannot end the app")?;
        }
        // Only a process that escaped can keep a pipe open.
        let shown = async { while self.logs.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(Duration::from_secs(2), shown).await;
        if let Some(database) = self.database {
            database.remove().await;
        }
        Ok(())
    }

    /// Starts a process and waits until it listens. Gives its port, if that is not the one that it was given.
    async fn serve(&mut self, name: &str, words: &[String]) -> Result<Option<u16>> {
        let (given, is_named) = (Port::of(name, &self.scope), words.iter().any(|word| word.contains("{port}")));
        let (network, tree) = (self.sandbox.network.clone(), self.add(name, words)?.tree());
        tokio::select! {
            port = listening::wait(&network, given, is_named, tree) => Ok(Some(port).filter(|port| *port != given)),
            ended = self.ended() => bail!("{}. {FEW_VARIABLES}", ended?),
        }
    }

    fn add(&mut self, name: &str, words: &[String]) -> Result<&Group> {
        let mut scope = self.scope.clone();
        scope.insert("port".to_owned(), Port::of(name, &scope).into());
        let group = self.spawn(&Vec::from_iter(words.iter().map(|word| value::fill(word, &scope))), scope)?;
        self.processes.push((name.to_owned(), group));
        Ok(&self.processes[self.processes.len() - 1].1)
    }

    fn spawn(&mut self, words: &[String], scope: Object) -> Result<Group> {
        let mut command = self.ready.command(&self.ready.launch, words, self.case, &scope, &self.sandbox);
        command.envs(scope.get("port").map(|port| ("PORT", port.to_string())));
        let command = self.fitting.equip(command)?;
        let (group, pipe) = Group::spawn_logged(command).with_context(|| format!("cannot start `{}`", words[0]))?;
        self.logs.spawn(show(pipe));
        Ok(group)
    }
}

fn ending(name: &str, status: ExitStatus) -> String {
    let who = if name == MAIN { "the app".to_owned() } else { format!("the process `{name}`") };
    format!("{who} ended by itself ({status})")
}

async fn show(pipe: Receiver) {
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = anstream::adapter::strip_str(String::from_utf8_lossy(&line).trim_end()).to_string();
        aside(paint(FAINT, format!("  log:   {}", text::line(&text::clip(&line, 300)))));
    }
}
