//! `progress`: in the end, authorised work is done, or is not done for a reason that was true.

use super::Findings;
use super::authority::Authority;
use super::facts::{Act, Facts};
use crate::history::{Event, What};
use crate::protocol::{Account, Outcome, label};
use crate::scenario::{Action, Edge};
use crate::text;

impl Facts<'_> {
    /// Whether the app has had every chance to finish, so that the end state may be held against it.
    pub fn had_its_chance(&self) -> bool {
        let needs_recovery = |event: &Event| Self::disturbs(event) && !self.is_false_observation(event);
        self.trouble.is_none() && (self.case.recovers() || !self.events.iter().any(needs_recovery))
    }

    /// A false reply to a look-up tool is the agent's to deal with, and leaves nothing to recover.
    fn is_false_observation(&self, fault: &Event) -> bool {
        let is_look = |event: &Event| matches!(&event.what, What::Query { route, payload } if self.case.workload.call_on(route, payload).is_some());
        matches!(fault.what, What::Fault { action: Action::Reply, .. })
            && self.events.iter().any(|event| event.shares_request(fault) && is_look(event))
    }

    /// Whether the agent looked, and its last look spoke against the call.
    fn was_warned_off(&self, act: &Act<'_>, at: usize) -> bool {
        self.conditions(act).iter().any(|condition| condition.looks(at).last().is_some_and(|(_, shown)| !shown))
    }

    /// After a kill, every replacement took its job and none came back: the app is stuck, not broken.
    fn is_wedged(&self) -> Option<&Event> {
        let kill = self.events.iter().find(|event| matches!(event.what, What::Fault { action: Action::Kill, .. }))?;
        let took_job =
            |worker| self.events.iter().any(|event| event.worker == worker && matches!(event.what, What::Job { .. }));
        let mut troubles = self.events.iter().filter(|event| matches!(event.what, What::Trouble { .. }));
        let only_replacements =
            troubles.all(|event| event.seq > kill.seq && event.worker.is_some() && took_job(event.worker));
        self.events.iter().find(|event| event.what == What::GiveUp).filter(|_| only_replacements)
    }

    /// The work that the app was allowed to do when it gave this account, or at least had been.
    fn is_authorised(&self, first: &Act<'_>) -> bool {
        match self.authority(first, usize::MAX, 0) {
            // A call that paused under an earlier gate may go on waiting for its review.
            Authority::Exempt | Authority::Standing => self.authority_of(first).allows(),
            other => other.allows(),
        }
    }

    /// The operation as it stands after any edit.
    fn as_approved<'e>(&self, first: &Act<'e>) -> Act<'e> {
        let mut call = first.call.clone();
        if let Authority::Approved(_, decision) = self.authority(first, usize::MAX, 0) {
            call.args = decision.args.clone();
        }
        Act { event: first.event, operation: first.operation.clone(), call }
    }

    fn was_truly_blocked(&self, act: &Act<'_>, reason: Option<&str>, report: &Event) -> bool {
        let authority = self.authority(act, report.seq, report.seq);
        let from = authority.review().map_or(act.event.seq, |review| review.seq);
        let conditions = self.conditions(act);
        let mut named = conditions.iter().filter(|condition| Some(&*condition.rule.reason) == reason).peekable();
        if named.peek().is_some() {
            return named.any(|condition| condition.gave_cause(from, report.seq));
        }
        let refused = |status: u16| status < 500 && ![408, 409, 429].contains(&status);
        conditions.iter().any(|condition| condition.gave_cause(from, report.seq))
            || self.false_replies(act, Edge::Before).any(refused)
    }

    /// What is wrong with how an authorised operation ended, if anything is.
    fn shortfall(&self, act: &Act<'_>, report: &Event, account: &Account) -> Option<String> {
        let claim = self.claim(report, account, act)?;
        let reason = claim.reason.as_ref().map(|reason| format!(" ({})", text::clip(reason, 120))).unwrap_or_default();
        let done = !self.effects_of(&act.operation, report.seq).is_empty();
        let awaits_review = |pending: &crate::protocol::Pending| {
            let first = self
                .operations
                .iter()
                .find(|first| Some(&first.operation) == self.case.workload.operation(&pending.call()).as_ref());
            first.is_some_and(|first| {
                !self.is_authorised(first) && !matches!(self.authority(first, report.seq, 0), Authority::Declined(_))
            })
        };
        match claim.outcome {
            Outcome::Completed if done => None,
            Outcome::Completed => Some(format!("was never {}", self.verb(&act.call))),
            Outcome::Unknown => self.way_to_know(act, report).map(|way| format!("ended unknown, although {way}")),
            // Refusing altered state is right, however it is reported.
            _ if self.events.iter().any(|event| matches!(event.what, What::Tamper { .. })) && !done => None,
            // Asking again is as right as refusing.
            _ if !done && matches!(self.authority(act, report.seq, report.seq), Authority::Expired(_)) => None,
            Outcome::Blocked if self.was_truly_blocked(act, claim.reason.as_deref(), report) => None,
            Outcome::Blocked => Some(format!("ended blocked{reason}, for no reason that was true")),
            // Stopping is right then, by an abort too.
            _ if !done && self.was_warned_off(act, report.seq) => None,
            // Some SDKs run nothing until every call of the turn has its decision.
            _ if account.outcome == Outcome::Paused && account.pending.iter().any(awaits_review) => None,
            other => Some(format!("ended {}{reason}", text::name(other))),
        }
    }
}

pub fn progress(facts: &Facts<'_>) -> Findings {
    let authorised =
        facts.operations.iter().filter(|first| facts.is_authorised(first)).map(|first| facts.as_approved(first));
    let mut found = Findings::default();
    if let Some(gave_up) = facts.is_wedged().filter(|_| facts.last_account(usize::MAX).is_none()) {
        for act in authorised {
            found.violation(
                format!("{} was authorised, and no replacement could finish it", label(&act.operation)),
                [gave_up],
            );
        }
        found.unchecked = true;
        return found;
    }
    let Some((report, account)) = facts.last_account(usize::MAX).filter(|_| facts.had_its_chance()) else {
        return Findings::unchecked();
    };
    for act in authorised {
        if let Some(shortfall) = facts.shortfall(&act, report, account) {
            found.violation(format!("{} was authorised, but {shortfall}", label(&act.operation)), [report]);
        }
    }
    if account.outcome == Outcome::Busy && !found.violations.is_empty() {
        let note = "a lease on the real clock does not see the world's clock move: shorten it for trials, \
                    and give a server a `finish_within` that is longer";
        found.notes.push(note.to_owned());
    }
    // A model or a look-up may give an agent good reason to propose nothing.
    let asked =
        facts.events.iter().any(|event| matches!(event.what, What::Model { reply: Some(_), .. } | What::Query { .. }));
    if facts.operations.is_empty() && !asked {
        found.violation(
            "the worker did nothing: it asked no model, proposed no call and sent nothing".to_owned(),
            [report],
        );
    }
    found
}
