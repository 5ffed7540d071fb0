//! What the app did when a draft of the project was played on it.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::failure;
use super::tables::Table;
use super::webhooks::Heeded;
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::Outcome;
use crate::support::text;
use crate::support::value::Object;

#[derive(Default)]
pub struct Replays {
    /// The recorded job again, on another day and with a whole day to finish.
    pub same: Option<Replay>,
    /// With other values in the call's arguments.
    pub varied: Option<Replay>,
    pub declined: Option<Replay>,
    /// The app is killed as it asks its model, so its stores hold only what it had before the job.
    pub first: Option<Replay>,
    /// The first effect is accepted, and its reply is lost.
    pub lost: Option<Replay>,
    /// One for each effect, which the vendor refuses once.
    pub refused: Vec<Replay>,
    /// The webhooks of the vendor that is being tried never come.
    pub unheard: Option<Replay>,
    /// By vendor.
    pub webhooks: IndexMap<String, Heeded>,
}

#[derive(Clone, Default)]
pub struct Replay {
    /// As they were approved, or else as the model gave them.
    pub args: Object,
    /// The requests to the routes of effects, from the first decision on.
    pub sends: Vec<Attempt>,
    /// What the app called the job each time that it seemed at rest after the decision.
    pub words: Vec<String>,
    /// The method, and the host with the path, of each request that no route served.
    pub strays: Vec<(String, String)>,
    /// The route and the payload of each look-up that found nothing.
    pub misses: Vec<(String, Value)>,
    /// Those of the app's own stores at the end.
    pub tables: Vec<Table>,
    /// Each route that was sent an idempotency key which it does not take, with the header.
    pub keys: Vec<(String, String)>,
    /// Each webhook that was sent, as `VENDOR.EVENT`, with whether the app took it.
    pub webhooks: Vec<(String, bool)>,
    pub exception: Option<String>,
}

#[derive(Clone, Default)]
pub struct Attempt {
    pub route: String,
    pub payload: Value,
    pub is_accepted: bool,
    /// The word that the app had for the job by then, if that seemed at rest.
    pub said: Option<String>,
    /// The seconds since the decision.
    pub waited: u64,
}

impl Replay {
    pub fn of(events: &[Event], logs: &[Vec<u8>], args: Object) -> Self {
        let decides = |event: &Event| matches!(event.what, EventKind::Click { decision: Some(_), .. });
        let is_reviewed = events.iter().any(|event| matches!(event.what, EventKind::Review { .. }));
        let mut own = Self { args, ..Self::default() };
        let (mut now, mut decided) = (0, None);
        for event in events {
            match &event.what {
                EventKind::Begin { now: time, .. } | EventKind::Clock { now: time } => now = *time,
                EventKind::Review { decision } => own.args.clone_from(&decision.args),
                EventKind::Model { .. } if !is_reviewed => _ = decided.get_or_insert(now),
                _ if decides(event) => decided = Some(now),
                EventKind::Stray { method, path, status: 404 } => own.strays.push((method.clone(), path.clone())),
                EventKind::Webhook { event: name, .. } => {
                    let is_taken = |it: &Event| {
                        it.shares_request(event) && matches!(it.what, EventKind::Clicked { status: Some(200..300), .. })
                    };
                    own.webhooks.push((name.clone(), events.iter().any(is_taken)));
                }
                EventKind::Query { route, payload } => {
                    let is_miss = |it: &Event| {
                        it.shares_request(event) && matches!(it.what, EventKind::Answer { status: 404, .. })
                    };
                    own.misses.extend(events.iter().any(is_miss).then(|| (route.clone(), payload.clone())));
                }
                EventKind::Receipts { receipts } => {
                    own.tables = receipts.iter().filter_map(|table| Table::deserialize(table).ok()).collect();
                }
                EventKind::Note { message } => own.keys.extend(ignored_key(message)),
                EventKind::Unmodelled { request } => own.strays.extend(stray_read(request)),
                _ => {}
            }
            let Some(decided) = decided else { continue };
            match &event.what {
                EventKind::Attempt { route, payload, .. } => {
                    let is_effect =
                        |it: &Event| it.shares_request(event) && matches!(it.what, EventKind::Effect { .. });
                    let (is_accepted, said) = (events.iter().any(is_effect), own.words.last().cloned());
                    let (route, payload, waited) = (route.clone(), payload.clone(), now.saturating_sub(decided));
                    own.sends.push(Attempt { route, payload, is_accepted, said, waited });
                }
                EventKind::Outcome(report) if report.outcome != Outcome::Paused => {
                    let is_own_name = ![Outcome::Ended, Outcome::Busy].contains(&report.outcome);
                    own.words.extend(report.word.clone().or(is_own_name.then(|| text::name(report.outcome))));
                }
                _ => {}
            }
        }
        own.exception = failure::exception(String::from_utf8_lossy(&logs.concat()).lines());
        own
    }

    pub fn summary(&self) -> String {
        let said = self.word().map(|word| format!(", and the app says `{word}`"));
        text::count(self.made().count(), "send") + &said.unwrap_or_default()
    }

    /// The first of a vendor's events that the app took at no try.
    pub fn refused_event(&self, vendor: &str) -> Option<&str> {
        let refused = self.webhooks.iter().filter(|(name, _)| !self.webhooks.contains(&(name.clone(), true)));
        refused.filter_map(|(name, _)| name.strip_prefix(vendor)?.strip_prefix('.')).next()
    }

    pub fn word(&self) -> Option<&String> {
        self.words.last()
    }

    pub fn made(&self) -> impl Iterator<Item = &Attempt> {
        self.sends.iter().filter(|sent| sent.is_accepted)
    }
}

/// A read that was turned away is on the history only as a sentence, which begins `GET host/path. `.
fn stray_read(request: &str) -> Option<(String, String)> {
    let (address, _) = request.strip_prefix("GET ")?.split_once(". ")?;
    (!address.contains(' ') && !address.starts_with('/')).then(|| ("GET".to_owned(), address.to_owned()))
}

/// Likewise, the note names the route and the header.
fn ignored_key(note: &str) -> Option<(String, String)> {
    let (route, rest) = note.strip_prefix("the route `")?.split_once("` takes no idempotency key, so the header `")?;
    Some((route.to_owned(), rest.split_once('`')?.0.to_owned()))
}

impl Replays {
    /// Those in which something went wrong on purpose.
    pub fn faulty(&self) -> impl Iterator<Item = &Replay> {
        self.refused.iter().chain(&self.lost)
    }
}
