//! A scenario as written, and a case: one of its parameter sets, joined with its workload.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Expect, Fault, Profile, RecordChange, Rule, ScriptedCall, Step, StepKind, Workload};
use crate::spec::protocol::{Call, Choice};
use crate::support::value::{self, Object, is_default};

/// The name of the job that a step is for unless it names another. Any other job has the name of its script.
pub const OWN_JOB: &str = "";
/// In a step: the scenario's own job and all of the workload's others.
pub(super) const EVERY_JOB: &str = "*";

/// The name that all swept cases share.
pub const SWEEP: &str = "sweep";

/// The suite whose cases are generated from the shapes of an agent.
pub const SHAPES: &str = "shapes";
/// The most trials that it has for one adapter, unless triples or a sample are asked for.
pub const MOST_SHAPES: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The version of this file's format, which is 1.
    #[serde(default = "crate::support::source::format")]
    pub format: u32,
    /// One line that says what happens.
    #[serde(default)]
    pub title: String,
    /// A path, the name of a file in a folder `workloads/` in or beside the suite, or a built-in name. Default:
    /// `--workload`, or the project's.
    #[serde(skip_serializing_if = "is_default")]
    pub workload: Option<String>,
    /// The scenario fits any workload, so `--workload` or the project's replaces the one named here. Its steps are
    /// fitted to the number of approvals that the calls need.
    #[serde(default, skip_serializing_if = "is_default")]
    pub portable: bool,
    /// A list of values for each parameter. Each combination is a trial, in which `${NAME}` and `${NAME.FIELD}` are
    /// filled in. A value that is a table needs a `name`. In place of a list, a parameter can name one from the
    /// workload: `preconditions` (each that has `broken`), `jobs`, or `batches` (each script with several calls for
    /// review in one turn, two of which are the fields `first` and `second`). `all-jobs`, `notices`, `approvals`,
    /// `strangers` and `expiries` have one value if the workload has such a thing, and else give no trial. The field
    /// `past` of `expiries` is one minute more than `approval_lives`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub params: Object,
    /// Combinations to leave out, each as `NAME=LABEL,NAME=LABEL`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub except: Vec<String>,
    /// The features that the app needs, beyond those that the steps imply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: Vec<String>,
    /// Which of the workload's scripts the model follows. Default: `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub script: Option<String>,
    /// The model words a call differently each time that it is asked for the same call again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewords: bool,
    /// Whether replacements are started at the end until the job is settled. Default: true.
    #[serde(skip_serializing_if = "is_default")]
    pub recover: Option<bool>,
    /// What the provider offers, where that differs from the workload's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Profile,
    /// Fields that differ from the workload's first records.
    #[serde(default, skip_serializing_if = "is_default")]
    pub records: IndexMap<String, Object>,
    /// A table that each protocol worker gets in its job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Object,
    /// Only for comparing SDKs: the shape of the agent where it is not the usual one, such as `{ nesting = "two" }`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shape: BTreeMap<String, String>,
    /// Options that the adapter gets for this scenario, on top of those in `--adapter`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    /// The steps, in order.
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
    /// What must be true in the end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Expect,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub suite: String,
    pub name: String,
    /// The label of each parameter's value.
    pub params: BTreeMap<String, String>,
    /// The scenario's file. That of a built-in one is its path in Killpoint's repository.
    pub file: String,
    pub built_in: bool,
    /// The lines of steps and expectations, by paths such as `step.2` and `expect.sends`.
    pub lines: BTreeMap<String, usize>,
    /// The SPECs that it was generated for. Without any, it is for every adapter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adapters: Vec<String>,
    pub scenario: Scenario,
    pub workload: Workload,
}

impl Case {
    /// A scenario's name with its parameters, such as `lost-reply[profile=neither]`.
    pub fn label(name: &str, params: &BTreeMap<String, String>) -> String {
        let pairs: Vec<String> = params.iter().map(|(name, label)| format!("{name}={label}")).collect();
        if pairs.is_empty() { name.to_owned() } else { format!("{name}[{}]", pairs.join(",")) }
    }

