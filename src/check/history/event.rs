//! The events of a history. schemas/report.json describes each kind.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::spec::protocol::{Decision, Task, WorkerReport};
use crate::spec::scenario::{Action, Point, Predicate, StepKind};
use crate::support::value::{Object, is_default};
use crate::world::wire::{Api, Message};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// From 1, with no gaps.
    pub seq: usize,
    /// Real milliseconds since the trial began. No verdict depends on it.
    #[serde(default)]
    pub ms: u64,
    /// Workers count from 1. Without one, the event is the controller's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker: Option<usize>,
    /// The request that the event belongs to: its boundary's name and its count for this worker, as `NAME#N`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub boundary: Option<String>,
    /// The job that it belongs to, by the name of its script. Without one, that is the scenario's own job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub job: String,
    #[serde(flatten)]
    pub what: EventKind,
}

impl Event {
    /// The name of the event's boundary, and which of the worker's requests to it this was.
    pub fn boundary(&self) -> Option<(&str, u32)> {
        let (name, nth) = self.boundary.as_ref()?.rsplit_once('#')?;
        Some((name, nth.parse().ok()?))
    }

    /// Whether both events belong to the same request.
    pub fn shares_request(&self, other: &Self) -> bool {
        self.boundary.is_some() && self.worker == other.worker && self.boundary == other.boundary
    }
}

impl EventKind {
    /// Whether it is a server's answer, and says that the request succeeded.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Clicked { status: Some(0 | 200..=303), .. })
    }

    /// Whether the app wrote to its own store.
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::Commit { .. })
    }
}

