//! What each step of a scenario does.

use anyhow::{anyhow, bail, ensure};
use serde_json::json;

use super::worker::State;
use super::{Flow, Playing, tamper};
use crate::check::history::EventKind;
use crate::spec::scenario::{ParsedStep, Point, RecordChange, Step};

impl Playing<'_> {
    pub(super) async fn step(&mut self, index: usize, step: &Step) -> Flow {
        let jobs = self.case.jobs_of(step);
        match step.parsed()? {
            ParsedStep::Start | ParsedStep::Resume => {
                self.stop_spared().await?;
                let worker = self.assign(step.worker.clone(), &jobs, Some(index))?;
                self.workers[worker].keep = step.keep;
                self.arm_and_run(worker, index, step).await?;
            }
            ParsedStep::Deliver { worker } => {
                let worker = self.workers.named(worker)?;
                let is_waiting = self.workers[worker].state == State::Waiting;
                ensure!(is_waiting || step.optional, "worker {} is not waiting for a decision", worker + 1);
                if is_waiting {
                    self.deliver(worker, self.assignments(&jobs, Some(index)))?;
                    self.workers[worker].keep = step.keep;
                    self.arm_and_run(worker, index, step).await?;
                }
            }
            ParsedStep::Release { worker } => self.arm_and_run(self.workers.named(worker)?, index, step).await?,
            ParsedStep::Kill { worker } => {
                let worker = self.workers.named(worker)?;
                if self.workers[worker].is_gone() {
                    bail!("worker {} had ended before it could be killed", worker + 1);
                }
                self.kill(worker).await?;
            }
            ParsedStep::Decide(_) if self.is_reviewer_untold() => {
                let reason = "After the fault no notice reached the reviewer, and without one nobody can decide";
                self.log.controller(EventKind::Unsupported { reason: reason.to_owned() });
            }
            ParsedStep::Decide(_) => self.reviewer.review(step, &mut self.world, &mut self.log)?,
            ParsedStep::Change(change) => self.change(change).await?,
            ParsedStep::Advance(by) => self.advance(by.secs()).await?,
            ParsedStep::Deploy { gate, release } => {
                let (gate, release) = (gate.cloned(), release.cloned());
                let running = release.clone().or(self.log.fold.release.clone());
                let versions = self.setup.adapter.release(running.as_deref()).facts.versions.clone();
                self.log.controller(EventKind::Deploy { gate, release, versions });
            }
            ParsedStep::Tamper { from, to } => {
                if !tamper::replace(self.site.state.path(), from.as_bytes(), to.as_bytes())? {
                    bail!("`{from}` is nowhere in the state folder, so nothing was altered");
                }
                self.log.controller(EventKind::Tamper { from: from.to_owned(), to: to.to_owned() });
            }
            ParsedStep::Land => self.land(true).await?,
            ParsedStep::Statement => {
                // A statement is final only if nothing is still on its way.
                self.release_all().await?;
                self.advance(1).await?;
                self.world.provider.publish(self.world.now)?;
                self.log.controller(EventKind::Publish);
            }
            ParsedStep::Amend { status } => {
                self.world.provider.amend(status)?;
                self.log.controller(EventKind::Amend { status: status.to_owned() });
            }
        }
        Ok(())
    }

    /// With no fault, a notice that is missing is a mistake in the app or its manifest, which the client reports.
    fn is_reviewer_untold(&self) -> bool {
        self.setup.adapter.adapter.manifest.is_decided_by_notice()
            && self.log.has(|what| matches!(what, EventKind::Fault { .. }))
            && !self.log.has(|what| matches!(what, EventKind::Notice { .. }))
    }

    async fn arm_and_run(&mut self, worker: usize, index: usize, step: &Step) -> Flow {
        self.workers[worker].nemesis.arm(index, step);
        self.let_go(worker).await?;
        self.list_effects_if_free().await
    }

    /// A parked worker may hold a lock that the hook needs.
    pub(super) async fn list_effects_if_free(&mut self) -> Flow {
        if self.workers.iter().any(|worker| worker.state == State::Parked) { Ok(()) } else { self.list_effects().await }
    }

    /// The held request's worker may have the lock that the hook needs. Whether a hook that was
    /// given up on has changed anything is unknown, so the trial ends there.
    pub(super) async fn change_under_a_request(&mut self, change: RecordChange<'_>, at: &Point) -> Flow {
        let manifest = &self.setup.adapter.adapter.manifest;
        tokio::time::timeout(manifest.longest_stall(), self.change(change)).await.unwrap_or_else(|_| {
            self.log.controller(EventKind::Stall);
            Err(anyhow!("the change hook outlasted `patience` at {at}: it seems to wait for the worker's lock"))
        })
    }

    async fn change(&mut self, change: RecordChange<'_>) -> Flow {
        let changes = self.case.changes(change);
        if let RecordChange::Break { precondition } = change {
            ensure!(!changes.is_empty(), "no call in the script depends on `{precondition}`, so nothing changed");
        }
        self.list_effects().await?;
        for (record, set) in changes {
            let mut fields = self.world.records.get(&record)?.value.as_object().cloned().unwrap_or_default();
            fields.extend(set.clone());
            let value = fields.into();
            self.world.records.put(&record, &value, None)?;
            self.site.change(&json!({"record": record, "set": set, "value": value})).await?;
            self.log.controller(EventKind::Change { record, value });
        }
        Ok(())
    }
}
