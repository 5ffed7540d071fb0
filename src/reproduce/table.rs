//! An outcome table that somebody published without its histories.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Saved;
use super::compare::{Observed, Side, add_versions, label};
use crate::check::Verdict;
use crate::protocol::Outcome;
use crate::report::Identity;
use crate::report::read::Kind;
use crate::value;

#[derive(Deserialize)]
pub struct Table {
    pub title: String,
    pub credit: String,
    os: String,
    arch: String,
    /// The built-in suite whose scenarios the rows are.
    pub suite: String,
    /// By SPEC.
    pub adapters: IndexMap<String, Column>,
    pub trials: Vec<Cell>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    runtime: Option<String>,
    pub versions: BTreeMap<String, String>,
}

/// What is left out is not claimed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cell {
    #[serde(skip_serializing)]
    adapter: String,
    #[serde(skip_serializing)]
    pub scenario: String,
    verdict: Verdict,
    outcome: Outcome,
    reason: Option<String>,
    sends: usize,
    receipts: usize,
    entries: Option<usize>,
    at_kills: Option<Value>,
    observations: Option<BTreeMap<String, Value>>,
}

impl Table {
    pub fn read(saved: &Saved) -> Result<Self> {
        let table: Self = saved.document.decode(Kind::Table)?;
        let name = &saved.document.name;
        ensure!(!table.trials.is_empty(), "{name} has no trials");
        saved.refuse_repeats(Vec::from_iter(table.trials.iter().map(|cell| table.id(cell))).iter())?;
        for Cell { adapter, .. } in &table.trials {
            ensure!(table.adapters.contains_key(adapter), "{name} does not list {adapter} under `adapters`");
        }
        Ok(table)
    }

    fn id(&self, cell: &Cell) -> Identity {
        let (adapter, scenario) = (cell.adapter.clone(), cell.scenario.clone());
        Identity { adapter, suite: self.suite.clone(), scenario, params: BTreeMap::new(), repeat: 0 }
    }

    pub fn side(&self) -> Side {
        let mut setting = value::object([("OS", json!(self.os)), ("architecture", json!(self.arch))]);
        for (spec, column) in &self.adapters {
            setting.extend(column.runtime.iter().map(|runtime| (label(spec, "runtime"), json!(runtime))));
            add_versions(&mut setting, spec, &column.versions);
        }
        let observed = |cell: &Cell| {
            let mut facts = json!(cell).as_object().cloned().unwrap_or_default();
            facts.retain(|_, claim| !claim.is_null());
            Observed { id: self.id(cell), facts, events: None }
        };
        Side { setting, trials: self.trials.iter().map(observed).collect(), is_excerpt: true }
    }
}
