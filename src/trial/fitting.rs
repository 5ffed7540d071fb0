//! What puts one worker, or the hooks, in the sandbox and on the world's clock, and brings its commits to the trial.

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::process::Command;
use tokio::task::JoinSet;

use super::stores::Stores;
use crate::runtime;
use crate::sandbox::Cell;
use crate::sandbox::clock::{Clock, Seat};
use crate::sandbox::process::Start;
use crate::spec::scenario::Case;
use crate::support::value::Object;
use crate::taps::boundary::{Arrival, Inbox, Sender};
use crate::taps::commit;
use crate::taps::intercept::Door;

pub struct Fitting {
    /// None where there is no preloaded library.
    pub seat: Option<Seat>,
    /// The placeholders that lead to the trial's servers, for these processes alone.
    pub database: Object,
    pub cell: Cell,
    door: Arc<Door>,
    variables: Vec<(&'static str, String)>,
    inbox: Arc<Mutex<Option<Inbox>>>,
    _listeners: JoinSet<()>,
}

impl Fitting {
    /// A hook is no worker, so its commits are no boundaries.
    pub fn new(
        clock: &mut Clock,
        stores: &Stores,
        #[cfg_attr(not(target_os = "linux"), expect(unused_variables))] state: &Path,
        door: Arc<Door>,
        worker: Option<(usize, &Inbox, &Case)>,
    ) -> Result<Self> {
        let mut cell = door.cell();
        let inbox = Arc::new(Mutex::new(worker.map(|(_, inbox, _)| inbox.clone())));
        let commits = worker.map(|(worker, ..)| {
            let inbox = inbox.clone();
            commit::Inbox::new(move |commit| {
                let arrival = Arrival { sender: Sender::Worker(worker), exchange: Box::new(commit) };
                inbox.lock().unwrap().as_ref().map(|inbox| inbox.send(arrival));
            })
        });
        let (mut seat, mut variables, mut listeners) = (None, Vec::new(), JoinSet::new());
        if runtime::library().is_ok() {
            let (taken, page) = clock.seat()?;
            (seat, cell.taps.go) = (Some(taken), clock.for_go(taken));
            worker.is_none().then(|| clock.outlasts(taken));
            variables.push(("KILLPOINT_PAGE", page));
        }
        #[cfg(target_os = "linux")]
        if let (Some(commits), Some((.., case)), None) = (commits.clone(), worker, cell.sandbox.means.why_no_files()) {
            let homes = cell.sandbox.watched_folders().map(|folders| [folders, vec![state.to_owned()]].concat());
            let (tap, serve) =
                commit::files::watch(commits, homes, case.strikes_at(crate::spec::scenario::names::LOCK));
            cell.taps.files = Some(tap);
            listeners.spawn(crate::support::activity::tracked(serve));
        }
        let scope = stores.connect(&mut cell, commits.as_ref(), &mut listeners)?;
        Ok(Self { seat, database: scope, cell, door, variables, inbox, _listeners: listeners })
    }

    /// Give it a command that has all else but its streams.
    pub fn equip(&self, mut command: Command) -> Result<Start> {
        runtime::preload(&mut command, &self.variables);
        Ok(Start { launcher: Some(Arc::new(self.cell.clone())), ..self.door.confine(command)? })
    }

    /// The worker has ended, so a commit that it was about to make is never heard of.
    pub fn close(&self) {
        self.inbox.lock().unwrap().take();
    }
}
