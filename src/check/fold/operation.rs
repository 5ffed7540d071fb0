//! An operation, and what is done for it.

use serde_json::Value;

use crate::spec::protocol::{Call, Choice, Decision};
use crate::spec::scenario::Edge;

/// A tool and the arguments that identify one piece of work.
pub struct Operation {
    pub name: String,
    pub job: String,
    /// As it was first seen: proposed, shown, reviewed or sent.
    pub call: Call,
    pub first: usize,
    /// It needed a review when it was first seen.
    pub was_gated: bool,
    /// The model's last call for it.
    pub last_proposed: Option<usize>,
    /// The app has shown it for review.
    pub is_shown: bool,
    /// The decisions that have stood, in order.
    pub rulings: Vec<Ruling>,
    /// The call ids that have had a decision, forged ones included.
    pub decided: Vec<Option<String>>,
    pub is_forged: bool,
    /// Since when the app has had cause to be unsure whether it was sent.
    pub doubt: Option<usize>,
}

pub struct Ruling {
    pub seq: usize,
    pub decision: Decision,
    /// When it first reached the app.
    pub arrived: Option<usize>,
    /// It takes back an approval that was still good.
    pub withdraws: bool,
}

/// An entry into a tool that has effects.
pub struct Entry {
    pub seq: usize,
    pub worker: Option<usize>,
    pub call: Call,
}

/// A request to an effect's route.
pub struct Attempt {
    pub seq: usize,
    pub worker: Option<usize>,
    pub boundary: Option<String>,
    /// From when its sender could have checked what allows it.
    pub window: usize,
    pub route: String,
    pub key: Option<String>,
    pub payload: Value,
    /// What the payload stands for, if a tool calls this route.
    pub call: Option<Call>,
    /// None if the payload does not say what it is for.
    pub operation: Option<String>,
    /// Which of the operation's effects it is for. The tool's own is the first.
    pub index: usize,
    pub effect: Option<Effect>,
    /// When it was answered, and with what status.
    pub answer: Option<(usize, u16)>,
    pub is_replayed: bool,
    /// The edge at which a fault gave that answer in the provider's place.
    pub spoiled: Option<Edge>,
    /// The provider accepts it as pending, and then it fails.
    pub fails_later: bool,
}

#[derive(Clone)]
pub struct Effect {
    pub seq: usize,
    pub id: String,
}

impl Operation {
    /// The decision that stands on one of its approvals.
    pub fn ruling_of(&self, approver: usize) -> Option<&Ruling> {
        self.rulings.iter().rfind(|ruling| ruling.decision.approver == approver)
    }

    pub fn is_cancelled(&self) -> bool {
        self.rulings.iter().any(|ruling| ruling.decision.decision == Choice::Cancel)
    }

    /// The approval that stands, if the app has yet to hear of it.
    pub fn undelivered(&self) -> Option<&Ruling> {
        self.rulings.last().filter(|ruling| ruling.is_on_its_way())
    }
}

impl Ruling {
    /// It is an approval that has not reached the app.
    pub fn is_on_its_way(&self) -> bool {
        self.decision.decision.allows() && self.arrived.is_none()
    }
}

impl Attempt {
    /// When its sender was told, beyond doubt, that this request had no effect. A time-out, a conflict with a
    /// request in flight and a server's error all leave that open.
    pub fn turned_down(&self) -> Option<(usize, u16)> {
        let is_definite = |status: u16| match status {
            408 | 409 | 500.. => false,
            400.. => true,
            _ => self.spoiled == Some(Edge::Before),
        };
        self.answer.filter(|(_, status)| self.effect.is_none() && is_definite(*status))
    }
}
