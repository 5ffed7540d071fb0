//! The recovery's orders. A worker that has ended is replaced. One that lives on, since no fault killed it, is not:
//! in production nobody would restart it. It gets time, and its `recover` request.

use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::Next;
use crate::check::history::EventKind;
use crate::spec::protocol::{Choice, Pending};
use crate::spec::scenario::{Step, StepKind};

impl Playing<'_> {
    /// Lets everything that is held go on.
    pub(super) async fn begin_recovery(&mut self) -> Flow {
        self.log.controller(EventKind::Recover);
        self.release_all().await?;
        for worker in 0..self.workers.len() {
            if !self.workers[worker].lives_on() {
                self.kill(worker).await?;
            }
        }
        self.land(false).await
    }

    /// Parked workers go first, since stalled ones wait for them.
    pub(super) async fn release_all(&mut self) -> Flow {
        loop {
            let held =
                [State::Parked, State::Stalled].map(|held| self.workers.iter().position(|worker| worker.state == held));
            let Some(worker) = held.into_iter().flatten().next() else { return Ok(()) };
            self.let_go(worker).await?;
        }
    }

    /// Whether the recovery may have work for this worker, which the client is done with.
    pub(super) fn may_need(&self, done: usize) -> bool {
        let fold = &self.log.fold;
        let is_unsettled = fold.jobs.keys().any(|job| fold.next(job) != Next::Rest);
        self.generator.only_recovery_is_left(fold)
            && self.workers.iter().enumerate().all(|(index, worker)| index == done || worker.is_gone())
            && (!self.generator.later_steps().is_empty() || !self.traffic.late.is_empty() || is_unsettled)
    }

    /// Ends the worker that was spared, as the end of its step would have.
    pub(super) async fn stop_spared(&mut self) -> Flow {
        let Some(spared) = self.workers.iter().position(|worker| worker.is_spared && !worker.is_gone()) else {
            return Ok(());
        };
        self.workers[spared].go_on();
        self.workers[spared].stop();
        self.run(spared).await
    }

    pub(super) async fn replace(&mut self, job: &str, unwanted: Vec<Pending>) -> Flow {
        let decline = Step { kind: StepKind::Review, decision: Some(Choice::Decline), ..Step::default() };
        self.reviewer.decide(unwanted, &decline, &mut self.world, &mut self.log)?;
        // Any lease has run out for a worker that has already waited a whole day.
        if !self.has_run_for_a_day() {
            self.advance(self.case.workload.lease.secs()).await?;
        }
        let worker = match self.workers.iter().position(Worker::lives_on) {
            Some(living) => {
                self.workers[living].connection.is_recovering = true;
                self.deliver(living, self.assignments(&[job], None))?;
                self.workers[living].go_on();
                living
            }
            None => self.assign(None, &[job], None)?,
        };
        self.run(worker).await
    }
}
