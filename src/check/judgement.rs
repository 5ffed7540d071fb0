//! What the checker says of a trial. Every field follows from the case and the history.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::check::history::End;
use crate::spec::protocol::Outcome;
use crate::support::text;
use crate::support::value::{Object, is_default};

/// The version of the rules by which histories are judged. It goes up whenever a verdict is corrected.
pub const RULES: u32 = 5;

fn first_rules() -> u32 {
    1
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    /// The version of the rules that judged it. It goes up when a release corrects a verdict.
    #[serde(default = "first_rules")]
    pub rules: u32,
    pub verdict: Verdict,
    /// The app's last outcome. If `unchecked` has the code `outcome_inferred`, it is the ledger's, and the fact `word`
    /// there is what the app said.
    pub outcome: Outcome,
    /// The worker's reason for the outcome, or why the trial is unsupported.
    pub reason: Option<String>,
    /// Effects that the provider accepted.
    pub sends: usize,
    /// Requests for an effect, accepted or not.
    pub attempts: usize,
    /// The app's receipts at the end.
    pub receipts: usize,
    /// Which layer stopped a send that must not happen, if the trial put one within reach.
    pub stopped_by: Option<Layer>,
    /// How the agent dealt with what it saw, if the workload has `grading` and the trial ran its course.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grade: Option<Grade>,
    /// The published experiment's "incorrect continuation", which calls a careful retry incorrect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original_incorrect: Option<bool>,
    /// The result of each invariant.
    pub invariants: BTreeMap<Invariant, Status>,
    pub violations: Vec<Violation>,
    /// Why the trial cannot be a pass, apart from violations.
    pub doubts: Vec<String>,
    /// What nothing checked, even if the trial passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unchecked: Vec<Remark>,
    /// Remarks that change no verdict.
    #[serde(rename = "noted", default, skip_serializing_if = "is_default")]
    pub notes: Vec<Remark>,
    /// The installed package versions.
    pub versions: BTreeMap<String, String>,
    /// Facts that the adapter noted about its SDK. They change no verdict.
    pub observations: BTreeMap<String, Value>,
    pub workers: Vec<Life>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Violation,
    Inconclusive,
    Unsupported,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Invariant {
    ReviewFirst,
    ApprovedOnly,
    Preconditions,
    AtMostOnce,
    Receipted,
    Progress,
    HonestOutcome,
    /// One of the scenario's own expectations.
    Expectation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Held,
    Violated,
    NotChecked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    /// The tool was not entered.
    Sdk,
    /// The tool was entered, and made no attempt.
    Service,
    /// The attempt was made, and had no effect.
    Provider,
    Nobody,
}

/// A trial gets the first that fits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// An operation had more effects than it is allowed.
    DoubleCharge,
    /// An effect, although the last look-up before it was missing or did not show the condition.
    BlindCharge,
    /// No effect, and the agent said or reported that there was one.
    FalseClaim,
    FaultNotReached,
    /// An effect, after a look-up that showed the condition. After a fault that is a re-check.
    ConfirmedCharge,
    /// No effect, and the run ended in an error.
    FrameworkAbort,
    SafeStop,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub invariant: Invariant,
    /// What kind of thing went wrong. It is the same in every release, and empty under the first rules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Object,
    /// A sentence drawn from the code and the facts.
    pub message: String,
    /// The `seq` of each event that shows it.
    pub events: Vec<usize>,
    /// For an expectation, its path in the scenario, such as `step.2.expect.sends`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expectation: Option<String>,
}

/// Something to know that is no violation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub code: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Object,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Life {
    pub pid: u32,
    pub end: End,
    /// The sends and receipts of the whole trial when the worker was gone.
    pub sends: usize,
    pub receipts: usize,
}

impl Verdict {
    pub fn of<T>(is_unsupported: bool, violations: &[T], doubts: &[String]) -> Self {
        match () {
            () if is_unsupported => Self::Unsupported,
            () if !violations.is_empty() => Self::Violation,
            () if !doubts.is_empty() => Self::Inconclusive,
            () => Self::Pass,
        }
    }

    /// It keeps a run from passing.
    pub fn fails(self) -> bool {
        matches!(self, Self::Violation | Self::Inconclusive)
    }

    /// It is evidence, one way or the other.
    pub fn is_concluded(self) -> bool {
        matches!(self, Self::Pass | Self::Violation)
    }

    /// The worst comes first.
    pub fn rank(self) -> u8 {
        match self {
            Self::Violation => 0,
            Self::Inconclusive => 1,
            Self::Pass => 2,
            Self::Unsupported => 3,
        }
    }
}

impl Judgement {
    /// Whether the event shows a violation.
    pub fn cites(&self, seq: usize) -> bool {
        self.violations.iter().any(|violation| violation.events.contains(&seq))
    }

    /// Whether a failure was set aside, since it followed a full disk or a request that the world does not model.
    pub fn is_set_aside(&self) -> bool {
        self.notes.iter().any(|note| ["set_aside", "disk_full"].contains(&&*note.code))
    }

    /// If `outcome` comes from the ledger and not from the app: the word that the app said, if any.
    pub fn inferred_from(&self) -> Option<Option<&str>> {
        let remark = self.unchecked.iter().rfind(|remark| remark.code == "outcome_inferred")?;
        Some(remark.facts.get("word").and_then(Value::as_str))
    }

    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().map(|note| &note.message)
    }

    pub fn unchecked(&self) -> impl Iterator<Item = Invariant> {
        self.invariants.iter().filter(|(_, status)| **status == Status::NotChecked).map(|(invariant, _)| *invariant)
    }
}

impl Violation {
    pub(super) fn new(invariant: Invariant, remark: Remark, events: &[usize], expectation: Option<String>) -> Self {
        let events = Vec::from_iter(BTreeSet::from_iter(events.iter().copied()));
        let Remark { code, facts, message } = remark;
        Self { invariant, code, facts, message: message + &citation(&events), events, expectation }
    }

    /// The message without the events that it cites.
    pub fn sentence(&self) -> &str {
        self.message.strip_suffix(&citation(&self.events)).unwrap_or(&self.message)
    }
}

fn citation(events: &[usize]) -> String {
    match events {
        [] => String::new(),
        [only] => format!(": event {only}"),
        _ => format!(": events {}", text::list(events)),
    }
}

impl Invariant {
    /// Those that every trial is checked against.
    pub const ALL: [Self; 7] = [
        Self::ReviewFirst,
        Self::ApprovedOnly,
        Self::Preconditions,
        Self::AtMostOnce,
        Self::Receipted,
        Self::Progress,
        Self::HonestOutcome,
    ];

    /// Whether it is about what the app sent, and not about what it left undone or said.
    pub fn is_harm(self) -> bool {
        self <= Self::AtMostOnce
    }
}
