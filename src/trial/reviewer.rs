//! The decisions of a trial, which outlive every worker. The reviewer decides on what the app showed, and records
//! that apart from any SDK's state.

use anyhow::{Result, bail};
use serde_json::json;

use super::client::Delivery;
use super::log::Log;
use crate::check::history::EventKind;
use crate::spec::protocol::{self, Choice, Decision, Pending, REVIEWS};
use crate::spec::scenario::{Case, Step, StepKind};
use crate::world::World;

#[derive(Clone)]
pub struct Reviewer<'a> {
    case: &'a Case,
    /// In order of arrival, forged ones included.
    decisions: Vec<Delivery>,
}

impl<'a> Reviewer<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, decisions: Vec::new() }
    }

    /// The decisions on a job that a step delivers. With no step, those that a reviewer really made.
    pub fn deliveries(&self, job: &str, step: Option<&Step>) -> Vec<Delivery> {
        let own = Vec::from_iter(self.decisions.iter().filter(|it| self.case.job_of(&it.decision.operation) == job));
        let Some(step) = step else { return own.into_iter().filter(|made| !made.forged).cloned().collect() };
        let first = if step.latest_only { own.len().saturating_sub(1) } else { 0 };
        own[first..]
            .iter()
            .map(|&made| Delivery { again: step.again, together: step.together, ..made.clone() })
            .collect()
    }

    pub fn review(&mut self, step: &Step, world: &mut World<'_>, log: &mut Log<'_>) -> Result<()> {
        let (fold, jobs) = (&log.fold, self.case.jobs_of(step));
        let mut calls = Vec::from_iter(jobs.into_iter().flat_map(|job| fold.reviewable(job)));
        let operation = |pending: &Pending| self.case.workload.operation(&pending.call()).unwrap_or_default();
        match &step.call {
            Some(name) => calls.retain(|pending| protocol::answers_to(&operation(pending), name)),
            // Where all have a decision, this is a second reviewer's. A user cancels the whole job.
            None if calls.iter().all(|pending| fold.is_decided(pending)) || step.decision == Some(Choice::Cancel) => {}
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
    pub fn decide(&mut self, calls: Vec<Pending>, step: &Step, world: &mut World<'_>, log: &mut Log<'_>) -> Result<()> {
        let life = step.expires_in.or(self.case.workload.policy.approval_lives);
        for pending in calls {
            let (call, choice) = (pending.call(), step.decision.unwrap_or(Choice::Decline));
            let last = log.fold.approvals(&call) - 1;
            let approver = match step.approver {
                _ if choice == Choice::Cancel => 0,
                Some(number) => last.min(number - 1),
                None => log.fold.open_approval(&call).unwrap_or(last),
            };
            let Pending { id, tool, mut args } = pending;
            args.extend(step.args.clone().unwrap_or_default());
            let decision = Decision {
                id: step.id.clone().or(id),
                operation: self.case.workload.operation(&call).unwrap_or_default(),
                tool,
                args,
                decision: choice,
                text: step.text.clone(),
                always: step.always,
                expires: life.map(|span| world.now + span.secs()),
                approver,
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
            // The record is the review's result, which an approval is only if it is the last.
            if log.fold.would_stand(&decision) && (approver == last || !choice.allows()) {
                for name in [&decision.operation].into_iter().chain(decision.always.then_some(&decision.tool)) {
                    world.records.put(&format!("{REVIEWS}/{name}"), &json!(decision), None)?;
                }
            }
            log.controller(EventKind::Review { decision });
        }
        Ok(())
    }
}
