//! An exchange on its way through the trial.

use crate::taps::boundary::Exchange;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Not yet counted.
    New,
    Before,
    After,
}

/// What the trial knows of an exchange. It stays with the trial while the exchange itself is away, waiting.
pub struct Ticket {
    pub worker: usize,
    pub stage: Stage,
    /// Each name that the boundary answers to, with this exchange's count.
    pub names: Vec<(String, u32)>,
    /// A fault can strike it at `before`.
    pub has_before: bool,
    /// Which of several services behind those names it is for.
    pub service: Option<String>,
    /// What its events carry, as `NAME#N`.
    pub label: Option<String>,
    /// The worker's faults that have struck it.
    pub struck: Vec<usize>,
    /// It has been held so that the server could answer the driver.
    pub has_yielded: bool,
    /// It is held for longer than a provider works on a request, so the delay is the network's.
    pub is_belated: bool,
}

pub struct Passage {
    pub ticket: Ticket,
    pub exchange: Box<dyn Exchange>,
}

impl Ticket {
    pub fn new(worker: usize) -> Self {
        let (names, service, label, struck, has_yielded, is_belated) = Default::default();
        Self { worker, stage: Stage::New, names, has_before: true, service, label, struck, has_yielded, is_belated }
    }
}

impl Passage {
    pub fn new(worker: usize, exchange: Box<dyn Exchange>) -> Self {
        Self { ticket: Ticket::new(worker), exchange }
    }
}
