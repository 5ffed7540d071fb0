//! Starting workers, waiting on them, and noting how they end.

use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};

use super::supervise::{Ended, supervise};
use super::worker::{State, Worker};
use super::{Flow, Stop, Trial};
use crate::history::{End, What};
use crate::process::{self, Group};
use crate::protocol::{self, Decision, Task};
use crate::scenario::Job;
use crate::value::{self, Object};

/// With every worker gone, a connection that stays open for this long belongs to someone else.
const DRAIN: Duration = Duration::from_secs(2);

enum Alarm {
    Timeout,
    Stall,
    /// The index of a delayed request.
    Delay(usize),
}

impl Trial<'_> {
    pub(super) fn job(&self, task: Task, decisions: Vec<Decision>) -> Job {
        let (case, adapter) = (self.case, &self.setup.adapter.adapter);
        Job {
            protocol: protocol::VERSION,
            id: "job-1".to_owned(),
            task,
            now: self.now,
            model: crate::world::Model::NAME.to_owned(),
            instructions: case.workload.instructions.clone(),
            prompt: case.workload.prompt.clone(),
            tools: case.job_tools(self.gate.as_ref()),
            proposal: case.proposal(),
            provider: case.offer(),
            decisions,
            options: adapter.options.clone(),
            without: adapter.without.clone(),
            settings: case.scenario.settings.clone(),
        }
    }

    /// What the templates of environment variables can name.
    pub(super) fn scope(&self, token: &str) -> Object {
        let mut scope = value::object([
            ("url", self.server.url.as_str().into()),
            ("token", token.into()),
            ("state", self.state.path().to_string_lossy().into()),
            ("seed", self.setup.seed.into()),
        ]);
        scope.extend(
            self.database.as_ref().map(|database| ("database".to_owned(), database.url(database.port()).into())),
        );
        scope
    }

    pub(super) fn spawn(&mut self, name: Option<String>, job: Job) -> Flow<usize> {
        // Shaped like a test key, since some clients check.
        let token = format!("sk_test_killpoint{:032x}", rand::random::<u128>());
        let launch = self.setup.adapter.release(self.release.as_deref());
        let command = self.setup.adapter.command(launch, &launch.command, self.case, &self.scope(&token));
        let (group, pipe) =
            Group::spawn_logged(command).with_context(|| format!("cannot start `{}`", launch.command.join(" ")))?;
        let index = self.workers.len();
        self.log.worker(index, What::Spawn { pid: group.pid(), name: name.clone() });
        let (kill, killed) = oneshot::channel();
        self.supervisors.spawn(async move { (index, supervise(group, pipe, killed).await) });
        self.workers.push(Worker::new(name, token, job, kill));
        Ok(index)
    }

    /// Serves the world until the worker has ended, is parked, waits for a decision or has stalled.
    pub(super) async fn run(&mut self, worker: usize) -> Flow {
        while !self.workers[worker].is_at_rest() {
            let alarm = self.next_alarm();
            let wake = alarm.as_ref().map_or_else(|| Instant::now() + Duration::from_secs(3600), |(at, ..)| *at);
            tokio::select! {
                incoming = self.server.next() => self.receive(incoming.context("the world cannot accept a request")?).await?,
                Some(ended) = self.supervisors.join_next() => {
                    let (index, ended) = ended?;
                    self.drain(index).await?;
                    self.note_end(index, ended);
                }
                () = sleep_until(wake) => {
                    if let Some((_, index, alarm)) = alarm {
                        self.ring(index, alarm).await?;
                    }
                }
            }
        }
        Ok(())
    }

    fn next_alarm(&self) -> Option<(Instant, usize, Alarm)> {
        let manifest = &self.setup.adapter.adapter.manifest;
        let someone_parked = self.workers.iter().any(|worker| worker.state == State::Parked);
        let mut alarms = Vec::new();
        for (index, worker) in self.workers.iter().enumerate() {
            if worker.state == State::Running {
                alarms.push((worker.since + manifest.timeout.0, index, Alarm::Timeout));
                // One that has reported waits for no lock, however long it lingers.
                let first = worker.first_request.filter(|_| someone_parked && worker.account.is_none());
                alarms.extend(first.map(|first| (first + manifest.longest_stall(), index, Alarm::Stall)));
            }
            if matches!(worker.state, State::Running | State::Stalled) {
                let delayed = worker.held.iter().enumerate();
                alarms.extend(delayed.filter_map(|(held, (until, _))| Some(((*until)?, index, Alarm::Delay(held)))));
            }
        }
        alarms.into_iter().min_by_key(|(at, ..)| *at)
    }

    async fn ring(&mut self, index: usize, alarm: Alarm) -> Flow {
        match alarm {
            Alarm::Timeout => self.workers[index].end(End::TimedOut),
            Alarm::Stall => {
                self.workers[index].state = State::Stalled;
                self.log.worker(index, What::Stall);
            }
            Alarm::Delay(held) => {
                let (_, exchange) = self.workers[index].held.remove(held);
                self.go_on_with(exchange).await?;
            }
        }
        Ok(())
    }

    /// Once the last live worker has ended, takes the requests that it sent without waiting for answers.
    async fn drain(&mut self, ended: usize) -> Flow {
        if self.workers.iter().enumerate().any(|(index, worker)| index != ended && !worker.is_gone()) {
            return Ok(());
        }
        let deadline = Instant::now() + DRAIN;
        loop {
            self.discard_held(ended);
            let Ok(next) = timeout(deadline - Instant::now(), self.server.remaining()).await else { break };
            let Some(incoming) = next? else { break };
            self.receive(incoming).await?;
        }
        self.workers.iter_mut().for_each(|worker| worker.drained = true);
        Ok(())
    }

    fn note_end(&mut self, index: usize, ended: Ended) {
        self.discard_held(index);
        let worker = &mut self.workers[index];
        let end = match worker.state {
            State::Dying(end) => end,
            _ if ended.success => End::Exited,
            _ => End::Crashed,
        };
        let trouble = ended.trouble.or_else(|| match end {
            End::Killed => None,
            End::TimedOut => {
                Some(format!("did not end within its timeout of {}", self.setup.adapter.adapter.manifest.timeout))
            }
            _ if worker.denied && self.case.recovers() => None,
            End::Crashed => Some(format!("crashed with {}", ended.status)),
            End::Exited if worker.account.is_some() => None,
            End::Exited if worker.counts.is_empty() => {
                Some("exited without a request: a worker starts with GET $KILLPOINT_URL/job".to_owned())
            }
            End::Exited => Some("exited without posting its outcome to /outcome".to_owned()),
        });
        (worker.state, worker.kill, worker.log) = (State::Gone(end), None, ended.log);
        self.log.worker(index, What::Exit { end, status: ended.status });
        if let Some(trouble) = trouble {
            let tail = process::tail(&worker.log);
            let said = if tail.is_empty() { String::new() } else { format!(". Its log ends:\n{tail}") };
            self.log.trouble(Some(index), format!("worker {} {trouble}{said}", index + 1));
        }
    }

    pub(super) async fn kill(&mut self, worker: usize) -> Flow {
        self.workers[worker].end(End::Killed);
        self.run(worker).await
    }

    pub(super) async fn end_all(&mut self) {
        self.workers.iter_mut().for_each(|worker| worker.end(End::Killed));
        while let Some(Ok((index, ended))) = self.supervisors.join_next().await {
            self.note_end(index, ended);
        }
    }

    pub(super) fn named(&self, name: Option<&String>) -> Flow<usize> {
        let found = self.workers.iter().position(|worker| worker.name.as_ref() == name);
        found.ok_or_else(|| Stop::Trouble(anyhow!("no worker is called `{}`", name.map_or("", String::as_str))))
    }
}
