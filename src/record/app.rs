//! The app as it runs while it is recorded: at a trial's site, so that what the user does leaves nothing behind
//! for the trials to find. Unlike a trial, it shows the logs and finds out where each process listens.

use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::future::select_all;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinSet;

use super::recording::{AppLaunch, Tape};
use super::{learn, listening};
use crate::sandbox::process::Group;
use crate::spec::adapter::{Adapter, MAIN, Manifest, Ready};
use crate::support::console::{FAINT, aside, paint, warn};
use crate::support::period::Period;
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::taps::intercept::Door;
use crate::trial::client::Port;
use crate::trial::{Fitting, Site};

/// The key that the app is given for every vendor.
pub const TOKEN: &str = "sk_test_killpoint_record";

/// For an app that ends before it is used.
pub const UNLIKE_A_SHELL: &str = "Its log is above. Unlike in your shell, it has no input to read, and of your \
    variables almost only those that you give it with --env NAME=VALUE or --env NAME. If it asks on stdin, pass --terminal";

pub struct App<'a> {
    ready: &'a Ready,
    site: Site<'a>,
    fitting: Fitting,
    tape: Tape,
    /// By name, in the order in which they started.
    processes: Vec<(String, Group)>,
    logs: JoinSet<()>,
    _ports: Vec<Port>,
}

/// The manifest as far as it is known before anything is recorded. Nobody knows yet how long its setup takes.
pub fn adapter(launch: &AppLaunch) -> Result<Adapter> {
    let folder = Place::Disk(".".into());
    let mut manifest: Manifest = Source::new(folder.join("adapter.toml"), &learn::opening(launch)).parse()?;
    (manifest.real_time, manifest.timeout) = (true, Period(Duration::from_hours(1)));
    // A site would wait for a lasting process at the port that it gave it, so those are started here.
    manifest.server.iter_mut().flat_map(|server| server.processes.values_mut()).for_each(|it| it.lasts = false);
    Ok(Adapter { folder, manifest, options: BTreeMap::new(), without: Vec::new(), suffix: String::new() })
}

impl<'a> App<'a> {
    /// Makes its database and its ports, and starts nothing.
    pub async fn prepare(ready: &'a Ready, mut site: Site<'a>, door: Arc<Door>, tape: Tape) -> Result<Self> {
        let mut ports = Vec::new();
        for (name, _) in ready.adapter.manifest.with_ports() {
            ports.push(Port::take(&site.sandbox.network, None)?.named(name, &mut site.ports));
        }
        site.open_database().await?;
        let fitting = site.fit(door, None)?;
        Ok(Self { ready, site, fitting, tape, processes: Vec::new(), logs: JoinSet::new(), _ports: ports })
    }

    /// Starts its processes in a trial's order, and notes on the tape where they listen. Gives the main one's port.
    /// A terminal app's own command is left for [`Self::run_script`].
    pub async fn start(&mut self) -> Result<u16> {
        let tape = self.tape.clone();
        let (began, others) = (Instant::now(), tape.open().launch.processes.clone());
        for (name, _) in others.iter().filter(|(_, process)| process.lasts) {
            let fixed = self.serve(name).await?;
            tape.open().launch.processes[name].port = fixed;
        }
        self.site.set_up().await.context("the command of --setup failed")?;
        for (name, _) in others.iter().filter(|(_, process)| !process.lasts) {
            self.add(name)?;
        }
        let is_terminal = tape.open().launch.is_terminal;
        let fixed = if is_terminal { None } else { self.serve(MAIN).await? };
        let mut recording = tape.open();
        (recording.launch.port, recording.launch.took) = (fixed, began.elapsed());
        Ok(fixed.unwrap_or(Port::of(MAIN, &self.site.ports)))
    }

    /// Starts a terminal app, and gives its input and its output.
    pub fn run_script(&mut self) -> Result<(Group, Sender, Receiver)> {
        let scope = self.site.scope(TOKEN, &self.fitting);
        let mut command = self.site.process_command(&self.ready.launch, MAIN, &scope, &self.fitting)?;
        let ((input, typed), (printed, output)) = (std::io::pipe()?, std::io::pipe()?);
        command.env("PYTHONUNBUFFERED", "1").stdin(input).stdout(output.try_clone()?).stderr(output);
        let group =
            Group::spawn(command).with_context(|| format!("cannot start `{}`", self.ready.launch.command.join(" ")))?;
        Ok((group, Sender::from_owned_fd(typed.into())?, Receiver::from_owned_fd(printed.into())?))
    }

    /// Says which of its processes is the first to end, and how.
    pub async fn ended(&mut self) -> Result<String> {
        let (status, index, others) =
            select_all(self.processes.iter_mut().map(|(_, group)| Box::pin(group.wait()))).await;
        drop(others);
        Ok(ending(&self.processes[index].0, status?))
    }

    pub async fn stop(mut self) -> Result<()> {
        for (_, group) in self.processes.into_iter().rev() {
            group.end().await.context("cannot end the app")?;
        }
        // Only a process that escaped can keep a pipe open.
        let shown = async { while self.logs.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(Duration::from_secs(2), shown).await;
        self.site.tear_down().await.into_iter().for_each(warn);
        Ok(())
    }

    /// Starts a process and waits until it listens. Gives its port, if that is not the one that it was given.
    async fn serve(&mut self, name: &str) -> Result<Option<u16>> {
        let manifest = &self.ready.adapter.manifest;
        let other = manifest.companion(name);
        let is_named = other.map_or(&manifest.command, |other| &other.command).iter().any(|it| it.contains("{port}"));
        let (network, given) = (self.site.sandbox.network.clone(), Port::of(name, &self.site.ports));
        let tree = self.add(name)?.tree();
        tokio::select! {
            port = listening::wait(&network, given, is_named, tree) => Ok(Some(port).filter(|port| *port != given)),
            ended = self.ended() => bail!("{}. {UNLIKE_A_SHELL}", ended?),
        }
    }

    fn add(&mut self, name: &str) -> Result<&Group> {
        let scope = self.site.scope(TOKEN, &self.fitting);
        let command = self.site.process_command(&self.ready.launch, name, &scope, &self.fitting)?;
        let process = self.site.start(name, command, &self.fitting)?;
        self.logs.spawn(show(process.pipe, self.tape.clone()));
        self.processes.push((process.name, process.group));
        Ok(&self.processes[self.processes.len() - 1].1)
    }
}

fn ending(name: &str, status: ExitStatus) -> String {
    let who = if name == MAIN { "the app".to_owned() } else { format!("the process `{name}`") };
    format!("{who} ended by itself ({status})")
}

async fn show(pipe: Receiver, tape: Tape) {
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        if tape.open().is_probed {
            continue;
        }
        let line = anstream::adapter::strip_str(String::from_utf8_lossy(&line).trim_end()).to_string();
        aside(paint(FAINT, format!("  log:   {}", text::line(&text::clip(&line, 300)))));
        tape.open().note(&line);
    }
}
