//! One crossing of a boundary: it arrives, is applied, and ends. A fault can strike on either side of
//! its application.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use crate::check::history::EventKind;
use crate::spec::scenario::{Fault, Job};
use crate::world::World;

/// How the worker behind an exchange is known.
pub enum Sender {
    /// By the key that it presented.
    Token(String),
    /// By where it connected. Workers count from 0 here.
    Worker(usize),
}

pub struct Arrival {
    pub sender: Sender,
    pub exchange: Box<dyn Exchange>,
}

/// Carries exchanges from any task to the trial's.
pub type Inbox = mpsc::UnboundedSender<Arrival>;

/// Whose time a waiting exchange takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// The app's own, as for one of its locks.
    OnApp,
    /// The world's, as for a live model. No worker's time runs meanwhile.
    OnWorld,
}

pub enum Applied {
    Done,
    /// It failed, and its sender knows. It has no `after`.
    Never,
    /// [`Exchange::wait`] runs apart from the trial's task, and then `apply` is called again.
    Later(Wait),
}

pub enum Ending<'a> {
    /// The sender gets what came of it.
    Answer,
    /// The sender gets the fault's reply in place of that.
    Replace(&'a Fault),
    /// The sender gets half of the answer.
    Cut,
    /// The sender gets nothing, and its connection closes. A late exchange is still applied afterwards.
    Close,
    /// The sender is being killed, and must notice nothing until then.
    Death,
}

/// What an exchange may use while it has the trial's task.
pub struct Context<'a, 'case> {
    pub world: &'a mut World<'case>,
    /// The sender, counted from 0.
    pub worker: usize,
    pub job: &'a Job,
    /// The sender stays alive after it pauses.
    pub kept: bool,
    /// Another exchange with the same [`Exchange::key`] is applied and not yet answered.
    pub key_in_flight: bool,
    /// The sender has met with a hardship, such as a failed write.
    pub is_beset: bool,
    /// What the sender's own clock shows, in seconds since 1970.
    pub app_time: u64,
    /// The faults that are meant for this exchange, at either edge.
    pub faults: Vec<&'a Fault>,
    /// These go into the history under the exchange's name, even if it then fails.
    pub events: Vec<EventKind>,
}

/// How things stand when an exchange arrives.
pub struct Occasion {
    /// If nothing but commits has happened since the clock last jumped, all that it has skipped.
    pub unprompted: Option<Duration>,
    /// A fault would strike it at `before`.
    pub is_awaited: bool,
}

/// Only `wait` may take time. An error from any other method ends the trial as inconclusive.
pub trait Exchange: Send {
    /// The names that its boundary answers to. Events carry the first. With none, no fault can strike.
    fn names(&self) -> Vec<String>;

    /// Lets it give up its names before it is counted.
    fn consider(&mut self, _occasion: Occasion) {}

    /// False if it has happened by the time it arrives.
    fn has_before(&self) -> bool {
        true
    }

    /// Whether its events carry its name, which makes it a place for a search to try.
    fn is_listed(&self) -> bool {
        true
    }

    /// The job that it is for, if its sender says so.
    fn job(&self) -> Option<&str> {
        None
    }

    /// Which of several services behind those names it is for. An outage takes only one.
    fn service(&self) -> Option<String> {
        None
    }

    /// The route and the idempotency key, if it has one.
    fn key(&self) -> Option<(&str, &str)> {
        None
    }

    /// Notes what counts even if it is never applied, such as an attempt to send.
    fn arrive(&mut self, _context: &mut Context<'_, '_>) {}

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied>;

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn end(&mut self, ending: Ending<'_>, context: &mut Context<'_, '_>) -> Result<()>;
}
