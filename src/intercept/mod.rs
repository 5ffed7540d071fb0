//! Leads an app's outgoing connections to loopback, whatever host they name, and turns them into
//! requests. It knows no trial and answers nothing but telemetry, and it never forwards.
//!
//! Each process that is started gets a **door**: a few ports of its own, by which its requests are known.

mod authority;
mod caller;
mod connection;
mod credentials;
mod journal;
mod layers;
mod rules;
mod smtp;
mod tls;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use self::caller::Caller;
pub use self::caller::Heard;
use self::journal::Journal;
pub use self::layers::Door;
use self::rules::Expected;
pub use self::rules::Rules;
use crate::process::Scratch;
use crate::world::Listeners;

pub struct Interception {
    rules: Arc<Rules>,
    folder: Arc<Scratch>,
    /// The port of the world's own address, to which connections also go through a door.
    world: u16,
    listeners: Listeners<(usize, Heard)>,
    journals: Vec<PathBuf>,
}

impl Interception {
    pub fn new(rules: Rules, world: u16) -> Result<Self> {
        let folder = Scratch::new()?;
        layers::write_files(folder.path(), &rules).context("cannot write the files of interception")?;
        let (listeners, journals) = (Listeners::new(), Vec::new());
        Ok(Self { rules: rules.into(), folder: folder.into(), world, listeners, journals })
    }

    /// One with the same rules and files, whose doors are heard apart from these.
    pub fn beside(&self) -> Self {
        let (rules, folder) = (self.rules.clone(), self.folder.clone());
        Self { rules, folder, world: self.world, listeners: Listeners::new(), journals: Vec::new() }
    }

    /// Whatever comes through this door is heard with the number `sender`.
    pub fn open(&mut self, sender: usize) -> io::Result<Door> {
        let journal = self.folder.path().join(format!("journal-{}", rand::random::<u64>()));
        std::fs::write(&journal, "")?;
        self.journals.push(journal.clone());
        let caller = Arc::new(Caller {
            sender,
            rules: self.rules.clone(),
            journal: journal.clone(),
            inbox: self.listeners.inbox(),
            reached: Mutex::default(),
        });
        let mut ports = [0; Expected::ALL.len()];
        for expected in Expected::ALL {
            let caller = caller.clone();
            ports[expected as usize] =
                self.listeners.bind(move |stream| connection::serve(Box::new(stream), expected, caller.clone()))?;
        }
        let folder = self.folder.path().to_owned();
        Ok(Door { folder, journal, rules: self.rules.clone(), world: self.world, ports })
    }

    /// Connections are accepted only while this is awaited.
    pub async fn next(&mut self) -> io::Result<(usize, Heard)> {
        self.listeners.next().await
    }

    /// The next thing that was already sent, or none once every connection has closed.
    pub async fn remaining(&mut self) -> io::Result<Option<(usize, Heard)>> {
        self.listeners.remaining().await
    }

    /// A sentence for each layer that was needed and that no process loaded.
    pub fn missing_layers(&self) -> Vec<String> {
        let journals = Vec::from_iter(self.journals.iter().map(|path| Journal::read(path)));
        if journals.is_empty() { Vec::new() } else { journal::missing_layers(&journals) }
    }
}
