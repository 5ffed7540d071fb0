//! The model APIs that apps use, read into one conversation and written from one reply.

mod anthropic;
mod chat;
mod responses;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::value::is_default;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
}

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
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub stream: bool,
}

/// What the Responses API keeps on its side: earlier responses and their items, by id.
#[derive(Default)]
pub struct Stored(HashMap<String, Vec<Message>>);

pub enum Rendered {
    Json(Value),
    /// Server-sent events.
    Stream(String),
}

impl Api {
    /// Clients disagree on whether a base URL ends in `/v1`, so both forms are served.
    pub fn at(path: &str) -> Option<Self> {
        match path.strip_prefix("/v1").unwrap_or(path) {
            "/chat/completions" => Some(Self::Chat),
            "/responses" => Some(Self::Responses),
            "/messages" => Some(Self::Anthropic),
            _ => None,
        }
    }

    pub fn read(self, body: &Value, stored: &Stored) -> Result<Conversation, String> {
        let parts = match self {
            Self::Chat => chat::messages(body),
            Self::Responses => responses::messages(body, stored),
            Self::Anthropic => anthropic::messages(body),
        }?;
        // APIs differ in whether one turn of the model is one message or several.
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
        let name = |tool: &Value| tool["name"].as_str().or(tool["function"]["name"].as_str()).map(str::to_owned);
        let tools = items(&body["tools"]).filter_map(name).collect();
        Ok(Conversation { model: string(&body["model"]), messages, tools, stream: body["stream"] == true })
    }

    /// `serial` makes the reply's ids unique: a client may overwrite an earlier message with the same id.
    pub fn write(self, conversation: &Conversation, reply: &Message, serial: usize, stored: &mut Stored) -> Rendered {
        match self {
            Self::Chat => chat::reply(conversation, reply, serial),
            Self::Responses => responses::reply(conversation, reply, serial, stored),
            Self::Anthropic => anthropic::reply(conversation, reply, serial),
        }
    }

    pub fn error(self, message: &str) -> Value {
        let error = json!({"type": "invalid_request_error", "message": message});
        match self {
            Self::Anthropic => json!({"type": "error", "error": error}),
            Self::Chat | Self::Responses => json!({"error": error}),
        }
    }
}

impl Conversation {
    /// Refuses what the real APIs refuse, so that lost or mangled state cannot pass unnoticed.
    pub fn validate(&self) -> Result<(), String> {
        if self.messages.iter().all(|message| message.role == Role::System) {
            return Err("the conversation is empty".to_owned());
        }
        let mut open: Vec<&str> = Vec::new();
        for message in &self.messages {
            if let Some(id) = &message.answers {
                let call = open.iter().position(|open| open == id);
                open.remove(call.ok_or_else(|| format!("the tool result `{id}` follows no open tool call"))?);
            } else if open.is_empty() {
                open.extend(message.calls.iter().map(|call| call.id.as_str()));
            } else {
                break;
            }
        }
        open.first().map_or(Ok(()), |id| Err(format!("the tool call `{id}` has no result")))
    }
}

impl Message {
    pub fn new(role: Role, text: String) -> Self {
        Self { role, text, calls: Vec::new(), answers: None }
    }

    fn calling(call: ToolCall) -> Self {
        Self { calls: vec![call], ..Self::new(Role::Assistant, String::new()) }
    }

    fn answering(id: &Value, content: &Value) -> Self {
        Self { answers: Some(string(id)), ..Self::new(Role::Tool, text_of(content)) }
    }

    /// A system, user or assistant message in the shape that all the APIs share.
    fn plain(message: &Value) -> Result<Self, String> {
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
    fn of_function(id: &Value, function: &Value) -> Self {
        let text = &function["arguments"];
        let args = crate::value::parse(string(text).as_bytes()).unwrap_or_else(|_| text.clone());
        Self { id: string(id), name: string(&function["name"]), args }
    }

    pub fn call(&self) -> Option<crate::protocol::Call> {
        Some(crate::protocol::Call { tool: self.name.clone(), args: self.args.as_object()?.clone() })
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a string, or parts of which some have text.
fn text_of(content: &Value) -> String {
    content.as_str().map_or_else(|| items(content).filter_map(|part| part["text"].as_str()).collect(), str::to_owned)
}

/// Text in two deltas, so that a client has to join them as it would on a real stream.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// A stream whose events are named by their `type`.
fn typed_stream(events: impl IntoIterator<Item = Value>) -> Rendered {
    Rendered::Stream(
        events.into_iter().map(|event| format!("event: {}\ndata: {event}\n\n", string(&event["type"]))).collect(),
    )
}
