//! What names a trial, and what names a part of a run.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::scenario::Case;

/// What a trial is known by, in any run. Versions are no part of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub adapter: String,
    pub suite: String,
    pub scenario: String,
    pub params: BTreeMap<String, String>,
    /// From 0.
    pub repeat: u32,
}

/// The `index`th of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Identity {
    pub fn new(adapter: &str, case: &Case, repeat: u32) -> Self {
        Self {
            adapter: adapter.to_owned(),
            suite: case.suite.clone(),
            scenario: case.name.clone(),
            params: case.params.clone(),
            repeat,
        }
    }

    /// The scenario with its parameters.
    pub fn label(&self) -> String {
        Case::label(&self.scenario, &self.params)
    }

    /// For a trial of the sweep: what it strikes, and with which kind of fault.
    pub fn swept(&self) -> Option<(&str, &str)> {
        Some((self.params.get("at").filter(|_| self.scenario == "sweep")?, self.params.get("fault")?))
    }

    pub fn case_key(&self) -> String {
        format!("{}/{}", self.suite, self.label())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.case_key(), self.adapter)?;
        if self.repeat > 0 { write!(f, ", repeat {}", self.repeat) } else { Ok(()) }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard =
            numbers.filter(|(index, count)| (1..=*count).contains(index)).map(|(index, count)| Self { index, count });
        shard.ok_or_else(|| format!("`{text}` is not a shard: write I/N with I from 1 to N"))
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
