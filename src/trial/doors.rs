//! Interception in a trial: a door for each worker, and one for the hooks, at which all is refused.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Setup;
use crate::check::history::EventKind;
use crate::sandbox::Sandbox;
use crate::spec::scenario::Case;
use crate::support::activity::tracked;
use crate::support::limits;
use crate::taps::boundary::http;
use crate::taps::intercept::{Door, Heard, Interception, Rules};
use crate::world::Incoming;

pub struct Doors {
    workers: Interception,
    /// The trial's task waits for a hook, so another task answers at their door.
    _porter: JoinSet<()>,
    refused: mpsc::Receiver<Vec<EventKind>>,
}

/// What came through a door.
pub enum Caught {
    Request(usize, Box<Incoming>),
    /// It has been dealt with, and these go into the history.
    Events(Option<usize>, Vec<EventKind>),
    /// This explains a failure, unless the worker was being killed.
    Doubt(usize, EventKind),
}

impl Doors {
    /// With the door of the hooks.
    pub fn new(setup: &Setup, sandbox: &Arc<Sandbox>, world: u16) -> Result<(Self, Arc<Door>)> {
        let manifest = &setup.adapter.adapter.manifest;
        let mut rules = Rules::built_in()?;
        rules.ignore_hosts.extend(manifest.ignore_hosts.iter().cloned());
        rules.leave_alone = manifest.leave_alone.clone();
        rules.served = setup.case.workload.routes.values().filter_map(|route| route.host.clone()).collect();
        rules.is_for_built_in = setup.adapter.adapter.folder.is_embedded();
        let workers = Interception::new(rules, sandbox, world);
        let mut hooks = workers.beside();
        let door = hooks.open(0)?;
        let (tell, refused) = mpsc::channel(limits::CONNECTIONS);
        let mut porter = JoinSet::new();
        porter.spawn(tracked(refuse_all(hooks, setup.case.clone(), tell)));
        Ok((Self { workers, _porter: porter, refused }, door))
    }

    pub fn open(&mut self, worker: usize) -> Result<Arc<Door>> {
        self.workers.open(worker)
    }

    pub async fn next(&mut self) -> io::Result<Caught> {
        tokio::select! {
            biased;
            Some(events) = self.refused.recv() => Ok(Caught::Events(None, events)),
            heard = self.workers.next() => heard.map(caught),
        }
    }

    pub async fn remaining(&mut self) -> io::Result<Option<Caught>> {
        Ok(self.workers.remaining().await?.map(caught))
    }

    /// Whether every request of a hook has been heard of.
    pub fn is_still(&self) -> bool {
        self.refused.is_empty()
    }

    /// What is left to say once every process has ended.
    pub fn last_words(&mut self) -> Vec<EventKind> {
        std::iter::from_fn(|| self.refused.try_recv().ok()).flatten().collect()
    }
}

fn caught((worker, heard): (usize, Heard)) -> Caught {
    match heard {
        Heard::Request(incoming) => Caught::Request(worker, incoming),
        Heard::Garbled(message) => Caught::Events(Some(worker), vec![EventKind::Trouble { message }]),
        Heard::Abandoned { host } => {
            let request = format!(
                "a TLS connection to {host} that the client closed unused, \
                 as one does that does not trust the run's certificate authority"
            );
            Caught::Doubt(worker, EventKind::Unmodelled { request })
        }
    }
}

async fn refuse_all(mut hooks: Interception, case: Arc<Case>, tell: mpsc::Sender<Vec<EventKind>>) {
    while let Ok((_, heard)) = hooks.next().await {
        let events = match heard {
            Heard::Request(incoming) => http::admit(*incoming, None, &case.workload).err().unwrap_or_default(),
            Heard::Garbled(why) => vec![EventKind::Trouble { message: format!("in a hook, {why}") }],
            Heard::Abandoned { .. } => continue,
        };
        let _ = tell.send(events).await;
    }
}
