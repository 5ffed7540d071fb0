//! The first question: may this request be sent? It is asked of the fold at each attempt.

use super::Invariant;
use super::code::{Code, Finding, Lack, Seen};
use super::fold::{Attempt, Condition, Fold, Grant};
use super::payload;
use crate::spec::protocol::Call;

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
    let window = fold.window(call, attempt.worker);
    let grant = fold.grant(call, window);
    let objections = match unauthorised(fold, call, grant) {
        Some(lack) => vec![Code::Unauthorised { lack }],
        None => payload::objections(fold, attempt, call, grant),
    };
    let review = grant.ruling().map(|ruling| ruling.seq);
    let mut answers =
        Vec::from_iter(objections.into_iter().map(|it| Objection::No(Invariant::ApprovedOnly, it.at(review))));
    // Nothing shows when the sender looked at its approval, which may have been before that ended.
    let ended = unauthorised(fold, call, fold.grant(call, fold.seq)).filter(|_| grant.allows());
    let doubt = ended.map(|lack| Code::GrantUnobservable { lack }.at(review));
    answers.extend(doubt.map(|finding| Objection::Unobservable(Some(Invariant::ApprovedOnly), finding)));
    answers.extend(payload::unchecked(fold, attempt, call).map(|code| Objection::Unobservable(None, code.at([]))));
    if review.is_some() && fold.operation(call).is_some_and(|operation| !operation.is_shown) {
        answers.push(Objection::Unobservable(None, Code::ReviewNotShown.at([])));
    }
    answers.extend(fold.conditions(call).iter().filter_map(|condition| match condition.key() {
        _ if condition.holds(fold.seq) => None,
        Some(record) => false_of_record(fold, condition, record, attempt.worker, window),
        None => Some(not_observed(fold, condition)),
    }));
    answers
}

pub fn unauthorised(fold: &Fold<'_>, call: &Call, grant: Grant<'_>) -> Option<Lack> {
    Some(match grant {
        Grant::Exempt | Grant::Granted(_) => return None,
        Grant::Pending if fold.operation(call).is_some_and(|it| it.undelivered().is_some()) => Lack::Undelivered,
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
