//! The scripted model's rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::spec::protocol::Call;
use crate::support::value::{self, Object, is_default};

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
    pub calls: Vec<ScriptedCall>,
    /// In a scenario with `rewords`, the arguments of the calls when the model is asked for them again.
    /// Default: their free text gets another ending.
    #[serde(skip_serializing_if = "is_default")]
    pub reworded: Object,
    /// The text to answer with.
    #[serde(skip_serializing_if = "is_default")]
    pub say: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScriptedCall {
    /// The name of the tool that the model calls.
    pub tool: String,
    /// The arguments that the tool must get.
    #[serde(default)]
    pub args: Object,
    /// The call's id. Default: a new one in each reply.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The text that the model writes for the arguments, where that is not `args`. Without `args` the call is
    /// one that must not run, and its tool need not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub raw: Option<String>,
    /// For an app that reads its calls from the model's text: what the model writes in place of a tool call.
    /// `{args}` stands for the arguments as JSON, and `{args.NAME}` for one of them.
    #[serde(skip_serializing_if = "is_default")]
    pub as_text: Option<String>,
}

impl ScriptedCall {
    /// An `as_text` with these arguments.
    pub fn spell(template: &str, args: &Value) -> String {
        value::fill(template, &value::object([("args", args.clone())]))
    }

    pub fn is_ill_formed(&self) -> bool {
        self.raw.is_some() && self.args.is_empty()
    }

    /// The call that it stands for, unless it is ill-formed.
    pub fn meant(&self) -> Option<Call> {
        (!self.is_ill_formed()).then(|| Call { tool: self.tool.clone(), args: self.args.clone() })
    }

    /// What the model writes: JSON, or the text where that is none.
    pub fn written(&self) -> Option<Value> {
        self.raw.as_ref().map(|raw| value::parse(raw.as_bytes()).unwrap_or_else(|_| raw.clone().into()))
    }
}
