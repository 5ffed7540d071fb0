//! Keeps a key out of everything that comes back from an endpoint, and out of its recorded URL.

use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;

pub const MASK: &str = "REDACTED";
/// Anything shorter is a placeholder for a local server, and masking it would mangle replies.
const SHORTEST: usize = 6;
/// A segment of a path that is this long may be a token.
const TOKEN: usize = 20;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(key: Option<&str>, url: &Url) -> Self {
        let values = url.query().into_iter().flat_map(|query| query.split('&'));
        let values = values.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let segments = url.path().split('/').filter(|segment| segment.len() >= TOKEN);
        let found = key.into_iter().chain([url.username()]).chain(url.password()).chain(values).chain(segments);
        let forms = found.flat_map(|raw| [raw.to_owned(), percent_decode_str(raw).decode_utf8_lossy().into_owned()]);
        let mut secrets = Self(Vec::new());
        forms.for_each(|form| secrets.add(&form));
        secrets
    }

    pub fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST && !self.0.iter().any(|known| known == secret) {
            self.0.extend([secret.to_owned(), form_urlencoded::byte_serialize(secret.as_bytes()).collect()]);
            // One secret can be part of another.
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub fn forget_those_in(&mut self, public: &str) {
        self.0.retain(|secret| !public.contains(secret));
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// On parsed JSON, so that an escape cannot hide one.
    pub fn mask_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (self.mask(&name), self.mask_value(field))).collect()
            }
            other => other,
        }
    }
}
