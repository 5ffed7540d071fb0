//! What the driver remembers of one job, from one server to the next.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cookie_store::CookieStore;
use serde_json::Value;

use super::request::{AppReply, Reception};
use crate::spec::protocol::{Decision, Pending};
use crate::support::value::{self, Object};
use crate::trial::client::Delivery;

/// What a request is for.
#[derive(Debug, Clone)]
pub enum Purpose {
    Login,
    Create,
    Start,
    Recover,
    Decide(Box<Delivery>),
    Message,
    /// A mail scanner opens a link.
    Scan,
    Status,
}

#[derive(Clone)]
pub struct Memory(Arc<Mutex<Notes>>);

#[derive(Clone, Default)]
pub struct Notes {
    /// The replies that templates can name, and the job's UUID.
    pub values: Object,
    pub cookies: CookieStore,
    /// The decisions that the app has answered, whatever it said.
    pub acknowledged: BTreeSet<usize>,
    /// Those that it accepted. It may act on them in the background.
    pub taken: Vec<Decision>,
    /// The last success of `start` or of a decision, and whether it was a decision's.
    pub latest: Option<(AppReply, bool)>,
    /// Each call that the app has shown, with the item that showed it.
    pub shown: Vec<(Pending, Value)>,
    /// The approver whose session the cookies and `{login}` are.
    pub approver: usize,
    /// How often the request that starts the job has reached the app.
    pub asked: usize,
    /// When the event that starts the job happened, if that is a webhook.
    pub happened: Option<u64>,
    /// The other jobs that the app has made of that request, when it came again.
    pub twins: Vec<Memory>,
    /// This job's place among all that were made of it, if there are several.
    pub rank: Option<usize>,
}

impl Memory {
    pub fn new() -> Self {
        let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string();
        Self::of(Notes { values: value::object([("uuid", uuid.into())]), ..Notes::default() })
    }

    fn of(notes: Notes) -> Self {
        Self(Arc::new(Mutex::new(notes)))
    }

    /// As it was just before the job was started.
    pub fn before_start(&self) -> Self {
        let Notes { mut values, cookies, approver, .. } = self.notes().clone();
        values.retain(|name, _| ["uuid", "login", "created"].contains(&name.as_str()));
        Self::of(Notes { values, cookies, approver, ..Notes::default() })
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
            Purpose::Message | Purpose::Scan => return,
            Purpose::Login => "login",
            Purpose::Create => "created",
            Purpose::Start => "started",
            Purpose::Recover => "recovered",
            Purpose::Status => "status",
        };
        if let Some(url) = &answer.url {
            notes.cookies.store_response_cookies(answer.cookies.iter().cloned(), url);
        }
        notes.values.insert(name.to_owned(), answer.body.clone());
        if done && matches!(purpose, Purpose::Start | Purpose::Decide(_)) {
            notes.latest = Some((answer.clone(), matches!(purpose, Purpose::Decide(_))));
        }
    }
}
