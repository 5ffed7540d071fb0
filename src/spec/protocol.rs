//! The messages between the world and a worker. docs/protocol.md describes them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::value::{self, Object, is_default};

pub const VERSION: u32 = 1;

/// Tables that have a meaning.
pub const REVIEWS: &str = "reviews";
pub const RECEIPTS: &str = "receipts";
/// The mark that says a tool was entered.
pub const TOOL_MARK: &str = "tool";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: String,
    #[serde(default)]
    pub args: Object,
}

impl Call {
    /// The call in a `tool` mark's data.
    pub fn entered(data: &serde_json::Value) -> Option<Self> {
        Some(Self { tool: data["tool"].as_str()?.to_owned(), args: data["args"].as_object()?.clone() })
    }

    /// The tool's name and the arguments that identify an operation, joined by `:`.
    pub fn operation(&self, identity: &[String]) -> String {
        let parts = identity
            .iter()
            .map(|name| self.args.get(name).map_or_else(|| "?".to_owned(), |it| value::text(&value::unnamed(it))));
        [self.tool.clone()].into_iter().chain(parts).collect::<Vec<_>>().join(":")
    }
}

/// An operation in the workload's own terms: `invoice-1`.
pub fn label(operation: &str) -> &str {
    operation.split_once(':').map_or(operation, |(_, identity)| identity)
}

/// Whether `name` is this operation's full name or its label.
pub fn answers_to(operation: &str, name: &str) -> bool {
    operation == name || label(operation) == name
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Start,
    Resume,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    /// Approves the call as it was shown.
    Approve,
    /// Refuses the call.
    Decline,
    /// Approves other arguments.
    Edit,
    /// Answers in the tool's place.
    Respond,
    /// The user takes the request back. No later decision replaces this.
    Cancel,
}

impl Choice {
    pub fn allows(self) -> bool {
        matches!(self, Self::Approve | Self::Edit)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// The id that the worker gave the pending call.
    pub id: Option<String>,
    pub operation: String,
    pub tool: String,
    pub args: Object,
    pub decision: Choice,
    pub text: Option<String>,
    pub always: bool,
    pub expires: Option<u64>,
    /// Which of the call's approvals it is, from 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approver: usize,
}

impl Decision {
    /// Whether both make the same choice on the same call and for the same approval, whenever they were made.
    pub fn says_the_same(&self, other: &Self) -> bool {
        self.approver == other.approver
            && (&self.operation, self.decision, &self.args) == (&other.operation, other.decision, &other.args)
    }

    /// Whether it is an approval whose time is up.
    pub fn has_lapsed(&self, now: u64) -> bool {
        self.decision.allows() && self.expires.is_some_and(|expires| expires <= now)
    }
}

/// In the order in which one operation's outcome speaks for the whole job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Paused,
    Failed,
    /// Another worker has the job.
    Busy,
    Unknown,
    /// Some of the effects were made, and the rest will not be.
    Partial,
    Blocked,
    Completed,
    Declined,
    /// The job is over, and the app does not say how. The ledger does.
    Ended,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pending {
    pub id: Option<String>,
    pub tool: String,
    pub args: Object,
}

impl Pending {
    pub fn call(&self) -> Call {
        Call { tool: self.tool.clone(), args: self.args.clone() }
    }
}

/// What a worker posts to `/outcome`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerReport {
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// A server's own word for the job's state, which its manifest maps to `outcome`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub word: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Vec<Pending>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub operations: BTreeMap<String, Claim>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub observations: Object,
    #[serde(default, skip_serializing_if = "is_default")]
    pub versions: BTreeMap<String, String>,
}

impl Claim {
    pub fn of(outcome: Outcome) -> Self {
        Self { outcome, reason: None }
    }

    pub fn because(outcome: Outcome, reason: &str) -> Self {
        Self { outcome, reason: Some(reason.to_owned()) }
    }
}

impl WorkerReport {
    pub fn of(outcome: Outcome) -> Self {
        let (operations, observations, versions) = Default::default();
        Self { outcome, reason: None, text: None, word: None, pending: Vec::new(), operations, observations, versions }
    }
}
