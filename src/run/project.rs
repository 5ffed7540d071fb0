//! `killpoint.toml`: what a bare `killpoint run` means in a folder.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::place::Place;
use crate::source::Source;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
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
        let default: Self = Source::read(&Place::embedded("scenarios/default.toml"))?.parse()?;
        let file = Place::Disk("killpoint.toml".into());
        if !file.is_file() {
            return Ok(default);
        }
        let mut project: Self = Source::read(&file)?.parse()?;
        for (own, default) in [(&mut project.suites, default.suites), (&mut project.adapters, default.adapters)] {
            if own.is_empty() {
                *own = default;
            }
        }
        Ok(project)
    }
}
