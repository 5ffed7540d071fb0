//! What every model API comes down to: the messages so far, and what the reply may be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::offer::Offer;
use super::parts::{string, text_of};
use crate::support::value::is_default;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ToolCall>,
    /// The call that a tool message answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answers: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments, or their text where that is not JSON.
    pub args: Value,
}

pub struct Conversation {
    pub model: String,
    pub messages: Vec<Message>,
    pub offer: Offer,
    pub stream: bool,
}

impl Conversation {
    /// Whether what came since the model's last turn holds this text.
    pub fn has_just_seen(&self, text: &str) -> bool {
        let mut since = self.messages.iter().rev().take_while(|message| message.role != Role::Assistant);
        since.any(|message| message.text.contains(text))
    }
}

/// Why a request gets no reply.
#[derive(Debug, PartialEq)]
pub enum Rejection {
    /// The real API refuses it too.
    Invalid(String),
    /// The real API would answer, and the world cannot.
    Unmodelled(String),
}

impl From<String> for Rejection {
    fn from(why: String) -> Self {
        Self::Invalid(why)
    }
}

impl Message {
    pub fn new(role: Role, text: String) -> Self {
        Self { role, text, calls: Vec::new(), answers: None }
    }

    pub(super) fn calling(call: ToolCall) -> Self {
        Self { calls: vec![call], ..Self::new(Role::Assistant, String::new()) }
    }

    pub(super) fn answering(id: &Value, content: &Value) -> Self {
        Self { answers: Some(string(id)), ..Self::new(Role::Tool, text_of(content)) }
    }

    /// A system, user or assistant message in the shape that most APIs share.
    pub(super) fn plain(message: &Value) -> Result<Self, String> {
        let role = match message["role"].as_str() {
            Some("system" | "developer") => Role::System,
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            _ => return Err(format!("{} is not a role", message["role"])),
        };
        Ok(Self::new(role, text_of(&message["content"])))
    }
}

impl ToolCall {
    /// From the OpenAI shape, in which the arguments are JSON in a string.
    pub(super) fn of_function(id: &Value, function: &Value) -> Self {
        let text = &function["arguments"];
        let args = crate::support::value::parse(string(text).as_bytes()).unwrap_or_else(|_| text.clone());
        Self { id: string(id), name: string(&function["name"]), args }
    }

    /// From a part whose arguments are an object under `input`. The APIs name its other two fields differently.
    pub(super) fn of_part(part: &Value, id: &str, name: &str) -> Self {
        Self { id: string(&part[id]), name: string(&part[name]), args: part["input"].clone() }
    }

    /// For the OpenAI shape.
    pub(super) fn arguments(&self) -> String {
        crate::support::value::text(&self.args)
    }

    pub fn call(&self) -> Option<crate::spec::protocol::Call> {
        Some(crate::spec::protocol::Call { tool: self.name.clone(), args: self.args.as_object()?.clone() })
    }
}

/// APIs differ in whether one turn of the model is one message or several.
pub(super) fn join_turns(parts: Vec<Message>) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    for part in parts {
        match messages.last_mut() {
            Some(turn) if turn.role == Role::Assistant && part.role == Role::Assistant => {
                turn.text.push_str(&part.text);
                turn.calls.extend(part.calls);
            }
            _ => messages.push(part),
        }
    }
    messages
}

/// Where a call's result may stand.
#[derive(PartialEq)]
pub(super) enum Results {
    RightAfter,
    AnyLater,
}

/// Each call must have one result and each result a call, so that lost or mangled state cannot pass unnoticed.
pub(super) fn check_pairs(messages: &[Message], results: Results) -> Result<(), String> {
    let mut open: Vec<&str> = Vec::new();
    for message in messages {
        if let Some(id) = &message.answers {
            let call = open.iter().position(|open| open == id);
            open.remove(call.ok_or_else(|| format!("the tool result `{id}` follows no open tool call"))?);
        } else if open.is_empty() || results == Results::AnyLater {
            open.extend(message.calls.iter().map(|call| call.id.as_str()));
        } else {
            break;
        }
    }
    open.first().map_or(Ok(()), |id| Err(format!("the tool call `{id}` has no result")))
}

/// For APIs whose results name a tool and need no id. A result answers the first open call of its tool, or of any
/// tool if it names none.
pub(super) fn pair_by_name(messages: &mut [Message]) {
    let mut open: Vec<ToolCall> = Vec::new();
    for (turn, message) in messages.iter_mut().enumerate() {
        for (index, call) in message.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("unnamed_{turn}_{index}");
        }
        open.extend(message.calls.clone());
        if let Some(tool) = &mut message.answers
            && let Some(at) = open.iter().position(|call| tool.is_empty() || call.name == *tool)
        {
            *tool = open.remove(at).id;
        }
    }
}
