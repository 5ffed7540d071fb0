//! After the last step: lets everything that is held go on, then starts replacements until the job
//! has settled. Without that, `progress` and `receipted` would blame an app that had no chance.

use super::worker::State;
use super::{Flow, Playing};
use crate::check::Next;
use crate::history::{End, EventKind};
use crate::protocol::{Choice, Task};
use crate::scenario::{Step, StepKind};
use crate::support::limits;

const NEEDED_RESTART: &str = "nothing had crashed, but the job was stuck until Killpoint restarted the app. \
    Retry in the background, or name the request that your scheduler makes as `recover` under [server]";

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
            if !self.crew[worker].stays {
                self.kill(worker).await?;
            }
        }
        self.land(false).await?;
        if !self.case.recovers() {
            return Ok(());
        }
        // A `recover` request stands for a scheduler of the app's, which needs no restart.
        let server = self.setup.adapter.adapter.manifest.server.as_ref().filter(|server| server.recover.is_none());
        let is_stuck = server.is_some() && !killed && self.fold().is_busy();
        for replacements in 0..=limits::RECOVERIES {
            match self.fold().next() {
                Next::Rest if is_stuck && self.fold().has_ended() => {
                    self.log.controller(EventKind::Note { message: NEEDED_RESTART.to_owned() });
                    return Ok(());
                }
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

    async fn replace(&mut self) -> Flow {
        self.timing.replacements += 1;
        self.advance(self.case.workload.lease.secs()).await?;
        let reviews = self.job.reviews();
        let worker = self.assign(None, if reviews.is_empty() { Task::Start } else { Task::Resume }, reviews)?;
        self.run(worker).await
    }
}
