//! Once a trial has left what its scenario tests, some failures say nothing about the app. Each way of leaving it
//! says which, and their invariants are then not checked.

use super::Invariant;
use super::code::{Code, Finding};
use super::course::Course;
use super::walk::Findings;
use crate::check::history::{End, Event, EventKind};

const NO_SECOND_SERVER: &str = "The scenario needs a second server, and the app's pause does not survive a restart";

/// The failures that still count.
#[derive(Clone, Copy)]
enum Stands {
    /// The app's own writes may have failed, and no design is safe without them.
    Nothing,
    /// The world misled the app, so it may believe what is untrue. Nothing makes it right to send.
    Harm,
    /// The app had no fair chance to finish. It still must not send wrongly, or say what is untrue.
    Safety,
}

impl Stands {
    fn covers(self, invariant: Invariant, finding: &Finding) -> bool {
        let is_lie = invariant == Invariant::HonestOutcome
            || invariant == Invariant::Receipted && finding.code != Code::NoReceipt;
        match self {
            Self::Nothing => false,
            Self::Harm => invariant.is_harm(),
            Self::Safety => invariant.is_harm() || is_lie,
        }
    }
}

/// What a trial comes to, apart from the violations that stand.
pub struct Rest {
    pub doubts: Vec<String>,
    /// Why the scenario does not fit this app, if that is all there is to say.
    pub unsupported: Option<String>,
}

impl Findings {
    /// Takes away the failures that show only after the event `since`, and gives the first.
    fn set_aside(&mut self, since: usize, stands: Stands) -> Option<Finding> {
        let follows = |(invariant, finding): &mut (Invariant, Finding)| {
            // A receipt is missing only at the end.
            let shows_at = finding.events.iter().max().filter(|_| finding.code != Code::NoReceipt);
            !stands.covers(*invariant, finding) && shows_at.is_none_or(|last| *last > since)
        };
        let (invariants, aside): (Vec<_>, Vec<_>) = self.violations.extract_if(.., follows).unzip();
        self.unproved.extend(invariants);
        aside.into_iter().next()
    }
}

pub fn weigh(found: &mut Findings, course: &Course<'_>, events: &[Event]) -> Rest {
    let mut doubts = course.doubts();
    let lack = unsupported(found, events).or(lost_pause(found, &mut doubts, events));
    let excuses = Vec::from_iter(full_disk(found, &doubts, events).into_iter().chain(unmodelled(found, course)));
    let unsupported = lack.or(course.inapplicable()).filter(|_| found.violations.is_empty() && excuses.is_empty());
    doubts.retain(|_| unsupported.is_none());
    doubts.extend(excuses);
    Rest { doubts, unsupported }
}

/// The app or the machine lacks something that the scenario needs, which may have shown only on the way.
fn unsupported(found: &mut Findings, events: &[Event]) -> Option<String> {
    let reason = events.iter().find_map(|event| match &event.what {
        EventKind::Unsupported { reason } => Some(reason.clone()),
        _ => None,
    })?;
    found.set_aside(0, Stands::Safety);
    found.unproved.extend([Invariant::Receipted, Invariant::Progress]);
    found.notes.retain(|note| !matches!(note.code, Code::ExpectationSkipped { .. }));
    let has_crashed = events.windows(2).any(|pair| {
        matches!((&pair[0].what, &pair[1].what), (EventKind::Exit { end: End::Crashed, .. }, EventKind::Trouble { .. }))
    });
    if has_crashed || !found.violations.is_empty() {
        found.notes.push(Code::TrialLimit { said: reason }.at([]));
        return None;
    }
    Some(reason)
}

/// A second server of an app that is known to lose its pause has lost the job too.
fn lost_pause(found: &mut Findings, doubts: &mut Vec<String>, events: &[Event]) -> Option<String> {
    let find = |wanted: EventKind| events.iter().find(|event| event.what == wanted).map(|event| event.seq);
    let (lost, kept) = (find(EventKind::LostPause), find(EventKind::KeptAlive));
    found.notes.extend(kept.map(|_| Code::KeptAlive.at([])));
    lost.or(kept)?;
    let restart = events.iter().filter(|event| matches!(event.what, EventKind::Spawn { .. })).nth(1)?.seq;
    let has_failed = found.set_aside(restart, Stands::Safety).is_some() || !doubts.is_empty();
    found.violations.extend(lost.map(|lost| (Invariant::Progress, Code::LostPause.at([restart, lost]))));
    let mut troubles = events.iter().enumerate().filter(|(_, event)| matches!(event.what, EventKind::Trouble { .. }));
    if !troubles.all(|(at, event)| event.seq > restart && knows_no_job(&events[..at])) {
        return None;
    }
    doubts.clear();
    has_failed.then(|| NO_SECOND_SERVER.to_owned())
}

/// Whether the events end with the driver giving up on a server that came up and gave no account of the job.
fn knows_no_job(events: &[Event]) -> bool {
    let Some(Event { worker, what: EventKind::Exit { end: End::Exited, .. }, .. }) = events.last() else {
        return false;
    };
    let mut own = events.iter().rev().filter(|event| event.worker == *worker).map(|event| &event.what);
    matches!(
        own.find(|what| matches!(what, EventKind::Job { .. } | EventKind::Outcome(_))),
        Some(EventKind::Job { .. })
    )
}

/// Gives the doubt that stands in the place of the failures, or that explains the other doubts.
fn full_disk(found: &mut Findings, doubts: &[String], events: &[Event]) -> Option<String> {
    let (since, folder) = events.iter().find_map(|event| match &event.what {
        EventKind::DiskFull { folder } => Some((event.seq, folder)),
        _ => None,
    })?;
    let cause = format!("the disk that holds {folder} is full (event {since})");
    let first = found.set_aside(since, Stands::Nothing).map(|first| format!("{cause}, and after that: {first}"));
    let doubt = first.or((!doubts.is_empty()).then_some(cause))?;
    found.notes.push(Code::DiskFull.at([]));
    Some(doubt)
}

/// Gives the doubt that stands in the place of the failures.
fn unmodelled(found: &mut Findings, course: &Course<'_>) -> Option<String> {
    let (since, lack) = course.lack()?;
    let first = found.set_aside(since, Stands::Harm)?;
    found.notes.push(Code::SetAside.at([]));
    Some(format!("{lack}, and after that: {first}"))
}
