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
    pub fn reviewable(&self, job: &str) -> Vec<Pending> {
        let mut calls = self.job(job).shown.clone();
        let is_proposed = !self.calls.is_empty() || !self.truth.was_model_asked();
        if calls.is_empty() && self.job(job).paused.is_some() && is_proposed {
            // Of two calls for one operation, the later is the one that a second start made.
            for call in self.model_calls().into_iter().filter(|call| self.is_gated(call)) {
                let operation = self.case.workload.operation(&call);
                calls.retain(|earlier| self.case.workload.operation(&earlier.call()) != operation);
                calls.push(Pending { id: None, tool: call.tool, args: call.args });
            }
        }
        // An app may show the calls of all its jobs in one list.
        calls.retain(|it| self.case.workload.operation(&it.call()).is_some_and(|name| self.case.job_of(&name) == job));
        calls
    }

    /// Whether this very call has had a decision, and waits for no further approver's.
    pub fn is_decided(&self, pending: &Pending) -> bool {
        let call = pending.call();
        self.operation(&call).is_some_and(|operation| operation.decided.contains(&pending.id))
            && self.open_approval(&call).is_none_or(|approver| approver == 0)
    }

    /// Whether the app is right to ask for a decision on an operation.
    pub fn needs_review(&self, operation: &Operation) -> bool {
        match self.grant(&operation.call, self.seq) {
            _ if self.has_begun(operation) => false,
            Grant::Pending | Grant::Lapsed(_) => true,
            // A call that paused under an earlier gate may go on waiting.
            Grant::Exempt => operation.was_gated,
            Grant::Refused(ruling) => operation.last_proposed > Some(ruling.seq),
            Grant::Granted(_) => false,
        }
    }

    /// The calls that the job is paused on, and rightly.
    pub fn awaited(&self, job: &str) -> Vec<Pending> {
        let is_paused = self.job(job).outcome() == Some(Outcome::Paused);
        let is_open = |pending: &Pending| self.operation(&pending.call()).is_some_and(|it| self.needs_review(it));
        self.reviewable(job).into_iter().filter(|pending| is_paused && is_open(pending)).collect()
    }

    pub fn next(&self, name: &str) -> Next {
        let (job, awaited) = (self.job(name), self.awaited(name));
        let any = |test: &dyn Fn(&Operation) -> bool| self.operations_of(name).any(test);
        let owes_work = any(&|operation| self.is_owed(operation) && !self.needs_review(operation));
        let is_first_chance = job.replacements.unwrap_or(0) == 0;
        let once_more_if = |may_help: bool| if may_help && is_first_chance { Next::Replace } else { Next::Rest };
        match job.outcome() {
            // Nothing will show how it stands, but a new server may take it up by itself.
            _ if job.is_abandoned => once_more_if(true),
            None | Some(Outcome::Busy) => Next::Replace,
            _ if job.is_overtaken || any(&|operation| operation.undelivered().is_some()) => Next::Replace,
            Some(Outcome::Completed) => once_more_if(any(&|operation| self.is_left_for_later(operation))),
            Some(Outcome::Declined | Outcome::Blocked) => Next::Rest,
            // Some SDKs run nothing until every call of the turn has its decision.
            _ if !awaited.is_empty() && owes_work => Next::Decline(awaited),
            Some(Outcome::Paused) if !any(&|operation| !operation.decided.is_empty()) => Next::Rest,
            Some(Outcome::Ended) if !owes_work => Next::Rest,
            // These may be a lease or a lag, which one more try after the clock has moved gets past.
            _ => once_more_if(self.disturbed.is_some()),
        }
    }

    /// Whether the app has had every chance to finish, so that the end may be held against it.
    pub fn had_its_chance(&self) -> bool {
        self.trouble.is_none() && (self.case.recovers() || self.disturbed.is_none())
    }
}
