//! `in_place`: the user's folders that a trial really changes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write `true` for the app's own folder, or a list of folders")]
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
            let folder =
                adapter.join(path).canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
            // A database would lose the journal beside it.
            ensure!(folder.is_dir(), "{} is a file: name the folder that holds it", path.display());
            Ok(folder)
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
