//! After the last step: lets everything that is held go on, then gives the app more chances until the job has
//! settled. Without that, `progress` and `receipted` would blame an app that had no chance.
//!
//! A worker that has ended is replaced. A server that no fault killed is not: in production nobody would restart it.
//! It gets time, and its `recover` request.

use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::Next;
use crate::check::history::{End, EventKind};
use crate::spec::protocol::{Choice, Task};
use crate::spec::scenario::{Step, StepKind};
use crate::support::limits;

impl Playing<'_> {
    pub(super) async fn recover(&mut self) -> Flow {
        // A worker that fails by itself is broken. One that fails after a death may be stuck on what the dead one left.
        let killed = self.crew.iter().any(|worker| worker.state == State::Gone(End::Killed));
        if self.log.has_trouble() && !killed {
            return Ok(());
        }
        self.log.controller(EventKind::Recover);
        self.release_all().await?;
        for worker in 0..self.crew.len() {
            if !self.crew[worker].lives_on() {
                self.kill(worker).await?;
            }
        }
        self.land(false).await?;
        if self.case.recovers() {
            self.settle().await?;
        }
        self.stop_spared().await
    }

    async fn settle(&mut self) -> Flow {
        for replacements in 0..=limits::RECOVERIES {
            match self.fold().next() {
                // Steps followed its own, so it has not been watched for a late duplicate.
                Next::Rest if replacements == 0 && self.crew.iter().any(|it| it.is_spared && it.lives_on()) => {}
                Next::Rest => return Ok(()),
                _ if replacements == limits::RECOVERIES => break,
                Next::Decline(calls) => {
                    let decline = Step { kind: StepKind::Review, decision: Some(Choice::Decline), ..Step::default() };
                    self.job.decide(calls, &decline, &mut self.world, self.log)?;
                }
                Next::Replace => {}
            }
            self.replace().await?;
        }
        self.log.controller(EventKind::GiveUp);
        Ok(())
    }

    /// Parked workers go first, since stalled ones wait for them.
    pub(super) async fn release_all(&mut self) -> Flow {
        loop {
            let held =
                [State::Parked, State::Stalled].map(|held| self.crew.iter().position(|worker| worker.state == held));
            let Some(worker) = held.into_iter().flatten().next() else { return Ok(()) };
            self.let_go(worker).await?;
        }
    }

    /// Whether the recovery may have work for this server, which the driver is done with.
    pub(super) fn may_need(&self, server: usize) -> bool {
        use StepKind::*;
        let played = self.log.events.iter().filter(|event| matches!(event.what, EventKind::Step { .. })).count();
        let (later, fold) = (&self.case.scenario.steps[played..], self.fold());
        let moves_world = |step: &Step| matches!(step.kind, Change | Advance | Land | Statement | Amend);
        // A job that has not paused gets no review, and so is not resumed.
        let is_unreviewed = !fold.has_paused && later.iter().any(|step| step.kind == Review);
        let may_be_skipped = |step: &Step| step.optional || is_unreviewed && matches!(step.kind, Review | Resume);
        self.case.recovers()
            && self.crew.iter().enumerate().all(|(index, worker)| index == server || worker.is_gone())
            && later.iter().all(|step| moves_world(step) || may_be_skipped(step))
            && (!later.is_empty() || !self.traffic.late.is_empty() || fold.next() != Next::Rest)
    }

    /// Ends the server that was spared, as the end of its step would have.
    pub(super) async fn stop_spared(&mut self) -> Flow {
        let Some(spared) = self.crew.iter().position(|worker| worker.is_spared && !worker.is_gone()) else {
            return Ok(());
        };
        self.crew[spared].go_on();
        self.crew[spared].stop();
        self.run(spared).await
    }

    async fn replace(&mut self) -> Flow {
        self.timing.replacements += 1;
        // Any lease has run out for a server that has already waited a whole day.
        if !self.has_run_for_a_day() {
            self.advance(self.case.workload.lease.secs()).await?;
        }
        let reviews = self.job.reviews();
        let worker = match self.crew.iter().position(Worker::lives_on) {
            Some(server) => {
                self.crew[server].server.iter_mut().for_each(|connection| connection.is_recovering = true);
                self.deliver(server, reviews);
                self.crew[server].go_on();
                server
            }
            None => self.assign(None, if reviews.is_empty() { Task::Start } else { Task::Resume }, reviews)?,
        };
        self.run(worker).await
    }
}
