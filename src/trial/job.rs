//! The job: what a user asked for, and the decisions on it. It outlives every worker. The reviewer
//! decides on what the app showed, and records that apart from any SDK's state.

use anyhow::{Result, bail};
use serde_json::json;

use super::log::Log;
use crate::check::Fold;
use crate::check::history::EventKind;
use crate::spec::adapter::Adapter;
use crate::spec::protocol::{self, Choice, Decision, Pending, REVIEWS, Task};
use crate::spec::scenario::{Case, Job, Step, StepKind};
use crate::trial::driver::Delivery;
use crate::world::{Model, World};

pub struct JobState<'a> {
    case: &'a Case,
    adapter: &'a Adapter,
    /// In order of arrival, forged ones included.
    decisions: Vec<Delivery>,
    /// The last review found no pause, so there is nothing to resume.
    pub is_unreviewed: bool,
    /// What the user writes in the step that is under way.
    pub message: Option<String>,
}

impl<'a> JobState<'a> {
    pub fn new(case: &'a Case, adapter: &'a Adapter) -> Self {
        Self { case, adapter, decisions: Vec::new(), is_unreviewed: false, message: None }
    }

    /// The job as a worker fetches it.
    pub fn handout(&self, task: Task, deliveries: &[Delivery], now: u64, fold: &Fold<'_>) -> Job {
        let (case, adapter) = (self.case, self.adapter);
        Job {
            protocol: protocol::VERSION,
            id: "job-1".to_owned(),
            task,
            now,
            model: Model::NAME.to_owned(),
            instructions: case.workload.instructions.clone(),
            prompt: case.workload.prompt.clone(),
            tools: case.job_tools(|tool| fold.gate(tool).clone()),
            proposal: case.proposal(),
            provider: case.offer(),
            decisions: deliveries.iter().map(|delivery| delivery.decision.clone()).collect(),
            options: adapter.options.clone(),
            without: adapter.without.clone(),
            settings: case.scenario.settings.clone(),
            shape: case.shape(),
            message: self.message.clone(),
        }
    }

    /// The decisions that a step delivers.
    pub fn deliveries(&self, step: &Step) -> Vec<Delivery> {
        let first = if step.latest_only { self.decisions.len().saturating_sub(1) } else { 0 };
        let as_asked = |made: &Delivery| Delivery { again: step.again, together: step.together, ..made.clone() };
        self.decisions[first..].iter().map(as_asked).collect()
    }

    /// The decisions that a reviewer really made.
    pub fn reviews(&self) -> Vec<Delivery> {
        self.decisions.iter().filter(|made| !made.forged).cloned().collect()
    }

    /// Whether an optional step has anything to do.
    pub fn has_work(&self, step: &Step, log: &Log) -> bool {
        let fold = Fold::of(self.case, &log.events);
        let is_meant = |pending: &Pending| {
            let operation = self.case.workload.operation(&pending.call()).unwrap_or_default();
            !fold.is_decided(pending) && step.call.as_ref().is_none_or(|name| protocol::answers_to(&operation, name))
        };
        let mut since =
            log.events.iter().rev().take_while(|it| !matches!(it.what, EventKind::Spawn { .. } | EventKind::Deliver));
        match step.kind {
            StepKind::Review => fold.has_paused && fold.reviewable().iter().any(is_meant),
            _ if step.message.is_some() => fold.has_ended() && self.adapter.lacking("follow-up").is_none(),
            _ => since.any(|event| matches!(event.what, EventKind::Review { .. } | EventKind::Forge { .. })),
        }
    }

    pub fn review(&mut self, step: &Step, world: &mut World<'_>, log: &mut Log) -> Result<()> {
        let fold = Fold::of(self.case, &log.events);
        // A job that ended or failed before its pause shows a reviewer nothing.
        self.is_unreviewed = !fold.has_paused;
        if self.is_unreviewed {
            return Ok(());
        }
        let mut calls = fold.reviewable();
        let operation = |pending: &Pending| self.case.workload.operation(&pending.call()).unwrap_or_default();
        match &step.call {
            Some(name) => calls.retain(|pending| protocol::answers_to(&operation(pending), name)),
            // Where all have a decision, this is a second reviewer's.
            None if calls.iter().all(|pending| fold.is_decided(pending)) => {}
            None => calls.retain(|pending| !fold.is_decided(pending)),
        }
        calls.retain(|pending| !step.optional || !fold.is_decided(pending));
        if calls.is_empty() {
            let what = step.call.as_ref().map_or_else(|| "no call".to_owned(), |name| format!("no call for {name}"));
            bail!("{what} awaits review");
        }
        self.decide(calls, step, world, log)
    }

    /// Makes the step's decision on each of these calls.
    pub fn decide(&mut self, calls: Vec<Pending>, step: &Step, world: &mut World<'_>, log: &mut Log) -> Result<()> {
        let life = step.expires_in.or(self.case.workload.policy.approval_lives);
        for pending in calls {
            let operation = self.case.workload.operation(&pending.call()).unwrap_or_default();
            let Pending { id, tool, mut args } = pending;
            args.extend(step.args.clone().unwrap_or_default());
            let decision = Decision {
                id: step.id.clone().or(id),
                operation,
                tool,
                args,
                decision: step.decision.unwrap_or(Choice::Decline),
                text: step.text.clone(),
                always: step.always,
                expires: life.map(|span| world.now + span.secs()),
            };
            let forged = step.kind == StepKind::Forge;
            self.decisions.push(Delivery {
                number: self.decisions.len(),
                decision: decision.clone(),
                forged,
                stranger: step.stranger,
                again: false,
                together: false,
            });
            if forged {
                log.controller(EventKind::Forge { decision });
                continue;
            }
            if Fold::of(self.case, &log.events).would_stand(&decision) {
                for name in [&decision.operation].into_iter().chain(decision.always.then_some(&decision.tool)) {
                    world.records.put(&format!("{REVIEWS}/{name}"), &json!(decision), None)?;
                }
            }
            log.controller(EventKind::Review { decision });
        }
        Ok(())
    }
}
