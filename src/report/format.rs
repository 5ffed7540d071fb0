//! `report.json`. docs/reports.md describes it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::{self, Judgement, Violation};
use crate::history::{self, Event};
use crate::runtime::{Facts, Lock};
use crate::scenario::Case;
use crate::value::is_default;
use crate::wire::Api;

pub const FORMAT: u32 = 1;

/// The likely cause when two parts of a run saw other files, although nobody changed any.
pub const OWN_FOLDER: &str = "If its code is the same, the app writes a log or data into its own folder: have it write \
    to $KILLPOINT_STATE, or to a file or folder whose name starts with a dot";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub header: Header,
    pub trials: Vec<Trial>,
}

/// Everything but the trials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    pub format: u32,
    /// The version that wrote the report.
    pub killpoint: String,
    /// The run was stopped before all its trials had ended.
    pub partial: bool,
    pub run: Run,
    /// By SPEC.
    pub adapters: IndexMap<String, AdapterRecord>,
    /// By `SUITE/SCENARIO[PARAMS]`. A shard lists those of the whole run.
    pub cases: IndexMap<String, Case>,
    /// What a search tried, in a report from `explore`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<super::coverage::Coverage>,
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
    /// The real model that answered. Without one, the model followed a script.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<LiveModel>,
}

/// Its traffic is in each trial's `model` events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiveModel {
    /// Missing for a server that has only one.
    pub name: Option<String>,
    /// Without anything that could be a secret.
    pub url: String,
    pub api: Api,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// `--instructions` and `--prompt`, as given. The cases hold the prompts in force.
    pub instructions: Option<String>,
    pub prompt: Option<String>,
    /// The replies came from an earlier report, and the endpoint was not called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdapterRecord {
    /// The `--adapter` that loads it.
    pub argument: String,
    pub built_in: bool,
    pub environment: Facts,
    /// The lockfile's files, if they are not the binary's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<Lock>,
}

/// What a trial is known by, in any run. Versions are no part of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub adapter: String,
    pub suite: String,
    pub scenario: String,
    pub params: BTreeMap<String, String>,
    /// From 0.
    pub repeat: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    #[serde(flatten)]
    pub id: Identity,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The logs of the workers that wrote any, as paths from the report's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub logs: Vec<String>,
    pub digest: String,
    pub events: Vec<Event>,
}

/// The `index`th of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Header {
    /// The trials of the whole run, in the report's order.
    pub fn whole_plan(&self) -> impl Iterator<Item = Identity> {
        let cells = self.adapters.keys().flat_map(|adapter| self.cases.values().map(move |case| (adapter, case)));
        cells.flat_map(|(adapter, case)| (0..self.run.repeat).map(move |repeat| Identity::new(adapter, case, repeat)))
    }

    /// The trials of this shard. They are dealt in turn, so shards are even.
    pub fn plan(&self) -> impl Iterator<Item = Identity> {
        let Shard { index, count } = self.run.shard.unwrap_or(Shard { index: 1, count: 1 });
        self.whole_plan().skip(index - 1).step_by(count)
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

    /// The command that runs one trial again.
    pub fn rerun(&self, id: &Identity) -> String {
        let case = self.cases.get(&id.case_key());
        let suite = case.filter(|case| !case.built_in).map_or(&id.suite, |case| &case.file);
        let adapter = self.adapters.get(&id.adapter).map_or(&id.adapter, |record| &record.argument);
        let (label, seed) = (id.label(), self.run.seed_of(id).to_string());
        let mut words = vec!["killpoint", "run", suite, "--adapter", adapter];
        let joined = format!("--scenario={label}");
        words.extend(if label.starts_with('-') { vec![&*joined] } else { vec!["--scenario", &label] });
        let takes_workload = case.is_none_or(|case| case.scenario.portable || case.scenario.workload.is_none());
        words.extend(self.run.workload.iter().filter(|_| takes_workload).flat_map(|workload| ["--workload", workload]));
        let pinned = self.adapters.get(&id.adapter).is_some_and(|record| record.lock.is_some());
        words.extend(self.run.with.iter().filter(|_| pinned).flat_map(|pin| ["--with", pin]));
        words.extend(["--seed", &seed].into_iter().filter(|_| seed != "0"));
        words.extend(self.run.startup.iter().map(String::as_str));
        let live = self.run.model.iter().flat_map(LiveModel::flags).collect::<Vec<_>>();
        words.extend(live.iter().map(String::as_str));
        let plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_,=+./@:".contains(c));
        let quoted = words
            .into_iter()
            .map(|word| if plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or(word.into()) });
        Vec::from_iter(quoted).join(" ")
    }
}

impl Run {
    /// What a trial's workers get as `KILLPOINT_SEED`.
    pub fn seed_of(&self, id: &Identity) -> u64 {
        self.seed.wrapping_add(id.repeat.into())
    }

    /// Without what may differ between the parts of one run: when, for how long and how its workers started.
    pub fn essence(&self) -> Self {
        Self { started: String::new(), seconds: 0.0, startup: Vec::new(), ..self.clone() }
    }

    pub fn took(&mut self, time: std::time::Duration) {
        self.seconds = time.as_millis() as f64 / 1000.0;
    }
}

impl LiveModel {
    /// The options that ask the same model again.
    fn flags(&self) -> Vec<String> {
        let at = self.name.as_ref().map(|name| format!("{name}@")).unwrap_or_default();
        let flags = [
            ("model", Some(at + &self.url)),
            ("model-api", (self.api == Api::Anthropic).then(|| "anthropic".to_owned())),
            ("temperature", self.temperature.map(|value| value.to_string())),
            ("max-tokens", self.max_tokens.map(|value| value.to_string())),
            ("instructions", self.instructions.clone()),
            ("prompt", self.prompt.clone()),
        ];
        flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
    }
}

impl Identity {
    pub fn new(adapter: &str, case: &Case, repeat: u32) -> Self {
        Self {
            adapter: adapter.to_owned(),
            suite: case.suite.clone(),
            scenario: case.name.clone(),
            params: case.params.clone(),
            repeat,
        }
    }

    /// The scenario with its parameters.
    pub fn label(&self) -> String {
        Case::label(&self.scenario, &self.params)
    }

    pub fn case_key(&self) -> String {
        format!("{}/{}", self.suite, self.label())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.case_key(), self.adapter)?;
        if self.repeat > 0 { write!(f, ", repeat {}", self.repeat) } else { Ok(()) }
    }
}

impl Trial {
    pub fn judge(id: Identity, case: &Case, events: Vec<Event>) -> Self {
        Self { id, judgement: check::check(case, &events), logs: Vec::new(), digest: history::digest(&events), events }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard =
            numbers.filter(|(index, count)| (1..=*count).contains(index)).map(|(index, count)| Self { index, count });
        shard.ok_or_else(|| format!("`{text}` is not a shard: write I/N with I from 1 to N"))
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
