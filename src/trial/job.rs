//! The job: what a user asked for, and the decisions on it. It outlives every worker. The reviewer
//! decides on what the app showed, and records that apart from any SDK's state.

use anyhow::{Result, bail};
use serde_json::json;

use super::log::Log;
use crate::adapter::Adapter;
use crate::driver::Delivery;
use crate::history::What;
use crate::protocol::{self, Choice, Decision, Outcome, Pending, REVIEWS, Task};
use crate::scenario::{Case, Job, Predicate, Step, StepKind};
use crate::world::{Model, World};

pub struct JobState<'a> {
    case: &'a Case,
    adapter: &'a Adapter,
    /// In order of arrival, forged ones included.
    decisions: Vec<Delivery>,
    /// What was last deployed.
    pub gate: Option<Predicate>,
    pub release: Option<String>,
}

impl<'a> JobState<'a> {
    pub fn new(case: &'a Case, adapter: &'a Adapter) -> Self {
        Self { case, adapter, decisions: Vec::new(), gate: None, release: None }
    }

    /// The job as a worker fetches it.
    pub fn handout(&self, task: Task, deliveries: &[Delivery], now: u64) -> Job {
        let (case, adapter) = (self.case, self.adapter);
        Job {
            protocol: protocol::VERSION,
            id: "job-1".to_owned(),
            task,
            now,
            model: Model::NAME.to_owned(),
            instructions: case.workload.instructions.clone(),
            prompt: case.workload.prompt.clone(),
            tools: case.job_tools(self.gate.as_ref()),
            proposal: case.proposal(),
            provider: case.offer(),
            decisions: deliveries.iter().map(|delivery| delivery.decision.clone()).collect(),
            options: adapter.options.clone(),
            without: adapter.without.clone(),
            settings: case.scenario.settings.clone(),
        }
    }

    pub fn has_decisions(&self) -> bool {
        !self.decisions.is_empty()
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

    pub fn review(&mut self, step: &Step, world: &mut World<'_>, log: &mut Log) -> Result<()> {
        // A server shows a reviewer nothing of a job that ended or failed before its pause.
        let paused = log.has(|what| matches!(what, What::Outcome(account) if account.outcome == Outcome::Paused));
        if self.adapter.manifest.server.is_some() && !paused {
            return Ok(());
        }
        for (operation, Pending { id, tool, mut args }) in self.under_review(step, log)? {
            args.extend(step.args.clone().unwrap_or_default());
            let decision = Decision {
                id: step.id.clone().or(id),
                operation,
                tool,
                args,
                decision: step.decision.unwrap_or(Choice::Decline),
                text: step.text.clone(),
                always: step.always,
                expires: step.expires_in.map(|span| world.now + span.secs()),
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
                log.controller(What::Forge { decision });
                continue;
            }
            if record_review(world, &decision.operation, &decision)? && decision.always {
                record_review(world, &decision.tool, &decision)?;
            }
            log.controller(What::Review { decision });
        }
        Ok(())
    }

    /// The calls that a step decides on, each with its operation.
    fn under_review(&self, step: &Step, log: &Log) -> Result<Vec<(String, Pending)>> {
        let operation = |pending: &Pending| self.case.workload.operation(&pending.call());
        let mut calls: Vec<(String, Pending)> =
            self.pending(log).into_iter().filter_map(|pending| Some((operation(&pending)?, pending))).collect();
        let is_new = |(operation, pending): &(String, Pending)| {
            let mut earlier = self.decisions.iter().map(|made| &made.decision);
            !earlier.any(|earlier| earlier.operation == *operation && earlier.id == pending.id)
        };
        match &step.call {
            Some(name) => calls.retain(|(operation, _)| protocol::answers_to(operation, name)),
            None if calls.iter().any(is_new) => calls.retain(is_new),
            // A second reviewer, on the same calls.
            None => {}
        }
        if calls.is_empty() {
            let what = step.call.as_ref().map_or_else(|| "no call".to_owned(), |name| format!("no call for {name}"));
            bail!("{what} awaits review");
        }
        Ok(calls)
    }

    /// The calls that a worker last showed. An app that shows none is taken to wait on the gated calls
    /// that the model made, or, if it has no model, on those of the script.
    fn pending(&self, log: &Log) -> Vec<Pending> {
        let whats = || log.events.iter().map(|event| &event.what);
        let shown = whats().rev().find_map(|what| match what {
            What::Outcome(account) if !account.pending.is_empty() => Some(account.pending.clone()),
            _ => None,
        });
        shown.unwrap_or_else(|| {
            let replies =
                whats().filter_map(|what| if let What::Model { reply, .. } = what { reply.as_ref() } else { None });
            let mut calls: Vec<_> = replies.flat_map(|reply| &reply.calls).filter_map(|call| call.call()).collect();
            if !log.has(|what| matches!(what, What::Model { .. })) {
                calls = self.case.proposal();
            }
            let mut pending: Vec<Pending> = Vec::new();
            for call in calls {
                let tool = self.case.workload.tools.get(&call.tool);
                let gated = tool.is_some_and(|tool| self.gate.as_ref().unwrap_or(&tool.gate).gates(&call.args));
                if gated && !pending.iter().any(|earlier| earlier.call() == call) {
                    pending.push(Pending { id: None, tool: call.tool, args: call.args });
                }
            }
            pending
        })
    }
}

/// The first decision wins until it expires. Says whether this one was written.
fn record_review(world: &mut World<'_>, name: &str, decision: &Decision) -> Result<bool> {
    let key = format!("{REVIEWS}/{name}");
    let earlier = world.records.get(&key)?;
    let lapsed = serde_json::from_value(earlier.value).is_ok_and(|first: Decision| first.has_lapsed(world.now));
    Ok(world.records.put(&key, &json!(decision), Some(if lapsed { earlier.revision } else { 0 }))?)
}
