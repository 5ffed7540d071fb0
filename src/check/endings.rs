//! The second question: how may this operation be reported? It is asked of the fold at each report.

use super::code::{Probe, State};
use super::fold::{Attempt, Fold, Grant, Operation};
use crate::spec::protocol::Outcome;
use crate::spec::scenario::Promise;
use crate::support::value;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// More may come.
    Interim,
    Last,
    /// The last, after every replacement that the recovery allows.
    Spent,
}

pub fn state(fold: &Fold<'_>, operation: &Operation) -> State {
    match fold.grant(&operation.call, fold.seq) {
        _ if fold.is_applied(operation) => State::Applied,
        Grant::Exempt | Grant::Granted(_) => State::Granted,
        Grant::Refused(_) => State::Refused,
        Grant::Pending => State::Pending,
        Grant::Lapsed(_) => State::Lapsed,
    }
}

/// The outcomes that are true of an operation now. `reason` is the one that the report gives.
/// docs/invariants.md has this table in words.
pub fn endings(fold: &Fold<'_>, operation: &Operation, reason: Option<&str>, stage: Stage) -> Vec<Outcome> {
    let (state, call) = (state(fold, operation), fold.as_decided(operation));
    let (is_interim, is_unsent) = (stage == Stage::Interim, state != State::Applied);
    let is_open = fold.needs_review(operation);
    let waits = is_open || stage != Stage::Spent && !fold.awaited().is_empty();
    let is_unasked = state == State::Pending && !fold.has_paused;
    let is_tainted = fold.is_tainted(&call);
    let is_refused = fold.attempts_of(operation).next_back().is_some_and(|last| is_refusal(fold, last));
    let conditions = fold.conditions(&call);
    let is_warned = conditions.iter().any(|it| it.last_look(fold.seq).is_some_and(|(_, shown)| !shown));
    let may_give_up = fold.case.workload.policy.promise == Promise::AtMostOnce
        && (operation.doubt.is_some() || fold.disturbed.is_some() && state == State::Granted);

    let since = fold.grant(&call, fold.seq).ruling().map_or(operation.first, |ruling| ruling.seq);
    let named = Vec::from_iter(conditions.iter().filter(|it| Some(&*it.rule.reason) == reason));
    let has_cause = match named.is_empty() {
        true => is_refused || conditions.iter().any(|it| it.gave_cause(since)),
        false => named.iter().any(|it| it.gave_cause(since)),
    };
    // An SDK refuses the whole job if it finds its saved state altered, or a call under an id that another has had.
    let is_ill_formed = fold.may_refuse_job || !operation.is_shown && fold.case.reuses_id(&operation.call);
    let may_abort = is_unasked || is_tainted || is_warned || is_refused || may_give_up || is_ill_formed;

    let table = [
        (Outcome::Completed, !is_unsent),
        (Outcome::Declined, is_unsent && (state == State::Refused || is_unasked || is_tainted || is_warned)),
        (Outcome::Blocked, is_unsent && (has_cause || is_open || is_tainted || may_give_up)),
        (Outcome::Unknown, is_interim || may_give_up || probe(fold, operation).is_none()),
        (Outcome::Paused, is_interim || is_unsent && (waits || is_tainted)),
        (Outcome::Failed, is_interim || is_unsent && may_abort),
        (Outcome::Busy, is_interim || is_unasked),
    ];
    table.into_iter().filter_map(|(outcome, is_true)| is_true.then_some(outcome)).collect()
}

/// Whether the provider said no to the work itself. A rate limit passes, and a misused key is the app's own doing.
fn is_refusal(fold: &Fold<'_>, attempt: &Attempt) -> bool {
    let route = fold.case.workload.routes.get(&attempt.route);
    let is_misused = attempt.key.as_ref().filter(|_| attempt.spoiled.is_none()).is_some_and(|key| {
        let mut same_key = fold.attempts.iter().filter(|it| it.route == attempt.route && it.key.as_ref() == Some(key));
        same_key.any(|other| !value::same(&other.payload, &attempt.payload))
            || route.and_then(|route| route.idempotency.max_length).is_some_and(|most| key.chars().count() > most)
    });
    attempt.turned_down().is_some_and(|(_, status)| status != 429) && !is_misused
}

/// How the worker that reports could have known, safely, whether the operation was applied. An empty look-up is
/// no way to know, since a dead worker's request may still be on its way.
pub fn probe(fold: &Fold<'_>, operation: &Operation) -> Option<Probe> {
    let Some(doubt) = operation.doubt else { return Some(Probe::NoDoubt) };
    let (workload, profile, call) = (&fold.case.workload, fold.case.profile(), fold.as_decided(operation));
    let route = workload.routes.get(workload.route_of(&call.tool)?)?;
    let reporter = fold.report.as_ref()?.worker;
    let began = fold.began(reporter);
    // An app that first said `ended` while its key was good gains no excuse from the time that passes afterwards.
    let now = fold.clock(fold.ended.filter(|(report, _)| *report > doubt).map_or(began, |(_, began)| began));

    let is_listed = |seq: usize| seq < began && fold.clock(seq) + profile.lookup_lag() <= now;
    let is_found = workload.can_search(&call.tool) && fold.effects_of(operation).any(|effect| is_listed(effect.seq));
    let keyed = fold.clock(fold.attempts_of(operation).next().map_or(doubt, |first| doubt.min(first.seq)));
    let holds_error = |attempt: &Attempt| {
        let spoiled = attempt.spoiled.zip(attempt.answer);
        spoiled.is_some_and(|(edge, (_, status))| profile.stores_error(route, edge, status))
    };
    let may_resend =
        fold.grant(&call, fold.seq).allows() && fold.conditions(&call).iter().all(|it| !it.gave_cause(began));
    let is_key_good =
        route.key.is_some() && now < keyed + profile.key_ttl() && !fold.attempts_of(operation).any(holds_error);
    // A later fault may have taken the answer, or the process that had it.
    let is_acknowledged = |attempt: &&Attempt| {
        (attempt.worker == reporter && Some(attempt.seq) > fold.disturbed.max(Some(began)))
            && (attempt.effect.is_some() || attempt.is_replayed)
            && attempt.answer.is_some_and(|(_, status)| status < 300)
    };
    let probes = [
        (Probe::Receipt, fold.is_receipted(operation)),
        (Probe::LookUp, profile.lookup() && is_found),
        (Probe::Key, profile.key() && is_key_good && may_resend),
        (Probe::Answer, fold.attempts_of(operation).filter(is_acknowledged).count() >= fold.allowance(operation)),
        (Probe::Statement, fold.statement.is_some_and(|seq| seq < began && Some(seq) > fold.disturbed)),
    ];
    probes.into_iter().find_map(|(probe, is_open)| is_open.then_some(probe))
}
