//! The exchanges of a trial that no worker holds: those coming in, those that wait, and late ones.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tokio::sync::mpsc;
use tokio::task::{Id, JoinSet};
use tokio::time::Instant;

use super::doors::{Caught, Doors};
use super::nemesis::{Passage, Ticket};
use super::parcel::Parcel;
use crate::support::activity::tracked;
use crate::taps::boundary::{Arrival, Exchange, Inbox, Wait};
use crate::world::{Incoming, OwnAddress};

pub struct Traffic {
    pub server: OwnAddress,
    pub doors: Doors,
    pub inbox: Inbox,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    waiting: Waiting,
    /// Exchanges of dead workers that are still on their way.
    pub late: Vec<Passage>,
    pub webhooks: Vec<Parcel>,
    pub bytes_received: usize,
}

#[derive(Default)]
struct Waiting {
    tasks: JoinSet<Box<dyn Exchange>>,
    tickets: HashMap<Id, (Ticket, Wait)>,
    /// Since when something has waited on the world.
    owed_since: Option<Instant>,
}

pub enum Movement {
    Request(Box<Incoming>),
    Caught(Caught),
    Arrival(Arrival),
    /// Its wait is over.
    Waited(Passage),
}

impl Traffic {
    pub fn new(server: OwnAddress, doors: Doors) -> Self {
        let (inbox, arrivals) = mpsc::unbounded_channel();
        Self {
            server,
            doors,
            inbox,
            arrivals,
            waiting: Waiting::default(),
            late: Vec::new(),
            webhooks: Vec::new(),
            bytes_received: 0,
        }
    }

    pub async fn next(&mut self) -> Result<Movement> {
        tokio::select! {
            incoming = self.server.next() => {
                Ok(Movement::Request(Box::new(incoming.context("the world cannot accept a request")?)))
            }
            caught = self.doors.next() => {
                Ok(Movement::Caught(caught.context("the world cannot accept a connection")?))
            }
            Some(arrival) = self.arrivals.recv() => Ok(Movement::Arrival(arrival)),
            Some(passage) = self.waiting.next() => passage.map(Movement::Waited),
        }
    }

    /// With no worker alive: what was already sent, until nothing is left.
    pub async fn remaining(&mut self) -> Result<Option<Movement>> {
        let requests = async {
            if let Some(incoming) = self.server.remaining().await? {
                return Ok(Some(Movement::Request(Box::new(incoming))));
            }
            Ok(self.doors.remaining().await?.map(Movement::Caught))
        };
        tokio::select! {
            biased;
            Some(arrival) = self.arrivals.recv() => Ok(Some(Movement::Arrival(arrival))),
            Some(passage) = self.waiting.next() => passage.map(|passage| Some(Movement::Waited(passage))),
            request = requests => request,
        }
    }

    /// Lets an exchange wait in a task of its own.
    pub fn set_aside(&mut self, Passage { ticket, mut exchange }: Passage, wait: Wait) {
        let task = self.waiting.tasks.spawn(tracked(async move {
            exchange.wait().await;
            exchange
        }));
        self.waiting.tickets.insert(task.id(), (ticket, wait));
        if wait == Wait::OnWorld {
            self.waiting.owed_since.get_or_insert_with(Instant::now);
        }
    }

    /// With no process alive: whether nothing is under way.
    pub fn is_still(&self) -> bool {
        self.late.is_empty()
            && self.webhooks.is_empty()
            && self.waiting.tickets.is_empty()
            && self.arrivals.is_empty()
            && self.doors.is_still()
    }

    pub fn has_waiting(&self, worker: usize) -> bool {
        self.waiting.tickets.values().any(|(ticket, _)| ticket.worker == worker)
    }

    /// Whether the world owes some worker a reply.
    pub fn is_owing(&self) -> bool {
        self.waiting.tickets.values().any(|(_, wait)| *wait == Wait::OnWorld)
    }

    /// Once the world owes nothing, since when it did. It says so once.
    pub fn paid(&mut self) -> Option<Instant> {
        if self.is_owing() { None } else { self.waiting.owed_since.take() }
    }
}

impl Waiting {
    async fn next(&mut self) -> Option<Result<Passage>> {
        let passage = |(id, exchange)| {
            let (ticket, _) = self.tickets.remove(&id).context("an exchange came back twice")?;
            Ok(Passage { ticket, exchange })
        };
        Some(self.tasks.join_next_with_id().await?.context("an exchange broke down").and_then(passage))
    }
}
