//! An outcome table that somebody published without its histories.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Saved;
use crate::check::Verdict;
use crate::report::{FileKind, Identity};
use crate::spec::protocol::Outcome;
use crate::support::value::Object;

#[derive(Deserialize)]
pub struct PublishedTable {
    pub title: String,
    pub credit: String,
    pub os: String,
    pub arch: String,
    /// The built-in suite whose scenarios the rows are.
    pub suite: String,
    /// By SPEC.
    pub adapters: IndexMap<String, Column>,
    pub trials: Vec<PublishedTrial>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub runtime: Option<String>,
    pub versions: BTreeMap<String, String>,
}

/// What is left out is not claimed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublishedTrial {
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

impl PublishedTable {
    pub fn read(saved: &Saved) -> Result<Self> {
        let table: Self = saved.document.decode(FileKind::Table)?;
        let name = &saved.document.name;
        ensure!(!table.trials.is_empty(), "{name} has no trials");
        saved.refuse_repeats(table.ids().iter())?;
        for PublishedTrial { adapter, .. } in &table.trials {
            ensure!(table.adapters.contains_key(adapter), "{name} does not list {adapter} under `adapters`");
        }
        Ok(table)
    }

    pub fn ids(&self) -> Vec<Identity> {
        let id = |cell: &PublishedTrial| {
            let (adapter, scenario) = (cell.adapter.clone(), cell.scenario.clone());
            Identity { adapter, suite: self.suite.clone(), scenario, params: BTreeMap::new(), repeat: 0 }
        };
        self.trials.iter().map(id).collect()
    }
}

impl PublishedTrial {
    pub fn claims(&self) -> Object {
        let mut claims = json!(self).as_object().cloned().unwrap_or_default();
        claims.retain(|_, claim| !claim.is_null());
        claims
    }
}
