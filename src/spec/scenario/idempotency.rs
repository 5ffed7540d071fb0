//! What a provider does with an idempotency key.

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::value::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Idempotency {
    /// The length of the longest key. Default: no limit.
    pub max_length: Option<usize>,
    /// A regular expression that the whole key must match.
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: Option<String>,
    /// The reply to a key that is too long, or does not match. Default: 400.
    pub too_long: Option<Canned>,
    /// The reply to a used key with another payload. Default: 422.
    pub mismatch: Option<Canned>,
    /// The reply to a key whose first request is applied but unanswered. Without it, that is replayed.
    pub in_flight: Option<Canned>,
    /// Whether a 5xx given after acceptance is stored under the key and replayed.
    pub replays_errors: bool,
    /// The statuses of errors that are stored under the key and replayed, whether or not there was an effect.
    #[serde(skip_serializing_if = "is_default")]
    pub stores: Vec<u16>,
    /// Routes with the same name here share their keys. Default: each route has its own.
    #[serde(skip_serializing_if = "is_default")]
    pub scope: Option<String>,
    /// The key is the new object's id: it never expires, and a second request under it gets this reply.
    #[serde(skip_serializing_if = "is_default")]
    pub taken: Option<Canned>,
    /// Other fields that no two objects may share. A repeat gets the reply of `taken`.
    #[serde(skip_serializing_if = "is_default")]
    pub unique: Vec<String>,
    /// A header that is set to `true` on a replay.
    pub replay_header: Option<String>,
}

impl Idempotency {
    /// Whether the provider takes such a key.
    pub fn admits(&self, key: &str) -> bool {
        let fits = |pattern: &String| Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|whole| whole.is_match(key));
        self.max_length.is_none_or(|most| key.chars().count() <= most) && self.pattern.iter().all(fits)
    }
}

/// A fixed reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Canned {
    /// The HTTP status.
    pub status: u16,
    /// The body, which is sent as JSON.
    pub body: Value,
}

impl Canned {
    pub fn error(status: u16, message: &str) -> Self {
        Self { status, body: json!({"error": {"message": message}}) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum KeyPlace {
    Header(String),
    Body(String),
}

impl KeyPlace {
    /// Whether vendors give an idempotency key such a name. It must be in lower case.
    pub fn is_usual_name(name: &str) -> bool {
        ["idempoten", "dedup", "paypal-request-id"].iter().any(|word| name.contains(word))
    }
}

impl TryFrom<String> for KeyPlace {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':').map(|(place, name)| (place, name.trim().to_owned())) {
            Some(("header", name)) if !name.is_empty() => Ok(Self::Header(name)),
            Some(("body", name)) if !name.is_empty() => Ok(Self::Body(name)),
            _ => Err(format!("`{text}` is not a place for a key: write `header:Idempotency-Key` or `body:FIELD`")),
        }
    }
}

impl From<KeyPlace> for String {
    fn from(place: KeyPlace) -> Self {
        match place {
            KeyPlace::Header(name) => format!("header:{name}"),
            KeyPlace::Body(name) => format!("body:{name}"),
        }
    }
}
