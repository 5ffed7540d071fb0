//! `[server.outcome]`: where a reply says how the job stands.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::spec::protocol::Outcome;
use crate::support::source::{Checked, Problem, Within};
use crate::support::value::Object;

/// The word for a job that is still in progress.
const RUNNING: &str = "running";
/// Stands for any word that has no meaning of its own.
const ANY: &str = "*";

/// Where things are in the reply to `status`, or without that in the other replies, as dotted paths.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Reading {
    /// The app's word for the job's state. Default: `status`. A reply that is plain text is the word itself.
    pub field: Option<String>,
    /// From the app's words to outcomes, or to `running`. An outcome's own name needs no entry, and
    /// `*` stands for any other word, or for how one begins, as in `*ing`.
    pub words: BTreeMap<String, String>,
    pub reason: Option<String>,
    pub pending: Option<Calls>,
    /// The events of a stream that have the same value under this key are read as one.
    pub merge: Option<String>,
}

/// The calls that the app shows its reviewer.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    /// A list of calls, or one. An empty path is the whole reply.
    pub field: String,
    /// Only the items that have these values are calls.
    #[serde(default)]
    pub when: Object,
    /// In each call: the id that `{call}` gives back.
    pub id: Option<String>,
    /// In each call: the tool's name. Default: the workload's first operation.
    pub tool: Option<String>,
    /// In each call: its arguments. Default: the call itself.
    pub args: Option<String>,
    /// In each call: where single arguments are shown. Without `args`, the rest are the script's.
    #[serde(default)]
    pub shows: BTreeMap<String, String>,
}

impl Reading {
    pub fn field(&self) -> &str {
        self.field.as_deref().unwrap_or("status")
    }

    /// What a word means, if anything: an outcome, or none while the job is running.
    pub fn meaning(&self, word: &str) -> Option<Option<Outcome>> {
        let ends_so = |key: &str| key.strip_prefix(ANY).is_some_and(|end| !end.is_empty() && word.ends_with(end));
        let by_ending = || meaning(self.words.iter().find(|(key, _)| ends_so(key))?.1).ok();
        meaning(self.words.get(word).map_or(word, String::as_str)).ok().or_else(by_ending)
    }

    /// What any other word means.
    pub fn otherwise(&self) -> Option<Option<Outcome>> {
        self.meaning(ANY)
    }

    /// With what it leaves out taken from a preset's.
    pub(super) fn or(self, mut preset: Self) -> Self {
        preset.words.extend(self.words);
        Self {
            field: self.field.or(preset.field),
            words: preset.words,
            reason: self.reason.or(preset.reason),
            pending: self.pending.or(preset.pending),
            merge: self.merge.or(preset.merge),
        }
    }

    pub(super) fn validate(&self) -> Checked {
        let check =
            |(word, outcome): (&String, &String)| meaning(outcome).map(drop).map_err(|why| Problem::at(word, why));
        self.words.iter().try_for_each(check).under("words")
    }
}

fn meaning(word: &str) -> Result<Option<Outcome>, String> {
    if word == RUNNING {
        return Ok(None);
    }
    serde_json::from_value(word.into()).map(Some).map_err(|error| format!("{error}, or `{RUNNING}`"))
}
