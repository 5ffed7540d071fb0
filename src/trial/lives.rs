//! Waiting on workers, and noting how they end.

use std::time::Duration;

use anyhow::anyhow;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::client::{Complaint, Exit};
use super::fitting::Fitting;
use super::process::Ended;
use super::worker::State;
use super::workers::News;
use super::{Flow, Playing};
use crate::check::history::{End, EventKind};
use crate::sandbox::process;

/// With every worker gone, a connection that stays open for this long belongs to someone else.
const DRAIN: Duration = Duration::from_secs(2);

enum Alarm {
    Timeout,
    Stall,
    GraceEnds,
    /// The index of a delayed request.
    Delay(usize),
    Webhook,
}

impl Playing<'_> {
    /// Serves the world until the worker has ended, is parked, waits for a decision or has stalled.
    pub(super) async fn run(&mut self, worker: usize) -> Flow {
        loop {
            self.follow_webhooks()?;
            let owing = self.traffic.is_owing();
            for each in self.workers.iter() {
                each.connection.hold(owing || each.state == State::Parked);
                each.connection.tempo.state().is_held_up = !each.held.is_empty() || each.nemesis.has_caused_hardship();
            }
            if self.workers[worker].is_at_rest() {
                return Ok(());
            }
            let alarm = self.next_alarm();
            let wake = alarm.as_ref().map_or_else(|| Instant::now() + Duration::from_secs(3600), |(at, ..)| *at);
            let (may_look, is_expected) = (self.may_look(), self.expects_idleness());
            tokio::select! {
                look = self.site.clock.quiet(is_expected), if may_look => self.look(look),
                movement = self.traffic.next() => self.take(movement?).await?,
                Some(news) = self.workers.news() => match news? {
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

    /// The client has nothing more to ask of a worker, which is then ended unless it is kept or spared.
    fn driven(&mut self, index: usize, result: Flow) {
        let is_needed = self.may_need(index);
        let worker = &mut self.workers[index];
        if matches!(worker.state, State::Dying(_) | State::Gone(_)) {
            return;
        }
        match result {
            Ok(()) if worker.stays || worker.waits_for_decision() => worker.state = State::Waiting,
            Ok(()) if is_needed => (worker.state, worker.is_spared) = (State::Waiting, true),
            Ok(()) => worker.stop(),
            Err(error) => {
                worker.connection.failure = Some(format!("{error:#}"));
                worker.stop();
            }
        }
    }

    fn next_alarm(&self) -> Option<(Instant, usize, Alarm)> {
        let manifest = &self.setup.adapter.adapter.manifest;
        let mut alarms = Vec::new();
        for (index, worker) in self.workers.iter().enumerate() {
            if worker.state == State::Running && !self.traffic.is_owing() {
                alarms.push((worker.since + manifest.timeout.0, index, Alarm::Timeout));
                alarms.extend(self.may_stall(worker).map(|first| (first + self.real_patience(), index, Alarm::Stall)));
            }
            if matches!(worker.state, State::Running | State::Stalled) {
                alarms.extend(worker.grace_ends.map(|at| (at, index, Alarm::GraceEnds)));
                let delayed = worker.held.iter().enumerate();
                alarms.extend(delayed.filter_map(|(held, (until, _))| Some(((*until)?, index, Alarm::Delay(held)))));
            }
        }
        alarms.extend(self.next_webhook().map(|(index, left)| (Instant::now() + left, index, Alarm::Webhook)));
        alarms.into_iter().min_by_key(|(at, ..)| *at)
    }

    async fn ring(&mut self, index: usize, alarm: Alarm) -> Flow {
        match alarm {
            Alarm::Timeout => self.workers[index].end(End::TimedOut),
            Alarm::GraceEnds => self.workers[index].end(End::Killed),
            Alarm::Webhook => self.deliver_webhook(index).await?,
            Alarm::Stall => self.stall(index),
            Alarm::Delay(held) => {
                let (_, passage) = self.workers[index].held.remove(held);
                self.go_on_with(passage).await?;
            }
        }
        Ok(())
    }

    /// Sees out what an ended worker had under way. If it was the last one alive, also takes the
    /// requests that it sent without waiting for answers.
    async fn drain(&mut self, ended: usize) -> Flow {
        self.workers[ended].connection.hang_up();
        self.workers[ended].fitting.iter().for_each(Fitting::close);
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
        if self.workers.iter().enumerate().any(|(index, worker)| index != ended && !worker.is_gone()) {
            return Ok(());
        }
        let deadline = Instant::now() + DRAIN;
        loop {
            self.discard_held(ended)?;
            let Ok(next) = timeout_at(deadline, self.traffic.remaining()).await else { break };
            let Some(movement) = next? else { break };
            self.take(movement).await?;
        }
        self.workers.iter_mut().for_each(|worker| worker.drained = true);
        Ok(())
    }

    /// An error if a replacement would fare no better.
    fn note_end(&mut self, index: usize, mut ended: Ended) -> Flow {
        self.check_disk();
        let discarded = self.discard_held(index);
        let worker = &mut self.workers[index];
        let (end, complaint) = match worker.state {
            State::Dying(End::TimedOut) => {
                let limit = self.setup.adapter.adapter.manifest.timeout;
                (End::TimedOut, Some(Complaint::Broke(format!("did not end within its timeout of {limit}"))))
            }
            State::Dying(end) => (end, None),
            _ if worker.grace_ends.is_some() => (End::Killed, None),
            // To crash is one way to give up, and a supervisor then starts the app again.
            _ if worker.nemesis.has_caused_hardship()
                && !ended.was_killed
                && !ended.success
                && self.case.recovers() =>
            {
                (End::Crashed, None)
            }
            _ => self.client.read_exit(&Exit {
                success: ended.success,
                was_stopped: ended.was_killed,
                status: &ended.status,
                failure: worker.connection.failure.take(),
                account: worker.account.as_ref(),
                has_made_request: !worker.nemesis.counts.is_empty(),
                waits_for_decision: worker.waits_for_decision(),
                may_crash: worker.nemesis.has_denied() && self.case.recovers(),
            }),
        };
        worker.connection.close();
        let (trouble, failure) = match complaint {
            Some(Complaint::Broke(how)) => (ended.trouble.take().or(Some(how)), None),
            Some(Complaint::CannotRun(why)) => (ended.trouble.take(), Some(why)),
            None => (ended.trouble.take(), None),
        };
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
        self.workers[worker].end(End::Killed);
        self.run(worker).await
    }

    pub(super) async fn end_all(&mut self) {
        self.workers.iter_mut().for_each(|worker| worker.end(End::Killed));
        while let Some(news) = self.workers.news().await {
            if let Ok((index, News::Ended(ended))) = news {
                // Nothing follows that an error could stop.
                let _ = self.note_end(index, ended);
            }
        }
    }
}
