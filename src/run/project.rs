//! `killpoint.toml`: what a bare `killpoint run` means in a folder, and in those below it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::overlooked;
use crate::spec::adapter::built_in_adapters;
use crate::spec::scenario::built_in_suites;
use crate::support::place::Place;
use crate::support::source::{Problem, Source};

pub const FILE: &str = "killpoint.toml";

/// What a bare `killpoint run` means in this folder and in those below it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// The version of this file's format, which is 1.
    #[serde(rename = "format")]
    _format: Option<u32>,
    /// The workload of portable scenarios, and of those that name none.
    pub workload: Option<String>,
    /// What to run: built-in suites, folders of scenarios, or single files.
    pub suites: Vec<String>,
    /// The apps to run them on, each written as for `--adapter`.
    pub adapters: Vec<String>,
    /// The way from the current folder to the project's. The built-in project has none.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

impl Project {
    /// The nearest project in or above the current folder, or else the built-in one. Its suites and
    /// adapters are given as paths from the current folder.
    pub fn find() -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let levels = here.ancestors().position(|folder| folder.join(FILE).symlink_metadata().is_ok());
        let folder = levels.map(|levels| PathBuf::from_iter(std::iter::repeat_n("..", levels)));
        let own = folder.as_ref().map(|folder| Place::Disk(folder.join(FILE)));
        let source = Source::read(&own.unwrap_or_else(|| Place::embedded("scenarios/default.toml")))?;
        let mut project = Self { folder, ..source.parse()? };
        // No fallback: a project's CI must not turn green on the built-in matrix.
        for (key, list) in [("suites", &project.suites), ("adapters", &project.adapters)] {
            Problem::unless(!list.is_empty(), key, "this list is empty").map_err(|problem| source.explain(problem))?;
        }
        if let Some(folder) = &project.folder {
            overlooked::shadowed(folder, &project.suites, &project.adapters);
            let (suites, adapters) = (built_in_suites(), built_in_adapters());
            let is_built_in = |spec: &str| spec.split(',').next().is_some_and(|name| adapters.contains_key(name));
            let own_suites = project.suites.iter_mut().filter(|suite| !suites.contains(suite));
            let own_adapters = project.adapters.iter_mut().filter(|spec| !is_built_in(spec));
            for path in own_suites.chain(own_adapters).filter(|_| levels > Some(0)) {
                *path = folder.join(path.trim_start_matches("./")).display().to_string();
            }
        }
        Ok(project)
    }

    /// Where its paths start.
    pub fn root(&self) -> &Path {
        self.folder.as_deref().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }
}
