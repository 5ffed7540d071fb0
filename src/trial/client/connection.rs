//! The client's way to one worker, as the trial holds it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::{Child, Command};
use tokio::sync::{Notify, oneshot, watch};

use super::port::Port;
use super::tempo::Tempo;
use crate::sandbox::process::{Group, Tree};
use crate::sandbox::{Cell, Network};
use crate::spec::adapter::MAIN;
use crate::support::value::Object;

pub struct Connection {
    target: Target,
    ports: Vec<Port>,
    held: watch::Sender<bool>,
    pub tempo: Tempo,
    /// Dropping it ends the visit that is under way.
    visit: Option<oneshot::Sender<()>>,
    visits: usize,
    /// From now on, each visit is a chance to recover.
    pub is_recovering: bool,
    /// Why the driver could not go on.
    pub failure: Option<String>,
}

/// Where the requests to one server go.
#[derive(Clone)]
pub struct Target {
    pub worker: usize,
    /// What the server's own templates could name.
    pub scope: Object,
    /// Ends the wait for each request that is under way.
    pub impatience: Arc<Notify>,
    variables: Vec<(OsString, OsString)>,
    folder: PathBuf,
    cell: Cell,
    tree: Option<Tree>,
}

/// A visit's end of the connection.
pub struct Call {
    pub target: Target,
    pub held: watch::Receiver<bool>,
    pub hung_up: oneshot::Receiver<()>,
    /// The server has only just been started.
    pub is_first: bool,
    pub is_return: bool,
}

impl Connection {
    /// `server` is the command with which the server is about to be started.
    pub fn new(worker: usize, ports: Vec<Port>, server: &Command, cell: Cell, mut scope: Object) -> Self {
        scope.insert("port".to_owned(), Port::of(MAIN, &scope).into());
        let server = server.as_std();
        let variables = server.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        let folder = server.get_current_dir().map(PathBuf::from).unwrap_or_default();
        let target = Target { worker, scope, impatience: Arc::default(), variables, folder, cell, tree: None };
        Self {
            target,
            ports,
            held: watch::Sender::new(false),
            tempo: Tempo::default(),
            visit: None,
            visits: 0,
            is_recovering: false,
            failure: None,
        }
    }

    pub(super) fn target(&self) -> &Target {
        &self.target
    }

    pub fn scope(&self) -> &Object {
        &self.target.scope
    }

    /// The main process has started. The commands of requests run in its group, so they die with it.
    pub fn join(&mut self, group: &Group) {
        (self.target.tree, self.visits) = (Some(group.tree()), 0);
    }

    /// While the connection is held, the server's time does not run.
    pub fn hold(&self, held: bool) {
        self.held.send_if_modified(|was| std::mem::replace(was, held) != held);
    }

    pub fn is_visited(&self) -> bool {
        self.visit.is_some()
    }

    /// The worker is gone, so its ports are free.
    pub fn close(&mut self) {
        self.hang_up();
        self.ports.clear();
    }

    /// The requests that are under way count as unanswered.
    pub fn give_up(&self) {
        self.target.impatience.notify_waiters();
    }

    pub fn hang_up(&mut self) {
        self.visit = None;
    }

    pub(super) fn call(&mut self) -> Call {
        let (visit, hung_up) = oneshot::channel();
        (self.visit, self.visits) = (Some(visit), self.visits + 1);
        let (is_first, is_return) = (self.visits == 1, self.is_recovering);
        Call { target: self.target.clone(), held: self.held.subscribe(), hung_up, is_first, is_return }
    }
}

impl Target {
    pub fn network(&self) -> &Network {
        &self.cell.sandbox.network
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.to_string_lossy().into_owned())
    }

    /// Starts a command with the server's variables, folder, sandbox and process group. Nothing if there is no server.
    pub fn spawn(&self, words: &[String], input: File) -> io::Result<Option<Child>> {
        let (Some(tree), [program, args @ ..]) = (self.tree, words) else { return Ok(None) };
        let mut command = Command::new(if program.contains('/') { self.folder.join(program) } else { program.into() });
        command.args(args).env_clear().envs(self.variables.iter().cloned()).current_dir(&self.folder);
        let mut start = self.cell.confine(command);
        start.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        match start.spawn_in(tree) {
            // There is no group left to join.
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => Ok(None),
            spawned => spawned.map(Some),
        }
    }
}
