//! `report.json`. docs/reports.md describes it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cause::{self, Triggers};
use super::{GateRuling, Identity, Shard};
use crate::check::history::{self, Event};
use crate::check::{Judgement, Verdict, Violation};
use crate::lab::grades;
use crate::runtime::{Facts, Lock};
use crate::sandbox::Means;
use crate::spec::scenario::Case;
use crate::support::text;
use crate::support::value::is_default;
use crate::world::live::LiveModel;

pub const FORMAT: u32 = 1;
pub(super) const REPORT: &str = "report.json";

/// The likely cause when two parts of a run saw other files, although nobody changed any.
pub const OWN_FOLDER: &str = "If its code is the same, the app writes a log or data into its own folder: have it write \
    to $KILLPOINT_STATE, or to a file or folder whose name starts with a dot";

/// What a file's `kind` says that it is. A report has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Report,
    Baseline,
    Table,
    Pack,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub header: Header,
    /// One a line, ordered by adapter, scenario and repeat, however they were timed.
    pub trials: Vec<Trial>,
}

/// Everything but the trials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    /// The version of this format, which is 1. Later releases may add fields and kinds of event.
    pub format: u32,
    /// The version that wrote the report.
    pub killpoint: String,
    /// The run was stopped before all its trials had ended.
    pub partial: bool,
    /// When, where and how the run was made.
    pub run: Run,
    /// Each adapter's runtime, package versions and hashes, by its name and options.
    pub adapters: IndexMap<String, AdapterRecord>,
    /// Each scenario with its parameters filled in and its whole workload, by `SUITE/SCENARIO[PARAMS]`. A shard lists
    /// those of the whole run.
    pub cases: IndexMap<String, Case>,
    /// What a search tried, in a report from `explore`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<super::coverage::Coverage>,
    /// What the gate said, in a run with `--baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateRuling>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub started: String,
    pub seconds: f64,
    pub os: String,
    pub arch: String,
    pub seed: u64,
    pub repeat: u32,
    #[schemars(with = "Option<String>")]
    pub shard: Option<Shard>,
    /// The names of the suites that were loaded.
    pub suites: Vec<String>,
    /// `--scenario`, as given.
    pub scenarios: Vec<String>,
    /// `--workload`, as given.
    pub workload: Option<String>,
    /// `--with`, as given.
    pub with: Vec<String>,
    /// The adapters came from `--adapter`, so a gate misses no other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_adapters: bool,
    /// What the run was narrowed to, each as `SUITE` or `SUITE/SCENARIO`. Empty if the project chose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_suites: Vec<String>,
    /// The scenarios of those suites that gave no trial, each with the reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untried: Vec<String>,
    /// The flags that changed how workers start, such as `--fork`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub startup: Vec<String>,
    /// The means that kept the app in. In a merged report, the weakest of its shards.
    #[serde(default)]
    pub sandbox: Means,
    /// The real model that answered. Without one, the model followed a script.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<LiveModel>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdapterRecord {
    /// The `--adapter` that loads it.
    pub argument: String,
    pub built_in: bool,
    /// Killpoint drives it from outside.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server: bool,
    pub environment: Facts,
    /// The lockfile's files, if they are not the binary's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<Lock>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    #[serde(flatten)]
    pub id: Identity,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The sentences of `noted`.
    pub notes: Vec<String>,
    /// The kinds of trouble that came before its violations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub triggers: Triggers,
    /// The logs of the workers that wrote any, as paths from the report's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub logs: Vec<String>,
    /// A hash of the order of its events.
    pub digest: String,
    /// The history.
    pub events: Vec<Event>,
}

impl Header {
    /// The trials of the whole run, in the report's order.
    pub fn whole_plan(&self) -> impl Iterator<Item = Identity> {
        let cells = self.adapters.keys().flat_map(|adapter| self.cases.values().map(move |case| (adapter, case)));
        let cells = cells.filter(|(adapter, case)| case.is_for(adapter));
        cells.flat_map(|(adapter, case)| (0..self.run.repeat).map(move |repeat| Identity::new(adapter, case, repeat)))
    }

    /// The trials of this shard. They are dealt in turn, so shards are even. Each shard derives its own sweep, so a
    /// swept trial goes by its name alone.
    pub fn plan(&self) -> impl Iterator<Item = Identity> {
        let Shard { index, count } = self.run.shard.unwrap_or(Shard { index: 1, count: 1 });
        let by_name = |id: &Identity| usize::from_str_radix(&text::fingerprint(id.case_key())[..6], 16).unwrap_or(0);
        let mut turns = 0..;
        self.whole_plan().filter(move |id| {
            let place = if id.swept().is_some() { by_name(id) } else { turns.next().unwrap_or(0) };
            place % count == index - 1
        })
    }

    /// What falls to this shard, of anything that is the same in all of them.
    pub fn share<T, I: Iterator<Item = T>>(&self, all: I) -> impl Iterator<Item = T> + use<T, I> {
        let Shard { index, count } = self.run.shard.unwrap_or(Shard { index: 1, count: 1 });
        all.skip(index - 1).step_by(count)
    }

    /// Whether a trial keeps the run from passing.
    pub fn blames(&self, trial: &Trial) -> bool {
        self.gate.as_ref().map_or(trial.judgement.verdict.fails(), |ruling| ruling.blamed.contains(&trial.id))
    }

    /// An adapter whose source files differ between the two.
    pub fn with_other_files(&self, other: &Self) -> Option<&String> {
        let hash = |record: &AdapterRecord| record.environment.source_hash.clone();
        let differs =
            |spec: &&String| other.adapters.get(*spec).is_some_and(|own| hash(own) != hash(&self.adapters[*spec]));
        self.adapters.keys().find(differs)
    }

    /// The file and line of the scenario that a violation concerns.
    pub fn location(&self, id: &Identity, violation: Option<&Violation>) -> Option<(&str, usize)> {
        let case = self.cases.get(&id.case_key())?;
        let line = violation
            .and_then(|violation| case.lines.get(violation.expectation.as_ref()?))
            .or(case.lines.get("step.0"));
        Some((&case.file, line.copied().unwrap_or(1)))
    }
}

impl Run {
    /// What a trial's workers get as `KILLPOINT_SEED`.
    pub fn seed_of(&self, id: &Identity) -> u64 {
        self.seed.wrapping_add(id.repeat.into())
    }

    /// Without what may differ between the parts of one run: when, for how long and how its workers started.
    pub fn essence(&self) -> Self {
        Self { started: String::new(), seconds: 0.0, startup: Vec::new(), sandbox: Means::None, ..self.clone() }
    }

    pub fn took(&mut self, time: std::time::Duration) {
        self.seconds = time.as_millis() as f64 / 1000.0;
    }
}

impl Trial {
    pub fn verdict(&self) -> (&Identity, Verdict) {
        (&self.id, self.judgement.verdict)
    }

    pub fn judge(id: Identity, case: &Case, events: Vec<Event>) -> Self {
        let judgement = grades::judge(case, &events);
        let (notes, triggers) = (judgement.notes().cloned().collect(), cause::triggers(case, &judgement, &events));
        Self { id, judgement, notes, triggers, logs: Vec::new(), digest: history::digest(&events), events }
    }

    /// Without its events.
    pub fn brief(&self) -> Self {
        let (id, judgement, triggers) = (self.id.clone(), self.judgement.clone(), self.triggers.clone());
        let (notes, logs, digest) = (self.notes.clone(), self.logs.clone(), self.digest.clone());
        Self { id, judgement, notes, triggers, logs, digest, events: Vec::new() }
    }
}
