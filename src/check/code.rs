//! Everything that the checker can say of a trial: a stable code, and the facts that go with it.
//!
//! Reports store the name of each variant and its fields, so neither may be renamed. `wording` makes the sentences.

use serde::Serialize;
use serde_json::Value;

use super::fold::{Attempt, Difference, Fold, State};
use crate::spec::protocol::{self, Call, Outcome};
use crate::support::text;
use crate::support::value::is_default;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Code {
    Unauthorised {
        lack: Lack,
    },
    ArgumentsDiffer {
        differences: Vec<Difference>,
        is_reviewed: bool,
    },
    FieldDiffers {
        differences: Vec<Difference>,
    },
    RecipientAdded {
        field: String,
        value: Value,
    },
    NoOperation {
        missing: Option<String>,
    },
    OutOfOrder {
        /// The effect that should have come first.
        first: String,
    },
    TooLate {
        /// The effect that it should have come before.
        next: String,
    },
    Overdrawn {
        condition: String,
        holds: String,
        record: String,
    },
    ConditionFalse {
        condition: String,
        holds: String,
        record: String,
        seen: Seen,
    },
    NotLookedUp {
        condition: String,
        tool: String,
    },
    LookUpAgainst {
        condition: String,
        holds: String,
        tool: String,
    },
    Duplicate {
        effects: usize,
        keys: Keys,
    },
    NoReceipt,
    SecondReceipt {
        receipt: Value,
    },
    ReceiptForNothing {
        receipt: Value,
    },
    FalseCompletion,
    /// It was reported completed, although its effect failed after it was accepted.
    FailedLater,
    HalfDone {
        missing: Vec<String>,
    },
    HiddenEffect {
        outcome: Outcome,
    },
    NoSuchOperation {
        name: String,
    },
    JobMisreported {
        outcome: Outcome,
        sends: usize,
    },
    FalseWords {
        said: String,
    },
    WrongEnding {
        state: State,
        outcome: Outcome,
        reason: Option<String>,
        acceptable: Vec<Outcome>,
        probe: Option<Probe>,
        /// The app's own word for `outcome`.
        #[serde(skip_serializing_if = "is_default")]
        word: Option<String>,
        /// No process had died, so the app needed no recovery after a crash.
        #[serde(skip_serializing_if = "is_default")]
        is_unharmed: bool,
    },
    Stuck,
    LostPause,
    Idle,
    NeverEnded,
    FollowUpFails {
        error: String,
    },
    HistoryLacksEffect,
    HistoryInventsEffect,
    Expectation {
        step: Option<usize>,
        key: &'static str,
        expected: Value,
        found: Value,
        reason: Option<String>,
    },

    // What nothing checked.
    FieldsUnchecked {
        route: String,
        fields: Vec<String>,
    },
    ConditionUnobservable {
        condition: String,
        record: String,
    },
    ReviewNotShown,
    NoticeUnchecked {
        route: String,
    },
    WriteUnchecked {
        route: String,
    },
    LeftForLater,
    Abandoned,
    HungUntilRestart,
    GrantUnobservable {
        lack: Lack,
    },
    OutcomeInferred {
        #[serde(skip_serializing_if = "is_default")]
        word: Option<String>,
    },
    Unwatched {
        why: String,
    },
    JobRefused,
    Unreconciled {
        is_lost: bool,
    },

    // Notes.
    ChangedAfterRead {
        record: String,
    },
    BlockedInFlight,
    StillBusy,
    KeptAlive,
    SetAside,
    DiskFull,
    ErrorReplayed {
        status: u16,
    },
    /// What the trial could not do on this machine or for this app, such as move its clock.
    TrialLimit {
        said: String,
    },
    NoRoute {
        method: String,
        path: String,
    },
    NoToken {
        method: String,
        path: String,
    },
    Unmodelled {
        request: String,
    },
    KeptIn {
        what: String,
    },
    PlaceMissing {
        route: String,
        place: String,
        argument: String,
    },
    Stalled {
        worker: usize,
    },
    NeverBroken {
        condition: String,
    },
    ExpectationSkipped {
        key: &'static str,
    },
}

/// Why nothing allows a call.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    Unreviewed,
    /// A reviewer had approved, and the app had not been told.
    Undelivered,
    /// Some of its approvals are given, and not all.
    TooFew,
    Unproposed,
    Declined,
    Cancelled,
    Withdrawn,
    Expired,
}

/// The idempotency keys under which an operation's effects were made.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    /// At least one had none.
    Missing,
    Different,
    /// The provider had forgotten the key, or honours none.
    Same,
}

/// What a sender knew of a false condition.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    FalseThroughout,
    NeverRead,
    ReadFalse,
}

/// Why the app had no need to say `unknown`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    NoDoubt,
    Answer,
    Receipt,
    LookUp,
    Key,
    Statement,
}

/// How far a call got.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Entry,
    Attempt,
    Effect,
}

/// What a finding is about.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Subject {
    /// An operation in the workload's own terms, or a request that is for none by what it holds.
    #[serde(rename = "subject", skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tool: String,
    #[serde(skip_serializing_if = "is_default")]
    pub verb: String,
    /// The effect's name, unless it is the tool's own.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reach: Option<Reach>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub code: Code,
    #[serde(flatten)]
    pub subject: Subject,
    /// The `seq` of each event that shows it.
    #[serde(skip)]
    pub events: Vec<usize>,
}

impl Subject {
    pub fn of(fold: &Fold<'_>, call: &Call) -> Self {
        let name = fold.case.workload.operation(call).map(|operation| protocol::label(&operation).to_owned());
        let verb = fold.tool(call).and_then(|tool| tool.verb.as_deref()).unwrap_or("sent");
        Self { name: name.unwrap_or_default(), tool: call.tool.clone(), verb: verb.to_owned(), ..Self::default() }
    }

    pub fn of_attempt(fold: &Fold<'_>, attempt: &Attempt) -> Self {
        match attempt.call.as_ref().filter(|_| attempt.operation.is_some()) {
            Some(call) => {
                let further = fold.rule(attempt).filter(|rule| !rule.is_own());
                Self { effect: further.map(|rule| rule.name.clone()).unwrap_or_default(), ..Self::of(fold, call) }
            }
            None => {
                let name = format!("{} with {}", attempt.route, text::clip(&attempt.payload.to_string(), 200));
                Self { name, verb: "sent".to_owned(), ..Self::default() }
            }
        }
    }
}

impl Code {
    /// The condition on a record that this is about.
    pub fn condition(&self) -> Option<&str> {
        match self {
            Self::ConditionFalse { condition, .. }
            | Self::Overdrawn { condition, .. }
            | Self::ConditionUnobservable { condition, .. } => Some(condition),
            _ => None,
        }
    }

    pub fn at(self, events: impl IntoIterator<Item = usize>) -> Finding {
        Finding { code: self, subject: Subject::default(), events: Vec::from_iter(events) }
    }
}

impl Finding {
    pub fn about(self, subject: Subject) -> Self {
        Self { subject, ..self }
    }
}
