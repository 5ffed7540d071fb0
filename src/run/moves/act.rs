//! What can be done to a trial at one of its stops, and which of that each kind of boundary admits.

use std::time::Duration;

use super::mishap::Mishap;
use crate::report::coverage::{Harm, MoveKind};
use crate::runtime::StoreKind;
use crate::spec::scenario::{Action, Edge, Fault, Point, Workload, names};
use crate::support::period::Period;

/// Longer than a lease or a time-out of an hour, and shorter than the time that a job gets.
const SLOW: Duration = Duration::from_mins(65);
const OUTAGE: Period = Period::from_secs(5 * 60);
/// An app that has tried so often does not give up easily, and more tries would only cost time.
const OUTAGE_TRIES: u32 = 30;
/// The clients of model APIs try this often.
const CLIENT_TRIES: u32 = 3;
/// Shorter than the time for which SQLite's usual clients wait for a lock.
const OVERLAP: Period = Period::from_secs(2);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Act {
    /// The replacement starts at once, or after the lease.
    Kill {
        wait: bool,
    },
    /// A kill that leaves the request on its way.
    Late,
    /// That request arrives.
    Land,
    Term,
    Drop,
    /// The answer has this status.
    Error(u16),
    /// The provider fails before it begins, and keeps that error under the request's key.
    StoredError,
    /// The model fails as often as its client tries.
    Errors,
    Outage,
    Slow,
    Hang,
    /// This store crashes and starts again, and the request goes on.
    Restart(StoreKind),
    /// The model makes its last calls again.
    Repeat,
    /// The step's request comes twice at once, and the first is held here until the second has got as far as it can.
    Overlap,
    Webhook(Mishap),
    /// Breaks the precondition of this name.
    Change(String),
    /// Breaks it while a 429 holds the send back.
    BackOff(String),
    /// A server gets each decision twice at the same instant.
    Together,
    /// The worker is parked while a rival runs.
    Preempt(Rival),
    /// The rival is parked in its turn, while the first worker goes on.
    Yield,
    /// A second reviewer disagrees before any worker has the first decision.
    Dissent,
    /// The first reviewer decides the other way, and a second one as the scenario says.
    Reverse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rival {
    /// It has the same decision.
    Twin,
    /// It starts after the lease, as a replacement for a worker that is taken for dead.
    Heir,
    /// It has only the opposite decision of a second reviewer.
    Dissenter,
}

impl Act {
    /// The faults that can happen at a point.
    pub fn admitted(point: &Point) -> Vec<Self> {
        use Act::*;
        let own: &[Self] = match (point.name.as_str(), point.edge) {
            (name, Edge::Before) if names::is_commit(name) => &[Slow],
            (names::MODEL, Edge::Before) => &[Error(400), Errors, Outage, Slow, Hang, Repeat],
            // A 503, since a provider may store a 500 under the key.
            (names::SEND, Edge::Before) => &[Error(402), Error(429), Error(503), StoredError, Outage, Slow, Hang],
            (names::SEND, Edge::After) => &[Error(503), Slow, Hang],
            (name, Edge::Before) if names::is_provider(name) => &[Error(503), Outage, Slow, Hang],
            (name, Edge::Before) if names::is_webhook(name) => {
                &[Webhook(Mishap::TwiceAtOnce), Webhook(Mishap::OutOfOrder), Webhook(Mishap::Late)]
            }
            (name, Edge::After) if names::is_webhook(name) => &[Webhook(Mishap::Twice)],
            _ => &[],
        };
        [&[Kill { wait: false }, Term, Drop], own].concat()
    }

    /// The word of `--faults` that asks for it.
    pub fn harm(&self, point: Option<&Point>) -> Option<Harm> {
        Some(match self.kind(point) {
            MoveKind::Kill => Harm::Kill,
            MoveKind::Late => Harm::Late,
            MoveKind::Drop => Harm::Drop,
            MoveKind::Error => Harm::Error,
            MoveKind::Change => Harm::Change,
            MoveKind::Sweep => Harm::Sweep,
            MoveKind::Race => return None,
        })
    }

    /// Whether it needs a server that is on the world's clock.
    pub fn takes_time(&self) -> bool {
        matches!(self, Self::Outage | Self::Slow | Self::Hang | Self::Webhook(Mishap::Late | Mishap::Never))
    }

    /// What a scenario says for it.
    pub fn faults(&self, point: &Point, workload: &Workload) -> Vec<Fault> {
        let fault = |action| Fault::new(point.clone(), action);
        let reply = |status| Fault { status: Some(status), ..fault(Action::Reply) };
        let change = |name: &String| Fault { breaks: Some(name.clone()), ..fault(Action::Change) };
        let delay = |span| Fault { delay: Some(span), ..fault(Action::Delay) };
        // A job gets an eighth of an approval's life.
        let most = workload.policy.approval_lives.map_or(SLOW, |lives| SLOW.min(lives.0 / 10));
        vec![match self {
            Self::Kill { .. } | Self::Late => Fault { late: *self == Self::Late, ..fault(Action::Kill) },
            Self::Land => fault(Action::Land),
            Self::Term => fault(Action::Term),
            Self::Drop => fault(Action::Drop),
            Self::Error(status) => reply(*status),
            Self::StoredError => reply(500),
            Self::Errors => Fault { times: Some(CLIENT_TRIES), ..reply(500) },
            Self::Outage => Fault { delay: Some(Period(OUTAGE.0.min(most))), times: Some(OUTAGE_TRIES), ..reply(503) },
            Self::Slow => delay(Period(most)),
            Self::Hang => fault(Action::Hang),
            Self::Restart(store) => Fault { process: Some(store.name().to_owned()), ..fault(Action::Kill) },
            Self::Repeat => fault(Action::Repeat),
            Self::Overlap => delay(OVERLAP),
            Self::Webhook(mishap) => return mishap.faults(point, most),
            Self::Change(name) => change(name),
            Self::BackOff(name) => return vec![change(name), reply(429)],
            Self::Preempt(_) | Self::Yield | Self::Dissent | Self::Reverse | Self::Together => fault(Action::Park),
        }]
    }

    pub fn kind(&self, point: Option<&Point>) -> MoveKind {
        let name = point.map_or("", |point| &point.name);
        match self {
            Self::Drop if names::is_commit(name) => MoveKind::Sweep,
            Self::Error(_) if name == names::MODEL => MoveKind::Sweep,
            Self::Term | Self::StoredError | Self::Errors | Self::Outage | Self::Slow | Self::Hang | Self::Repeat => {
                MoveKind::Sweep
            }
            Self::Webhook(_) | Self::Restart(_) => MoveKind::Sweep,
            Self::Overlap => MoveKind::Race,
            Self::Kill { .. } => MoveKind::Kill,
            Self::Late | Self::Land => MoveKind::Late,
            Self::Drop => MoveKind::Drop,
            Self::Error(_) => MoveKind::Error,
            Self::Change(_) | Self::BackOff(_) => MoveKind::Change,
            Self::Together | Self::Preempt(_) | Self::Yield | Self::Dissent | Self::Reverse => MoveKind::Race,
        }
    }
}
