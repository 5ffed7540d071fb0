//! The library that is preloaded into apps. Its sources are under preload/.

use std::io::Write;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

use crate::process::MemoryFile;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// The value for `LD_PRELOAD`, or why there is none. The file is in memory, since the path of the cache
/// may hold a space, at which the loader would split it.
pub fn library() -> Result<&'static str, &'static str> {
    static FILE: LazyLock<Result<MemoryFile, String>> = LazyLock::new(|| write().map_err(|error| format!("{error:#}")));
    FILE.as_ref().map(|library| library.path.as_str()).map_err(String::as_str)
}

fn write() -> Result<MemoryFile> {
    ensure!(!LIBRARY.is_empty(), "the preloaded library needs 64-bit Linux with glibc");
    let mut library = MemoryFile::new("killpoint-preload")?;
    library.file.write_all(LIBRARY)?;
    Ok(library)
}
