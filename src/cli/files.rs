//! Writes the files of a new project: all of them or none, and never over one that exists.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::support::console::say;
use crate::support::text;

pub fn require_room<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let mut clashes: Vec<_> = paths.into_iter().filter_map(|path| in_the_way(path)).map(shown).collect();
    clashes.dedup();
    ensure!(clashes.is_empty(), "nothing was written, because this exists already: {}", clashes.join(", "));
    Ok(())
}

/// Each is a content and its path.
pub fn create(files: &[(Vec<u8>, PathBuf)]) -> Result<()> {
    require_room(files.iter().map(|(_, to)| to))?;
    let mut written = Vec::new();
    for (content, to) in files {
        if let Err(error) = write(content, to, &mut written) {
            // Half a project would make the next try clash with this one.
            written.iter().for_each(|file| drop(fs::remove_file(file)));
            return Err(error).with_context(|| format!("cannot write {}", shown(to)));
        }
    }
    written.iter().for_each(|file| say(format!("Wrote {}", shown(file))));
    Ok(())
}

/// The file itself, a dangling link included, or something that is no folder where it needs one.
fn in_the_way(file: &Path) -> Option<&Path> {
    let nearest = file.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    (nearest == file || !nearest.is_dir()).then_some(nearest)
}

fn write<'a>(content: &[u8], to: &'a Path, written: &mut Vec<&'a Path>) -> Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create_new(to)?;
    written.push(to);
    Ok(file.write_all(content)?)
}

fn shown(path: &Path) -> String {
    text::line(&path.strip_prefix(".").unwrap_or(path).to_string_lossy())
}
