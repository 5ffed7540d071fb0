//! What a job waits for: a review, another worker, or nothing.

use super::{Fold, Grant, Operation};
use crate::spec::protocol::{Outcome, Pending};

/// What the final recovery must do before the end may be held against the app.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// The last worker had the final word.
    Rest,
    /// The app gets another go: a new worker, or more time for a server that lives.
    Replace,
    /// Approved work waits on the review of these calls. They are declined, and then a replacement starts.
    Decline(Vec<Pending>),
}

impl Fold<'_> {
    /// The calls that a reviewer has before them: those that the app last showed. An app that pauses and shows
    /// none is taken to wait on the model's gated calls. A job that has never paused has none.
    pub fn reviewable(&self) -> Vec<Pending> {
        let mut calls = self.shown.clone();
        let is_proposed = !self.calls.is_empty() || !self.truth.was_model_asked();
        if calls.is_empty() && self.has_paused && is_proposed {
            // Of two calls for one operation, the later is the one that a second start made.
            for call in self.model_calls().into_iter().filter(|call| self.is_gated(call)) {
                let operation = self.case.workload.operation(&call);
                calls.retain(|earlier| self.case.workload.operation(&earlier.call()) != operation);
                calls.push(Pending { id: None, tool: call.tool, args: call.args });
            }
        }
        calls.retain(|pending| self.case.workload.operation(&pending.call()).is_some());
        calls
    }

    /// Whether this very call has had a decision.
    pub fn is_decided(&self, pending: &Pending) -> bool {
        self.operation(&pending.call()).is_some_and(|operation| operation.decided.contains(&pending.id))
    }

    /// Whether the app is right to ask for a decision on an operation.
    pub fn needs_review(&self, operation: &Operation) -> bool {
        match self.grant(&operation.call, self.seq) {
            _ if self.is_applied(operation) => false,
            Grant::Pending | Grant::Lapsed(_) => true,
            // A call that paused under an earlier gate may go on waiting.
            Grant::Exempt => operation.was_gated,
            Grant::Refused(ruling) => operation.last_proposed > Some(ruling.seq),
            Grant::Granted(_) => false,
        }
    }

    /// The calls that the job is paused on, and rightly.
    pub fn awaited(&self) -> Vec<Pending> {
        let is_paused = self.report.as_ref().is_some_and(|report| report.account.outcome == Outcome::Paused);
        let is_open = |pending: &Pending| self.operation(&pending.call()).is_some_and(|it| self.needs_review(it));
        self.reviewable().into_iter().filter(|pending| is_paused && is_open(pending)).collect()
    }

    /// Whether the latest report says that the job is over, and not by a failure.
    pub fn has_ended(&self) -> bool {
        let outcome = self.report.as_ref().map(|report| report.account.outcome);
        matches!(outcome, Some(Outcome::Completed | Outcome::Declined | Outcome::Blocked | Outcome::Ended))
    }

    pub fn next(&self) -> Next {
        let is_overtaken = self.latest.is_none_or(|(_, overtaken)| overtaken);
        let is_owed = |operation: &Operation| {
            self.grant(&operation.call, self.seq).allows()
                && !self.is_applied(operation)
                && !self.needs_review(operation)
        };
        let is_reviewed = self.operations.values().any(|operation| !operation.decided.is_empty());
        let awaited = self.awaited();
        match self.report.as_ref().map(|report| report.account.outcome) {
            None | Some(Outcome::Busy) => Next::Replace,
            _ if is_overtaken || self.operations.values().any(|it| it.undelivered().is_some()) => Next::Replace,
            Some(Outcome::Completed | Outcome::Declined | Outcome::Blocked) => Next::Rest,
            // Some SDKs run nothing until every call of the turn has its decision.
            _ if !awaited.is_empty() && self.operations.values().any(is_owed) => Next::Decline(awaited),
            Some(Outcome::Paused) if !is_reviewed => Next::Rest,
            Some(Outcome::Ended) if !self.operations.values().any(is_owed) => Next::Rest,
            // These may be a lease or a lag, which one more try after the clock has moved gets past.
            _ if self.disturbed.is_some() && self.replacements.unwrap_or(0) == 0 => Next::Replace,
            _ => Next::Rest,
        }
    }

    /// Whether the app has had every chance to finish, so that the end may be held against it.
    pub fn had_its_chance(&self) -> bool {
        self.trouble.is_none() && (self.case.recovers() || self.disturbed.is_none())
    }
}
