//! A trial's private copy of a server's folder, so that the app can keep files there.
//!
//! The copy lies at its whole original path below a temporary folder. What is around it and what is
//! installed in it is linked, so imports resolve as they did and only the app's own files cost time.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::adapter::Manifest;
use crate::process::Scratch;
use crate::runtime::Launch;
use crate::support::{console, limits};

/// Folders that are linked: by their names, or by a file that they hold.
const INSTALLED: [&str; 3] = ["node_modules", ".git", "killpoint-out"];
const SIGNS: [&str; 4] = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", ".killpoint-unfinished"];
/// A folder above the app that holds more than this, as the temporary folder may, is no part of its project.
const NEIGHBOURS: usize = 200;

pub struct PrivateCopy {
    scratch: Scratch,
    /// The folder that is copied.
    root: PathBuf,
}

enum Entry {
    Folder,
    File,
    Link(PathBuf),
}

impl PrivateCopy {
    /// Nothing if the app runs in place.
    pub async fn make(manifest: &Manifest, launch: &Launch) -> Result<Option<Self>> {
        let Some(root) = launch.folder.ancestors().nth(manifest.levels_up()) else { return Ok(None) };
        if manifest.server.as_ref().is_none_or(|server| server.in_place) || root.parent().is_none() {
            return Ok(None);
        }
        let copy = Self { scratch: Scratch::new()?, root: root.to_owned() };
        let failed = || format!("cannot copy {}: set `in_place = true` under [server] to do without", root.display());
        tokio::task::spawn_blocking(move || copy.fill()).await?.with_context(failed)
    }

    /// The same launch, from the copy.
    pub fn of(&self, launch: &Launch) -> Launch {
        let moved = |path: &Path| if path.starts_with(&self.root) { self.place(path) } else { path.to_owned() };
        let mut env = launch.env.clone();
        env.entry("PYTHONPATH".to_owned()).and_modify(|path| *path = moved(Path::new(path)).to_string_lossy().into());
        Launch { folder: moved(&launch.folder), env, ..Launch::default() }
    }

    fn place(&self, original: &Path) -> PathBuf {
        self.scratch.path().join(original.strip_prefix("/").unwrap_or(original))
    }

    fn fill(self) -> io::Result<Option<Self>> {
        let Some(entries) = self.list()? else {
            console::warn(format!(
                "{} holds more than {} files or {} MiB, so trials share it and may change it. \
                 Set `in_place = true` under [server] if that is fine",
                crate::support::text::line(&self.root.to_string_lossy()),
                limits::SOURCE_FILES,
                limits::SOURCES >> 20
            ));
            return Ok(None);
        };
        fs::create_dir_all(self.place(&self.root))?;
        for above in self.root.ancestors().skip(1) {
            let all = fs::read_dir(above).into_iter().flatten().flatten().map(|entry| entry.path());
            let mut beside = Vec::from_iter(all.take(NEIGHBOURS + 1));
            if beside.len() > NEIGHBOURS {
                beside = vec![above.join("node_modules"), above.join("package.json")];
            }
            for path in
                beside.iter().filter(|path| !self.root.starts_with(path) && !self.scratch.path().starts_with(path))
            {
                symlink(path, self.place(path))?;
            }
        }
        for (path, entry) in entries {
            let to = self.place(&path);
            match entry {
                Entry::Folder => fs::create_dir(to)?,
                Entry::Link(target) => symlink(target, to)?,
                Entry::File => match fs::copy(&path, &to) {
                    // The app could not have read it either.
                    Err(error) if is_out_of_reach(&error) => {}
                    // Python's compiled files are valid only for sources of the same age.
                    copied => copied.and_then(|_| File::open(&to)?.set_modified(path.metadata()?.modified()?))?,
                },
            }
        }
        Ok(Some(self))
    }

    /// Each folder comes before what it holds. Nothing if there is too much to copy.
    fn list(&self) -> io::Result<Option<Vec<(PathBuf, Entry)>>> {
        let (mut entries, mut folders, mut bytes) = (Vec::new(), vec![self.root.clone()], 0);
        while let Some(folder) = folders.pop() {
            let children = match fs::read_dir(folder) {
                Err(error) if is_out_of_reach(&error) => continue,
                children => children?,
            };
            for child in children {
                let path = child?.path();
                let Ok(about) = path.symlink_metadata() else { continue };
                let entry = if about.is_symlink() {
                    let target = fs::read_link(&path)?;
                    Entry::Link(if target.starts_with(&self.root) { self.place(&target) } else { target })
                } else if about.is_file() {
                    bytes += about.len();
                    Entry::File
                } else if about.is_dir() && !is_installed(&path) && !self.scratch.path().starts_with(&path) {
                    folders.push(path.clone());
                    Entry::Folder
                } else {
                    Entry::Link(path.clone())
                };
                entries.push((path, entry));
                if entries.len() > limits::SOURCE_FILES || bytes > limits::SOURCES as u64 {
                    return Ok(None);
                }
            }
        }
        Ok(Some(entries))
    }
}

fn is_installed(folder: &Path) -> bool {
    INSTALLED.iter().any(|name| folder.ends_with(name)) || SIGNS.iter().any(|sign| folder.join(sign).exists())
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
}