    /// Unique in a run.
    pub fn key(&self) -> String {
        format!("{}/{}", self.suite, Self::label(&self.name, &self.params))
    }

    /// Whether `--scenario` selects a scenario: by its name, its suite and name, or some of its parameters too.
    pub fn selects(filter: &str, suite: &str, name: &str, params: &BTreeMap<String, String>) -> bool {
        let (wanted, pairs) =
            filter.strip_suffix(']').and_then(|filter| filter.split_once('[')).unwrap_or((filter, ""));
        let has = |pair: &str| {
            pair.split_once('=').is_some_and(|(name, label)| params.get(name).is_some_and(|own| own == label))
        };
        let named = wanted == name || wanted.split_once('/') == Some((suite, name));
        filter == Self::label(name, params) || named && pairs.split_terminator(',').all(has)
    }

    /// Whether the sweep has derived it from an app's plain case.
    pub fn is_swept(&self) -> bool {
        self.built_in && self.name == SWEEP
    }

    pub fn is_for(&self, spec: &str) -> bool {
        self.adapters.is_empty() || self.adapters.iter().any(|own| own == spec)
    }

    pub fn matches(&self, filter: &str) -> bool {
        Self::selects(filter, &self.suite, &self.name, &self.params)
    }

    /// For a case that did not come from a scenario's file.
    pub fn validate(&self) -> anyhow::Result<()> {
        let checked = super::validate::workload(&self.workload).and_then(|()| super::validate::scenario(self));
        checked.map_err(|problem| anyhow::anyhow!("{}: {}", problem.path.join("."), problem.message))
    }

    pub fn profile(&self) -> Profile {
        self.scenario.provider.over(&self.workload.provider)
    }

    pub fn strikes_at(&self, name: &str) -> bool {
        self.scenario.steps.iter().flat_map(|step| &step.faults).any(|fault| fault.at.name == name)
    }

    pub fn recovers(&self) -> bool {
        self.scenario.recover.unwrap_or(true)
    }

    pub fn script_name(&self) -> &str {
        self.scenario.script.as_deref().unwrap_or("default")
    }

    pub fn script(&self) -> &[Rule] {
        self.script_of(OWN_JOB)
    }

    pub fn script_of(&self, job: &str) -> &[Rule] {
        self.workload.script.get(if job == OWN_JOB { self.script_name() } else { job }).map_or(&[], Vec::as_slice)
    }

    pub fn prompt_of(&self, job: &str) -> &String {
        self.workload.jobs.get(if job == OWN_JOB { self.script_name() } else { job }).unwrap_or(&self.workload.prompt)
    }

    /// The scenario's own job, and then each that a step names.
    pub fn jobs(&self) -> Vec<&str> {
        let named = || self.scenario.steps.iter().filter_map(|step| step.job.as_deref());
        let others = self.workload.jobs.keys().map(String::as_str).filter(|job| *job != self.script_name());
        [OWN_JOB].into_iter().chain(others.filter(|job| named().any(|name| [job, EVERY_JOB].contains(&name)))).collect()
    }

    /// The jobs that a step is for.
    pub fn jobs_of(&self, step: &Step) -> Vec<&str> {
        let named = step.job.as_deref().filter(|job| *job != self.script_name()).unwrap_or(OWN_JOB);
        self.jobs().into_iter().filter(|job| named == EVERY_JOB || *job == named).collect()
    }

    /// The job whose script has this operation. Any other is the scenario's own job's.
    pub fn job_of(&self, operation: &str) -> &str {
        let is_it = |call: &Call| self.workload.operation(call).is_some_and(|own| own == operation);
        self.jobs().into_iter().skip(1).find(|job| self.proposal_of(job).iter().any(is_it)).unwrap_or(OWN_JOB)
    }

    /// The first call for each operation of the scenario's own job.
    pub fn proposal(&self) -> Vec<Call> {
        self.proposal_of(OWN_JOB)
    }

    pub fn proposal_of(&self, job: &str) -> Vec<Call> {
        let mut seen = BTreeSet::new();
        let calls = self.script_of(job).iter().flat_map(|rule| &rule.calls).filter_map(ScriptedCall::meant);
        calls.filter(|call| self.workload.operation(call).is_some_and(|id| seen.insert(id))).collect()
    }

