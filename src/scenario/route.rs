//! The provider as data: its routes, their idempotency rules, and what it offers for recovery.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::workload::Kind;
use crate::span::Span;
use crate::value::{self, Object, is_default};

/// What the provider offers. A scenario's values override its workload's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// Whether idempotency keys are honoured. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<bool>,
    /// Whether effects can be looked up. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup: Option<bool>,
    /// How long a key is remembered. Default: 24h.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_ttl: Option<Span>,
    /// How long an effect stays invisible to a look-up. Default: 0s.
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup_lag: Option<Span>,
    /// Whether a 5xx given after acceptance is stored under the key and replayed. Default: the route's rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    replays_errors: Option<bool>,
}

impl Profile {
    pub fn key(&self) -> bool {
        self.key.unwrap_or(true)
    }

    pub fn lookup(&self) -> bool {
        self.lookup.unwrap_or(true)
    }

    pub fn key_ttl(&self) -> u64 {
        self.key_ttl.map_or(24 * 3600, Span::secs)
    }

    pub fn lookup_lag(&self) -> u64 {
        self.lookup_lag.map_or(0, Span::secs)
    }

    pub fn replays_errors(&self, route: &Route) -> bool {
        self.replays_errors.unwrap_or(route.idempotency.replays_errors)
    }

    pub fn over(&self, base: &Self) -> Self {
        Self {
            key: self.key.or(base.key),
            lookup: self.lookup.or(base.lookup),
            key_ttl: self.key_ttl.or(base.key_ttl),
            lookup_lag: self.lookup_lag.or(base.lookup_lag),
            replays_errors: self.replays_errors.or(base.replays_errors),
        }
    }
}

/// A vendor's routes, for a workload to take with `providers`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderFile {
    #[serde(default, rename = "format")]
    _format: Option<u32>,
    /// Variables that point the vendor's clients at the world. `{url}` and `{token}` are filled in.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub routes: IndexMap<String, Route>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Route {
    /// Default: GET for a look-up, otherwise POST.
    pub method: String,
    /// A `{name}` segment becomes a field of the payload. Default: `/provider/NAME`.
    pub path: String,
    /// Whether an accepted request is an irreversible effect.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: bool,
    /// The effect route whose effects this one finds. With `{id}` in the path it returns one.
    #[serde(skip_serializing_if = "is_default")]
    pub lookup: Option<String>,
    /// The fields that a look-up filters by. Default: all that it is given.
    #[serde(skip_serializing_if = "is_default")]
    pub filters: Option<Vec<String>>,
    /// A record to answer with, such as `orders/{orderId}`.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// Where the idempotency key is: `header:NAME` or `body:FIELD`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub key: Option<KeyPlace>,
    #[serde(skip_serializing_if = "is_default")]
    pub idempotency: Idempotency,
    /// Types for fields that a form sends as text.
    #[serde(skip_serializing_if = "is_default")]
    pub types: BTreeMap<String, Kind>,
    /// The value of a field that a request leaves out, for `serves` and for replies.
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Object,
    /// The only values of a field that the route models. Any other makes the trial inconclusive.
    #[serde(skip_serializing_if = "is_default")]
    pub serves: BTreeMap<String, Vec<Value>>,
    /// The optional fields that add a recipient or redirect money, each as a part of a dotted path. One that the
    /// workload does not account for is a violation. Default: `cc`, `bcc`, `destination` and `to.1`, a second `to`.
    #[serde(skip_serializing_if = "is_default")]
    pub sensitive: Option<Vec<String>>,
    /// The id of the `{n}`th effect. Default: `effect_{n}`.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The `{status}` of a new effect. Default: `accepted`.
    #[serde(skip_serializing_if = "is_default")]
    pub accepted: Option<String>,
    /// The HTTP status of a normal reply. Default: 200.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The reply, with `{payload.FIELD}`; `{matches}`; `{record}`; and an effect's `{id}`, `{status}`,
    /// `{created}` (in seconds) and `{created_at}` (as a date).
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<Value>,
    /// An effect as look-ups show it. Default: `reply`.
    #[serde(skip_serializing_if = "is_default")]
    pub shown: Option<Value>,
    /// The reply when the record or the effect does not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Option<Canned>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Idempotency {
    pub max_length: Option<usize>,
    pub too_long: Option<Canned>,
    /// The reply to a used key with another payload.
    pub mismatch: Option<Canned>,
    /// The reply to a key whose first request is applied but unanswered. Without it, that is replayed.
    pub in_flight: Option<Canned>,
    /// Whether a 5xx given after acceptance is stored under the key and replayed.
    pub replays_errors: bool,
    /// A header that is set to `true` on a replay.
    pub replay_header: Option<String>,
}

/// A fixed reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Canned {
    pub status: u16,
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

impl Route {
    pub const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

    /// Whether the field at this dotted path is one of `sensitive`, or lies inside one.
    pub fn is_sensitive(&self, path: &str) -> bool {
        let dotted = |path: &str| format!(".{}.", path.to_lowercase());
        let is_in = |name: &str| dotted(path).contains(&dotted(name));
        match &self.sensitive {
            Some(names) => names.iter().any(|name| is_in(name)),
            None => ["cc", "bcc", "destination", "to.1"].into_iter().any(is_in),
        }
    }

    pub fn with_defaults(&self, payload: &Value) -> Value {
        let mut fields = self.defaults.clone();
        fields.extend(payload.as_object().cloned().unwrap_or_default());
        fields.into()
    }

    /// Refuses a request to which the real provider would do something else than this route does.
    pub fn check_served(&self, payload: &Value) -> Result<(), String> {
        let payload = self.with_defaults(payload);
        for (field, served) in &self.serves {
            let given = value::at(&payload, field).unwrap_or(&Value::Null);
            if !served.iter().any(|served| value::same(served, given)) {
                let only = if served.is_empty() { String::new() } else { format!(", only {}", json!(served)) };
                return Err(format!("the world does not model `{field}` = {given} on this route{only}"));
            }
        }
        Ok(())
    }

    /// Fills in the method and path that the file left out.
    pub(super) fn complete(&mut self, name: &str) {
        if self.method.is_empty() {
            self.method = if self.lookup.is_some() { "GET" } else { "POST" }.to_owned();
        }
        self.method.make_ascii_uppercase();
        if self.path.is_empty() {
            self.path = format!("/provider/{}", self.lookup.as_deref().unwrap_or(name));
        }
    }

    /// A look-up by id is no help to someone who never saw the reply.
    pub fn finds_by_id(&self) -> bool {
        self.path.contains("{id}")
    }
}
