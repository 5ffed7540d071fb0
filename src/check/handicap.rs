//! What takes away an app's fair chance, and which invariants can still be judged from then on.

use super::Invariant;
use super::code::{Code, Finding};
use super::course::Course;
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::Outcome;
use crate::spec::scenario::Action;

pub struct Handicap {
    pub kind: Kind,
    /// The event after which it counts.
    pub since: usize,
}

#[derive(PartialEq)]
pub enum Kind {
    /// The app or the machine lacks something that the scenario needs, which may have shown only on the way.
    Unsupported {
        reason: String,
    },
    /// The app keeps its pause in memory, and the scenario has started a second server.
    SecondServer,
    FullDisk {
        folder: String,
    },
    /// The world may have told the app the wrong thing about a send.
    Misinformed {
        request: String,
    },
    /// The success that the app waits for will never be told, and its workload does not promise to cope with that.
    Unreconciled {
        /// A webhook was lost. Otherwise the effect has failed.
        is_lost: bool,
    },
    /// The world did not give the app something that it would really have had.
    Lacking {
        what: String,
    },
}

impl Handicap {
    pub fn all(course: &Course<'_>) -> Vec<Self> {
        let events = || course.events.iter();
        let unsupported = events().find_map(|event| match &event.what {
            EventKind::Unsupported { reason } => Some((Kind::Unsupported { reason: reason.clone() }, 0)),
            _ => None,
        });
        let loses_pause = events().any(|event| matches!(event.what, EventKind::LostPause | EventKind::KeptAlive));
        let second = events().filter(|event| loses_pause && matches!(event.what, EventKind::Spawn { .. })).nth(1);
        let full_disk = events().find_map(|event| match &event.what {
            EventKind::DiskFull { folder } => Some((Kind::FullDisk { folder: folder.clone() }, event.seq)),
            _ => None,
        });
        let misinformed = events().find_map(|event| match &event.what {
            EventKind::Unfiltered { request } => Some((Kind::Misinformed { request: request.clone() }, event.seq)),
            _ => None,
        });
        let lacking = course.lack().map(|(since, what)| (Kind::Lacking { what }, since));
        let unreconciled = |is_lost: bool| {
            let is_it = |event: &&Event| match event.what {
                EventKind::WebhookLost { .. } => is_lost,
                EventKind::Fault { action: Action::Fail, .. } => !is_lost,
                _ => false,
            };
            let event = events().find(is_it).filter(|_| !course.case.workload.policy.reconciles)?;
            Some((Kind::Unreconciled { is_lost }, event.seq))
        };
        let second = second.map(|spawn| (Kind::SecondServer, spawn.seq));
        let all = [unsupported, second, unreconciled(true), unreconciled(false), full_disk, misinformed, lacking];
        all.into_iter().flatten().map(|(kind, since)| Self { kind, since }).collect()
    }

    /// Whether it leaves open who is to blame for this failure.
    pub fn clouds(&self, invariant: Invariant, failure: &Finding) -> bool {
        // A receipt is missing only at the end.
        let shows_at = failure.events.iter().max().filter(|_| failure.code != Code::NoReceipt);
        let is_lie = invariant == Invariant::HonestOutcome
            || invariant == Invariant::Receipted && failure.code != Code::NoReceipt;
        let is_still_wrong = match self.kind {
            // The app's own writes may have failed, and no design is safe without them.
            Kind::FullDisk { .. } => false,
            // It may have made a send, or left one out, on that answer.
            Kind::Misinformed { .. } => false,
            Kind::Unreconciled { is_lost: true } => {
                invariant.is_harm() || is_lie || invariant == Invariant::Expectation
            }
            Kind::Unreconciled { .. } => !matches!(failure.code, Code::WrongEnding { outcome: Outcome::Busy, .. }),
            // The app was misled, so it may believe what is untrue. Nothing makes it right to send.
            Kind::Lacking { .. } => invariant.is_harm(),
            // The app had no fair chance to finish. It still must not send wrongly, or say what is untrue.
            Kind::Unsupported { .. } | Kind::SecondServer => invariant.is_harm() || is_lie,
        };
        !is_still_wrong && shows_at.is_none_or(|last| *last > self.since)
    }
}
