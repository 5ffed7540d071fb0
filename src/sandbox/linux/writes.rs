//! Names each write that the sandbox refuses. The kernel does the refusing, but for what Landlock does not cover.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indexmap::IndexSet;

use super::call::{Answer, Call, Outcome, fail, resolve};
use super::filter::Change;
use crate::sandbox::{Refusal, Sandbox};

/// Programs go on without a word if they cannot write below one of these.
const CACHES: [&str; 5] = ["__pycache__", ".cache", ".npm", ".pyenv", ".lock"];

/// The files that the app has made in the machine's shared memory. A killed process cannot remove its own.
#[derive(Default)]
pub struct Shared(Mutex<IndexSet<PathBuf>>);

impl Shared {
    pub fn is_empty(&self) -> bool {
        !self.0.lock().unwrap().iter().any(|file| file.exists())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.0.lock().unwrap().iter().for_each(|file| _ = std::fs::remove_file(file));
    }
}

pub fn trapped(call: &Call<'_>, change: Change, argument: usize, has_folder: bool, sandbox: &Sandbox) -> Answer {
    let Ok(given) = call.path(argument, has_folder) else { return Ok(Outcome::Proceeds) };
    let follows = match change {
        Change::Alter { flags: Some(flags) } => call.args[flags] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        _ => matches!(change, Change::Open | Change::Alter { .. }),
    };
    // These would here be the controller's own streams.
    if given.starts_with("/dev") && !given.starts_with("/dev/shm") {
        return Ok(Outcome::Proceeds);
    }
    let own = ["/proc/self", "/proc/thread-self"].iter().find_map(|own| given.strip_prefix(own).ok());
    let given = own.map_or_else(|| given.clone(), |rest| Path::new("/proc").join(call.thread.to_string()).join(rest));
    check(resolve(&given, follows), change, sandbox)
}

/// `file` has no link in it.
pub fn check(file: PathBuf, change: Change, sandbox: &Sandbox) -> Answer {
    if sandbox.can_write(&file) {
        return Ok(Outcome::Proceeds);
    }
    // The kernel's settings are the machine's.
    if file.starts_with("/proc/sys") {
        return fail(libc::EROFS);
    }
    let (exists, folder) = (file.symlink_metadata().is_ok(), file.parent().unwrap_or(&file).to_owned());
    if file.starts_with("/dev") || file.starts_with("/proc") {
        let is_made = !exists && folder == Path::new("/dev/shm") && matches!(change, Change::Open | Change::Make);
        sandbox.linux.shared.0.lock().unwrap().extend(is_made.then_some(file));
        return Ok(Outcome::Proceeds);
    }
    let is_altered = matches!(change, Change::Alter { .. } | Change::AlterLink);
    let would_fail_anyway = match change {
        Change::Open | Change::Replace => !folder.is_dir(),
        Change::Make => exists || !folder.is_dir(),
        _ => !exists,
    };
    if !would_fail_anyway && !file.iter().any(|part| CACHES.iter().any(|cache| part == *cache)) {
        sandbox.refuse(Refusal::Write { file, folder });
    }
    if is_altered && exists { fail(libc::EACCES) } else { Ok(Outcome::Proceeds) }
}
