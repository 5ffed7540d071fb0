//! Temporary folders that are removed even if the controller gets SIGKILL.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

/// The folders that last until the controller ends, each with the folder in which it lies.
static LASTING: Mutex<Vec<(PathBuf, Scratch)>> = Mutex::new(Vec::new());

pub struct Scratch {
    folder: TempDir,
    _janitor: Option<Janitor>,
}

/// Reads end of file when the controller dies. A normal drop kills it and removes the folder itself.
struct Janitor(Child);

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Scratch {
    /// It lies in [`Scratch::root`], since a janitor for each would cost a process.
    pub fn new() -> Result<Self> {
        Ok(Self { folder: create(&Self::root()?, "")?, _janitor: None })
    }

    /// The folder that the controller shares with every sandbox.
    pub fn root() -> Result<PathBuf> {
        Self::lasting(&std::env::temp_dir())
    }

    /// The one folder in `parent` that lasts until [`Scratch::clear`].
    pub fn lasting(parent: &Path) -> Result<PathBuf> {
        let mut lasting = LASTING.lock().unwrap();
        if let Some((_, scratch)) = lasting.iter().find(|(above, _)| above == parent) {
            return Ok(scratch.path().to_owned());
        }
        let scratch = Self::apart(parent, "")?;
        let path = scratch.path().to_owned();
        lasting.push((parent.to_owned(), scratch));
        Ok(path)
    }

    /// Call it last.
    pub fn clear() {
        LASTING.lock().unwrap().clear();
    }

    /// A file with no name, which a sandboxed process may open again as `/dev/stdout`.
    pub fn file(contents: &[u8]) -> Result<File> {
        let mut file = tempfile::tempfile_in(Self::root()?).context("cannot create a temporary file")?;
        file.write_all(contents)
            .and_then(|()| std::io::Seek::rewind(&mut file))
            .context("cannot write a temporary file")?;
        Ok(file)
    }

    /// A file that is removed when it is dropped.
    pub fn named_file(prefix: &str, contents: &[u8]) -> Result<NamedTempFile> {
        let file = NamedTempFile::with_prefix_in(prefix, Self::root()?);
        let mut file = file.context("cannot create a temporary file")?;
        file.write_all(contents).context("cannot write a temporary file")?;
        Ok(file)
    }

    /// With a janitor of its own. `last_words` is shell code that it runs first, with the folder as `$0`.
    pub fn apart(parent: &Path, last_words: &str) -> Result<Self> {
        let folder = create(parent, "killpoint-")?;
        // Dying processes may still write into the folder, so one removal is not always enough.
        let script =
            format!("trap '' HUP INT TERM; read _\n{last_words}\nrm -rf \"$0\" || {{ sleep 1; rm -rf \"$0\"; }}");
        let _alone = super::alone();
        let janitor = Command::new("/bin/sh")
            .args(["-c", &script])
            .arg(folder.path())
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self { folder, _janitor: Some(Janitor(janitor)) })
    }

    /// It has no link in it.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn create(parent: &Path, prefix: &str) -> Result<TempDir> {
    let folder = parent.canonicalize().and_then(|parent| tempfile::Builder::new().prefix(prefix).tempdir_in(parent));
    folder.with_context(|| format!("cannot create a temporary folder in {}", parent.display()))
}
