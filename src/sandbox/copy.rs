//! A trial's private copy of the app's folder, where the sandbox cannot give it a view of that.
//!
//! The copy lies at its whole original path below a temporary folder. What is around it and what is
//! installed in it is linked, so imports resolve as they did and only the app's own files cost time.
//! The sandbox refuses a write through such a link.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::snapshot::Snapshot;
use crate::sandbox::process::Scratch;

/// Folders that are linked: by their names, or by a file that they hold.
const INSTALLED: [&str; 3] = ["node_modules", ".git", "killpoint-out"];
const SIGNS: [&str; 4] = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", ".killpoint-unfinished"];
/// A folder above the app that holds more than this, as the temporary folder may, is no part of its project.
const NEIGHBOURS: usize = 200;

pub struct PrivateCopy {
    pub scratch: Scratch,
    /// The folder that is copied.
    root: PathBuf,
}

impl PrivateCopy {
    /// What is `real` is linked too.
    pub fn make(root: &Path, real: &[PathBuf]) -> Result<Self> {
        let copy = Self { scratch: Scratch::new()?, root: root.to_owned() };
        fs::create_dir_all(copy.place(root))?;
        for above in root.ancestors().skip(1) {
            let all = fs::read_dir(above).into_iter().flatten().flatten().map(|entry| entry.path());
            let mut beside = Vec::from_iter(all.take(NEIGHBOURS + 1));
            if beside.len() > NEIGHBOURS {
                beside = vec![above.join("node_modules"), above.join("package.json")];
            }
            for path in beside.iter().filter(|path| !root.starts_with(path) && !copy.scratch.path().starts_with(path)) {
                symlink(path, copy.below_scratch(path))?;
            }
        }
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            for child in within_reach(fs::read_dir(folder))?.into_iter().flatten() {
                let path = child?.path();
                folders
                    .extend(within_reach(copy.take(&path, real))?.is_some_and(|is_folder| is_folder).then_some(path));
            }
        }
        Ok(copy)
    }

    pub fn restore(root: &Path, saved: &Snapshot) -> Result<Self> {
        let scratch = Scratch::new()?;
        saved.restore(scratch.path())?;
        Ok(Self { scratch, root: root.to_owned() })
    }

    /// Where something of the app's folder is in the copy. Any other path stays as it is.
    pub fn place(&self, path: &Path) -> PathBuf {
        if path.starts_with(&self.root) { self.below_scratch(path) } else { path.to_owned() }
    }

    fn below_scratch(&self, original: &Path) -> PathBuf {
        self.scratch.path().join(original.strip_prefix("/").unwrap_or(original))
    }

    /// Says whether it is a folder that has yet to be filled.
    fn take(&self, path: &Path, real: &[PathBuf]) -> io::Result<bool> {
        let (about, to) = (path.symlink_metadata()?, self.place(path));
        let is_own = !real.iter().any(|real| real == path);
        if about.is_symlink() {
            symlink(self.place(&fs::read_link(path)?), to)?;
        } else if about.is_file() && is_own {
            fs::copy(path, &to)?;
            // Python's compiled files are valid only for sources of the same age.
            File::open(&to)?.set_modified(about.modified()?)?;
        } else if about.is_dir() && is_own && !is_installed(path) {
            return fs::create_dir(to).map(|()| true);
        } else if !about.file_type().is_socket() {
            symlink(path, to)?;
        }
        Ok(false)
    }
}

fn is_installed(folder: &Path) -> bool {
    INSTALLED.iter().any(|name| folder.ends_with(name)) || SIGNS.iter().any(|sign| folder.join(sign).exists())
}

/// Nothing if the app could not have read it either.
fn within_reach<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
        other => other.map(Some),
    }
}
