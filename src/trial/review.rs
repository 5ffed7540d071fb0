//! The reviewer: decides on what the app showed, and records it apart from any SDK's state.

use anyhow::anyhow;
use serde_json::json;

use super::{Flow, Trial};
use crate::history::What;
use crate::protocol::{self, Choice, Decision, Pending, REVIEWS};
use crate::scenario::{Step, StepKind};

impl Trial<'_> {
    pub(super) fn review(&mut self, step: &Step) -> Flow {
        let operation = |pending: &Pending| self.case.workload.operation(&pending.call());
        let mut calls: Vec<(String, Pending)> =
            self.pending().into_iter().filter_map(|pending| Some((operation(&pending)?, pending))).collect();
        let is_new = |(operation, pending): &(String, Pending)| {
            !self.decisions.iter().any(|earlier| earlier.operation == *operation && earlier.id == pending.id)
        };
        match &step.call {
            Some(name) => calls.retain(|(operation, _)| protocol::answers_to(operation, name)),
            None if calls.iter().any(is_new) => calls.retain(is_new),
            // A second reviewer, on the same calls.
            None => {}
        }
        if calls.is_empty() {
            let what = step.call.as_ref().map_or_else(|| "no call".to_owned(), |name| format!("no call for {name}"));
            return Err(anyhow!("{what} awaits review").into());
        }
        for (operation, Pending { id, tool, mut args }) in calls {
            args.extend(step.args.clone().unwrap_or_default());
            let decision = Decision {
                id: step.id.clone().or(id),
                operation,
                tool,
                args,
                decision: step.decision.unwrap_or(Choice::Decline),
                text: step.text.clone(),
                always: step.always,
                expires: step.expires_in.map(|span| self.now + span.secs()),
            };
            self.decisions.push(decision.clone());
            if step.kind == StepKind::Forge {
                self.log.controller(What::Forge { decision });
                continue;
            }
            if self.record_review(&decision.operation, &decision)? && decision.always {
                self.record_review(&decision.tool, &decision)?;
            }
            self.log.controller(What::Review { decision });
        }
        Ok(())
    }

    /// The first decision wins until it expires. Says whether this one was written.
    fn record_review(&mut self, name: &str, decision: &Decision) -> Flow<bool> {
        let key = format!("{REVIEWS}/{name}");
        let earlier = self.records.get(&key)?;
        let lapsed = serde_json::from_value(earlier.value).is_ok_and(|first: Decision| first.has_lapsed(self.now));
        Ok(self.records.put(&key, &json!(decision), Some(if lapsed { earlier.revision } else { 0 }))?)
    }

    /// The calls that a worker last showed. An app that shows none is taken to wait on the gated calls
    /// that the model made, or, if it has no model, on those of the script.
    fn pending(&self) -> Vec<Pending> {
        let whats = || self.log.events.iter().map(|event| &event.what);
        let shown = whats().rev().find_map(|what| match what {
            What::Outcome(account) if !account.pending.is_empty() => Some(account.pending.clone()),
            _ => None,
        });
        shown.unwrap_or_else(|| {
            let replies =
                whats().filter_map(|what| if let What::Model { reply, .. } = what { reply.as_ref() } else { None });
            let mut calls: Vec<_> = replies.flat_map(|reply| &reply.calls).filter_map(|call| call.call()).collect();
            if !self.log.has(|what| matches!(what, What::Model { .. })) {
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
