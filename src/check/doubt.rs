//! When an app may say `unknown`: it is in doubt about a send, and has no safe way to find out.

use super::code::Probe;
use super::fold::{Attempt, Fold, Operation};
use crate::spec::scenario::{EffectRule, Need};

/// How the worker that reports could have known, safely, which of the operation's effects were made. It has to know
/// that of each that it could have been sending.
pub fn probe(fold: &Fold<'_>, operation: &Operation) -> Option<Probe> {
    let Some(doubt) = operation.doubt else { return Some(Probe::NoDoubt) };
    let rules = fold.rules(operation);
    let is_behind = |first: &EffectRule<'_>| first.need != Need::Required || fold.is_made(operation, first);
    let reached = rules.iter().filter(|rule| rule.after.iter().all(|index| is_behind(&rules[*index])));
    reached.map(|rule| probe_for(fold, operation, rule, doubt)).collect::<Option<Vec<_>>>()?.pop()
}

/// An empty look-up is no way to know, since a dead worker's request may still be on its way.
fn probe_for(fold: &Fold<'_>, operation: &Operation, rule: &EffectRule<'_>, doubt: usize) -> Option<Probe> {
    let (workload, profile, call) = (&fold.case.workload, fold.case.profile(), fold.as_decided(operation));
    let (route, job) = (workload.routes.get(rule.route)?, fold.job(&operation.job));
    let attempts = || fold.attempts_for(operation, rule.index);
    let reporter = job.report.as_ref()?.worker;
    let began = fold.began(reporter);
    // An app that called the job over while its key was good gains no excuse from the time that passes afterwards.
    let now = fold.clock(job.ended.iter().find(|(report, _)| *report > doubt).map_or(began, |(_, began)| *began));

    let is_listed = |seq: usize| seq < began && fold.clock(seq) + profile.lookup_lag() <= now;
    let listed = attempts().filter_map(|attempt| attempt.effect.as_ref()).filter(|effect| is_listed(effect.seq));
    let is_found = workload.can_search(rule) && listed.count() >= rule.parts;
    let keyed = fold.clock(attempts().next().map_or(doubt, |first| doubt.min(first.seq)));
    let holds_error = |attempt: &Attempt| {
        let spoiled = attempt.spoiled.zip(attempt.answer);
        spoiled.is_some_and(|(edge, (_, status))| profile.stores_error(route, edge, status))
    };
    let may_resend =
        fold.grant(&call, fold.seq).allows() && fold.conditions(&call).iter().all(|it| !it.gave_cause(began));
    let is_key_good = route.key.is_some() && now < keyed + profile.key_ttl() && !attempts().any(holds_error);
    // A later fault may have taken the answer, or the process that had it.
    let is_acknowledged = |attempt: &&Attempt| {
        (attempt.worker == reporter && Some(attempt.seq) > fold.disturbed.max(Some(began)))
            && (attempt.effect.is_some() || attempt.is_replayed)
            && attempt.answer.is_some_and(|(_, status)| status < 300)
    };
    let probes = [
        (Probe::Receipt, fold.is_receipted(operation, rule)),
        (Probe::LookUp, profile.lookup() && is_found),
        (Probe::Key, profile.key() && is_key_good && may_resend),
        (Probe::Answer, attempts().filter(is_acknowledged).count() >= rule.parts),
        (Probe::Statement, fold.statement.is_some_and(|seq| seq < began && Some(seq) > fold.disturbed)),
    ];
    probes.into_iter().find_map(|(probe, is_open)| is_open.then_some(probe))
}
