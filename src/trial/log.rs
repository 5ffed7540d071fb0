//! The history as it is written, and its fold.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::sync::watch;

use crate::check::Fold;
use crate::check::history::{Event, EventKind};
use crate::spec::scenario::Case;
use crate::support::limits;

pub struct Log<'a> {
    pub events: Vec<Event>,
    /// The events so far, as the checker reads them.
    pub fold: Fold<'a>,
    /// By worker, the job that it was last given. That of the controller is the one that its step is for.
    attending: HashMap<Option<usize>, String>,
    /// About how much memory they take.
    weight: Weight,
    /// For whoever watches: the last event in words, and the last worker that had one.
    pub latest: watch::Sender<(String, Option<usize>)>,
    began: Instant,
    /// The time after jumps that no event has followed yet.
    jumped_to: Option<u64>,
    /// The time as the history has it.
    now: u64,
}

/// With which another trial's log can go on.
pub struct SavedLog {
    events: Vec<Event>,
    attending: HashMap<Option<usize>, String>,
    pub weight: usize,
    run: Duration,
    jumped_to: Option<u64>,
    now: u64,
}

/// The bytes of the JSON that is written to it, and a fixed cost for each item of a list or an object.
struct Weight(usize);

impl io::Write for Weight {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.0 += if matches!(piece, b"," | b"[" | b"{") { size_of::<serde_json::Value>() } else { piece.len() };
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> Log<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self {
            events: Vec::new(),
            fold: Fold::new(case),
            attending: HashMap::new(),
            weight: Weight(0),
            latest: watch::Sender::default(),
            began: Instant::now(),
            jumped_to: None,
            now: 0,
        }
    }

    pub fn save(&self) -> SavedLog {
        let Self { events, attending, weight, began, jumped_to, now, fold: _, latest: _ } = self;
        let (events, attending) = (events.clone(), attending.clone());
        SavedLog { events, attending, weight: weight.0, run: began.elapsed(), jumped_to: *jumped_to, now: *now }
    }

    /// Its own events so far must be the first of the saved ones.
    pub fn restore(&mut self, saved: &SavedLog) {
        saved.events[self.events.len()..].iter().for_each(|event| self.fold.apply(event));
        (self.events, self.attending) = (saved.events.clone(), saved.attending.clone());
        (self.weight, self.began) = (Weight(saved.weight), Instant::now() - saved.run);
        (self.jumped_to, self.now) = (saved.jumped_to, saved.now);
    }

    /// Jumps between two events make one event.
    pub fn clock(&mut self, now: u64) {
        self.jumped_to = Some(now);
    }

    /// From now on, events of this worker or of the controller are for this job, unless they show another.
    pub fn attend(&mut self, worker: Option<usize>, job: &str) {
        self.attending.insert(worker, job.to_owned());
    }

    /// `worker` is an index from 0; events count workers from 1.
    pub fn push(&mut self, worker: Option<usize>, boundary: Option<String>, what: EventKind) {
        match (self.jumped_to.take(), &what) {
            (_, EventKind::Begin { now, .. } | EventKind::Clock { now }) => self.now = *now,
            (Some(now), _) if now != self.now => self.controller(EventKind::Clock { now }),
            _ => {}
        }
        let (seq, ms) = (self.events.len() + 1, self.began.elapsed().as_millis() as u64);
        // Counting cannot fail.
        let _ = serde_json::to_writer(&mut self.weight, &what);
        let job = self.attending.get(&worker).cloned().unwrap_or_default();
        let mut event = Event { seq, ms, worker: worker.map(|index| index + 1), boundary, job, what };
        self.fold.job_shown_by(&event).into_iter().for_each(|job| job.clone_into(&mut event.job));
        self.fold.apply(&event);
        self.events.push(event);
        let words = |event: &Event| format!("{} {}", event.actor(), event.describe());
        let event = &self.events[seq - 1];
        // The event may hold a credential, which is not known as one yet.
        tracing::debug!(
            at = event.boundary,
            "event {seq}, {}: {}",
            event.actor(),
            serde_json::json!(event.what)["kind"]
        );
        if !self.latest.is_closed() {
            self.latest.send_modify(|latest| *latest = (words(event), worker.or(latest.1)));
        }
    }

    /// A small request can put a large reply in the history, so the requests' limit does not bound it.
    pub fn ensure_room(&self) -> anyhow::Result<()> {
        ensure!(self.events.len() < limits::EVENTS, "more events than the limit of {}", limits::EVENTS);
        let fits = self.weight.0 <= limits::HISTORY;
        ensure!(fits, "more bytes in requests and replies than the limit of {} MiB", limits::HISTORY >> 20);
        Ok(())
    }

    pub fn controller(&mut self, what: EventKind) {
        self.push(None, None, what);
    }

    pub fn worker(&mut self, worker: usize, what: EventKind) {
        self.push(Some(worker), None, what);
    }

    pub fn trouble(&mut self, worker: Option<usize>, message: String) {
        self.push(worker, None, EventKind::Trouble { message });
    }

    /// Whether nothing but commits has happened since the clock last jumped.
    pub fn is_unprompted(&self) -> bool {
        let last = self.events.iter().rfind(|event| !matches!(event.what, EventKind::Commit { .. }));
        self.jumped_to.is_some() || last.is_some_and(|event| matches!(event.what, EventKind::Clock { .. }))
    }

    pub fn has(&self, test: impl Fn(&EventKind) -> bool) -> bool {
        self.events.iter().any(|event| test(&event.what))
    }
}
