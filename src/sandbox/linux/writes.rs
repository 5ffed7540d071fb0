//! Names each write that the sandbox refuses. The kernel does the refusing, but for what Landlock does not cover.

use std::path::Path;

use super::call::{Answer, Call, Outcome, fail, resolve};
use super::filter::Change;
use crate::sandbox::{Refusal, Sandbox};

/// Programs go on without a word if they cannot write below one of these.
const CACHES: [&str; 6] = ["__pycache__", "compiled", ".cache", ".npm", ".pyenv", ".lock"];

pub fn check(call: &Call<'_>, change: Change, argument: usize, sandbox: &Sandbox) -> Answer {
    let Ok(given) = call.path(argument) else { return Ok(Outcome::Proceeds) };
    // `/proc/self` and `/dev/stdout` would here be the controller's.
    let is_device = |path: &Path| ["/dev", "/proc"].iter().any(|folder| path.starts_with(folder));
    let file = resolve(&given, matches!(change, Change::Open | Change::Alter));
    if is_device(&given) || is_device(&file) || sandbox.can_write(&file) {
        return Ok(Outcome::Proceeds);
    }
    let (exists, folder) = (file.symlink_metadata().is_ok(), file.parent().unwrap_or(&file).to_owned());
    let would_fail_anyway = match change {
        Change::Open => !folder.is_dir(),
        Change::Make => exists || !folder.is_dir(),
        Change::Remove | Change::Alter => !exists,
    };
    if !would_fail_anyway && !file.iter().any(|part| CACHES.iter().any(|cache| part == *cache)) {
        sandbox.refuse(Refusal::Write { file, folder });
    }
    // An app may alter a link of its own copy that leads out.
    let is_own_link = call.number == libc::SYS_utimensat as i32 && call.args[3] != 0;
    if change == Change::Alter && exists && !is_own_link { fail(libc::EACCES) } else { Ok(Outcome::Proceeds) }
}
