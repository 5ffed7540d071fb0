//! Temporary folders that are removed even if the controller gets SIGKILL.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub struct Scratch {
    folder: TempDir,
    _janitor: Janitor,
}

#[expect(dead_code, reason = "each is only held")]
enum Janitor {
    /// Reads end of file when the controller dies. A normal drop kills it and removes the folder itself.
    Own(Box<Child>),
    Above(Arc<Scratch>),
}

impl Scratch {
    /// All of these that exist at one time lie in one folder, since a janitor for each would cost a process.
    pub fn new() -> Result<Self> {
        static SHARED: Mutex<Weak<Scratch>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let above = shared.upgrade().map_or_else(|| Self::apart(&std::env::temp_dir(), "").map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&above);
        Ok(Self { folder: create(above.path(), "")?, _janitor: Janitor::Above(above) })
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
            .kill_on_drop(true)
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self { folder, _janitor: Janitor::Own(janitor.into()) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn create(parent: &Path, prefix: &str) -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent);
    folder.with_context(|| format!("cannot create a temporary folder in {}", parent.display()))
}
