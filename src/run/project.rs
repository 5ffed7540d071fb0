//! `killpoint.toml`: what a bare `killpoint run` means in a folder.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::place::Place;
use crate::source::{Problem, Source};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    #[serde(rename = "format")]
    _format: Option<u32>,
    /// The workload of portable scenarios, and of those that name none.
    pub workload: Option<String>,
    /// Built-in suites, folders or files.
    pub suites: Vec<String>,
    /// SPECs.
    pub adapters: Vec<String>,
}

impl Project {
    /// The project in the current folder, or else the built-in one.
    pub fn find() -> Result<Self> {
        let own = Place::Disk("killpoint.toml".into());
        let source = Source::read(&if own.is_file() { own } else { Place::embedded("scenarios/default.toml") })?;
        let project: Self = source.parse()?;
        // No fallback: a project's CI must not turn green on the built-in matrix.
        for (key, list) in [("suites", &project.suites), ("adapters", &project.adapters)] {
            Problem::unless(!list.is_empty(), key, "this list is empty").map_err(|problem| source.explain(problem))?;
        }
        Ok(project)
    }
}
