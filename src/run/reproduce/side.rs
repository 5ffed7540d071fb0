//! One run in a comparison, as far as its file tells of it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::Saved;
use super::table::PublishedTable;
use crate::check::history::{End, Event, EventKind};
use crate::report::baseline::BaselineEntry;
use crate::report::read::Document;
use crate::report::{FileKind, Header, Identity, Trial};
use crate::spec::protocol::TOOL_MARK;
use crate::support::value::{self, Object};

pub struct Side<'a> {
    /// What it ran on, by labels such as `langgraph: runtime`.
    pub(super) setting: Object,
    pub(super) ids: Vec<Identity>,
    /// A published table claims some observations, and says nothing of others.
    pub(super) table: Option<PublishedTable>,
    document: &'a Document,
}

pub(super) struct Observed {
    pub facts: Object,
    pub events: Option<Vec<Event>>,
    /// The version of the rules, if it has a history.
    pub rules: Option<u32>,
}

impl<'a> Side<'a> {
    pub fn read(saved: &'a Saved) -> Result<Self> {
        let document = &saved.document;
        let mut side = Self { setting: Object::new(), ids: Vec::new(), table: None, document };
        match document.kind {
            FileKind::Table => {
                let table = PublishedTable::read(saved)?;
                side.setting = value::object([("OS", json!(table.os)), ("architecture", json!(table.arch))]);
                for (spec, column) in &table.adapters {
                    side.setting.extend(column.runtime.iter().map(|runtime| (label(spec, "runtime"), json!(runtime))));
                    add_versions(&mut side.setting, spec, &column.versions);
                }
                (side.ids, side.table) = (table.ids(), Some(table));
            }
            FileKind::Baseline => side.ids = saved.ids()?,
            FileKind::Report | FileKind::Pack => {
                let (header, mut reported) = (document.header()?, Object::new());
                for brief in document.briefs() {
                    let brief = brief?;
                    add_versions(&mut reported, &brief.id.adapter, &brief.versions);
                    side.ids.push(brief.id);
                }
                saved.refuse_repeats(side.ids.iter())?;
                side.setting = setting(&header, reported);
            }
        }
        Ok(side)
    }

    /// The trial at a place in `ids`.
    pub(super) fn observe(&self, index: usize) -> Result<Observed> {
        if let Some(table) = &self.table {
            return Ok(Observed { facts: table.trials[index].claims(), events: None, rules: None });
        }
        if self.document.kind == FileKind::Baseline {
            return Ok(Observed { facts: entry_facts(&self.document.trial(index)?), events: None, rules: None });
        }
        let trial: Trial = self.document.trial(index)?;
        let is_entry = |event: &&Event| matches!(&event.what, EventKind::Mark { name, .. } if name == TOOL_MARK);
        let mut facts = facts(&trial);
        facts.insert("entries".into(), trial.events.iter().filter(is_entry).count().into());
        Ok(Observed { facts, events: Some(trial.events), rules: Some(trial.judgement.rules) })
    }
}

fn entry_facts(entry: &BaselineEntry) -> Object {
    value::object([
        ("verdict", json!(entry.verdict)),
        ("outcome", json!(entry.outcome)),
        ("sends", json!(entry.sends)),
        ("receipts", json!(entry.receipts)),
        ("violations", json!(entry.violations)),
    ])
}

/// A trial's result, without times, pids or event numbers. The trial needs no events.
pub fn facts(trial: &Trial) -> Object {
    let judgement = &trial.judgement;
    let killed = judgement.workers.iter().filter(|life| life.end == End::Killed);
    let mut facts = entry_facts(&BaselineEntry::of(trial));
    facts.extend(value::object([
        ("reason", json!(judgement.reason)),
        ("attempts", json!(judgement.attempts)),
        ("at_kills", killed.map(|life| json!({"sends": life.sends, "receipts": life.receipts})).collect()),
        ("observations", json!(judgement.observations)),
    ]));
    facts
}

fn setting(header: &Header, mut reported: Object) -> Object {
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
    header.adapters.iter().for_each(|(spec, record)| add_versions(&mut reported, spec, &record.environment.versions));
    setting.extend(reported);
    for (key, case) in &header.cases {
        let mut definition = json!([case.scenario, case.workload]);
        definition.sort_all_objects();
        setting.insert(
            label(key, "scenario or workload"),
            crate::support::text::fingerprint(definition.to_string()).into(),
        );
    }
    setting
}

pub(super) fn label(owner: &str, what: &str) -> String {
    format!("{owner}: {what}")
}

fn add_versions(setting: &mut Object, spec: &str, versions: &BTreeMap<String, String>) {
    setting.extend(versions.iter().map(|(package, version)| (label(spec, package), Value::from(version.as_str()))));
}
