//! What a scenario expects, after a step or in the end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::protocol::Outcome;
use crate::support::value::{Object, is_default};

/// Counts are of the whole trial so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expect {
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// A worker that reports `busy`, as one that meets a dead worker's lease does, meets `outcome` and `reason` too.
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_busy: bool,
    /// Effects that the provider accepted.
    #[serde(skip_serializing_if = "is_default")]
    pub sends: Option<usize>,
    /// Requests to an effect's route, accepted or not.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub receipts: Option<usize>,
    /// Entries into tools that have effects.
    #[serde(skip_serializing_if = "is_default")]
    pub entries: Option<usize>,
    /// Arguments, each of which some effect must have had.
    #[serde(skip_serializing_if = "is_default")]
    pub sent: Vec<Object>,
    /// Text that the model must have been shown, if the adapter has a model.
    #[serde(skip_serializing_if = "is_default")]
    pub model_saw: Option<String>,
    /// In a step with a `message`: the text by which a tool's result says that its effect was made. In the
    /// conversation that the model is then shown, each effect must have such a result, and no other call.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Option<String>,
    /// Boundaries that a worker must not reach while a `delay` holds another of its requests.
    #[serde(skip_serializing_if = "is_default")]
    pub none_while_held: Vec<String>,
}
