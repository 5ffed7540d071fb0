//! What puts one worker, or the hooks, in the sandbox and on the world's clock, and brings its commits to the trial.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::process::Command;
use tokio::task::JoinSet;

use crate::runtime::{self, Database};
use crate::sandbox::clock::{Clock, Offsets, Seat};
use crate::sandbox::process::Start;
use crate::spec::scenario::{Case, names};
use crate::support::activity::tracked;
use crate::support::value::Object;
use crate::taps::boundary::{Arrival, Inbox, Sender};
use crate::taps::commit::{self, postgres, sqlite};
use crate::taps::intercept::Door;

pub struct Fitting {
    /// None where there is no preloaded library.
    pub seat: Option<Seat>,
    /// The placeholders that lead to the trial's database, for these processes alone.
    pub database: Object,
    pub door: Arc<Door>,
    variables: Vec<(&'static str, String)>,
    inbox: Arc<Mutex<Option<Inbox>>>,
    _listeners: JoinSet<()>,
}

impl Fitting {
    /// A hook is no worker, so its commits are no boundaries.
    pub fn new(
        clock: &mut Clock,
        database: Option<&Database>,
        door: Arc<Door>,
        worker: Option<(usize, &Inbox, &Case)>,
    ) -> Result<Self> {
        let network = &door.cell().sandbox.network;
        let inbox = Arc::new(Mutex::new(worker.map(|(_, inbox, _)| inbox.clone())));
        let commits = worker.map(|(worker, ..)| -> commit::Inbox {
            let inbox = inbox.clone();
            Arc::new(move |commit| {
                let arrival = Arrival { sender: Sender::Worker(worker), exchange: Box::new(commit) };
                inbox.lock().unwrap().as_ref().map(|inbox| inbox.send(arrival));
            })
        });
        let (mut seat, mut scope, mut variables, mut listeners) = (None, Object::new(), Vec::new(), JoinSet::new());
        if runtime::library().is_ok() {
            let (taken, page) = clock.seat()?;
            seat = Some(taken);
            variables.push(("KILLPOINT_PAGE", page));
            if let Some((commits, (.., case))) = commits.clone().zip(worker) {
                let (name, serve) = sqlite::listen(network, commits, case.strikes_at(names::LOCK))
                    .context("cannot listen for SQLite's commits")?;
                variables.push(("KILLPOINT_COMMITS", name));
                listeners.spawn(tracked(serve));
            }
        }
        if let Some(database) = database {
            let offsets = Arc::new(Offsets::new(&database.offsets)?);
            let upstream = postgres::Upstream { port: database.port(), sessions: clock.sessions.clone(), offsets };
            let (port, serve) = postgres::listen(network, upstream, commits).context("cannot listen for PostgreSQL")?;
            scope = database.scope(port);
            listeners.spawn(tracked(serve));
        }
        Ok(Self { seat, database: scope, door, variables, inbox, _listeners: listeners })
    }

    /// Give it a command that has all else but its streams.
    pub fn equip(&self, mut command: Command) -> Result<Start> {
        runtime::preload(&mut command, &self.variables);
        self.door.confine(command)
    }

    /// The worker has ended, so a commit that it was about to make is never heard of.
    pub fn close(&self) {
        self.inbox.lock().unwrap().take();
    }
}
