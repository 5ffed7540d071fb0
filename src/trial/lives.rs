//! Waiting on workers, and noting how they end.

use std::time::Duration;

use anyhow::anyhow;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::crew::News;
use super::fitting::Fitting;
use super::process::Ended;
use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::history::{End, EventKind};
use crate::sandbox::process;
use crate::trial::driver::Connection;

/// With every worker gone, a connection that stays open for this long belongs to someone else.
const DRAIN: Duration = Duration::from_secs(2);

enum Alarm {
    Timeout,
    Stall,
    /// The index of a delayed request.
    Delay(usize),
}

impl Playing<'_> {
    /// Serves the world until the worker has ended, is parked, waits for a decision or has stalled.
    pub(super) async fn run(&mut self, worker: usize) -> Flow {
        loop {
            let owing = self.traffic.is_owing();
            for each in self.crew.iter() {
                each.server.iter().for_each(|server| server.hold(owing || each.state == State::Parked));
            }
            if self.crew[worker].is_at_rest() {
                return Ok(());
            }
            let alarm = self.next_alarm();
            let wake = alarm.as_ref().map_or_else(|| Instant::now() + Duration::from_secs(3600), |(at, ..)| *at);
            let (may_look, is_expected) = (self.may_look(), self.expects_idleness());
            tokio::select! {
                look = self.site.clock.quiet(is_expected), if may_look => self.look(look),
                movement = self.traffic.next() => self.take(movement?).await?,
                Some(news) = self.crew.news() => match news? {
                    (index, News::Ended(ended)) => {
                        let drained = self.drain(index).await;
                        self.note_end(index, ended)?;
                        drained?;
                        self.check_layers(index)?;
                    }
                    (index, News::Driven(result)) => result.into_iter().for_each(|result| self.driven(index, result)),
                },
                () = sleep_until(wake) => {
                    if let Some((_, index, alarm)) = alarm {
                        self.ring(index, alarm).await?;
                    }
                }
            }
        }
    }

    /// The driver has nothing more to ask of a server, which is then ended unless it is kept or spared.
    fn driven(&mut self, index: usize, result: Flow) {
        let is_needed = self.may_need(index);
        let worker = &mut self.crew[index];
        if matches!(worker.state, State::Dying(_) | State::Gone(_)) {
            return;
        }
        match result {
            Ok(()) if worker.stays || worker.waits_for_decision() => worker.state = State::Waiting,
            Ok(()) if is_needed => (worker.state, worker.is_spared) = (State::Waiting, true),
            Ok(()) => worker.stop(),
            Err(error) => {
                worker.server.iter_mut().for_each(|server| server.failure = Some(format!("{error:#}")));
                worker.stop();
            }
        }
    }

    fn next_alarm(&self) -> Option<(Instant, usize, Alarm)> {
        let manifest = &self.setup.adapter.adapter.manifest;
        let mut alarms = Vec::new();
        for (index, worker) in self.crew.iter().enumerate() {
            if worker.state == State::Running && !self.traffic.is_owing() {
                alarms.push((worker.since + manifest.timeout.0, index, Alarm::Timeout));
                alarms.extend(self.may_stall(worker).map(|first| (first + self.real_patience(), index, Alarm::Stall)));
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
            Alarm::Timeout => self.crew[index].end(End::TimedOut),
            Alarm::Stall => self.stall(index),
            Alarm::Delay(held) => {
                let (_, passage) = self.crew[index].held.remove(held);
                self.go_on_with(passage).await?;
            }
        }
        Ok(())
    }

    /// Sees out what an ended worker had under way. If it was the last one alive, also takes the
    /// requests that it sent without waiting for answers.
    async fn drain(&mut self, ended: usize) -> Flow {
        self.crew[ended].server.iter_mut().for_each(Connection::hang_up);
        self.crew[ended].fitting.iter().for_each(Fitting::close);
        let deadline = Instant::now() + DRAIN;
        while self.traffic.has_waiting(ended) {
            // A live model has a limit of its own.
            let next = match self.traffic.is_owing() {
                true => Ok(self.traffic.next().await),
                false => timeout_at(deadline, self.traffic.next()).await,
            };
            let Ok(movement) = next else { break };
            self.take(movement?).await?;
        }
        if self.crew.iter().enumerate().any(|(index, worker)| index != ended && !worker.is_gone()) {
            return Ok(());
        }
        let deadline = Instant::now() + DRAIN;
        loop {
            self.discard_held(ended)?;
            let Ok(next) = timeout_at(deadline, self.traffic.remaining()).await else { break };
            let Some(movement) = next? else { break };
            self.take(movement).await?;
        }
        self.crew.iter_mut().for_each(|worker| worker.drained = true);
        Ok(())
    }

    /// An error if it was a server that could not be driven: a replacement would fare no better.
    fn note_end(&mut self, index: usize, mut ended: Ended) -> Flow {
        self.check_disk();
        let discarded = self.discard_held(index);
        let worker = &mut self.crew[index];
        let (end, failure) = match (worker.state, worker.server.take()) {
            (State::Dying(end), _) => (end, None),
            (_, Some(server)) if ended.was_killed => (End::Exited, server.failure),
            (_, server) => {
                let end = if ended.success { End::Exited } else { End::Crashed };
                (end, server.and_then(|_| early_exit(worker, &ended)))
            }
        };
        let trouble = ended.trouble.take().or_else(|| match end {
            End::Killed => None,
            End::TimedOut => {
                Some(format!("did not end within its timeout of {}", self.setup.adapter.adapter.manifest.timeout))
            }
            _ if self.driver.is_some() || worker.denied && self.case.recovers() => None,
            End::Crashed => Some(format!("crashed with {}", ended.status)),
            End::Exited if worker.account.is_some() => None,
            End::Exited if worker.counts.is_empty() => {
                Some("exited without a request: a worker starts with GET $KILLPOINT_URL/job".to_owned())
            }
            End::Exited => Some("exited without posting its outcome to /outcome".to_owned()),
        });
        let tail = process::tail(&ended.log);
        let said = if tail.is_empty() { String::new() } else { format!(". Its log ends:\n{tail}") };
        (worker.state, worker.processes.log) = (State::Gone(end), ended.log);
        self.log.worker(index, EventKind::Exit { end, status: ended.status });
        if let Some(trouble) = trouble {
            self.log.trouble(Some(index), format!("worker {} {trouble}{said}", index + 1));
        }
        failure.map_or(discarded, |failure| Err(anyhow!("worker {} cannot run: {failure}{said}", index + 1)))
    }

    pub(super) async fn kill(&mut self, worker: usize) -> Flow {
        self.crew[worker].end(End::Killed);
        self.run(worker).await
    }

    pub(super) async fn end_all(&mut self) {
        self.crew.iter_mut().for_each(|worker| worker.end(End::Killed));
        while let Some(news) = self.crew.news().await {
            if let Ok((index, News::Ended(ended))) = news {
                // Nothing follows that an error could stop.
                let _ = self.note_end(index, ended);
            }
        }
    }
}

/// What is wrong with a server that exited by itself. One that did so after the job has hidden nothing.
fn early_exit(server: &Worker, ended: &Ended) -> Option<String> {
    let when = match server.account {
        _ if server.waits_for_decision() => "while it waited for a decision",
        Some(_) => return None,
        None if server.counts.is_empty() => "before it was ready",
        None => "during the job",
    };
    Some(match ended.success {
        true => format!("the server exited {when}: it must stay in the foreground"),
        false => format!("the server exited {when}, with {}", ended.status),
    })
}
