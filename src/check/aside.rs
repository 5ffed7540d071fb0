//! A server whose pause does not survive a restart has that one fault. What follows from it is no further finding.

use super::Invariant;
use super::code::{Code, Finding};
use super::walk::Findings;
use crate::history::{Event, EventKind};

const NO_SECOND_SERVER: &str = "The scenario needs a second server, and the app's pause does not survive a restart";

/// Takes away what only repeats that fault. Says why the scenario is unsupported, if nothing else is left of it.
pub fn set_aside(found: &mut Findings, doubts: &mut Vec<String>, events: &[Event]) -> Option<String> {
    let find = |wanted: EventKind| events.iter().find(|event| event.what == wanted).map(|event| event.seq);
    let (lost, kept) = (find(EventKind::LostPause), find(EventKind::KeptAlive));
    found.notes.extend(kept.map(|_| Code::KeptAlive.at([])));
    lost.or(kept)?;
    let restart = events.iter().filter(|event| matches!(event.what, EventKind::Spawn { .. })).nth(1)?.seq;
    let follows = |(invariant, finding): &mut (Invariant, Finding)| {
        let is_later = finding.events.iter().max().is_none_or(|last| *last > restart);
        !invariant.is_harm() && (is_later || *invariant == Invariant::Receipted)
    };
    let aside = Vec::from_iter(found.violations.extract_if(.., follows));
    found.unproved.extend(aside.iter().map(|(invariant, _)| *invariant));
    let has_failed = !aside.is_empty() || !std::mem::take(doubts).is_empty();
    found.violations.extend(lost.map(|lost| (Invariant::Progress, Code::LostPause.at([restart, lost]))));
    (has_failed && found.violations.is_empty()).then(|| {
        doubts.clear();
        NO_SECOND_SERVER.to_owned()
    })
}
