//! A temporary folder that is removed even if the controller gets SIGKILL.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub struct Scratch {
    folder: TempDir,
    /// Reads end of file when the controller dies. A normal drop kills it and removes the folder itself.
    _janitor: Child,
}

impl Scratch {
    /// `last_words` is shell code that the janitor runs first, with the folder as `$0`.
    pub fn new(parent: &Path, last_words: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("killpoint-").tempdir_in(parent);
        let folder = folder.with_context(|| format!("cannot create a temporary folder in {}", parent.display()))?;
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
            .kill_on_drop(true)
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self { folder, _janitor: janitor })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
