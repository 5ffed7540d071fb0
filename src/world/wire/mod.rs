//! The model APIs that apps use, read into one conversation and written from one reply.

mod anthropic;
mod bedrock;
mod chat;
mod conversation;
mod embeddings;
mod endpoint;
mod gateway;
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
pub use endpoint::{Endpoint, ModelCall};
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
    Bedrock,
    Gateway,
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
            Self::Bedrock => bedrock::messages(body)?,
            Self::Gateway => gateway::messages(body)?,
        }))
    }

    pub fn read(self, body: &Value, stored: &Stored) -> Result<Conversation, Rejection> {
        let (offer, stream) = match self {
            Self::Gemini => (gemini::offer(body), body["stream"] == true),
            Self::Ollama => (ollama::offer(body), body["stream"] != false),
            Self::Bedrock => (bedrock::offer(body), body["stream"] == true),
            Self::Gateway => (gateway::offer(body), body["stream"] == true),
            _ => (Offer::read(body), body["stream"] == true),
        };
        Ok(Conversation { model: string(&body["model"]), messages: self.messages(body, stored)?, offer, stream })
    }

    /// Refuses what the real API refuses.
    pub fn validate(self, body: &Value, conversation: &Conversation) -> Result<(), String> {
        let messages = &conversation.messages;
        let system_is_a_message = matches!(self, Self::Chat | Self::Ollama);
        let has_input = messages.iter().any(|message| system_is_a_message || message.role != Role::System)
            || self == Self::Responses && (parts::items(&body["input"]).next().is_some() || body["prompt"].is_object());
        require(has_input, "the conversation is empty")?;
        conversation.offer.check()?;
        match self {
            Self::Chat => chat::validate(body),
            Self::Responses => check_pairs(messages, Results::AnyLater),
            Self::Anthropic => anthropic::validate(body, messages),
            Self::Gemini => gemini::validate(body).and_then(|()| check_pairs(messages, Results::RightAfter)),
            Self::Bedrock | Self::Gateway => check_pairs(messages, Results::RightAfter),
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
            Self::Anthropic => anthropic::reply(body, asked, reply, serial),
            Self::Gemini => gemini::reply(asked, reply, serial),
            Self::Ollama => ollama::reply(asked, reply),
            Self::Bedrock => bedrock::reply(asked, reply),
            Self::Gateway => gateway::reply(body, asked, reply),
        }
    }

    pub fn error(self, message: &str) -> Value {
        let error = json!({"type": "invalid_request_error", "message": message});
        match self {
            Self::Anthropic => json!({"type": "error", "error": error}),
            Self::Bedrock => json!({"__type": "ValidationException", "message": message}),
            Self::Chat | Self::Responses | Self::Gateway => json!({"error": error}),
            Self::Gemini => json!({"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}}),
            Self::Ollama => json!({"error": message}),
        }
    }
}
