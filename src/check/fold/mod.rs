//! The one reading of a history: its events folded, in order, into the state of each operation.
//!
//! The checker, the trial's reviewer and recovery, and the search all ask this state, so "which decision
//! stands", "in doubt" and "at rest" are defined once.

mod apply;
mod grant;
mod operation;
mod receipts;
mod rest;
mod truth;

use std::collections::BTreeMap;

use indexmap::IndexMap;

pub use self::grant::Grant;
pub use self::operation::{Attempt, Effect, Entry, Operation, Ruling};
use self::receipts::Receipts;
pub use self::rest::Next;
pub use self::truth::Condition;
use self::truth::Truth;
use crate::check::history::{Event, Shows};
use crate::spec::protocol::{Call, Pending, WorkerReport};
use crate::spec::scenario::{Case, Predicate, Tool};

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
    /// The last report, unless a later worker was started and has given none.
    pub report: Option<Report>,
    /// The last death, spoiled answer or overlap.
    pub disturbed: Option<usize>,
    /// The provider's last statement.
    pub statement: Option<usize>,
    /// The first event after which the trial is not what its scenario says.
    pub trouble: Option<usize>,
    /// Some worker has reported a pause.
    pub has_paused: bool,
    /// The first of an unbroken run of `ended` reports, and when its worker began.
    pub ended: Option<(usize, usize)>,
    /// Each text that was replaced in the saved state, and its replacement.
    pub tampered: Vec<String>,
    /// The saved state was altered, and the app has taken up no call since. An SDK that notices refuses the whole job.
    pub may_refuse_job: bool,
    /// A worker has died, or one of a server's processes.
    pub has_died: bool,
    /// The release that a deploy put in place of the adapter's own.
    pub release: Option<String>,
    senders: BTreeMap<usize, Sender>,
    truth: Truth,
    /// Each setting of the clock.
    clock: Vec<(usize, u64)>,
    /// The gate that a deploy put in place of the workload's.
    gate: Option<Predicate>,
    /// The app is a server, which has a decision only once the driver has sent it.
    is_driven: bool,
    /// The model's tool calls.
    calls: Vec<Call>,
    /// The calls that the app last showed for review.
    shown: Vec<Pending>,
    /// The worker that began last, and whether anything has happened behind its back since.
    latest: Option<(usize, bool)>,
    /// Workers that the final recovery has started, once it has begun.
    replacements: Option<usize>,
}

#[derive(Clone)]
pub struct Report {
    pub seq: usize,
    pub worker: Option<usize>,
    pub account: WorkerReport,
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
            report: None,
            disturbed: None,
            statement: None,
            trouble: None,
            has_paused: false,
            ended: None,
            tampered: Vec::new(),
            may_refuse_job: false,
            has_died: false,
            release: None,
            senders: BTreeMap::new(),
            truth: Truth::new(case),
            clock: Vec::new(),
            gate: None,
            is_driven: false,
            calls: Vec::new(),
            shown: Vec::new(),
            latest: None,
            replacements: None,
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

    pub fn attempts_of<'f>(&'f self, operation: &'f Operation) -> impl DoubleEndedIterator<Item = &'f Attempt> {
        self.attempts.iter().filter(|attempt| attempt.operation.as_ref() == Some(&operation.name))
    }

    pub fn effects_of<'f>(&'f self, operation: &'f Operation) -> impl Iterator<Item = &'f Effect> {
        self.attempts_of(operation).filter_map(|attempt| attempt.effect.as_ref())
    }

    pub fn is_applied(&self, operation: &Operation) -> bool {
        self.effects_of(operation).next().is_some()
    }

    /// The ledger: each effect with its attempt, in the order of acceptance.
    pub fn effects(&self) -> Vec<(&Effect, &Attempt)> {
        let mut all =
            Vec::from_iter(self.attempts.iter().filter_map(|attempt| Some((attempt.effect.as_ref()?, attempt))));
        all.sort_by_key(|(effect, _)| effect.seq);
        all
    }

    /// How many effects an operation may have.
    pub fn allowance(&self, operation: &Operation) -> usize {
        self.tool(&operation.call).and_then(|tool| tool.effects).unwrap_or(1)
    }

    /// Whether the agent has asked the model or a look-up anything.
    pub fn has_asked(&self) -> bool {
        self.truth.has_asked()
    }
}
