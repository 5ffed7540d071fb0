//! After the last step: lets everything that is held go on, then starts replacements until the job
//! has settled. Without that, `progress` and `receipted` would blame an app that had no chance.

use super::worker::State;
use super::{Flow, Trial};
use crate::history::{End, What};
use crate::limits;
use crate::protocol::{Outcome, Task};
use crate::scenario::Action;

impl Trial<'_> {
    pub(super) async fn recover(&mut self) -> Flow {
        // A worker that fails by itself is broken. One that fails after a death may be stuck on what the dead one left.
        let killed = self.crew.iter().any(|worker| worker.state == State::Gone(End::Killed));
        if self.log.has_trouble() && !killed {
            return Ok(());
        }
        self.log.controller(What::Recover);
        self.release_all().await?;
        for worker in 0..self.crew.len() {
            self.kill(worker).await?;
        }
        self.land(false).await?;
        if !self.case.recovers() {
            return Ok(());
        }
        for replacements in 0..=limits::RECOVERIES {
            if self.is_settled(replacements) {
                return Ok(());
            }
            if replacements < limits::RECOVERIES {
                self.replace().await?;
            }
        }
        self.log.controller(What::GiveUp);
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

    async fn replace(&mut self) -> Flow {
        self.advance(self.case.workload.lease.secs()).await?;
        let reviews = self.job.reviews();
        let worker = self.spawn(None, if reviews.is_empty() { Task::Start } else { Task::Resume }, reviews)?;
        self.run(worker).await
    }

    /// Whether the last worker had the final word: it reported, and nothing happened behind its back.
    fn is_settled(&self, replacements: usize) -> bool {
        let events = &self.log.events;
        let Some(began) = events.iter().rposition(|event| matches!(event.what, What::Spawn { .. } | What::Deliver))
        else {
            return false;
        };
        let last = events[began].worker;
        let overtaken = events[began..].iter().any(|event| {
            matches!(event.what, What::Review { .. } | What::Publish)
                || event.worker.is_some_and(|worker| Some(worker) != last)
        });
        let disturbed = self.log.has(|what| {
            matches!(what, What::Fault { action, .. } if *action != Action::Change)
                || matches!(what, What::Exit { end: End::Killed, .. })
        });
        let account = last.and_then(|worker| self.crew[worker - 1].account.as_ref());
        match account.map(|account| account.outcome) {
            None | Some(Outcome::Busy) => false,
            _ if overtaken => false,
            Some(Outcome::Completed | Outcome::Declined | Outcome::Blocked | Outcome::Ended) => true,
            Some(Outcome::Paused) if !self.job.has_decisions() => true,
            // These may be a lease or a lag, which one more try after the clock has moved gets past.
            Some(Outcome::Paused | Outcome::Failed | Outcome::Unknown) => !disturbed || replacements > 0,
        }
    }
}
