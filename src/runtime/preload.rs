//! The library that is preloaded into apps. Its sources are under preload/.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::sandbox::process::{Scratch, variable};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// The value for `LD_PRELOAD`, or why there is none.
pub fn library() -> Result<&'static str, &'static str> {
    static PATH: LazyLock<Result<String, String>> = LazyLock::new(|| write().map_err(|error| format!("{error:#}")));
    PATH.as_deref().map_err(String::as_str)
}

fn write() -> Result<String> {
    ensure!(!LIBRARY.is_empty(), "the preloaded library needs 64-bit Linux with glibc");
    let mut folders = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()].into_iter().chain(std::env::home_dir());
    let folder = folders.find(|folder| folder.canonicalize().is_ok_and(|folder| can_load_from(&folder)));
    let folder = folder.context("no temporary folder can hold a program")?;
    let path = Scratch::lasting(&folder)?.join("preload.so");
    std::fs::write(&path, LIBRARY).context("cannot write the preloaded library")?;
    Ok(path.to_string_lossy().into_owned())
}

/// The loader splits its list at spaces and colons, and maps nothing from a `noexec` mount.
fn can_load_from(folder: &Path) -> bool {
    const NOEXEC: u64 = 8;
    folder.to_str().is_some_and(|path| !path.contains([' ', ':']))
        && rustix::fs::statvfs(folder).is_ok_and(|mount| mount.f_flag.bits() & NOEXEC == 0)
}

/// Has the library give this variable to each child that would lack it. preload/inherit.c is the other half.
pub fn hand_down(command: &mut Command, name: &str, value: &str) {
    const LIST: &str = "KILLPOINT_INHERIT";
    let earlier = variable(command, LIST).map(|list| format!("{}\n", list.display())).unwrap_or_default();
    command.env(LIST, format!("{earlier}{name}={value}"));
}

/// Loads the library into a command and all that it starts, with these variables for it.
pub fn preload(command: &mut Command, variables: &[(&str, String)]) {
    let Ok(library) = library() else { return };
    let set = variable(command, "LD_PRELOAD");
    // The app's own come first, which a sanitizer insists on.
    let own = set.map(|own| format!("{} ", own.display())).unwrap_or_default();
    command.env("LD_PRELOAD", own + library);
    hand_down(command, "LD_PRELOAD", library);
    for (name, value) in variables {
        hand_down(command.env(name, value), name, value);
    }
}
