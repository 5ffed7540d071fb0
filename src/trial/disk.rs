//! Notices that the app's writes may fail for lack of room, which is never the app's fault.

use rustix::fs::{StatVfs, statvfs};

use super::Playing;
use crate::check::history::EventKind;

/// A write that failed may have given its room back by the time of the next look, so a disk counts as full while it
/// still has this much. It is the size of a segment of PostgreSQL's log.
const LEAST_BYTES: u64 = 16 << 20;
const LEAST_FILES: u64 = 16;

impl Playing<'_> {
    /// Called before anything that the app does is recorded.
    pub(super) fn check_disk(&mut self) {
        let is_temp_full = statvfs(self.site.state.path()).is_ok_and(|disk| is_full(&disk));
        let is_view_full = self.site.sandbox.changes.iter().flat_map(rustix::fs::fstatvfs).any(|disk| is_full(&disk));
        if (is_temp_full || is_view_full) && !self.log.has(|what| matches!(what, EventKind::DiskFull { .. })) {
            let folder = if is_temp_full { std::env::temp_dir() } else { "the sandbox's memory".into() };
            self.log.controller(EventKind::DiskFull { folder: folder.display().to_string() });
        }
    }
}

/// A file system that has no limit on its blocks or its files gives their number as zero.
fn is_full(disk: &StatVfs) -> bool {
    disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_BYTES
        || disk.f_files > 0 && disk.f_favail < LEAST_FILES
}
