//! What each step of a scenario does.

use anyhow::{anyhow, bail, ensure};
use serde_json::json;

use super::worker::{Armed, State};
use super::{Flow, Playing, tamper};
use crate::history::EventKind;
use crate::protocol::Task;
use crate::scenario::{Fault, Step, StepKind};
use crate::support::value::Object;

impl Playing<'_> {
    pub(super) async fn step(&mut self, index: usize, step: &Step) -> Flow {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        if step.optional && !self.job.has_work(step, self.log) {
            return Ok(());
        }
        self.job.message.clone_from(&step.message);
        match step.kind {
            StepKind::Resume if self.job.is_unreviewed => {}
            StepKind::Start | StepKind::Resume => {
                let worker = match step.kind {
                    StepKind::Start => self.assign(step.worker.clone(), Task::Start, Vec::new())?,
                    _ => self.assign(step.worker.clone(), Task::Resume, self.job.deliveries(step))?,
                };
                self.crew[worker].keep = step.keep;
                self.arm_and_run(worker, index, step).await?;
            }
            StepKind::Deliver => {
                let worker = self.crew.named(step.worker.as_ref())?;
                ensure!(
                    self.crew[worker].state == State::Waiting,
                    "worker {} is not waiting for a decision",
                    worker + 1
                );
                self.deliver(worker, self.job.deliveries(step));
                self.crew[worker].keep = step.keep;
                self.arm_and_run(worker, index, step).await?;
            }
            StepKind::Release => self.arm_and_run(self.crew.named(step.worker.as_ref())?, index, step).await?,
            StepKind::Kill => {
                let worker = self.crew.named(step.worker.as_ref())?;
                if self.crew[worker].is_gone() {
                    bail!("worker {} had ended before it could be killed", worker + 1);
                }
                self.kill(worker).await?;
            }
            StepKind::Review | StepKind::Forge => self.job.review(step, &mut self.world, self.log)?,
            StepKind::Change => self.change(step.breaks.as_deref(), step.record.as_deref(), step.set.as_ref()).await?,
            StepKind::Advance => self.advance(step.by.unwrap_or_default().secs()).await?,
            StepKind::Deploy => {
                self.job.gate = step.gate.clone().or(self.job.gate.take());
                self.job.release = step.release.clone().or(self.job.release.take());
                let versions = self.setup.adapter.release(self.job.release.as_deref()).facts.versions.clone();
                self.log.controller(EventKind::Deploy {
                    gate: step.gate.clone(),
                    release: step.release.clone(),
                    versions,
                });
            }
            StepKind::Tamper => {
                let (from, to) = (text(&step.from), text(&step.to));
                if !tamper::replace(self.site.state.path(), from.as_bytes(), to.as_bytes())? {
                    bail!("`{from}` is nowhere in the state folder, so nothing was altered");
                }
                self.log.controller(EventKind::Tamper { from, to });
            }
            StepKind::Land => self.land(true).await?,
            StepKind::Statement => {
                // A statement is final only if nothing is still on its way.
                self.release_all().await?;
                self.advance(1).await?;
                self.world.provider.publish(self.world.now)?;
                self.log.controller(EventKind::Publish);
            }
            StepKind::Amend => {
                self.world.provider.amend(&text(&step.status))?;
                self.log.controller(EventKind::Amend { status: text(&step.status) });
            }
        }
        self.job.message = None;
        Ok(())
    }

    async fn arm_and_run(&mut self, worker: usize, step: usize, Step { faults, .. }: &Step) -> Flow {
        let armed = faults.iter().enumerate().map(|(index, fault)| Armed { step, index, fault: fault.clone() });
        self.crew[worker].faults.extend(armed);
        self.let_go(worker).await?;
        // A parked worker may hold a lock that the hook needs.
        if self.crew.iter().any(|worker| worker.state == State::Parked) { Ok(()) } else { self.list_effects().await }
    }

    /// The held request's worker may have the lock that the hook needs. Whether a hook that was
    /// given up on has changed anything is unknown, so the trial ends there.
    pub(super) async fn change_under_a_request(&mut self, fault: &Fault) -> Flow {
        let manifest = &self.setup.adapter.adapter.manifest;
        let change = self.change(fault.breaks.as_deref(), fault.record.as_deref(), fault.set.as_ref());
        tokio::time::timeout(manifest.longest_stall(), change).await.unwrap_or_else(|_| {
            self.log.controller(EventKind::Stall);
            Err(anyhow!("the change hook outlasted `patience` at {}: it seems to wait for the worker's lock", fault.at))
        })
    }

    async fn change(&mut self, breaks: Option<&str>, record: Option<&str>, set: Option<&Object>) -> Flow {
        let changes = self.case.changes(breaks, record, set);
        if changes.is_empty() {
            bail!("no call in the script depends on `{}`, so nothing changed", breaks.unwrap_or_default());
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
