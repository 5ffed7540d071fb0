//! All that a folder holds, in memory, so that it can be made again elsewhere.

use std::ffi::{CString, OsStr};
use std::fs::{self, Metadata};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags, lgetxattr, llistxattr, lsetxattr, utimensat};

/// What an entry is taken to cost, apart from its contents.
const ENTRY: usize = 512;

/// A folder comes before what is in it.
pub struct Snapshot(Vec<Entry>);

struct Entry {
    path: PathBuf,
    about: Metadata,
    /// A file's contents, or a link's target.
    bytes: Vec<u8>,
    /// In these an overlay notes, for one thing, that a folder hides the one below it.
    attributes: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Snapshot {
    /// Nothing may be writing to the folder. `room` is in bytes, and loses what this takes.
    pub fn take(folder: &Path, room: &mut usize) -> Result<Self> {
        let (mut entries, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(inner) = folders.pop() {
            for child in fs::read_dir(folder.join(&inner))? {
                let child = child?;
                let (path, about) = (inner.join(child.file_name()), child.metadata()?);
                let size = ENTRY + if about.is_file() { about.len() as usize } else { 0 };
                *room = room.checked_sub(size).context("its files are too large")?;
                ensure!(!about.is_file() || about.nlink() == 1, "{} has two names", path.display());
                folders.extend(about.is_dir().then(|| path.clone()));
                let bytes = match about.file_type() {
                    kind if kind.is_file() => fs::read(child.path())?,
                    kind if kind.is_symlink() => fs::read_link(child.path())?.into_os_string().into_vec(),
                    _ => Vec::new(),
                };
                entries.push(Entry { path, about, bytes, attributes: attributes(&child.path())? });
            }
        }
        Ok(Self(entries))
    }

    /// A file that holds these bytes. Python does not go by the paths in its compiled files, so those do not count.
    pub fn find(&self, text: &str) -> Option<&Path> {
        let finder = memchr::memmem::Finder::new(text);
        let mut entries = self.0.iter().filter(|entry| entry.path.extension().is_none_or(|ending| ending != "pyc"));
        entries.find(|entry| finder.find(&entry.bytes).is_some()).map(|entry| &*entry.path)
    }

    /// The folder may hold some of the same folders already.
    pub fn restore(&self, folder: &Path) -> std::io::Result<()> {
        for Entry { path, about, bytes, attributes } in &self.0 {
            let path = folder.join(path);
            match about.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(&path)?,
                kind if kind.is_file() => fs::write(&path, bytes)?,
                kind if kind.is_symlink() => symlink(OsStr::from_bytes(bytes), &path)?,
                // A socket, a pipe, or an overlay's note of a removed file.
                _ => make_node(&path, about)?,
            }
            for (name, value) in attributes {
                lsetxattr(&path, OsStr::from_bytes(name), value, XattrFlags::empty())?;
            }
        }
        for Entry { path, about, .. } in self.0.iter().rev() {
            let path = folder.join(path);
            // An ordinary user's files are all that user's own.
            let _ = lchown(&path, Some(about.uid()), Some(about.gid()));
            if !about.is_symlink() {
                fs::set_permissions(&path, about.permissions())?;
            }
            let last_access = Timespec { tv_sec: about.atime(), tv_nsec: about.atime_nsec() as _ };
            let last_modification = Timespec { tv_sec: about.mtime(), tv_nsec: about.mtime_nsec() as _ };
            utimensat(CWD, &path, &Timestamps { last_access, last_modification }, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    }
}

fn attributes(path: &Path) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let size = match llistxattr(path, &mut names) {
        Err(rustix::io::Errno::NOTSUP) => 0,
        size => size?,
    };
    let names = names[..size].split(|byte| *byte == 0);
    let read = |name: &[u8]| {
        let size = lgetxattr(path, OsStr::from_bytes(name), &mut value)?;
        Ok((name.to_vec(), value[..size].to_vec()))
    };
    names.filter(|name| name.starts_with(b"user.") || name.starts_with(b"trusted.")).map(read).collect()
}

fn make_node(path: &Path, about: &Metadata) -> std::io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path outlives the call.
    let failed = unsafe { libc::mknod(path.as_ptr(), about.mode() as _, about.rdev() as _) };
    if failed == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn a_folder_is_made_again_with_its_links_modes_and_times() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (file, time) = (from.path().join("inner/file"), UNIX_EPOCH + Duration::from_secs(1_000_000));
        fs::create_dir(from.path().join("inner")).unwrap();
        fs::write(&file, "some words").unwrap();
        fs::File::open(&file).unwrap().set_modified(time).unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o400)).unwrap();
        symlink("inner/file", from.path().join("link")).unwrap();

        assert!(Snapshot::take(from.path(), &mut (3 * ENTRY)).is_err());
        let snapshot = Snapshot::take(from.path(), &mut (4 * ENTRY)).unwrap();
        assert_eq!([snapshot.find("words"), snapshot.find("other")], [Some(Path::new("inner/file")), None]);
        snapshot.restore(to.path()).unwrap();
        assert_eq!(fs::read(to.path().join("link")).unwrap(), b"some words");
        let about = to.path().join("inner/file").metadata().unwrap();
        assert_eq!((about.mode() & 0o777, about.modified().unwrap()), (0o400, time));
    }
}
