//! Keeps what Killpoint starts for an app away from the user's files, ports and vendors. docs/sandbox.md has
//! the rules. It knows no trial and no protocol: an [`Outlet`] says where a connection leads.
//!
//! A trial has one [`Sandbox`], and each of its workers a [`Cell`] in that.

mod canary;
mod cell;
pub mod clock;
mod copy;
mod go;
#[cfg(target_os = "linux")]
mod linux;
mod means;
mod network;
mod opening;
pub mod process;
mod refusal;
mod saved;
mod seatbelt;
mod snapshot;
pub mod sockets;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use indexmap::IndexSet;

pub use self::canary::{canary, prove};
pub use self::cell::{Cell, Outlet};
use self::copy::PrivateCopy;
pub use self::go::GoClock;
#[cfg(target_os = "linux")]
pub use self::linux::{FileCall, FileTap, HeldCall, Operation};
pub use self::means::Means;
pub use self::network::Network;
pub use self::opening::{Opening, THIS_MACHINE};
pub use self::refusal::Refusal;
pub use self::saved::SavedFiles;
pub use self::snapshot::Snapshot;
use crate::sandbox::process::Scratch;

/// A report that names more than this helps nobody.
#[cfg(target_os = "linux")]
const MOST_REFUSALS: usize = 20;

/// What an app needs, and what its manifest lets through.
#[derive(Clone, Default)]
pub struct Layout {
    /// The folder that holds the app's own files. It can write there, and nothing lasts.
    pub folder: Option<PathBuf>,
    /// The folders that its writes really reach.
    pub in_place: Vec<PathBuf>,
    pub leave_alone: Vec<Opening>,
    /// Its writes to plain files are watched, and not only SQLite's.
    pub has_state_files: bool,
    /// A file that takes the place of the system's list of certificates, where that is possible.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub trust: Option<PathBuf>,
    /// What another sandbox of the same layout had written, for this one to begin with.
    pub saved: Option<Arc<SavedFiles>>,
}

pub struct Sandbox {
    pub means: Means,
    pub network: Network,
    leave_alone: Vec<Opening>,
    layout: Layout,
    /// Where a write succeeds. None of these paths has a link in it.
    writable: Vec<PathBuf>,
    /// The folder that holds what the app has changed in its view, if it has one.
    pub changes: Option<std::fs::File>,
    copy: Option<PrivateCopy>,
    /// Stands in for the temporary folder and the caches at home, if those cannot be written.
    temp: Option<Scratch>,
    refusals: Mutex<IndexSet<Refusal>>,
    #[cfg(target_os = "linux")]
    linux: linux::State,
}

/// Call it while the process has one thread, if it may start an app.
pub fn prepare() {
    #[cfg(target_os = "linux")]
    linux::prepare();
}

impl Sandbox {
    /// It blocks for as long as a copy of the app's folder takes, where one is needed.
    pub fn new(means: Means, layout: Layout) -> Result<Arc<Self>> {
        let mut real = layout.in_place.clone();
        real.push(Scratch::root()?);
        let mut sandbox = Self {
            means,
            network: Network::default(),
            leave_alone: layout.leave_alone.clone(),
            layout: layout.clone(),
            writable: Vec::from_iter(real.iter().filter_map(|path| path.canonicalize().ok())),
            changes: None,
            copy: None,
            temp: None,
            refusals: Mutex::new(layout.saved.iter().flat_map(|saved| saved.refusals.clone()).collect()),
            #[cfg(target_os = "linux")]
            linux: linux::State::default(),
        };
        #[cfg(target_os = "linux")]
        if means == Means::Namespaces {
            sandbox.enclose(&layout)?;
        }
        // The root is no project, so an app that lives there is only kept from writing.
        if let Some(folder) = layout.folder.filter(|folder| !sandbox.can_write(folder) && folder.parent().is_some()) {
            let copy = match layout.saved.as_ref().and_then(|saved| saved.copy.as_ref()) {
                Some(saved) => PrivateCopy::restore(&folder, saved),
                None => PrivateCopy::make(&folder, &sandbox.writable),
            };
            sandbox.copy = Some(copy.with_context(|| format!("cannot copy {}", folder.display()))?);
        }
        let mut usual = [std::env::temp_dir()].into_iter().chain(std::env::home_dir()).flat_map(std::fs::canonicalize);
        if means != Means::None && !usual.all(|folder| sandbox.can_write(&folder)) {
            let temp = sandbox.temp.insert(Scratch::new()?);
            layout.saved.iter().flat_map(|saved| &saved.temp).try_for_each(|saved| saved.restore(temp.path()))?;
        }
        Ok(Arc::new(sandbox))
    }

