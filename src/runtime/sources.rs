//! An adapter's own files: their hash, and their copy in the cache.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::cache;
use crate::support::exit::Fatal;
use crate::support::limits;
use crate::support::place::Place;

/// Bytes that are read to hash a folder that is only run in.
const SURVEYED: u64 = 8 << 20;

pub struct Sources {
    folder: Place,
    files: Vec<(PathBuf, Vec<u8>)>,
    pub hash: String,
}

impl Sources {
    pub fn read(folder: &Place) -> Result<Self> {
        let (mut files, mut bytes) = (Vec::new(), 0);
        for name in folder.sources().context("cannot read the adapter's `sources`")? {
            let content = folder.join(&name).read()?;
            bytes += content.len();
            if bytes > limits::SOURCES {
                let limit = limits::SOURCES >> 20;
                bail!(Fatal::input(format!(
                    "the adapter's `sources` ({folder}) hold more than the limit of {limit} MiB"
                )));
            }
            files.push((name, content));
        }
        Ok(Self { folder: folder.clone(), hash: hash(&files), files })
    }

    pub fn write(&self, target: &Path) -> Result<()> {
        for (name, content) in &self.files {
            let path = target.join(name);
            let is_executable = self.folder.join(name).is_executable();
            fs::create_dir_all(path.parent().unwrap_or(target))
                .and_then(|()| fs::write(&path, content))
                .and_then(|()| match is_executable {
                    true => fs::set_permissions(&path, fs::Permissions::from_mode(0o755)),
                    false => Ok(()),
                })
                .map_err(|error| cache::unwritable(&path, error))?;
        }
        Ok(())
    }
}

/// The hash of a folder that may be a whole project. It equals that of [`Sources`] for a small
/// one. A file that is unreadable or beyond the budget counts by its size, and a tree that cannot
/// be listed by the files at its top.
pub fn survey(folder: &Place) -> String {
    let top = || {
        let files = folder.children().unwrap_or_default().into_iter().filter(Place::is_file);
        files.filter_map(|file| file.path().file_name().map(PathBuf::from)).take(limits::SOURCE_FILES).collect()
    };
    let mut budget = SURVEYED;
    let names: Vec<PathBuf> = folder.sources().unwrap_or_else(|_| top());
    let files = names.into_iter().map(|name| {
        let file = folder.join(&name);
        let size = if file.is_embedded() { 0 } else { file.path().metadata().map_or(0, |file| file.len()) };
        let content = budget.checked_sub(size).and_then(|left| {
            budget = left;
            file.read().ok()
        });
        (name, content.unwrap_or_else(|| format!("unread: {size} bytes").into_bytes()))
    });
    hash(&files.collect::<Vec<_>>())
}

fn hash(files: &[(PathBuf, Vec<u8>)]) -> String {
    cache::hash(files.iter().flat_map(|(name, content)| [name.as_os_str().as_bytes(), content]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_on_disk_has_the_hash_of_the_embedded_folder_until_it_is_edited() {
        let embedded = Sources::read(&Place::embedded("lockfiles/esbuild")).unwrap();
        let copy = tempfile::tempdir().unwrap();
        embedded.write(copy.path()).unwrap();
        let place = Place::Disk(copy.path().into());
        assert_eq!(Sources::read(&place).unwrap().hash, embedded.hash);
        assert_eq!(survey(&place), embedded.hash);
        fs::write(copy.path().join("package.json"), "{}").unwrap();
        assert_ne!(survey(&place), embedded.hash);
    }

    #[test]
    fn a_huge_file_does_not_hide_an_edit_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        fs::File::create(folder.path().join("a.bin")).unwrap().set_len(1 << 36).unwrap();
        let hashes = ["one", "two"].map(|text| {
            fs::write(folder.path().join("worker.sh"), text).unwrap();
            survey(&Place::Disk(folder.path().into()))
        });
        assert_ne!(hashes[0], hashes[1]);
    }
}
