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
    /// The path of the app's word for the job's state. A reply in plain text is the word itself. In a stream or a log,
    /// the last word that has a meaning counts. A reply with no word counts as `running` until the first decision, and
    /// as `"*"` after it. Default: `status`.
    pub field: Option<String>,
    /// The meaning of each of the app's words: `running`, or an outcome. Those names need no entry. `"*"` stands for
    /// any other word, and `"*ing"` for any other that ends so.
    pub words: BTreeMap<String, String>,
    /// The path of the reason why the job is blocked.
    pub reason: Option<String>,
    /// Where the reply has the calls that the reviewer is shown.
    pub pending: Option<Calls>,
    /// A key, such as `toolCallId`. The events of a stream that have the same value there are read as one.
    pub merge: Option<String>,
}

/// The calls that the app shows its reviewer.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    /// The path of one call, or of a list of them. `""` is the whole reply, which counts as a call only if it has the
    /// arguments.
    pub field: String,
    /// Only the items that have these values are calls, as in `{ type = "approval" }`.
    #[serde(default)]
    pub when: Object,
    /// The path in each call of the id that `{call}` gives back.
    pub id: Option<String>,
    /// The path in each call of the tool's name. Default: the workload's first operation.
    pub tool: Option<String>,
    /// The path in each call of its arguments. Default: the call itself.
    pub args: Option<String>,
    /// For an app that shows arguments in its own way: the path of each, as in `{ amount = "total.cents" }`. Without
    /// `args`, the rest are the script's.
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
