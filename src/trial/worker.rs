//! What the trial knows of one worker.

use std::collections::{HashMap, VecDeque};

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::boundary::Exchange;
use crate::history::End;
use crate::protocol::Account;
use crate::scenario::{Fault, Job};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// Running, but it seems to wait for something that a parked worker holds.
    Stalled,
    Parked,
    /// Paused and kept alive, until a decision is delivered.
    Waiting,
    /// SIGKILL is on its way. The intent is kept apart from the status, which a wrapper can change.
    Dying(End),
    Gone(End),
}

/// A fault of the scenario, with its place there.
pub struct Armed {
    pub step: usize,
    pub index: usize,
    pub fault: Fault,
}

pub struct Worker {
    pub name: Option<String>,
    pub token: String,
    pub job: Job,
    pub keep: bool,
    pub state: State,
    pub kill: Option<oneshot::Sender<()>>,
    /// When its time began: at its start, or when it was last let go on.
    pub since: Instant,
    /// Its first request since then.
    pub first_request: Option<Instant>,

    pub faults: Vec<Armed>,
    pub counts: HashMap<String, u32>,
    /// Requests that wait for the worker to be let go on: the one it was parked at, and any later ones.
    pub queue: VecDeque<Exchange>,
    /// Requests held until a time, or with none until the worker is gone.
    pub held: Vec<(Option<Instant>, Exchange)>,
    /// A fault denied it an answer, so a crash is a death like any other and no sign of a broken worker.
    pub denied: bool,
    /// Every request that it made has been seen, so another can only come from a process that escaped.
    pub drained: bool,

    pub account: Option<Account>,
    pub log: Vec<u8>,
}

impl Worker {
    pub fn new(name: Option<String>, token: String, job: Job, kill: oneshot::Sender<()>) -> Self {
        Self {
            name,
            token,
            job,
            keep: false,
            state: State::Running,
            kill: Some(kill),
            since: Instant::now(),
            first_request: None,
            faults: Vec::new(),
            counts: HashMap::new(),
            queue: VecDeque::new(),
            held: Vec::new(),
            denied: false,
            drained: false,
            account: None,
            log: Vec::new(),
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state, State::Gone(_))
    }

    /// Whether a step that ran it is over.
    pub fn is_at_rest(&self) -> bool {
        !matches!(self.state, State::Running | State::Dying(_))
    }

    pub fn go_on(&mut self) {
        if matches!(self.state, State::Stalled | State::Parked | State::Waiting) {
            (self.state, self.since, self.first_request) = (State::Running, Instant::now(), None);
        }
    }

    pub fn end(&mut self, end: End) {
        if let Some(kill) = self.kill.take() {
            self.state = State::Dying(end);
            // If nobody listens, the worker has just ended by itself.
            let _ = kill.send(());
        }
    }
}
