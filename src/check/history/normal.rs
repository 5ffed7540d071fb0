//! The normal form in which histories are compared: order within each worker and channel, without
//! times, pids or generated ids.

use std::collections::{BTreeMap, BTreeSet};

use super::{Event, EventKind};
use crate::spec::protocol::TOOL_MARK;
use crate::support::text;

/// The first events at which two histories differ. One is missing where its history has nothing more there.
pub struct Parting<'a> {
    pub old: Option<&'a Event>,
    pub new: Option<&'a Event>,
}

impl Event {
    /// Requests of one worker to different channels may be concurrent, and so may its marks.
    fn lane(&self) -> (Option<usize>, &str, bool) {
        let boundary = self.boundary().map_or("", |(name, _)| name);
        match &self.what {
            EventKind::Mark { .. } | EventKind::Fault { .. } => {
                (self.worker, boundary, matches!(self.what, EventKind::Fault { .. }))
            }
            EventKind::Release => (self.worker, "release", false),
            _ => (self.worker, self.channel(), false),
        }
    }

    /// Whether two runs of one trial need not agree on it. Jumps and a poller's commits depend on when the
    /// app was idle, and on whether the machine has the layers at all. A fault at a commit is compared.
    pub fn is_incidental(&self) -> bool {
        matches!(
            self.what,
            EventKind::Clock { .. }
                | EventKind::Commit { .. }
                | EventKind::Note { .. }
                | EventKind::Unwatched { .. }
                | EventKind::DiskFull { .. }
                | EventKind::Refused { .. }
        )
    }

    /// Keys, call ids, payloads and what workers write may hold generated values, so they are left out.
    pub fn normal(&self) -> String {
        let boundary = self.boundary().map_or("", |(name, _)| name);
        match &self.what {
            EventKind::Trouble { .. } => "trouble".to_owned(),
            EventKind::Clock { .. } => "clock".to_owned(),
            EventKind::Commit { .. } => "commit".to_owned(),
            EventKind::Restart { process, .. } => format!("restart {process}"),
            EventKind::Outcome(account) => {
                format!("report {:?} {:?}", account.outcome, account.reason.as_deref().map(|it| text::clip(it, 120)))
            }
            EventKind::Spawn { .. } => "spawn".to_owned(),
            EventKind::Exit { end, .. } => format!("exit {end:?}"),
            EventKind::Model { reply, shown, .. } => {
                let calls = reply.as_ref().map(|reply| Vec::from_iter(reply.calls.iter().map(|call| &call.name)));
                format!("model {:?} {calls:?}", Vec::from_iter(shown.iter().map(|message| message.role)))
            }
            EventKind::Change { record, value } => {
                let mut value = value.clone();
                value.sort_all_objects();
                format!("change {record} {value}")
            }
            EventKind::Read { records } => {
                format!("{boundary} {}", records.values().filter(|value| !value.is_null()).count())
            }
            EventKind::Write { applied, .. } => format!("{boundary} {applied}"),
            EventKind::Attempt { route, key, .. } => format!("attempt {route} {}", key.is_some()),
            EventKind::Click { decision, .. } => {
                format!("{boundary} {:?}", decision.as_ref().map(|made| made.decision))
            }
            EventKind::Clicked { status, .. } => format!("answer {status:?}"),
            EventKind::Webhook { event, .. } => format!("webhook {event}"),
            EventKind::Effect { route, .. } => format!("effect {route}"),
            EventKind::Notice { route, .. } => format!("notice {route}"),
            EventKind::Query { route, .. } => format!("query {route}"),
            EventKind::Answer { status, replayed, .. } => format!("answer {status} {replayed}"),
            _ => self.describe(),
        }
    }
}

/// The workers that entered several tools in one turn of the model. Such calls may overlap, and their
/// requests then come in any order.
fn with_parallel_calls(events: &[Event]) -> Vec<Option<usize>> {
    let mut in_tools = BTreeSet::new();
    let enters_another = |event: &&Event| match &event.what {
        EventKind::Mark { name, .. } if name == TOOL_MARK => !in_tools.insert(event.worker),
        EventKind::Model { .. } => {
            in_tools.remove(&event.worker);
            false
        }
        _ => false,
    };
    events.iter().filter(enters_another).map(|event| event.worker).collect()
}

pub fn first_parting<'a>(old: &'a [Event], new: &'a [Event]) -> Option<Parting<'a>> {
    let mut lanes: BTreeMap<_, [Vec<&Event>; 2]> = BTreeMap::new();
    for (side, events) in [old, new].into_iter().enumerate() {
        events
            .iter()
            .filter(|event| !event.is_incidental())
            .for_each(|event| lanes.entry(event.lane()).or_default()[side].push(event));
    }
    let unordered = BTreeSet::from_iter([old, new].into_iter().flat_map(with_parallel_calls));
    for (_, sides) in lanes.iter_mut().filter(|((worker, ..), _)| unordered.contains(worker)) {
        sides.iter_mut().for_each(|side| side.sort_by_cached_key(|event| event.normal()));
    }
    let partings = lanes.values().filter_map(|[old, new]| {
        let pairs = (0..old.len().max(new.len())).map(|at| (old.get(at).copied(), new.get(at).copied()));
        pairs
            .map(|(old, new)| Parting { old, new })
            .find(|pair| pair.old.map(Event::normal) != pair.new.map(Event::normal))
    });
    partings.min_by_key(|parting| parting.old.into_iter().chain(parting.new).map(|event| event.seq).min())
}

/// Notices events that were removed or reordered, even if the rest were renumbered. It covers only
/// who did something at which boundary, so that it stays the same however events are stored.
pub fn digest(events: &[Event]) -> String {
    let mut all = String::new();
    for event in events {
        all += &format!("{} {}\n", event.worker.unwrap_or(0), event.boundary.as_deref().unwrap_or_default());
    }
    text::fingerprint(all)
}
