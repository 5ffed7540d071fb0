//! A vendor's webhooks as data: which events it sends, how it signs them and how often it tries.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::period::Period;
use crate::support::value::{self, Object, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// The app's variable that holds the signing secret.
    pub secret: String,
    /// The secret is a prefix such as `whsec_`, and then the key in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base64_secret: bool,
    /// The text that is signed, with `{body}`, `{time}`, `{event_id}`, `{url}`, and `{fields}` for a form's names and
    /// values in sorted order. Default: `{body}`.
    #[serde(skip_serializing_if = "is_default")]
    pub signs: Option<String>,
    /// The hash of the HMAC. Default: `sha256`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hash: Hash,
    /// Headers, with the signature as `{hex}` or `{base64}`, and `{time}`, `{event}` and `{event_id}`.
    pub headers: BTreeMap<String, String>,
    /// What is sent, with `{object}`, `{event}`, `{event_id}`, `{time}` and `{date}`. Default: the object alone.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Value>,
    /// The fields of an event's object, where they are not those of a reply. They can hold all that a reply can,
    /// `{event}`, and `{object}` for the object as a look-up shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Object,
    /// The body is sent as a form, and not as JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: bool,
    /// The field in which a request says where its own webhooks go.
    #[serde(skip_serializing_if = "is_default")]
    pub callback: Option<String>,
    /// How long the vendor waits for the app's answer. Default: 10s.
    #[serde(default = "ten_seconds")]
    pub timeout: Period,
    /// How long it waits after each failure before it tries again. Default: it tries once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: Vec<Period>,
    /// What it sends about the objects that the app makes, in this order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub events: Vec<WebhookEvent>,
    /// The form that it sends when someone presses a button in a message. It can hold `{button}`, its `{block}`, the
    /// message's `{id}` and `{payload}`, and the `{approver}`.
    #[serde(skip_serializing_if = "is_default")]
    pub button: Option<Value>,
}

fn ten_seconds() -> Period {
    Period::from_secs(10)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Hash {
    #[default]
    Sha256,
    Sha1,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookEvent {
    /// The vendor's name for it, such as `refund.updated`.
    pub name: String,
    /// The route whose new objects it tells of.
    pub route: String,
    /// When it is sent. Default: `creation`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on: Moment,
    /// The look-up that shows its `{object}`, which may be one for the object's parent. Default: as the route shows it.
    #[serde(skip_serializing_if = "is_default")]
    pub shown_like: Option<String>,
    /// More fields for the webhook's `shown`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Object,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// The object is made.
    #[default]
    Creation,
    /// It has succeeded.
    Success,
    /// It was pending, and has failed.
    Failure,
}

/// The `{status}` of an effect that the vendor finishes after it has answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settles {
    /// Until it has ended.
    pub pending: String,
    /// Once it has succeeded.
    pub succeeded: String,
    /// Once it has failed.
    pub failed: String,
}

impl Webhook {
    /// The body of an event that happened at this `time`, in seconds since 1970.
    pub fn wrap(&self, event: &str, id: &str, object: Value, time: u64) -> Value {
        let Some(template) = &self.body else { return object };
        let date = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time)).to_string();
        let scope = value::object([
            ("object", object),
            ("event", event.into()),
            ("event_id", id.into()),
            ("time", time.into()),
            ("date", date.into()),
        ]);
        value::render(template, &scope)
    }
}