    /// No process may be left in it. `room` is in bytes, and loses what this takes.
    pub fn save(&self, room: &mut usize) -> Result<SavedFiles> {
        #[cfg(target_os = "linux")]
        let changes = self.save_changes(room)?;
        #[cfg(not(target_os = "linux"))]
        let changes = Vec::new();
        let mut take = |scratch: Option<&Scratch>| scratch.map(|it| Snapshot::take(it.path(), room)).transpose();
        let (copy, temp) = (take(self.copy.as_ref().map(|copy| &copy.scratch))?, take(self.temp.as_ref())?);
        Ok(SavedFiles { changes, copy, temp, refusals: self.refusals() })
    }

    /// Those that another sandbox has at other paths.
    pub fn own_folders(&self) -> impl Iterator<Item = &Path> {
        self.copy.iter().map(|copy| &copy.scratch).chain(&self.temp).map(Scratch::path)
    }

    /// One for a warm parent. Its children can move into a trial's namespaces, but stay under its Landlock.
    pub fn for_parent(&self) -> Result<Arc<Self>> {
        Self::new(self.means, Layout { folder: None, leave_alone: Vec::new(), saved: None, ..self.layout.clone() })
    }

    /// Whether its processes' connections are led to their outlet whatever those processes do.
    pub fn redirects(&self) -> bool {
        matches!(self.means, Means::Namespaces | Means::Landlock)
    }

    /// The app's own folder, where it has it, if its writes to plain files are watched.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub fn watched_folders(&self) -> Option<Vec<PathBuf>> {
        let folders = self.layout.folder.iter().map(|folder| self.place(folder)).flat_map(std::fs::canonicalize);
        self.layout.has_state_files.then(|| folders.collect())
    }

    /// Where the app finds one of its own files.
    pub fn place(&self, path: &Path) -> PathBuf {
        self.copy.as_ref().map_or_else(|| path.to_owned(), |copy| copy.place(path))
    }

    /// Whether a process waits for the sandbox to answer. Such a process looks asleep.
    pub fn is_busy(&self) -> bool {
        #[cfg(target_os = "linux")]
        return self.linux.is_busy();
        #[cfg(not(target_os = "linux"))]
        return false;
    }

    /// In the order in which they first happened. A process may have dialled a socket of the trial before that opened.
    pub fn refusals(&self) -> Vec<Refusal> {
        let is_own = |refusal: &Refusal| match refusal {
            Refusal::Port { port, is_open } => !is_open && self.network.has_port(*port),
            Refusal::Socket(name) => self.network.own().names.contains(name),
            _ => false,
        };
        self.refusals.lock().unwrap().iter().filter(|refusal| !is_own(refusal)).cloned().collect()
    }

    #[cfg(target_os = "linux")]
    fn refuse(&self, refusal: Refusal) {
        let mut refusals = self.refusals.lock().unwrap();
        // Many of one kind must not hide the first of another.
        let kind = std::mem::discriminant(&refusal);
        if refusals.iter().filter(|other| std::mem::discriminant(*other) == kind).count() < MOST_REFUSALS {
            refusals.insert(refusal);
        }
    }

    fn can_write(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }
}
