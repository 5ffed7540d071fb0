//! The processes in a sandbox whose connections lead to one place: those of a worker, or of the hooks.

use std::io;
use std::sync::Arc;

use tokio::process::{Child, Command};

use super::{Means, Sandbox, seatbelt};
use crate::sandbox::process::{Launcher, Start, Tree, variable};

/// These name a folder that a program cannot do without, and that is the user's by default.
const FOLDERS: [&str; 3] = ["TMPDIR", "UV_CACHE_DIR", "GOCACHE"];
const JAVA: &str = "JAVA_TOOL_OPTIONS";

/// Where the connections go that would leave the trial. `host` is a name, an address or `localhost`.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub trait Outlet: Send + Sync {
    /// The port of the trial's loopback that takes this connection, if any does. `is_own` if the trial listens there.
    fn door(&self, host: &str, port: u16, is_own: bool) -> Option<u16>;

    /// Whether nobody cares that this host cannot be reached.
    fn ignores(&self, host: &str) -> bool;
}

/// What watches the processes of one cell from outside. Only the supervisor serves these.
#[derive(Clone, Default)]
pub struct Taps {
    #[cfg(target_os = "linux")]
    pub files: Option<Arc<dyn super::FileTap>>,
    /// Ports of loopback, each with the one that its connections are led to.
    pub relays: Vec<(u16, u16)>,
    pub go: Option<Arc<super::GoClock>>,
}

#[derive(Clone)]
pub struct Cell {
    pub sandbox: Arc<Sandbox>,
    /// Without one, all such connections are refused.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) outlet: Option<Arc<dyn Outlet>>,
    /// Its process moves each of its children into another cell.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) forks: bool,
    pub taps: Taps,
}

impl Cell {
    pub fn new(sandbox: &Arc<Sandbox>, outlet: Option<Arc<dyn Outlet>>) -> Self {
        Self { sandbox: sandbox.clone(), outlet, forks: false, taps: Taps::default() }
    }

    /// For a warm parent.
    pub fn forking(sandbox: &Arc<Sandbox>) -> Self {
        Self { forks: true, ..Self::new(sandbox, None) }
    }

    /// Give it a command that has all but its streams, and no variable that it was not given.
    pub fn confine(&self, mut command: Command) -> Start {
        for name in FOLDERS {
            if let Some(temp) = &self.sandbox.temp
                && !variable(&command, name).is_some_and(|folder| self.sandbox.can_write(folder.as_ref()))
            {
                command.env(name, if name == FOLDERS[0] { temp.path().into() } else { temp.path().join(name) });
            }
        }
        // Java takes no notice of TMPDIR.
        if let Some(temp) = &self.sandbox.temp {
            let given = variable(&command, JAVA);
            let options =
                format!("-XX:-UsePerfData -Djava.io.tmpdir={:?} {}", temp.path(), given.unwrap_or_default().display());
            command.env(JAVA, options);
        }
        if self.sandbox.means == Means::Seatbelt {
            command = seatbelt::wrap(&command, &self.sandbox);
        }
        Start { command, launcher: Some(Arc::new(self.clone())) }
    }
}

impl Launcher for Cell {
    fn launch(&self, command: &mut Command, _tree: Tree) -> io::Result<Child> {
        #[cfg(target_os = "linux")]
        if self.sandbox.redirects() {
            return super::linux::launch(self, command, _tree);
        }
        command.spawn()
    }
}
