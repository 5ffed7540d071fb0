//! The scripted model's rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::Call;
use crate::value::{Object, is_default};

/// One possible reply. The first rule whose conditions all fit the conversation is used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Rule {
    /// Condition: this is the model's nth turn in the conversation, from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: Option<usize>,
    /// Condition: the request offers this tool.
    #[serde(skip_serializing_if = "is_default")]
    pub offered: Option<String>,
    /// Condition: the model's last turn called this tool.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// Condition: what came since the model's last turn holds this text.
    #[serde(skip_serializing_if = "is_default")]
    pub saw: Option<String>,
    /// The tool calls to make.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    /// In a scenario with `rewords`, the arguments of the calls when the model is asked for them again.
    /// Default: their free text gets another ending.
    #[serde(skip_serializing_if = "is_default")]
    pub reworded: Object,
    /// The text to answer with.
    #[serde(skip_serializing_if = "is_default")]
    pub say: Option<String>,
}
