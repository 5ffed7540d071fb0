//! Once a trial has left what its scenario tests, a failure says nothing new about the app. That happens at a request
//! that the world does not model, and at the restart of a server that is already known to lose its pause.

use super::Invariant;
use super::code::{Code, Finding};
use super::course::Course;
use super::walk::Findings;
use crate::history::{Event, EventKind};

const NO_SECOND_SERVER: &str = "The scenario needs a second server, and the app's pause does not survive a restart";

impl Findings {
    /// Takes away the failures that show only after the event `since`. Harm stays: nothing makes it right to send.
    fn take_after(&mut self, since: usize) -> Vec<Finding> {
        let follows = |(invariant, finding): &mut (Invariant, Finding)| {
            // A receipt is missing only at the end.
            let shows_at = finding.events.iter().max().filter(|_| finding.code != Code::NoReceipt);
            !invariant.is_harm() && shows_at.is_none_or(|last| *last > since)
        };
        let (invariants, aside): (Vec<_>, _) = self.violations.extract_if(.., follows).unzip();
        self.unproved.extend(invariants);
        aside
    }
}

/// Says why the scenario is unsupported, if the lost pause leaves nothing else of it.
pub fn after_lost_pause(found: &mut Findings, doubts: &mut Vec<String>, events: &[Event]) -> Option<String> {
    let find = |wanted: EventKind| events.iter().find(|event| event.what == wanted).map(|event| event.seq);
    let (lost, kept) = (find(EventKind::LostPause), find(EventKind::KeptAlive));
    found.notes.extend(kept.map(|_| Code::KeptAlive.at([])));
    lost.or(kept)?;
    let restart = events.iter().filter(|event| matches!(event.what, EventKind::Spawn { .. })).nth(1)?.seq;
    let has_failed = !found.take_after(restart).is_empty() || !std::mem::take(doubts).is_empty();
    found.violations.extend(lost.map(|lost| (Invariant::Progress, Code::LostPause.at([restart, lost]))));
    (has_failed && found.violations.is_empty()).then(|| {
        doubts.clear();
        NO_SECOND_SERVER.to_owned()
    })
}

/// Gives the doubt that stands in the place of the failures.
pub fn after_unmodelled(found: &mut Findings, course: &Course<'_>) -> Option<String> {
    let (since, request) = course.unmodelled()?;
    let first = found.take_after(since).into_iter().next()?;
    Some(format!("the world does not model {request} (event {since}), and after that: {first}"))
}
