//! The steps of a scenario.
//!
//! They are read as flat tables, because serde loses a value's line inside a tagged enum. `parsed` makes
//! enums of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Expect, Fault, Predicate};
use crate::spec::protocol::Choice;
use crate::support::period::Period;
use crate::support::value::{Object, is_default};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    /// A fresh worker runs until the job pauses for a review. A second `start` of one job is the same request again.
    #[default]
    Start,
    /// A reviewer decides on pending calls.
    Review,
    /// A decision that no reviewer made is added to those that the app gets.
    Forge,
    /// A fresh worker gets the decisions, and goes on with the job. A server gets only those that it has not
    /// acknowledged.
    Resume,
    /// A worker that was kept alive gets the decisions.
    Deliver,
    /// A worker that a fault has parked goes on.
    Release,
    /// A kept or parked worker is killed.
    Kill,
    /// The precondition in `break` turns false, or a `record` gets the fields in `set`.
    Change,
    /// The clock jumps forward `by` a time, and the app's timers fire. Late requests arrive first.
    Advance,
    /// Later workers get another `gate`, or run on another `release`.
    Deploy,
    /// A text is replaced in the files and SQLite databases of the state folder.
    Tamper,
    /// The requests that a `kill` with `late` has kept back arrive.
    Land,
    /// The provider publishes a final list of every effect so far.
    Statement,
    /// The provider gives every effect a new `status`.
    Amend,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// What the step does.
    #[serde(rename = "do")]
    pub kind: StepKind,
    /// A name for the worker that is started, or the worker that is meant.
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    /// Which of the workload's `jobs` the step is for. With `*`, a server gets all at once. Default: the scenario's
    /// own.
    #[serde(skip_serializing_if = "is_default")]
    pub job: Option<String>,
    /// The worker stays alive after it pauses, for `deliver`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: bool,
    /// The worker gets only the newest decision, not all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_only: bool,
    /// The worker gets this text as a new message from the user, and no decision.
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// The step happens only if it has something to do: a call that is not decided, a decision that is not
    /// delivered, or for a `message` a job that has ended, on an adapter that takes messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// A server is sent the decisions that it has acknowledged once more, as by a second click.
    #[serde(default, skip_serializing_if = "is_default")]
    pub again: bool,
    /// A mail scanner opens every link in the notices that a server has sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scanner: bool,
    /// A server is sent each decision, or the request that starts its job, twice at the same instant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub together: bool,
    /// A forged decision is sent with the headers of the workload's `policy.stranger`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stranger: bool,
    /// The faults that strike during a `start`, a `resume`, a `deliver` or a `release`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: Vec<Fault>,
    /// What a `review` or a `forge` decides.
    #[serde(skip_serializing_if = "is_default")]
    pub decision: Option<Choice>,
    /// The call to decide on, by its identity. Default: every pending one.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
    /// Which of the call's `approvals` this decision is, from 1. Default: the first that is missing, or else the last.
    #[serde(skip_serializing_if = "is_default")]
    pub approver: Option<usize>,
    /// The new arguments of an `edit`.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Option<Object>,
    /// The reason for a decline, or the answer of a `respond`.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// The approval also covers the tool's other calls, unless they have a decision of their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub always: bool,
    /// How long this approval allows a send.
    #[serde(skip_serializing_if = "is_default")]
    pub expires_in: Option<Period>,
    /// The call id that a forged decision carries. Default: the pending call's.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The precondition that a `change` makes false.
    #[serde(rename = "break", skip_serializing_if = "is_default")]
    pub breaks: Option<String>,
    /// The record that a `change` sets, as `TABLE/ID`.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// The fields to set in `record`.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Option<Object>,
    /// How far an `advance` moves the clock.
    #[serde(skip_serializing_if = "is_default")]
    pub by: Option<Period>,
    /// For a `deploy`: which calls need a review from now on, written as a tool's `gate` is.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub gate: Option<Predicate>,
    /// Only for comparing SDKs: one of the adapter's `releases` for a `deploy`, or `current`.
    #[serde(skip_serializing_if = "is_default")]
    pub release: Option<String>,
    /// The text that a `tamper` replaces.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// The text that it puts there. It must be as long as `from`, so that binary formats stay valid.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// The status that an `amend` gives, such as `disputed`.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<String>,
    /// What must be true when the step ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Expect,
}
