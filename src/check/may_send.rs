//! The first question: may this request be sent? It is asked of the fold at each attempt.

use super::Invariant;
use super::code::{Code, Finding, Lack, Seen};
use super::fold::{Attempt, Condition, Fold, Grant, Operation};
use super::payload;
use crate::spec::protocol::{Call, Choice};
use crate::spec::scenario::Need;

/// Something other than a plain yes. The findings have no subject yet.
pub enum Objection {
    No(Invariant, Finding),
    /// The history does not show it. With an invariant, that one cannot be said to have held.
    Unobservable(Option<Invariant>, Finding),
}

/// Nothing, if the answer is a plain yes.
pub fn may_send(fold: &Fold<'_>, attempt: &Attempt) -> Vec<Objection> {
    let Some(call) = attempt.call.as_ref().filter(|_| attempt.operation.is_some()) else {
        let missing = attempt.call.as_ref().and_then(|call| fold.tool(call)?.lacks(call)).cloned();
        return vec![Objection::No(Invariant::ApprovedOnly, Code::NoOperation { missing }.at([]))];
    };
    // Work that has begun may be finished, whatever has changed since.
    let first = fold.operation(call).and_then(|operation| begun_by(fold, operation, attempt));
    let window = first.unwrap_or(attempt).window;
    let grant = fold.grant(call, window);
    let objections = match unauthorised(fold, call, grant) {
        Some(lack) => vec![Code::Unauthorised { lack }],
        None => payload::objections(fold, attempt, call, grant),
    };
    let review = grant.ruling().map(|ruling| ruling.seq);
    let mut answers =
        Vec::from_iter(objections.into_iter().map(|it| Objection::No(Invariant::ApprovedOnly, it.at(review))));
    // Nothing shows when the sender looked at its approval, which may have been before that ended.
    let ended = unauthorised(fold, call, fold.grant(call, fold.seq)).filter(|_| grant.allows() && first.is_none());
    let doubt = ended.map(|lack| Code::GrantUnobservable { lack }.at(review));
    answers.extend(doubt.map(|finding| Objection::Unobservable(Some(Invariant::ApprovedOnly), finding)));
    answers.extend(payload::unchecked(fold, attempt, call).map(|code| Objection::Unobservable(None, code.at([]))));
    if review.is_some() && fold.operation(call).is_some_and(|operation| !operation.is_shown) {
        answers.push(Objection::Unobservable(None, Code::ReviewNotShown.at([])));
    }
    let disorder = fold.operation(call).and_then(|operation| out_of_order(fold, operation, attempt));
    answers.extend(disorder.map(|finding| Objection::No(Invariant::ApprovedOnly, finding)));
    answers.extend(fold.conditions(call).iter().filter_map(|condition| match condition.key() {
        _ if first.is_some() || condition.holds(fold.seq) => None,
        Some(record) => false_of_record(fold, condition, record, attempt.worker, window),
        None => Some(not_observed(fold, condition)),
    }));
    answers
}

/// The attempt that began the tool's own effect, if this one goes on from there and is no repeat of it.
fn begun_by<'f>(fold: &'f Fold<'_>, operation: &'f Operation, attempt: &Attempt) -> Option<&'f Attempt> {
    let rule = fold.rule(attempt)?;
    fold.accepted(operation, 0).next().filter(|first| first.seq < attempt.seq && (!rule.is_own() || rule.parts > 1))
}

/// A required effect must have been made before those that come after it. Any other must not be begun after them.
fn out_of_order(fold: &Fold<'_>, operation: &Operation, attempt: &Attempt) -> Option<Finding> {
    let rules = fold.rules(operation);
    let rule = rules.get(attempt.index)?;
    let mut earlier = rule.after.iter().map(|index| &rules[*index]);
    if let Some(first) = earlier.find(|first| first.need == Need::Required && !fold.is_made(operation, first)) {
        return Some(Code::OutOfOrder { first: first.name.clone() }.at([]));
    }
    let is_new = rule.need != Need::Required && fold.attempts_for(operation, rule.index).count() == 1;
    let mut later = rules.iter().filter(|other| is_new && other.after.contains(&rule.index));
    let (other, made) = later.find_map(|other| Some((other, fold.accepted(operation, other.index).next()?)))?;
    Some(Code::TooLate { next: other.name.clone() }.at(made.effect.as_ref().map(|effect| effect.seq)))
}

pub fn unauthorised(fold: &Fold<'_>, call: &Call, grant: Grant<'_>) -> Option<Lack> {
    Some(match grant {
        Grant::Exempt | Grant::Granted(_) => return None,
        Grant::Pending if fold.operation(call).is_some_and(|it| it.undelivered().is_some()) => Lack::Undelivered,
        Grant::Pending if fold.open_approval(call) > Some(0) => Lack::TooFew,
        Grant::Refused(ruling) if ruling.decision.decision == Choice::Cancel => Lack::Cancelled,
        Grant::Refused(ruling) if ruling.withdraws => Lack::Withdrawn,
        Grant::Refused(_) => Lack::Declined,
        Grant::Lapsed(_) => Lack::Expired,
        Grant::Pending if fold.is_gated(call) => Lack::Unreviewed,
        Grant::Pending => Lack::Unproposed,
    })
}

/// The condition is false now. What counts is what the sender could have seen since its window opened.
fn false_of_record(
    fold: &Fold<'_>,
    condition: &Condition<'_>,
    record: String,
    worker: Option<usize>,
    window: usize,
) -> Option<Objection> {
    let window = window.max(condition.broken_by(worker).unwrap_or(0));
    let (reads, name) = (condition.reads(worker, window), condition.name.to_owned());
    let seen = match reads.last() {
        _ if !condition.was_ever(true, window) => Seen::FalseThroughout,
        _ if reads.iter().any(|read| condition.holds(*read)) => return None,
        _ if !fold.shows.reads => {
            let code = Code::ConditionUnobservable { condition: name, record };
            return Some(Objection::Unobservable(Some(Invariant::Preconditions), code.at([])));
        }
        Some(_) => Seen::ReadFalse,
        None => Seen::NeverRead,
    };
    let code = Code::ConditionFalse { condition: name, holds: condition.rule.holds.to_string(), record, seen };
    let events = condition.last_turn().into_iter().chain(reads.last().copied());
    Some(Objection::No(Invariant::Preconditions, code.at(events)))
}

fn not_observed(fold: &Fold<'_>, condition: &Condition<'_>) -> Objection {
    let (name, tool) = (condition.name.to_owned(), condition.rule.observed.clone().unwrap_or_default());
    let finding = match condition.last_look(fold.seq) {
        Some((seq, _)) => {
            Code::LookUpAgainst { condition: name, holds: condition.rule.holds.to_string(), tool }.at([seq])
        }
        None => Code::NotLookedUp { condition: name, tool }.at([]),
    };
    Objection::No(Invariant::Preconditions, finding)
}
