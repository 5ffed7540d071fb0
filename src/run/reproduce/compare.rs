//! Compares two runs trial by trial, in everything that both of them record.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::Side;
use super::change::{FieldChange, changes};
use super::side::label;
use crate::check::history::{self, Event, EventKind, Rewording};
use crate::report::Identity;
use crate::support::value::Object;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Changed,
    Added,
    Removed,
}

#[derive(Debug, Serialize)]
pub struct TrialDifference {
    #[serde(flatten)]
    pub id: Identity,
    pub change: Presence,
    pub fields: Vec<FieldChange>,
    pub parting: Option<FirstDifference>,
}

/// The first events at which two histories differ. One is missing where that history has nothing more.
#[derive(Debug, Serialize)]
pub struct FirstDifference {
    pub old: Option<Event>,
    pub new: Option<Event>,
}

#[derive(Debug, Serialize)]
pub struct Reworded {
    #[serde(flatten)]
    pub id: Identity,
    #[serde(flatten)]
    pub first: Rewording,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Differences of versions, runtime, system and sources. They are no mismatch.
    pub setting: Vec<FieldChange>,
    pub trials: Vec<TrialDifference>,
    /// How many trials are the same on both sides.
    pub same: usize,
    /// Those of them in which other packages showed or sent something else. That is no mismatch either.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reworded: Vec<Reworded>,
}

/// The changes in the fields that both have.
fn shared_changes(old: &Object, new: &Object) -> Vec<FieldChange> {
    let within = |own: &Object, other: &Object| -> Object {
        own.iter()
            .filter(|(name, _)| other.contains_key(*name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    };
    if old == new { Vec::new() } else { changes(&within(old, new), &within(new, old)) }
}

fn recovers_a_server(events: &[Event]) -> bool {
    let mut recovery = events.iter().skip_while(|event| event.what != EventKind::Recover);
    recovery.any(|event| matches!(event.what, EventKind::Job { .. }))
        && events.iter().any(|event| matches!(event.what, EventKind::Click { .. }))
}

pub fn compare(old: &Side<'_>, new: &Side<'_>) -> Result<Comparison> {
    let mut unmatched: HashMap<&Identity, usize> = new.ids.iter().zip(0..).collect();
    let alone = |id: &Identity, change| TrialDifference { id: id.clone(), change, fields: Vec::new(), parting: None };
    let (mut trials, mut reworded) = (Vec::new(), Vec::new());
    let setting = shared_changes(&old.setting, &new.setting);
    for (index, id) in old.ids.iter().enumerate() {
        let Some(place) = unmatched.remove(id) else {
            trials.push(alone(id, Presence::Removed));
            continue;
        };
        let (mut was, is) = (old.observe(index)?, new.observe(place)?);
        // Other rules give a server other chances to recover, so only what came of them must be the same.
        if was.rules != is.rules && [&was, &is].iter().any(|side| side.events.as_deref().is_some_and(recovers_a_server))
        {
            was.events = None;
            was.facts.retain(|name, _| !["reason", "attempts", "at_kills"].contains(&name.as_str()));
        }
        let mut fields = shared_changes(&was.facts, &is.facts);
        let is_unclaimed = |side: &Side<'_>, claim: &Option<_>| side.table.is_some() && claim.is_none();
        fields.retain(|change| !is_unclaimed(old, &change.old) && !is_unclaimed(new, &change.new));
        let parting =
            was.events.as_ref().zip(is.events.as_ref()).and_then(|(old, new)| history::first_parting(old, new));
        let parting = parting.map(|parting| FirstDifference { old: parting.old.cloned(), new: parting.new.cloned() });
        if !fields.is_empty() || parting.is_some() {
            fields.shrink_to_fit();
            trials.push(TrialDifference { fields, parting, ..alone(id, Presence::Changed) });
        } else if let (Some(old), Some(new)) = (&was.events, &is.events)
            && setting.iter().any(|change| change.field == label(&id.adapter, "lockfile"))
        {
            reworded.extend(history::first_rewording(old, new).map(|first| Reworded { id: id.clone(), first }));
        }
    }
    let same = old.ids.len() - trials.len();
    trials.extend(new.ids.iter().filter(|id| unmatched.contains_key(id)).map(|id| alone(id, Presence::Added)));
    Ok(Comparison { setting, trials, same, reworded })
}
