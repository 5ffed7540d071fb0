//! The cache: folders that are built once, under a lock, and then sealed with a list of their files.
//! A folder with no seal was interrupted, and one that differs from its seal is damaged. Either is built again.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::{AtFlags, statat};
use sha2::{Digest, Sha256};

use super::installer;
use super::once::Once;
use crate::support::console::aside;

const SEAL: &str = ".seal";
const SEAL_FIRST: &str = "killpoint seal 1\n";
const SEAL_LAST: &str = "end\n";

/// Nothing that runs reads these, and they are most of the files in an npm package.
const UNCHECKED: [&str; 9] = [".map", ".d.ts", ".d.cts", ".d.mts", ".md", ".h", ".html", ".pyi", ".a"];

/// How long staged sources and snapshots are kept after their last use.
const KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub fn root() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let users = || set("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(in_home)));
    let root = set("KILLPOINT_CACHE").or_else(|| Some(users()?.join("killpoint")));
    let root = std::path::absolute(root.context("there is no home folder for the cache: set KILLPOINT_CACHE")?)?;
    if root.to_str().is_none_or(|root| root.contains(':')) {
        bail!("the cache {} cannot be put on a PATH: set KILLPOINT_CACHE to a UTF-8 path with no `:`", root.display());
    }
    Ok(root)
}

/// SHA-256 in hex. Each part is framed by its length, so no two lists share a hash.
pub fn hash(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    crate::support::text::hex(&hasher.finalize())
}

/// A hash that is short enough for a folder's name.
pub fn key(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    hash(parts)[..20].to_owned()
}

/// Runs `build` in an empty `folder`, unless an earlier build is there and whole. An intact folder
/// needs no lock, so a read-only cache serves.
pub async fn ensure(folder: &Path, build: impl Future<Output = Result<()>>) -> Result<()> {
    static CHECKED: Once<()> = Once::new();
    let build = Box::pin(build);
    let work = async {
        if is_intact(folder) {
            let _ = File::open(folder.join(SEAL)).and_then(|seal| seal.set_modified(SystemTime::now()));
            return Ok(());
        }
        let _lock = lock(folder).await?;
        if is_intact(folder) {
            return Ok(());
        }
        if folder.join(SEAL).exists() {
            aside(format!("Repairing {}, which is damaged", folder.display()));
        }
        remove(folder).and_then(|()| fs::create_dir_all(folder)).map_err(|error| unwritable(folder, error))?;
        let built = build.await.and_then(|()| seal(folder).map_err(|error| unwritable(folder, error)));
        if built.is_err() {
            // On a full disk, this gives the space back.
            let _ = remove(folder);
        }
        built
    };
    CHECKED.get(&folder.to_string_lossy(), work).await
}

pub fn is_intact(folder: &Path) -> bool {
    let check = || {
        let seal = fs::read_to_string(folder.join(SEAL)).ok()?;
        let mut inside = File::open(folder).ok()?;
        for line in seal.strip_prefix(SEAL_FIRST)?.strip_suffix(SEAL_LAST)?.lines() {
            match line.split_once(' ')? {
                ("in", path) => inside = File::open(folder.join(path)).ok()?,
                (size, name) => {
                    let found = statat(&inside, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
                    (size.parse() == Ok(found.st_size)).then_some(())?;
                }
            }
        }
        Some(())
    };
    check().is_some()
}

fn seal(folder: &Path) -> io::Result<()> {
    let mut seal = String::from(SEAL_FIRST);
    let mut inside = Path::new("");
    let files = files(folder)?;
    for (path, size) in &files {
        let Some(name) = path.to_str().filter(|path| !path.contains(['\n', '\r'])) else { continue };
        if UNCHECKED.iter().any(|end| name.ends_with(end)) {
            continue;
        }
        let parent = path.parent().unwrap_or(inside);
        if parent != inside {
            seal += &format!("in {}\n", parent.display());
            inside = parent;
        }
        seal += &format!("{size} {}\n", name.rsplit('/').next().unwrap_or(name));
    }
    write(&folder.join(SEAL), &(seal + SEAL_LAST))
}

/// Every file and link below a folder, with its size. The files of one folder come together.
pub fn files(root: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            if metadata.is_dir() { folders.push(path) } else { files.push((path, metadata.len())) }
        }
    }
    Ok(files)
}

/// Writes a file whole or not at all.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// Removes the neighbours of `folder` that no run has used for a long time.
pub fn prune_beside(folder: &Path) {
    prune(folder.parent().unwrap_or(folder), KEPT);
}

/// Removes the sealed folders in `parent` that no run has used for this long, and gives the size of each.
pub fn prune(parent: &Path, unused_for: Duration) -> Vec<u64> {
    let folders = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let removed = folders.filter_map(|path| {
        let used = fs::metadata(path.join(SEAL)).and_then(|seal| seal.modified()).ok()?;
        used.elapsed().ok().filter(|age| *age > unused_for)?;
        let size = files(&path).unwrap_or_default().iter().map(|(_, size)| size).sum();
        remove(&path).ok().map(|()| size)
    });
    removed.collect()
}

/// The seal goes first, so that a half-removed folder never looks whole.
fn remove(folder: &Path) -> io::Result<()> {
    let _ = fs::remove_file(folder.join(SEAL));
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => fs::remove_file(folder),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// The system releases the lock however its holder ends. Polling keeps the wait open to Ctrl-C.
async fn lock(folder: &Path) -> Result<File> {
    let locks = root()?.join("locks");
    let path = locks.join(folder.file_name().unwrap_or_default());
    let file = fs::create_dir_all(&locks).and_then(|()| File::create(&path));
    let file = file.map_err(|error| unwritable(&locks, error))?;
    // Backup programs and `Place::sources` pass over a folder with this tag.
    let _ = fs::write(locks.with_file_name("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n");
    let (start, mut is_announced) = (Instant::now(), false);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
            Err(TryLockError::WouldBlock) if start.elapsed() > 2 * installer::TIMEOUT => {
                bail!("another run holds {} and does not finish its install", path.display())
            }
            Err(TryLockError::WouldBlock) => {}
        }
        if !std::mem::replace(&mut is_announced, true) {
            aside(format!("Waiting for another run that is installing {}", folder.display()));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub fn unwritable(path: &Path, error: io::Error) -> anyhow::Error {
    anyhow!(
        "cannot write to the cache at {}: {error}. Set KILLPOINT_CACHE to a writable folder with free space",
        path.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_notices_missing_and_truncated_files_and_its_own_truncation() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let reset = || {
            let _ = fs::remove_file(root.join(SEAL));
            for name in ["top.js", "a/b/deep one.js", "a/in"] {
                write(&root.join(name), "content").unwrap();
            }
            assert!(!is_intact(root));
            seal(root).unwrap();
            assert!(is_intact(root));
        };
        reset();
        fs::remove_file(root.join("a/b/deep one.js")).unwrap();
        assert!(!is_intact(root));
        reset();
        fs::write(root.join("top.js"), "con").unwrap();
        assert!(!is_intact(root));
        reset();
        fs::write(root.join(SEAL), SEAL_FIRST).unwrap();
        assert!(!is_intact(root));
    }
}
