//! What the driver remembers from one server to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::request::{AppReply, Reception};
use crate::spec::protocol::{Decision, Pending};
use crate::support::value::{self, Object};

/// A decision on its way to the app.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// Its place among the job's decisions.
    pub number: usize,
    pub decision: Decision,
    /// Nobody made it.
    pub forged: bool,
    /// It is sent by someone who has no right to decide.
    pub stranger: bool,
    /// It is sent even if the app has acknowledged it.
    pub again: bool,
    /// It is sent twice at the same instant.
    pub together: bool,
}

/// What a request is for.
#[derive(Debug, Clone)]
pub enum Purpose {
    Login,
    Create,
    Start,
    Recover,
    Decide(Box<Delivery>),
    Status,
}

#[derive(Clone)]
pub struct Memory(Arc<Mutex<Notes>>);

#[derive(Default)]
pub struct Notes {
    /// The replies that templates can name, and the job's UUID.
    pub values: Object,
    pub cookies: BTreeMap<String, String>,
    /// The decisions that the app has answered, whatever it said.
    pub acknowledged: BTreeSet<usize>,
    /// Those that it accepted. It may act on them in the background.
    pub taken: Vec<Decision>,
    /// The last success of `start` or of a decision, and whether it was a decision's.
    pub latest: Option<(AppReply, bool)>,
    /// Each call that the app has shown, with the item that showed it.
    pub shown: Vec<(Pending, Value)>,
}

impl Memory {
    pub fn new() -> Self {
        let hex = format!("{:032x}", rand::random::<u128>());
        let uuid = format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]);
        Self(Arc::new(Mutex::new(Notes { values: value::object([("uuid", uuid.into())]), ..Notes::default() })))
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, name: &str) -> bool {
        self.notes().values.contains_key(name)
    }

    /// Takes in an answer that the driver has seen.
    pub fn learn(&self, purpose: &Purpose, answer: &AppReply) {
        let mut notes = self.notes();
        let done = answer.verdict == Reception::Done;
        let name = match purpose {
            _ if answer.verdict == Reception::Failed => return,
            Purpose::Decide(delivery) => {
                notes.acknowledged.insert(delivery.number);
                if delivery.stranger || !done {
                    return;
                }
                notes.taken.push(delivery.decision.clone());
                "decided"
            }
            _ if answer.verdict == Reception::Rejected => return,
            Purpose::Login => "login",
            Purpose::Create => "created",
            Purpose::Start => "started",
            Purpose::Recover => "recovered",
            Purpose::Status => "status",
        };
        notes.cookies.extend(answer.cookies.iter().cloned());
        notes.values.insert(name.to_owned(), answer.body.clone());
        if done && matches!(purpose, Purpose::Start | Purpose::Decide(_)) {
            notes.latest = Some((answer.clone(), matches!(purpose, Purpose::Decide(_))));
        }
    }
}
