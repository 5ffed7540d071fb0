//! What the workers were, and what they said of themselves.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use crate::check::history::{End, Event, EventKind};
use crate::check::{Fold, Life};
use crate::spec::protocol::WorkerReport;
use crate::spec::scenario::Case;

fn accounts(events: &[Event]) -> impl Iterator<Item = &WorkerReport> {
    events.iter().filter_map(|event| if let EventKind::Outcome(account) = &event.what { Some(account) } else { None })
}

/// Those of the release that the trial ended on. What was installed overrules what a worker says.
pub fn versions(events: &[Event]) -> BTreeMap<String, String> {
    let installed = events.iter().filter_map(|event| match &event.what {
        EventKind::Begin { versions, .. } | EventKind::Deploy { versions, .. } => Some(versions),
        _ => None,
    });
    accounts(events).map(|account| &account.versions).chain(installed).flat_map(Clone::clone).collect()
}

pub fn observations(events: &[Event]) -> BTreeMap<String, Value> {
    accounts(events).flat_map(|account| account.observations.clone()).collect()
}

pub fn lives(case: &Case, events: &[Event]) -> Vec<Life> {
    let (mut fold, mut lives) = (Fold::new(case), IndexMap::new());
    let (mut counted, mut just_gone) = (Vec::new(), None);
    for event in events {
        // A hook lists the receipts just after a worker is gone.
        let listed = just_gone.take().filter(|_| matches!(event.what, EventKind::Receipts { .. }));
        fold.apply(event);
        if let EventKind::Spawn { pid, .. } = event.what {
            lives.insert(event.worker, Life { pid, end: End::Crashed, sends: 0, receipts: 0 });
            counted.push(event.worker);
        }
        for worker in counted.iter().chain(&listed) {
            if let Some(life) = lives.get_mut(worker) {
                (life.sends, life.receipts) = (fold.effects().len(), fold.receipts.all().len());
            }
        }
        if let (EventKind::Exit { end, .. }, Some(life)) = (&event.what, lives.get_mut(&event.worker)) {
            (life.end, just_gone) = (*end, Some(event.worker));
            counted.retain(|worker| *worker != event.worker);
        }
    }
    lives.into_values().collect()
}
