//! What an app has written in its sandbox, saved so that another sandbox can begin with it.

use std::path::PathBuf;

use super::refusal::Refusal;
use super::snapshot::Snapshot;

pub struct SavedFiles {
    /// By the folder that the overlay covers.
    pub(super) changes: Vec<(PathBuf, Snapshot)>,
    pub(super) copy: Option<Snapshot>,
    pub(super) temp: Option<Snapshot>,
    pub(super) refusals: Vec<Refusal>,
}

impl SavedFiles {
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.changes.iter().map(|(_, changes)| changes).chain(&self.copy).chain(&self.temp)
    }
}
