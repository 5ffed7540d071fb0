//! `in_place`: the user's files that a trial really changes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write `true` for the app's own folder, or a list of paths")]
pub enum InPlace {
    OwnFolder(bool),
    /// From the adapter's folder.
    Paths(Vec<PathBuf>),
}

impl Default for InPlace {
    fn default() -> Self {
        Self::OwnFolder(false)
    }
}

impl InPlace {
    /// `own` is the folder in which the app runs.
    pub(super) fn paths(&self, adapter: &Path, own: &Path) -> Result<Vec<PathBuf>> {
        let find = |path: &PathBuf| {
            adapter.join(path).canonicalize().with_context(|| format!("`in_place` names {}", path.display()))
        };
        match self {
            Self::OwnFolder(is_set) => Ok(Vec::from_iter(is_set.then(|| own.to_owned()))),
            Self::Paths(paths) => paths.iter().map(find).collect(),
        }
    }

    pub(super) fn is_set(&self) -> bool {
        !matches!(self, Self::OwnFolder(false))
    }
}
