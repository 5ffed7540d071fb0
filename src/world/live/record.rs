//! What a report says of the live model that was asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::value::is_default;
use crate::world::wire::Api;

/// Its traffic is in each trial's `model` events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiveModel {
    /// Missing for a server that has only one.
    pub name: Option<String>,
    /// Without anything that could be a secret.
    pub url: String,
    pub api: Api,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// `--instructions` and `--prompt`, as given. The cases hold the prompts in force.
    pub instructions: Option<String>,
    pub prompt: Option<String>,
    /// The replies came from an earlier report, and the endpoint was not called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
}

impl LiveModel {
    /// The options that ask the same model again.
    pub fn flags(&self) -> Vec<String> {
        let at = self.name.as_ref().map(|name| format!("{name}@")).unwrap_or_default();
        let flags = [
            ("model", Some(at + &self.url)),
            ("model-api", (self.api == Api::Anthropic).then(|| "anthropic".to_owned())),
            ("temperature", self.temperature.map(|value| value.to_string())),
            ("max-tokens", self.max_tokens.map(|value| value.to_string())),
            ("instructions", self.instructions.clone()),
            ("prompt", self.prompt.clone()),
        ];
        flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
    }
}
