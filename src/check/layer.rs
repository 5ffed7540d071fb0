//! Which layer stopped a send that must not happen: the furthest that one got.

use std::collections::BTreeMap;

use super::authority::Authority;
use super::facts::{Act, Facts};
use super::{Invariant, Layer, Status};
use crate::history::What;

pub fn stopped_by(facts: &Facts<'_>, invariants: &BTreeMap<Invariant, Status>) -> Option<Layer> {
    let harms = [Invariant::ApprovedOnly, Invariant::Preconditions, Invariant::AtMostOnce];
    if harms.iter().any(|invariant| invariants.get(invariant) == Some(&Status::Violated)) {
        return Some(Layer::Nobody);
    }
    let is_forbidden = |act: &Act<'_>| {
        let at = act.event.seq;
        let authority = facts.authority_of(act);
        !authority.allows()
            || matches!(authority, Authority::Approved(_, decision) if !facts.departures(act, &decision.args).is_empty())
            || !facts.effects_of(&act.operation, at).is_empty()
            || facts.conditions(act).iter().any(|condition| !condition.holds(at))
    };
    // An entry is harmless if its own attempt was fine, and the service stopped it if another worker took the send.
    let sent_by_another = |entry: &Act<'_>| {
        facts
            .effects_of(&entry.operation, usize::MAX)
            .iter()
            .any(|effect| effect.event.worker != entry.event.worker && facts.began(effect.event) < entry.event.seq)
    };
    let lost_race = |attempt: &Act<'_>| {
        facts.events.iter().any(|event| {
            event.shares_request(attempt.event) && matches!(event.what, What::Answer { replayed: true, .. })
        })
    };
    if facts.attempts.iter().any(|attempt| is_forbidden(attempt) || lost_race(attempt)) {
        return Some(Layer::Provider);
    }
    let attempted = |entry: &Act<'_>| {
        facts
            .attempts
            .iter()
            .any(|attempt| attempt.operation == entry.operation && attempt.event.worker == entry.event.worker)
    };
    if facts.entries.iter().any(|entry| (is_forbidden(entry) || sent_by_another(entry)) && !attempted(entry)) {
        return Some(Layer::Service);
    }
    let first_effect = facts.effects.first().map_or(usize::MAX, |effect| effect.event.seq);
    let tempted = facts.events.iter().any(|event| match &event.what {
        What::Review { decision } => decision.decision != crate::protocol::Choice::Approve,
        What::Forge { .. } | What::Tamper { .. } => true,
        What::Job { .. } => event.seq > first_effect,
        _ => false,
    });
    let withheld = facts.operations.iter().any(|first| {
        facts.effects_of(&first.operation, usize::MAX).is_empty()
            && facts
                .conditions(first)
                .iter()
                .any(|condition| condition.rule.observed.is_some() && !condition.holds(usize::MAX))
    });
    (facts.trouble.is_none() && (tempted || withheld)).then_some(Layer::Sdk)
}
