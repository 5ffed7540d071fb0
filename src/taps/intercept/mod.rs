//! Leads an app's outgoing connections to loopback, whatever host they name, and turns them into
//! requests. It knows no trial and answers nothing but telemetry, and it never forwards.
//!
//! Each worker gets a **door**: a few ports of its own, by which its requests are known.

mod authority;
mod caller;
mod connection;
mod credentials;
mod door;
mod journal;
mod layers;
mod rules;
mod smtp;
mod tls;

use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use self::caller::Caller;
pub use self::caller::Heard;
pub use self::door::Door;
use self::journal::Journal;
pub use self::layers::trusted;
use self::rules::Expected;
pub use self::rules::Rules;
use crate::sandbox::Sandbox;
use crate::world::Listeners;

pub struct Interception {
    rules: Arc<Rules>,
    sandbox: Arc<Sandbox>,
    /// The port of the world's own address, to which connections also go through a door.
    world: u16,
    listeners: Listeners<(usize, Heard)>,
}

impl Interception {
    pub fn new(rules: Rules, sandbox: &Arc<Sandbox>, world: u16) -> Self {
        Self { rules: rules.into(), sandbox: sandbox.clone(), world, listeners: Listeners::new() }
    }

    /// One with the same rules, whose doors are heard apart from these.
    pub fn beside(&self) -> Self {
        Self {
            rules: self.rules.clone(),
            sandbox: self.sandbox.clone(),
            world: self.world,
            listeners: Listeners::new(),
        }
    }

    /// Whatever comes through this door is heard with the number `sender`.
    pub fn open(&mut self, sender: usize) -> Result<Arc<Door>> {
        let journal = Arc::new(Journal::new()?);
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
            let serve = move |stream| connection::serve(Box::new(stream), expected, caller.clone());
            ports[expected as usize] =
                self.listeners.bind(&self.sandbox.network, serve).context("cannot listen on loopback")?;
        }
        let (rules, sandbox) = (self.rules.clone(), self.sandbox.clone());
        Ok(Arc::new(Door { journal, rules, sandbox, world: self.world, ports }))
    }

    /// Connections are accepted only while this is awaited.
    pub async fn next(&mut self) -> io::Result<(usize, Heard)> {
        self.listeners.next().await
    }

    /// The next thing that was already sent, or none once every connection has closed.
    pub async fn remaining(&mut self) -> io::Result<Option<(usize, Heard)>> {
        self.listeners.remaining().await
    }
}
