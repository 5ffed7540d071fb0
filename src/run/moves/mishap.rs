//! What can go wrong with a webhook, or with the pending effect that it tells of.

use std::time::Duration;

use crate::spec::scenario::{Action, Edge, Fault, Point, names};
use crate::support::period::Period;

/// Long enough for an effect's webhooks, and shorter than the ten seconds after which many clients give up.
const EARLY: Period = Period::from_secs(9);
/// Long enough for the later webhooks to pass.
const OVERTAKEN: Period = Period::from_secs(20);
/// Shorter than the time for which SQLite's usual clients wait for a lock.
const HELD: Period = Period::from_secs(2);
/// More webhooks than a job has.
const ALL: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mishap {
    Twice,
    TwiceAtOnce,
    /// Each webhook comes twice at once, and the first is held here until the second has got as far as it can.
    Overlap,
    Late,
    OutOfOrder,
    /// This webhook never comes, nor any after it.
    Never,
    /// The webhooks about a send come before its reply.
    Early,
    Fails,
    NotPending,
}

impl Mishap {
    /// `long` is the longest wait that the workload bears.
    pub fn faults(self, point: &Point, long: Duration) -> Vec<Fault> {
        let fault = |action| Fault::new(point.clone(), action);
        let delay = |span| Fault { delay: Some(span), ..fault(Action::Delay) };
        vec![match self {
            Self::Twice | Self::TwiceAtOnce => fault(Action::Repeat),
            Self::Overlap => {
                let each = Point { name: names::WEBHOOK.to_owned(), nth: 1, edge: Edge::Before };
                return vec![Fault { times: Some(ALL), ..Fault::new(each, Action::Repeat) }, delay(HELD)];
            }
            Self::Late => delay(Period(long)),
            Self::OutOfOrder => delay(OVERTAKEN),
            Self::Never => Fault { times: Some(ALL), ..fault(Action::Hang) },
            Self::Early => delay(EARLY),
            Self::Fails => fault(Action::Fail),
            Self::NotPending => fault(Action::Succeed),
        }]
    }

    /// Its word in a trial's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Twice => "twice",
            Self::TwiceAtOnce => "twice-at-once",
            Self::Overlap => "webhook-overlap",
            Self::Late => "late",
            Self::OutOfOrder => "out-of-order",
            Self::Never => "never",
            Self::Early => "early-webhook",
            Self::Fails => "fails-later",
            Self::NotPending => "not-pending",
        }
    }

    pub fn describe(self, place: &str) -> String {
        match self {
            Self::Twice => format!("deliver the webhook again, to {place}"),
            Self::TwiceAtOnce => format!("deliver the webhook twice at once, to {place}"),
            Self::Overlap => format!("deliver each webhook twice at once, and hold {place}"),
            Self::Late => format!("deliver the webhook late, to {place}"),
            Self::OutOfOrder => format!("deliver the webhook after those that follow it, to {place}"),
            Self::Never => format!("deliver no more webhooks to {place}"),
            Self::Early => format!("deliver the webhooks before the reply to {place}"),
            Self::Fails => format!("have the pending effect of {place} fail"),
            Self::NotPending => format!("have the effect of {place} succeed at once"),
        }
    }
}
