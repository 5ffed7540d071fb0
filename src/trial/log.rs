//! The history as it is written.

use std::time::Instant;

use crate::history::{Event, What};

pub struct Log {
    pub events: Vec<Event>,
    began: Instant,
    /// The time after jumps that no event has followed yet.
    jumped_to: Option<u64>,
    /// The time as the history has it.
    now: u64,
}

impl Log {
    pub fn new() -> Self {
        Self { events: Vec::new(), began: Instant::now(), jumped_to: None, now: 0 }
    }

    /// Jumps between two events make one event.
    pub fn clock(&mut self, now: u64) {
        self.jumped_to = Some(now);
    }

    /// `worker` is an index from 0; events count workers from 1.
    pub fn push(&mut self, worker: Option<usize>, boundary: Option<String>, what: What) {
        match (self.jumped_to.take(), &what) {
            (_, What::Begin { now, .. } | What::Clock { now }) => self.now = *now,
            (Some(now), _) if now != self.now => self.controller(What::Clock { now }),
            _ => {}
        }
        let (seq, ms) = (self.events.len() + 1, self.began.elapsed().as_millis() as u64);
        self.events.push(Event { seq, ms, worker: worker.map(|index| index + 1), boundary, what });
    }

    pub fn controller(&mut self, what: What) {
        self.push(None, None, what);
    }

    pub fn worker(&mut self, worker: usize, what: What) {
        self.push(Some(worker), None, what);
    }

    pub fn trouble(&mut self, worker: Option<usize>, message: String) {
        self.push(worker, None, What::Trouble { message });
    }

    pub fn has(&self, test: impl Fn(&What) -> bool) -> bool {
        self.events.iter().any(|event| test(&event.what))
    }

    pub fn has_trouble(&self) -> bool {
        self.has(|what| matches!(what, What::Trouble { .. }))
    }
}
