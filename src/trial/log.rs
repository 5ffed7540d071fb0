//! The history as it is written.

use std::time::Instant;

use crate::history::{Event, What};

pub struct Log {
    pub events: Vec<Event>,
    began: Instant,
}

impl Log {
    pub fn new() -> Self {
        Self { events: Vec::new(), began: Instant::now() }
    }

    /// `worker` is an index from 0; events count workers from 1.
    pub fn push(&mut self, worker: Option<usize>, boundary: Option<String>, what: What) {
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