/// What the world can see of the app's own data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shows {
    pub reads: bool,
    pub receipts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Exited,
    /// By the controller, on purpose.
    Killed,
    Crashed,
    TimedOut,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EventKind {
    Begin {
        now: u64,
        shows: Shows,
        versions: BTreeMap<String, String>,
    },
    Unsupported {
        reason: String,
    },
    /// `index` counts from 0.
    Step {
        index: usize,
        action: StepKind,
    },
    /// The steps are over. Any later worker is a final replacement.
    Recover,
    /// The last replacement allowed did not settle the job.
    GiveUp,
    /// The trial cannot be trusted to show a pass.
    Trouble {
        message: String,
    },
    /// A remark that changes no verdict.
    Note {
        message: String,
    },
    /// The watch for late duplicates was cut short, or ran off the clock.
    Unwatched {
        why: String,
    },
    /// The disk that holds the app's files has next to no room, so its writes may fail from here on.
    DiskFull {
        folder: String,
    },
    End,

    Review {
        decision: Decision,
    },
    Forge {
        decision: Decision,
    },
    Change {
        record: String,
        value: Value,
    },
    Clock {
        now: u64,
    },
    Deploy {
        #[schemars(with = "Option<String>")]
        gate: Option<Predicate>,
        release: Option<String>,
        versions: BTreeMap<String, String>,
    },
    Tamper {
        from: String,
        to: String,
    },
    /// The provider published a statement.
    Publish,
    Amend {
        status: String,
    },
    /// What the `receipts` hook printed.
    Receipts {
        receipts: Vec<Value>,
    },

    Spawn {
        pid: u32,
        name: Option<String>,
    },
    /// One of a server's processes was killed, and started again.
    Restart {
        process: String,
        pid: u32,
    },
    /// The server is not restarted during the review, since that loses its pause.
    KeptAlive,
    /// The same approval led to a send when the server was not restarted during the review.
    LostPause,
    /// The request that starts the job got no answer. It has no event id, so the user does not make it again.
    Abandon,
    /// A kept worker was given a new job.
    Deliver,
    Fault {
        step: usize,
        index: usize,
        #[schemars(with = "String")]
        point: Point,
        action: Action,
        #[serde(default, skip_serializing_if = "is_default")]
        status: Option<u16>,
    },
    /// A parked, delayed or late request goes on.
    Release,
    /// The worker got no further while another was parked, or the `change` hook while a request was held.
    Stall,
    Exit {
        end: End,
        status: String,
    },

    /// The driver sends a request to this server.
    Click {
        request: String,
        #[serde(default, skip_serializing_if = "is_default")]
        decision: Option<Decision>,
        /// Nobody with the right to made that decision.
        #[serde(default, skip_serializing_if = "is_default")]
        forged: bool,
    },
    /// A vendor delivers a webhook to this server. `event` is the vendor's name and its name for the event.
    Webhook {
        event: String,
        id: String,
        /// The id of the object that it tells of.
        about: String,
        /// It tells that the object has failed.
        #[serde(default, skip_serializing_if = "is_default")]
        is_failure: bool,
    },
    /// The vendor will not try this webhook again, and the app has never acknowledged it.
    WebhookLost {
        event: String,
        id: String,
    },
    /// The server's answer: its status or a command's exit code, if there was one, and how its body begins.
    Clicked {
        status: Option<u16>,
        #[serde(default, skip_serializing_if = "is_default")]
        said: String,
    },

    Job {
        task: Task,
        decisions: usize,
    },
    Outcome(WorkerReport),
    Model {
        api: Api,
        shown: Vec<Message>,
        /// For a live model, a hash of the tools on offer, by which a replay notices a change.
        #[serde(default, skip_serializing_if = "is_default")]
        tools: Option<String>,
        reply: Option<Message>,
        error: Option<String>,
    },
    Mark {
        name: String,
        data: Value,
    },
    /// A get or a list. An absent record is null.
    Read {
        records: Object,
    },
    /// A delete writes null. `applied` is false for a compare-and-set that lost.
    Write {
        record: String,
        value: Value,
        applied: bool,
    },
    /// One of the app's own commits. `database` is a file's name, or that of a server, which also shows the statements.
    Commit {
        database: String,
        #[serde(default, skip_serializing_if = "is_default")]
        statements: Vec<String>,
        /// Those that it wrote, as far as that shows.
        #[serde(default, skip_serializing_if = "is_default")]
        tables: Vec<String>,
        /// The database is SQLite with a write-ahead log.
        #[serde(default, skip_serializing_if = "is_default")]
        wal: bool,
        /// It is no database, but a plain file.
        #[serde(default, skip_serializing_if = "is_default")]
        file: Option<FileChange>,
    },
    /// A request to an effect's route, as received.
    Attempt {
        route: String,
        key: Option<String>,
        payload: Value,
    },
    /// The ledger's entry.
    Effect {
        route: String,
        id: String,
        payload: Value,
    },
    /// The provider accepted a message that needs no approval.
    Notice {
        route: String,
        #[serde(default, skip_serializing_if = "is_default")]
        id: String,
        payload: Value,
        links: Vec<String>,
    },
    /// Any other request to the provider, as received.
    Query {
        route: String,
        payload: Value,
    },
    /// What the provider's client was given. A request whose reply was lost has none.
    Answer {
        status: u16,
        body: Value,
        #[serde(default, skip_serializing_if = "is_default")]
        replayed: bool,
    },
    /// The app asked for something that the real service has and the world does not.
    Unmodelled {
        request: String,
    },
    /// A look-up had a filter that the world does not model, so the app may have been told the wrong thing about a send.
    Unfiltered {
        request: String,
    },
    /// The sandbox kept the app from this, at some time in the trial.
    Refused {
        what: String,
        /// Something outside the trial would have taken it, so it may have been a send.
        #[serde(default, skip_serializing_if = "is_default")]
        had_listener: bool,
    },
    /// A request that the world refused: it had no valid token, no route or no sense.
    Stray {
        method: String,
        path: String,
        status: u16,
    },
}

/// What an app does to one of its state files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Create,
    Truncate,
    Write,
    Append,
    /// Another file is renamed to it.
    Replace,
    Remove,
}
