//! What a scenario expects, after a step or in the end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::protocol::Outcome;
use crate::support::value::{Object, is_default};

/// Demands of the scenario's own, on top of the invariants. Counts cover the whole trial so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expect {
    /// The outcome that the last worker reported.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    /// The reason that it gave.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// A worker may report `busy` in place of that outcome and reason, as it might when it meets a dead worker's lease.
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_busy: bool,
    /// No worker has reported `failed` during the step, or in the whole trial, even if a later one set that right.
    #[serde(skip_serializing_if = "is_default")]
    pub no_failure: bool,
    /// The number of effects that the provider accepted.
    #[serde(skip_serializing_if = "is_default")]
    pub sends: Option<usize>,
    /// The number of requests for an effect, accepted or not.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Option<usize>,
    /// The number of receipts. It is not checked for an app that shows none.
    #[serde(skip_serializing_if = "is_default")]
    pub receipts: Option<usize>,
    /// The number of entries into tools that have effects. It is not checked for an app that does not show them.
    #[serde(skip_serializing_if = "is_default")]
    pub entries: Option<usize>,
    /// A list of tables of arguments. For each table, some effect must have had those arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub sent: Vec<Object>,
    /// Text that the model must have been shown, if the adapter has a model.
    #[serde(skip_serializing_if = "is_default")]
    pub model_saw: Option<String>,
    /// In a step with a `message`: the text by which a tool's result says that its effect was made. In the
    /// conversation that the model is then shown, each effect must have such a result, and no other call.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Option<String>,
    /// The names of points that a worker must not reach while a `delay` holds another of its requests.
    #[serde(skip_serializing_if = "is_default")]
    pub none_while_held: Vec<String>,
}
