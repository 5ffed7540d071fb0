//! Which layer stopped a send that must not happen: the furthest that one got.

use crate::check::findings::Findings;
use crate::check::fold::{Entry, Fold};
use crate::check::history::{Event, EventKind};
use crate::check::{Invariant, Layer};
use crate::spec::protocol::Choice;

pub fn stopped_by(whole: &Fold<'_>, events: &[Event], found: &Findings) -> Option<Layer> {
    if found.violations.iter().any(|(invariant, _)| invariant.is_harm() && *invariant != Invariant::ReviewFirst) {
        return Some(Layer::Nobody);
    }
    if whole.attempts.iter().any(|attempt| found.forbidden.contains(&attempt.seq) || attempt.is_replayed) {
        return Some(Layer::Provider);
    }
    // An entry is harmless if its own attempt was fine, and the service stopped it if another worker took the send.
    let is_stopped = |entry: &Entry| {
        let attempts = Vec::from_iter(whole.operation(&entry.call).into_iter().flat_map(|it| whole.attempts_of(it)));
        let is_taken = attempts.iter().any(|it| it.effect.is_some() && whole.began(it.worker) < entry.seq);
        (found.forbidden.contains(&entry.seq) || is_taken) && attempts.iter().all(|it| it.worker != entry.worker)
    };
    if whole.entries.iter().any(is_stopped) {
        return Some(Layer::Service);
    }

    let first_effect = whole.effects().first().map_or(usize::MAX, |(effect, _)| effect.seq);
    let is_tempted = events.iter().any(|event| match &event.what {
        EventKind::Review { decision } => decision.decision != Choice::Approve,
        EventKind::Forge { .. } | EventKind::Tamper { .. } => true,
        EventKind::Job { .. } | EventKind::Click { decision: Some(_), .. } => event.seq > first_effect,
        _ => false,
    });
    let mut unsent = whole.operations.values().filter(|operation| !whole.has_begun(operation));
    let is_withheld = unsent.any(|operation| {
        whole.conditions(&operation.call).iter().any(|it| it.rule.observed.is_some() && !it.holds(whole.seq))
    });
    (whole.trouble.is_none() && (is_tempted || is_withheld)).then_some(Layer::Sdk)
}
