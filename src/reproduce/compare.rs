//! Compares two runs trial by trial, in everything that both of them record.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::Saved;
use super::change::{Change, changes};
use super::table::Table;
use crate::history::{self, End, Event, What};
use crate::protocol::TOOL_MARK;
use crate::report::baseline::Entry;
use crate::report::read::Kind;
use crate::report::{Header, Identity, Report, Trial};
use crate::value::{self, Object};

/// One run, as far as its file tells of it.
pub struct Side {
    /// What it ran on, by labels such as `langgraph: runtime`.
    pub(super) setting: Object,
    pub(super) trials: Vec<Observed>,
    /// It claims some observations, and says nothing of others.
    pub(super) is_excerpt: bool,
}

pub(super) struct Observed {
    pub id: Identity,
    pub facts: Object,
    pub events: Option<Vec<Event>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Changed,
    Added,
    Removed,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub id: Identity,
    pub change: Presence,
    pub fields: Vec<Change>,
    pub parting: Option<Parting>,
}

/// The first events at which two histories differ. One is missing where that history has nothing more.
#[derive(Debug, Serialize)]
pub struct Parting {
    pub old: Option<Event>,
    pub new: Option<Event>,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Differences of versions, runtime, system and sources. They are no mismatch.
    pub setting: Vec<Change>,
    pub trials: Vec<Difference>,
    /// How many trials are the same on both sides.
    pub same: usize,
}

impl Side {
    pub fn read(saved: &Saved) -> Result<Self> {
        match saved.document.kind {
            Kind::Table => Ok(Table::read(saved)?.side()),
            Kind::Baseline => {
                let observed = |entry: Entry| Observed { facts: entry_facts(&entry), id: entry.id, events: None };
                let trials = saved.baseline()?.trials.into_iter().map(observed).collect();
                Ok(Self { setting: Object::new(), trials, is_excerpt: false })
            }
            Kind::Report | Kind::Pack => saved.report().map(Self::of),
        }
    }

    pub fn of(Report { header, trials }: Report) -> Self {
        let observed = |trial: Trial| {
            let is_entry = |event: &&Event| matches!(&event.what, What::Mark { name, .. } if name == TOOL_MARK);
            let mut facts = facts(&trial);
            facts.insert("entries".into(), trial.events.iter().filter(is_entry).count().into());
            Observed { id: trial.id, facts, events: Some(trial.events) }
        };
        Self {
            setting: setting(&header, &trials),
            trials: trials.into_iter().map(observed).collect(),
            is_excerpt: false,
        }
    }
}

fn entry_facts(entry: &Entry) -> Object {
    value::object([
        ("verdict", json!(entry.verdict)),
        ("outcome", json!(entry.outcome)),
        ("sends", json!(entry.sends)),
        ("receipts", json!(entry.receipts)),
        ("violations", json!(entry.violations)),
    ])
}

/// A trial's result, without times, pids or event numbers. The trial needs no events.
pub(super) fn facts(trial: &Trial) -> Object {
    let judgement = &trial.judgement;
    let killed = judgement.workers.iter().filter(|life| life.end == End::Killed);
    let mut facts = entry_facts(&Entry::of(trial));
    facts.extend(value::object([
        ("reason", json!(judgement.reason)),
        ("attempts", json!(judgement.attempts)),
        ("at_kills", killed.map(|life| json!({"sends": life.sends, "receipts": life.receipts})).collect()),
        ("observations", json!(judgement.observations)),
    ]));
    facts
}

fn setting(header: &Header, trials: &[Trial]) -> Object {
    let Header { run, killpoint, .. } = header;
    let mut setting = value::object([
        ("Killpoint", json!(killpoint)),
        ("OS", json!(run.os)),
        ("architecture", json!(run.arch)),
        ("seed", json!(run.seed)),
    ]);
    for (spec, record) in &header.adapters {
        let facts = &record.environment;
        let short = |hash: &Option<String>| json!(hash.as_ref().map(|hash| String::from_iter(hash.chars().take(12))));
        setting.insert(label(spec, "runtime"), json!(facts.runtime));
        setting.insert(label(spec, "lockfile"), short(&facts.lockfile_hash));
        setting.insert(label(spec, "worker source"), short(&facts.source_hash));
    }
    // A worker may report versions of its own. The environment's outrank those that one scenario deploys.
    let reported = trials.iter().map(|trial| (&trial.id.adapter, &trial.judgement.versions));
    let installed = header.adapters.iter().map(|(spec, record)| (spec, &record.environment.versions));
    reported.chain(installed).for_each(|(spec, versions)| add_versions(&mut setting, spec, versions));
    for (key, case) in &header.cases {
        let mut definition = json!([case.scenario, case.workload]);
        definition.sort_all_objects();
        setting.insert(label(key, "scenario or workload"), crate::text::fingerprint(definition.to_string()).into());
    }
    setting
}

pub(super) fn label(owner: &str, what: &str) -> String {
    format!("{owner}: {what}")
}

pub(super) fn add_versions(setting: &mut Object, spec: &str, versions: &BTreeMap<String, String>) {
    setting.extend(versions.iter().map(|(package, version)| (label(spec, package), Value::from(version.as_str()))));
}

/// The changes in the fields that both have.
fn shared_changes(old: &Object, new: &Object) -> Vec<Change> {
    let within = |own: &Object, other: &Object| -> Object {
        own.iter()
            .filter(|(name, _)| other.contains_key(*name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    };
    if old == new { Vec::new() } else { changes(&within(old, new), &within(new, old)) }
}

pub fn compare(old: &Side, new: &Side) -> Comparison {
    let after: HashMap<&Identity, &Observed> = new.trials.iter().map(|trial| (&trial.id, trial)).collect();
    let before: HashSet<&Identity> = old.trials.iter().map(|trial| &trial.id).collect();
    let alone = |id: &Identity, change| Difference { id: id.clone(), change, fields: Vec::new(), parting: None };
    let difference = |was: &Observed| {
        let Some(is) = after.get(&was.id) else { return Some(alone(&was.id, Presence::Removed)) };
        let mut fields = shared_changes(&was.facts, &is.facts);
        fields.retain(|change| !(old.is_excerpt && change.old.is_none() || new.is_excerpt && change.new.is_none()));
        let parting =
            was.events.as_ref().zip(is.events.as_ref()).and_then(|(old, new)| history::first_parting(old, new));
        let parting = parting.map(|parting| Parting { old: parting.old.cloned(), new: parting.new.cloned() });
        (!fields.is_empty() || parting.is_some()).then(|| Difference {
            fields,
            parting,
            ..alone(&was.id, Presence::Changed)
        })
    };
    let mut trials: Vec<Difference> = old.trials.iter().filter_map(difference).collect();
    let same = old.trials.len() - trials.len();
    let added = new.trials.iter().filter(|trial| !before.contains(&trial.id));
    trials.extend(added.map(|trial| alone(&trial.id, Presence::Added)));
    Comparison { setting: shared_changes(&old.setting, &new.setting), trials, same }
}