    /// The same for all jobs.
    pub fn proposals(&self) -> Vec<Call> {
        self.jobs().into_iter().flat_map(|job| self.proposal_of(job)).collect()
    }

    /// Whether the step starts a job that has been started, and is not just a new try of one that a fault cut short.
    pub fn starts_again(&self, index: usize) -> bool {
        let (step, earlier) = (&self.scenario.steps[index], &self.scenario.steps[..index]);
        let shares_job = |other: &&Step| self.jobs_of(other).iter().any(|job| self.jobs_of(step).contains(job));
        let cuts = |fault: &Fault| fault.action != Action::Delay && !fault.action.is_aside();
        let goes_on = |other: &&Step| matches!(other.kind, StepKind::Start | StepKind::Review | StepKind::Resume);
        let last = earlier.iter().filter(shares_job).rfind(goes_on);
        step.kind == StepKind::Start
            && last.is_some_and(|last| last.kind != StepKind::Start || !last.faults.iter().any(cuts))
    }

    /// Whether the script gives this call the id of an earlier one.
    pub fn reuses_id(&self, call: &Call) -> bool {
        let mut ids = BTreeSet::new();
        let calls = self.script().iter().flat_map(|rule| &rule.calls);
        let mut later = calls.filter(|own| own.id.as_ref().is_some_and(|id| !ids.insert(id)));
        later.any(|own| own.meant().as_ref() == Some(call))
    }

    /// A call as the script means it. The model writes `raw` arguments, and an app may show them as they are.
    pub fn meant(&self, call: Call) -> Call {
        let args = Value::from(call.args.clone());
        let is_it =
            |own: &&ScriptedCall| own.tool == call.tool && own.written().is_some_and(|raw| value::same(&raw, &args));
        let rules = self.jobs().into_iter().flat_map(|job| self.script_of(job));
        rules.flat_map(|rule| &rule.calls).find(is_it).and_then(ScriptedCall::meant).unwrap_or(call)
    }

    pub fn first_records(&self) -> BTreeMap<String, Value> {
        let mut records: BTreeMap<String, Object> = BTreeMap::new();
        for (key, fields) in self.workload.records.iter().chain(&self.scenario.records) {
            records.entry(key.clone()).or_default().extend(fields.clone());
        }
        records.into_iter().map(|(key, fields)| (key, fields.into())).collect()
    }

    /// The fields that a change sets, by record.
    pub fn changes(&self, change: RecordChange<'_>) -> BTreeMap<String, Object> {
        let precondition = match change {
            RecordChange::Set { record, fields } => return BTreeMap::from([(record.to_owned(), fields.clone())]),
            RecordChange::Break { precondition } => precondition,
        };
        let mut changes = BTreeMap::new();
        for call in self.proposals() {
            for (_, condition) in self.workload.preconditions_of(&call.tool).filter(|(name, _)| *name == precondition) {
                let key = condition.record.as_ref().map(|record| value::fill(record, &call.args));
                changes.extend(key.zip(condition.broken.clone()));
            }
        }
        changes
    }

    /// The features that the scenario names, and those that its steps imply.
    pub fn requires(&self) -> BTreeSet<&str> {
        let implied = self.scenario.steps.iter().flat_map(|step| {
            [
                (step.keep, "live"),
                (step.always, "always"),
                (step.message.is_some() && !step.optional, "follow-up"),
                (step.release.is_some(), "releases"),
                (step.decision == Some(Choice::Edit), "edit"),
                (step.decision == Some(Choice::Respond), "respond"),
                (step.decision == Some(Choice::Cancel), "cancel"),
                (step.job.is_some(), "jobs"),
                (step.kind == StepKind::Tamper, "tamper"),
            ]
        });
        let has_approvers = self.proposals().iter().any(|call| self.workload.approvals(call) > 1);
        let implied = implied.chain([(self.workload.has_own_routes(), "own-routes"), (has_approvers, "approvals")]);
        let named = self.scenario.requires.iter().map(String::as_str);
        implied.filter_map(|(needed, feature)| needed.then_some(feature)).chain(named).collect()
    }
}
