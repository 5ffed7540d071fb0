//! Real models. The controller makes the call, so the key stays with it and the history is the recording.

mod cases;
mod endpoint;
mod record;
mod replay;
mod settings;
mod translate;

use std::sync::Arc;

use serde_json::Value;

pub use cases::unscripted;
pub use endpoint::Endpoint;
pub use record::LiveModel;
pub use replay::DIVERGED;
pub use settings::{HEADING, Settings};
pub use translate::tools_digest;

use self::replay::Recording;
use crate::check::history::Event;
use crate::world::wire::{Api, Conversation, Message};

/// What answers one trial's requests in place of the script.
#[derive(Clone)]
pub enum Source {
    Endpoint(Arc<Endpoint>),
    Recording(Recording),
}

impl Source {
    pub fn replay(events: &[Event]) -> Self {
        Self::Recording(Recording::of(events))
    }

    /// An error is never the worker's fault, and holds no secret.
    pub async fn answer(&mut self, api: Api, body: &Value, conversation: &Conversation) -> Result<Message, String> {
        match self {
            Self::Endpoint(endpoint) => endpoint.answer(api, body, conversation).await,
            Self::Recording(recording) => recording.answer(&conversation.messages, &tools_digest(&conversation.offer)),
        }
    }
}
