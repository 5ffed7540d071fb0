//! Which decision stands, and what it allows.

use super::{Fold, Operation, Ruling};
use crate::check::history::Event;
use crate::spec::protocol::{Call, Choice, Decision};
use crate::spec::scenario::{Predicate, Tool, Withdraw};

#[derive(Clone, Copy)]
pub enum Grant<'f> {
    Pending,
    /// The gate lets the model's call through, or its tool is approved for always.
    Exempt,
    Granted(&'f Ruling),
    Refused(&'f Ruling),
    Lapsed(&'f Ruling),
}

impl<'f> Grant<'f> {
    pub fn allows(self) -> bool {
        matches!(self, Self::Exempt | Self::Granted(_))
    }

    pub fn ruling(self) -> Option<&'f Ruling> {
        match self {
            Self::Granted(ruling) | Self::Refused(ruling) | Self::Lapsed(ruling) => Some(ruling),
            Self::Pending | Self::Exempt => None,
        }
    }
}

impl Fold<'_> {
    /// Whether a decision that is made now replaces what stands on its operation.
    pub fn would_stand(&self, decision: &Decision) -> bool {
        let Some(operation) = self.operations.get(&decision.operation) else { return true };
        if operation.is_cancelled() || decision.decision == Choice::Cancel {
            return !operation.is_cancelled();
        }
        operation.ruling_of(decision.approver).is_none_or(|last| match self.case.workload.policy.withdraw {
            _ if last.decision.has_lapsed(self.clock(self.seq)) => true,
            _ if last.decision.says_the_same(decision) => false,
            Withdraw::Nothing => false,
            Withdraw::Approval => last.decision.decision.allows(),
            Withdraw::Any => true,
        })
    }

    pub(super) fn decide(&mut self, decision: &Decision, is_forged: bool) {
        let (stands, seq, now) = (!is_forged && self.would_stand(decision), self.seq, self.clock(self.seq));
        let Some(operation) = self.meet(&Call { tool: decision.tool.clone(), args: decision.args.clone() }) else {
            return;
        };
        operation.decided.push(decision.id.clone());
        operation.is_forged |= is_forged;
        let last = operation.ruling_of(decision.approver).map(|last| &last.decision);
        let withdraws = last.is_some_and(|last| last.decision.allows() && !last.has_lapsed(now));
        operation.rulings.extend(stands.then(|| Ruling { seq, decision: decision.clone(), arrived: None, withdraws }));
    }

    /// How many approvals a call needs if its gate stops it.
    pub fn approvals(&self, call: &Call) -> usize {
        self.tool(call).and_then(|tool| tool.approvals).unwrap_or(1)
    }

    /// The first of a call's approvals, from 0, on which no decision stands.
    pub fn open_approval(&self, call: &Call) -> Option<usize> {
        let stands = |ruling: &Ruling| !ruling.decision.has_lapsed(self.clock(self.seq));
        let ruling_of = |approver| self.operation(call)?.ruling_of(approver);
        (0..self.approvals(call)).find(|approver| !ruling_of(*approver).is_some_and(stands))
    }

    /// A request brings the app this decision. One that cancels does so for the whole job.
    pub(super) fn deliver(&mut self, request: &Event, sent: &Decision) {
        let (case, cancels) = (self.case, sent.decision == Choice::Cancel);
        let is_cancelled_too =
            |own: &Decision| own.decision == Choice::Cancel && case.job_of(&own.operation) == request.job;
        self.arrive(|own| sent.says_the_same(own) || cancels && is_cancelled_too(own));
        if cancels {
            self.job_mut(&request.job).cancelling = Some(request.clone());
        }
    }

    /// An app may tell its user that it is too late to cancel. What stood before then stands.
    pub(super) fn take_answer(&mut self, answer: &Event, status: Option<u16>) {
        let is_to_cancel = self.job_mut(&answer.job).cancelling.take_if(|it| it.shares_request(answer)).is_some();
        if is_to_cancel && !answer.what.is_success() && status.is_some_and(|status| status < 500) {
            let operations = self.operations.values_mut().filter(|operation| operation.job == answer.job);
            operations.for_each(|it| it.rulings.retain(|ruling| ruling.decision.decision != Choice::Cancel));
        }
    }

    /// These decisions have reached the app.
    pub(super) fn arrive(&mut self, is_delivered: impl Fn(&Decision) -> bool) {
        let rulings = self.operations.values_mut().flat_map(|operation| &mut operation.rulings);
        for ruling in rulings.filter(|ruling| is_delivered(&ruling.decision)) {
            ruling.arrived.get_or_insert(self.seq);
        }
    }

    /// What a call may do, as a sender could know at the moment `since`. It needs each of its approvals, and one
    /// counts once it has reached the app. Nobody can notice an expiry or a withdrawal that comes between its check
    /// and its send. A decline outlives a loosened gate.
    pub fn grant(&self, call: &Call, since: usize) -> Grant<'_> {
        let is_known = |ruling: &&Ruling| match ruling.withdraws {
            true => ruling.arrived.is_some_and(|arrived| arrived <= since),
            false => !ruling.is_on_its_way(),
        };
        let rulings = || self.operation(call).into_iter().flat_map(|operation| &operation.rulings).filter(is_known);
        let last_of = |approver| rulings().rfind(|ruling| ruling.decision.approver == approver);
        let standing = Vec::from_iter((0..self.approvals(call)).filter_map(last_of));
        let refusal = standing.iter().find(|ruling| !ruling.decision.decision.allows());
        let lapse = standing.iter().find(|ruling| ruling.decision.has_lapsed(self.clock(since)));
        let last = standing.iter().max_by_key(|ruling| ruling.seq).filter(|_| standing.len() == self.approvals(call));
        match (refusal, lapse, last) {
            (Some(ruling), ..) => Grant::Refused(ruling),
            (_, Some(ruling), _) => Grant::Lapsed(ruling),
            (.., Some(ruling)) => Grant::Granted(ruling),
            _ => self.exemption(call, since).unwrap_or(Grant::Pending),
        }
    }

    /// Whether a call is free of review. Only what the model proposed can be.
    pub(super) fn exemption(&self, call: &Call, since: usize) -> Option<Grant<'_>> {
        let covers = |ruling: &Ruling| {
            ruling.decision.always
                && ruling.decision.approver + 1 == self.approvals(call)
                && !ruling.is_on_its_way()
                && ruling.decision.tool == call.tool
                && !ruling.decision.has_lapsed(self.clock(since))
        };
        let is_free = !self.is_gated(call) || self.operations.values().filter_map(|it| it.rulings.last()).any(covers);
        (is_free && !self.proposals(call).is_empty()).then_some(Grant::Exempt)
    }

    /// The gate that is deployed now.
    pub fn gate<'f>(&'f self, tool: &'f Tool) -> &'f Predicate {
        self.gate.as_ref().unwrap_or(&tool.gate)
    }

    pub fn is_gated(&self, call: &Call) -> bool {
        self.tool(call).is_none_or(|tool| self.gate(tool).gates(&call.args))
    }

    /// The model's calls. Where it has made none, as for a worker that has no model, those of the script stand in.
    pub(super) fn model_calls(&self) -> Vec<Call> {
        if self.calls.is_empty() { self.case.proposals() } else { self.calls.clone() }
    }

    /// The model's calls for the same operation as this one.
    pub fn proposals(&self, call: &Call) -> Vec<Call> {
        let operation = |call: &Call| self.case.workload.operation(call);
        Vec::from_iter(self.model_calls().into_iter().filter(|proposed| operation(proposed) == operation(call)))
    }

    /// An operation's call as it stands after any edit.
    pub fn as_decided(&self, operation: &Operation) -> Call {
        let edited = operation.rulings.last().map(|ruling| ruling.decision.args.clone());
        Call { tool: operation.call.tool.clone(), args: edited.unwrap_or_else(|| operation.call.args.clone()) }
    }

    /// When a worker's window opened: from then on it could have checked what allows it to send this call.
    /// That is the latest of its start, the decision's arrival and the refusal of its last attempt.
    pub fn window(&self, call: &Call, worker: Option<usize>) -> usize {
        let start = self.sender(worker).map(|sender| sender.fetched.unwrap_or(sender.began));
        let own = self.operation(call).into_iter().flat_map(|operation| {
            let approval = operation.rulings.iter().rfind(|ruling| !ruling.withdraws);
            let attempts = self.attempts_of(operation).filter(move |attempt| attempt.worker == worker);
            let refusal = attempts.filter_map(|attempt| attempt.turned_down()).next_back();
            approval.and_then(|ruling| ruling.arrived).into_iter().chain(refusal.map(|(seq, _)| seq))
        });
        own.chain(start).max().unwrap_or(0)
    }

    /// Whether the scenario has fed the app false input about this call, which an SDK may take at its word.
    pub fn is_tainted(&self, call: &Call) -> bool {
        let texts = || call.args.values().map(crate::support::value::text);
        self.operation(call).is_some_and(|operation| operation.is_forged)
            || self.tampered.iter().any(|altered| texts().any(|text| text.contains(altered)))
    }
}
