//! What a trial with no violation comes to: a pass, a doubt, or a scenario that does not fit the app.

use super::Invariant;
use super::code::{Code, Finding};
use super::course::Course;
use super::findings::Findings;
use super::handicap::Kind;
use crate::check::history::{End, Event, EventKind};

const NO_SECOND_SERVER: &str = "The scenario needs a second server, and the app's pause does not survive a restart";

#[derive(Default)]
pub struct Standing {
    /// Why the trial cannot be a pass.
    pub doubts: Vec<String>,
    /// Why the scenario does not fit this app, if that is all there is to say.
    pub unsupported: Option<String>,
    pub notes: Vec<Finding>,
    pub unproved: Vec<Invariant>,
    pub unchecked: Vec<Finding>,
}

impl Standing {
    pub fn of(found: &Findings, course: &Course<'_>) -> Self {
        let (events, is_clean) = (course.events, found.violations.is_empty());
        let mut it = Self { doubts: course.doubts(), ..Self::default() };
        it.notes.extend(events.iter().find(|event| event.what == EventKind::KeptAlive).map(|_| Code::KeptAlive.at([])));
        let mut excuses = Vec::new();
        for (handicap, failure) in &found.handicaps {
            let after = |cause: &str| failure.as_ref().map(|failure| format!("{cause}, and after that: {failure}"));
            match &handicap.kind {
                Kind::Unsupported { reason } => {
                    it.unproved.extend([Invariant::Receipted, Invariant::Progress]);
                    match is_clean && !has_crashed(events) {
                        true => it.unsupported = Some(reason.clone()),
                        false => it.notes.push(Code::TrialLimit { said: reason.clone() }.at([])),
                    }
                }
                Kind::SecondServer if troubles_are_a_lost_job(events, handicap.since) => {
                    let has_failed = failure.is_some() || !it.doubts.is_empty();
                    it.doubts.clear();
                    it.unsupported = it.unsupported.take().or(has_failed.then(|| NO_SECOND_SERVER.to_owned()));
                }
                Kind::SecondServer => {}
                Kind::FullDisk { folder } => {
                    let cause = format!("the disk that holds {folder} is full (event {})", handicap.since);
                    let excuse = after(&cause).or((!it.doubts.is_empty()).then_some(cause));
                    it.notes.extend(excuse.as_ref().map(|_| Code::DiskFull.at([])));
                    excuses.extend(excuse);
                }
                // The real answer could as well have turned a pass into a failure.
                Kind::Misinformed { request } => {
                    let cause = format!("the world does not model {request} (event {})", handicap.since);
                    excuses.push(after(&cause).unwrap_or(format!("{cause}, and the real answer may differ")));
                }
                Kind::Unreconciled { is_lost } => {
                    it.unchecked.extend(failure.as_ref().map(|_| Code::Unreconciled { is_lost: *is_lost }.at([])));
                }
                Kind::Lacking { what } => {
                    it.notes.extend(failure.as_ref().map(|_| Code::SetAside.at([])));
                    excuses.extend(after(what));
                }
            }
        }
        it.unsupported = it.unsupported.or(course.inapplicable()).filter(|_| is_clean && excuses.is_empty());
        it.doubts.retain(|_| it.unsupported.is_none());
        it.doubts.extend(excuses);
        it
    }
}

fn has_crashed(events: &[Event]) -> bool {
    events.windows(2).any(|pair| {
        matches!((&pair[0].what, &pair[1].what), (EventKind::Exit { end: End::Crashed, .. }, EventKind::Trouble { .. }))
    })
}

/// Whether all trouble is with a later worker that came up, was given the job, and had no account of it.
fn troubles_are_a_lost_job(events: &[Event], since: usize) -> bool {
    let knows_no_job = |earlier: &[Event]| {
        let Some(Event { worker, what: EventKind::Exit { end: End::Exited, .. }, .. }) = earlier.last() else {
            return false;
        };
        let mut own = earlier.iter().rev().filter(|event| event.worker == *worker).map(|event| &event.what);
        let last = own.find(|what| matches!(what, EventKind::Job { .. } | EventKind::Outcome(_)));
        matches!(last, Some(EventKind::Job { .. }))
    };
    let mut troubles = events.iter().enumerate().filter(|(_, event)| matches!(event.what, EventKind::Trouble { .. }));
    troubles.all(|(at, event)| event.seq > since && knows_no_job(&events[..at]))
}
