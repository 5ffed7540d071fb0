//! The servers that one trial's app keeps its data in, and the ways to them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};
use tokio::task::JoinSet;

use crate::runtime::{Database, SavedDatabase, StoreKind};
use crate::sandbox::clock::{Offsets, Sessions};
use crate::sandbox::{Cell, Network};
use crate::spec::adapter::Ready;
use crate::support::activity::tracked;
use crate::support::value::Object;
use crate::taps::commit::relay::{self, Route, Upstream};
use crate::taps::commit::{Inbox, listen, postgres};

/// An app that takes no notice of `REDIS_URL` looks here.
const USUAL_REDIS: u16 = 6379;

/// It logs each write before it answers, so a restart keeps them all. Its own timer ticks seldom, since the clock must
/// stop at each tick.
pub fn redis_command(program: &Path, folder: &Path, port: u16) -> Vec<String> {
    let (program, folder, port) = (program.to_string_lossy(), folder.to_string_lossy(), port.to_string());
    let settings = "--bind 127.0.0.1 --appendonly yes --appendfsync no --hz 2 --jemalloc-bg-thread no".split(' ');
    [&*program, "--port", &port, "--dir", &folder, "--save", ""]
        .into_iter()
        .chain(settings)
        .map(str::to_owned)
        .collect()
}

#[derive(Default)]
pub struct Stores {
    pub databases: Vec<Database>,
    /// Each with whether the manifest has it from Killpoint, or starts it itself.
    relayed: Vec<(Arc<Upstream>, bool)>,
    sessions: Sessions,
}

impl Stores {
    /// Starts all but Redis, which is one of the trial's lasting processes.
    pub async fn open(&mut self, ready: &Ready, sessions: &Sessions, saved: Option<&SavedDatabase>) -> Result<()> {
        self.sessions = sessions.clone();
        for supply in ready.adapter.manifest.stores().iter().filter_map(|kind| ready.stores.supplies.get(kind)) {
            let database = supply.database(saved).await?;
            if database.kind() != StoreKind::Postgres {
                let route = Route::Outside(database.socket(), database.process().clone());
                self.relayed.push((Upstream::new(database.kind(), route), true));
                self.set_clock(&database)?;
            }
            self.databases.push(database);
        }
        Ok(())
    }

    /// Each of PostgreSQL's sessions has a process of its own, which its proxy puts on the clock.
    fn set_clock(&self, database: &Database) -> Result<()> {
        if database.kind() != StoreKind::Postgres {
            self.sessions.follow(database.process().load(SeqCst), Offsets::new(database.offsets())?);
        }
        Ok(())
    }

    /// For one that runs in the trial.
    pub fn watch(&mut self, kind: StoreKind, network: &Network, port: u16, is_given: bool) {
        self.relayed.push((Upstream::new(kind, Route::Inside(network.clone(), port)), is_given));
    }

    /// Gives the new process, if one of the databases has this name.
    pub async fn restart(&self, name: &str) -> Result<Option<u32>> {
        let Some(database) = self.databases.iter().find(|it| it.kind().name() == name) else { return Ok(None) };
        database.restart().await?;
        self.set_clock(database)?;
        Ok(Some(database.process().load(SeqCst) as u32))
    }

    /// Opens a way to each for one cell, and gives the placeholders that lead there. Hooks have no inbox.
    pub fn connect(&self, cell: &mut Cell, inbox: Option<&Inbox>, listeners: &mut JoinSet<()>) -> Result<Object> {
        let (network, mut scope) = (&cell.sandbox.network, Object::new());
        let failed = |kind: StoreKind| move || format!("cannot listen for {}", kind.title());
        let mut ports = Vec::new();
        if let Some(database) = self.databases.iter().find(|it| it.kind() == StoreKind::Postgres) {
            let (offsets, inbox) = (Arc::new(Offsets::new(database.offsets())?), inbox.cloned());
            let upstream = postgres::Upstream { socket: database.socket(), sessions: self.sessions.clone(), offsets };
            let carry = move |client| postgres::carry(client, upstream.clone(), inbox.clone());
            let (port, serve) = listen(network, carry).with_context(failed(StoreKind::Postgres))?;
            listeners.spawn(tracked(serve));
            ports.push((StoreKind::Postgres, port));
        }
        for (upstream, is_given) in &self.relayed {
            let (own, inbox) = (upstream.clone(), inbox.cloned());
            let carry = move |client| relay::carry(client, own.clone(), inbox.clone());
            let (port, serve) = listen(network, carry).with_context(failed(upstream.kind))?;
            listeners.spawn(tracked(serve));
            ports.extend(is_given.then_some((upstream.kind, port)));
            if let Route::Inside(_, real) = upstream.route {
                cell.taps.relays.push((if *is_given { USUAL_REDIS } else { real }, port));
            }
        }
        for (kind, port) in ports {
            let database = self.databases.iter().find(|it| it.kind() == kind);
            let address = database.map_or_else(|| kind.address(port, "", ""), |it| it.address(port, inbox.is_none()));
            if database.is_some() {
                scope.entry("database").or_insert_with(|| address["url"].clone());
            }
            scope.insert(kind.name().to_owned(), address);
        }
        Ok(scope)
    }

    /// Every connection must be closed.
    pub async fn close(self) {
        self.sessions.unfollow();
        for database in self.databases {
            database.give_back().await;
        }
    }
}
