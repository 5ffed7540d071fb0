//! The model APIs that apps use, read into one conversation and written from one reply.

mod anthropic;
mod chat;
mod conversation;
mod embeddings;
mod gemini;
mod offer;
mod ollama;
mod parts;
mod responses;
mod stored;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use conversation::{Conversation, Message, Rejection, Role, ToolCall};
pub use offer::{Format, Offer, OfferedTool, ToolChoice};
pub use parts::Rendered;
pub use stored::Stored;

use self::conversation::{Results, check_pairs, join_turns};
use self::parts::{require, string};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Endpoint {
    /// Asks for the model's next turn.
    Turn(Api),
    Helper(Helper),
}

/// What the APIs answer without a turn of the model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Helper {
    Embeddings,
    OllamaEmbeddings,
    GeminiEmbeddings,
    NewConversation,
}

#[derive(Clone)]
pub struct ModelCall {
    pub endpoint: Endpoint,
    pub body: Value,
}

impl ModelCall {
    /// Vendors put these APIs under paths of their own, such as Azure's `/openai/deployments/NAME`, so the end of
    /// the path decides. Where other services use the same ending, so does the body.
    pub fn at(path: &str, body: &[u8]) -> Option<Result<Self, String>> {
        let (parent, last) = path.rsplit_once('/')?;
        let versioned = parent.is_empty() || parent.ends_with("/v1") || parent.ends_with("/openai");
        let mut body = crate::support::value::parse(body);
        let has = |field: &str| body.as_ref().is_ok_and(|body| body.get(field).is_some());
        let gemini = last.rsplit_once(':').filter(|_| parent.ends_with("/models"));
        let endpoint = match gemini.map_or(last, |(_, verb)| verb) {
            "completions" if parent.ends_with("/chat") => Endpoint::Turn(Api::Chat),
            "responses" if versioned => Endpoint::Turn(Api::Responses),
            "messages" if versioned && has("messages") && (has("model") || has("max_tokens")) => {
                Endpoint::Turn(Api::Anthropic)
            }
            "generateContent" | "streamGenerateContent" => Endpoint::Turn(Api::Gemini),
            "chat" if parent == "/api" && has("model") => Endpoint::Turn(Api::Ollama),
            "embed" | "embeddings" if parent == "/api" => Endpoint::Helper(Helper::OllamaEmbeddings),
            "embeddings" => Endpoint::Helper(Helper::Embeddings),
            "embedContent" | "batchEmbedContents" => Endpoint::Helper(Helper::GeminiEmbeddings),
            "conversations" if versioned && body.as_ref().is_ok_and(Stored::opens_conversation) => {
                Endpoint::Helper(Helper::NewConversation)
            }
            _ => return None,
        };
        if let (Some((model, verb)), Ok(Value::Object(fields))) = (gemini, &mut body) {
            fields.extend(crate::support::value::object([
                ("model", model.into()),
                ("stream", verb.starts_with("stream").into()),
            ]));
        }
        Some(body.map(|body| Self { endpoint, body }))
    }
}

impl Helper {
    pub fn answer(self, body: &Value, stored: &mut Stored) -> Result<Value, Rejection> {
        match self {
            Self::Embeddings => Ok(embeddings::openai(body)),
            Self::OllamaEmbeddings => Ok(embeddings::ollama(body)),
            Self::GeminiEmbeddings => Ok(embeddings::gemini(body)),
            Self::NewConversation => stored.open_conversation(body),
        }
    }
}

impl Api {
    /// The messages of a request, whether or not the API would accept them.
    pub fn messages(self, body: &Value, stored: &Stored) -> Result<Vec<Message>, Rejection> {
        Ok(join_turns(match self {
            Self::Chat => chat::messages(body)?,
            Self::Responses => stored.messages(body)?,
            Self::Anthropic => anthropic::messages(body)?,
            Self::Gemini => gemini::messages(body)?,
            Self::Ollama => ollama::messages(body)?,
        }))
    }

    pub fn read(self, body: &Value, stored: &Stored) -> Result<Conversation, Rejection> {
        let (offer, stream) = match self {
            Self::Gemini => (gemini::offer(body), body["stream"] == true),
            Self::Ollama => (ollama::offer(body), body["stream"] != false),
            _ => (Offer::read(body), body["stream"] == true),
        };
        Ok(Conversation { model: string(&body["model"]), messages: self.messages(body, stored)?, offer, stream })
    }

    /// Refuses what the real API refuses.
    pub fn validate(self, body: &Value, conversation: &Conversation) -> Result<(), String> {
        let messages = &conversation.messages;
        let system_is_a_message = matches!(self, Self::Chat | Self::Ollama);
        let has_input = messages.iter().any(|message| system_is_a_message || message.role != Role::System)
            || self == Self::Responses && parts::items(&body["input"]).next().is_some();
        require(has_input, "the conversation is empty")?;
        conversation.offer.check()?;
        match self {
            Self::Chat => chat::validate(body),
            Self::Responses => check_pairs(messages, Results::AnyLater),
            Self::Anthropic => anthropic::validate(body, messages),
            Self::Gemini => gemini::validate(body).and_then(|()| check_pairs(messages, Results::RightAfter)),
            // Ollama hands any messages to the model's template.
            Self::Ollama => Ok(()),
        }
    }

    /// `serial` makes the reply's ids unique: a client may overwrite an earlier message with the same id.
    pub fn write(
        self,
        body: &Value,
        asked: &Conversation,
        reply: &Message,
        serial: usize,
        stored: &mut Stored,
    ) -> Rendered {
        match self {
            Self::Chat => chat::reply(body, asked, reply, serial),
            Self::Responses => responses::reply(body, asked, reply, serial, stored),
            Self::Anthropic => anthropic::reply(asked, reply, serial),
            Self::Gemini => gemini::reply(asked, reply, serial),
            Self::Ollama => ollama::reply(asked, reply),
        }
    }

    pub fn error(self, message: &str) -> Value {
        let error = json!({"type": "invalid_request_error", "message": message});
        match self {
            Self::Anthropic => json!({"type": "error", "error": error}),
            Self::Chat | Self::Responses => json!({"error": error}),
            Self::Gemini => json!({"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}}),
            Self::Ollama => json!({"error": message}),
        }
    }
}
