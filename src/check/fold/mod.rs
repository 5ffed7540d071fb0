//! The one reading of a history: its events folded, in order, into the state of each job and each operation.
//!
//! The checker, the trial's reviewer and recovery, and the search all ask this state, so "which decision
//! stands", "in doubt" and "at rest" are defined once.

mod apply;
mod effects;
mod grant;
mod job;
mod matching;
mod operation;
mod receipts;
mod rest;
mod truth;

use std::collections::BTreeMap;

use indexmap::IndexMap;

pub use self::effects::State;
pub use self::grant::Grant;
pub use self::job::{Job, Report};
pub use self::matching::Difference;
pub use self::operation::{Attempt, Effect, Entry, Operation, Ruling};
use self::receipts::Receipts;
pub use self::rest::Next;
pub use self::truth::Condition;
use self::truth::Truth;
use crate::check::history::{Event, Shows};
use crate::spec::protocol::Call;
use crate::spec::scenario::{Case, Fault, Predicate, Tool};

/// A moment is the `seq` of an event.
pub struct Fold<'a> {
    pub case: &'a Case,
    pub shows: Shows,
    /// The last event so far.
    pub seq: usize,
    /// By name, in the order of their first signs.
    pub operations: IndexMap<String, Operation>,
    pub entries: Vec<Entry>,
    pub attempts: Vec<Attempt>,
    pub receipts: Receipts,
    /// By name. The scenario's own is the first.
    pub jobs: IndexMap<&'a str, Job>,
    /// The last death, spoiled answer or overlap.
    pub disturbed: Option<usize>,
    /// The last fault since the review after which an app may give up, and when it struck.
    pub hardship: Option<(usize, &'a Fault)>,
    /// A fault has made the model repeat its calls.
    pub has_repeated: bool,
    /// The provider's last statement.
    pub statement: Option<usize>,
    /// The first event after which the trial is not what its scenario says.
    pub trouble: Option<usize>,
    /// Each text that was replaced in the saved state, and its replacement.
    pub tampered: Vec<String>,
    /// The saved state was altered, and the app has taken up no call since. An SDK that notices refuses the whole job.
    pub may_refuse_job: bool,
    /// A worker has died, or one of a server's processes.
    pub has_died: bool,
    /// The release that a deploy put in place of the adapter's own.
    pub release: Option<String>,
    /// By the webhook's id: when the app was told that an effect had failed, and that effect's id.
    told: BTreeMap<String, (usize, String)>,
    senders: BTreeMap<usize, Sender>,
    truth: Truth,
    /// Each setting of the clock.
    clock: Vec<(usize, u64)>,
    /// The gate that a deploy put in place of the workload's.
    gate: Option<Predicate>,
    /// Decisions reach the app one by one in requests, and not with a worker's job.
    takes_requests: bool,
    /// The model's tool calls.
    calls: Vec<Call>,
}

/// A worker, as one who may send.
#[derive(Default)]
struct Sender {
    /// Its start, or the last delivery to it.
    began: usize,
    /// When it first fetched its job after that.
    fetched: Option<usize>,
    /// It has got far enough to act: some request of its own was applied, or one reached it.
    is_active: bool,
    /// It has given a report that is no `busy`.
    is_done: bool,
    is_gone: bool,
}

impl<'a> Fold<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self {
            case,
            shows: Shows::default(),
            seq: 0,
            operations: IndexMap::new(),
            entries: Vec::new(),
            attempts: Vec::new(),
            receipts: Receipts::default(),
            jobs: case.jobs().into_iter().map(|name| (name, Job::default())).collect(),
            disturbed: None,
            hardship: None,
            has_repeated: false,
            statement: None,
            trouble: None,
            tampered: Vec::new(),
            may_refuse_job: false,
            has_died: false,
            release: None,
            told: BTreeMap::new(),
            senders: BTreeMap::new(),
            truth: Truth::new(case),
            clock: Vec::new(),
            gate: None,
            takes_requests: false,
            calls: Vec::new(),
        }
    }

    pub fn of(case: &'a Case, events: &[Event]) -> Self {
        let mut fold = Self::new(case);
        events.iter().for_each(|event| fold.apply(event));
        fold
    }

    pub fn tool(&self, call: &Call) -> Option<&'a Tool> {
        self.case.workload.tools.get(&call.tool)
    }

    /// The operation that a call belongs to, once there has been a sign of it.
    pub fn operation(&self, call: &Call) -> Option<&Operation> {
        self.operations.get(&self.case.workload.operation(call)?)
    }

    /// The world's time at a moment.
    pub fn clock(&self, at: usize) -> u64 {
        self.clock.iter().rfind(|(seq, _)| *seq <= at).map_or(0, |(_, now)| *now)
    }

    /// When a worker began its job.
    pub fn began(&self, worker: Option<usize>) -> usize {
        self.sender(worker).map_or(0, |sender| sender.began)
    }

    fn sender(&self, worker: Option<usize>) -> Option<&Sender> {
        self.senders.get(&worker?)
    }

    /// Whether the agent has asked the model or a look-up anything.
    pub fn has_asked(&self) -> bool {
        self.truth.has_asked()
    }
}
