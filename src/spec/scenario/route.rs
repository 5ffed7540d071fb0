//! The provider as data: one of its routes.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::host::Host;
use super::idempotency::{Canned, Idempotency, KeyPlace};
use super::objects::{Draws, Page, Parent, Parts, Search};
use super::value_type::ValueType;
use super::webhook::Settles;
use crate::support::value::{self, Object, is_default};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Route {
    /// The host that it answers for when connections are intercepted. Default: any.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub host: Option<Host>,
    /// The HTTP method. Default: `GET` for a look-up, and otherwise `POST`.
    pub method: String,
    /// A `{name}` segment becomes a field of the payload. Default: `/provider/NAME`.
    pub path: String,
    /// More ways to reach it, each as `METHOD /path`.
    #[serde(skip_serializing_if = "is_default")]
    pub also: Vec<String>,
    /// Whether an accepted request is an irreversible effect.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: bool,
    /// A request with these values is a trial run: it gets a 200, and makes no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub inert: Object,
    /// The effect route of which this one is another form. A tool names that one.
    #[serde(skip_serializing_if = "is_default")]
    pub counts_as: Option<String>,
    /// An accepted request makes an object that is no effect, such as a customer or a draft.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps: bool,
    /// The table of records that stand for this route's objects from before the trial.
    #[serde(skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// The ids by which one object is known, each with its prefix, such as `{ charge = "ch_" }`.
    #[serde(skip_serializing_if = "is_default")]
    pub ids: IndexMap<String, String>,
    /// The earlier object that a request refers to.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<Parent>,
    /// The objects of another route that are parts of this one.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Option<Parts>,
    /// The route whose objects this one finds. With `{id}` in the path it returns one.
    #[serde(skip_serializing_if = "is_default")]
    pub lookup: Option<String>,
    /// The fields that a look-up filters by. Default: all that it is given.
    #[serde(skip_serializing_if = "is_default")]
    pub filters: Option<Vec<String>>,
    /// More filters, each with the part of an object that it is compared with, such as `ids.charge`. With ` >` or
    /// ` <` after that, it is a bound.
    #[serde(skip_serializing_if = "is_default")]
    pub finds: BTreeMap<String, String>,
    /// A list leaves out the objects whose payloads have these values. A `*` is any text.
    #[serde(skip_serializing_if = "is_default")]
    pub leaves_out: Object,
    /// A field with search terms.
    #[serde(skip_serializing_if = "is_default")]
    pub search: Option<Search>,
    /// Without this, a list is whole and oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub page: Option<Page>,
    /// A record to answer with, such as `orders/{orderId}`.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// Where the idempotency key is: `header:NAME` or `body:FIELD`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub key: Option<KeyPlace>,
    /// What the route does with a key that it has seen.
    #[serde(skip_serializing_if = "is_default")]
    pub idempotency: Idempotency,
    /// A header or a part of the path that chooses the account. It becomes a field of the payload, and each account has
    /// its own keys and lists. Further headers that mean the same follow after `|`.
    #[serde(skip_serializing_if = "is_default")]
    pub account: Option<String>,
    /// A field that holds an email as MIME in base64. It is replaced by `to`, `subject`, `text` and the like.
    #[serde(skip_serializing_if = "is_default")]
    pub mime: Option<String>,
    /// Plain names for fields that lie deep in a request. In a path, `*` is each item of a list, and `FIELD=VALUE` each
    /// item with that value.
    #[serde(skip_serializing_if = "is_default")]
    pub renames: IndexMap<String, Vec<String>>,
    /// Fields with credentials, which are left out of the payload.
    #[serde(skip_serializing_if = "is_default")]
    pub hides: Vec<String>,
    /// Types for fields that a form sends as text.
    #[serde(skip_serializing_if = "is_default")]
    pub types: BTreeMap<String, ValueType>,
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
    /// Fields that the route ignores although the real one does not. A failure that follows one is inconclusive.
    #[serde(skip_serializing_if = "is_default")]
    pub unmodelled: Vec<String>,
    /// The id of the `{n}`th effect. Default: `effect_{n}`.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The `{status}` of a new effect. Default: `accepted`.
    #[serde(skip_serializing_if = "is_default")]
    pub accepted: Option<String>,
    /// The statuses of an effect that is pending until a webhook tells how it has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub settles: Option<Settles>,
    /// The HTTP status of a normal reply. Default: 200.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The reply, with `{payload.FIELD}`; `{matches}`; `{record}`; and an effect's `{id}`, `{status}`,
    /// `{created}` (in seconds) and `{created_at}` (as a date).
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<Value>,
    /// Headers of the reply, with the same placeholders.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The reply leaves out fields that are null or an empty list.
    #[serde(skip_serializing_if = "is_default")]
    pub sparse: bool,
    /// An object as look-ups show it, or as this look-up does. Default: `reply`.
    #[serde(skip_serializing_if = "is_default")]
    pub shown: Option<Value>,
    /// Another look-up, whose `shown` this one uses.
    #[serde(skip_serializing_if = "is_default")]
    pub shown_like: Option<String>,
    /// Flags of a look-up's query, each with the part of an object that is shown only if the flag is true. `NAME=VALUE`
    /// and `NAME!=VALUE` are flags too.
    #[serde(skip_serializing_if = "is_default")]
    pub reveals: BTreeMap<String, String>,
    /// The body of each error that a fault gives, by its status, in which `*` is any text. It can hold `{status}` and
    /// `{message}`.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: Object,
    /// How this provider refuses a request. It takes the place of a fault's 4xx, other than 408, 409 and 429.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: Option<Canned>,
    /// The reply when the record or the effect does not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Option<Canned>,
}

impl Route {
    pub const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", Self::SMTP];
    /// The method of a message that came by SMTP.
    pub const SMTP: &str = "SMTP";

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

    /// Each method and path that reaches the route.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &str)> {
        let more = self.also.iter().map(|address| address.split_once(' ').unwrap_or((address, "")));
        [(&*self.method, &*self.path)].into_iter().chain(more)
    }

    /// Whether a request could be meant for either.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let shape = |path: &str| {
            value::placeholders(path).fold(path.to_owned(), |path, name| path.replace(&format!("{{{name}}}"), "{}"))
        };
        let same =
            |(method, path): (&str, &str)| other.addresses().any(|own| own.0 == method && shape(own.1) == shape(path));
        (self.host.is_none() || other.host.is_none() || self.host == other.host) && self.addresses().any(same)
    }

    /// The payload with its `types`. A form may hold a list or an object as JSON.
    pub fn typed(&self, mut payload: Value) -> Value {
        for (name, kind) in &self.types {
            if let Some(field) = payload.get_mut(name) {
                let decoded = field.as_str().and_then(|text| value::parse(text.as_bytes()).ok());
                *field = decoded
                    .filter(|decoded| decoded.is_array() && kind.fits(decoded))
                    .unwrap_or_else(|| kind.coerce(field));
            }
        }
        payload
    }

    /// The provider's own form of the refusal that a status stands for, if it has one.
    pub fn refusal_for(&self, status: u16) -> Option<&Canned> {
        self.refused.as_ref().filter(|_| (400..500).contains(&status) && ![408, 409, 429].contains(&status))
    }

    /// The body of an error in the provider's own shape, if the route knows that.
    pub fn error(&self, status: u16, message: &str) -> Option<Value> {
        let (_, body) =
            self.errors.iter().find(|(pattern, _)| value::is_like(&status.into(), &pattern.as_str().into()))?;
        Some(value::render(body, &value::object([("status", status.into()), ("message", message.into())])))
    }

    /// The field of a payload that holds the account.
    pub fn account_field(&self) -> Option<&str> {
        self.account.as_deref()?.split('|').next()
    }

    pub fn first_status(&self) -> &str {
        self.accepted.as_deref().unwrap_or("accepted")
    }

    pub fn draws(&self) -> Option<&Draws> {
        self.parent.as_ref()?.draws.as_ref()
    }

    /// Whether a request may change something at the provider, although it is no effect.
    pub fn is_other_write(&self) -> bool {
        !self.effect && self.method != "GET" && self.lookup.is_none() && self.record.is_none()
    }

    pub fn makes_objects(&self) -> bool {
        self.effect || self.keeps
    }

    /// The route that makes the drafts which this one completes.
    pub fn drafts(&self) -> Option<&String> {
        self.parent.as_ref().filter(|parent| parent.completes).map(|parent| &parent.route)
    }

    /// The other routes without which this one makes no sense.
    pub fn needs(&self) -> impl Iterator<Item = &String> {
        let related = [self.parent.as_ref().map(|parent| &parent.route), self.parts.as_ref().map(|parts| &parts.route)];
        self.lookup.iter().chain(&self.counts_as).chain(&self.shown_like).chain(related.into_iter().flatten())
    }

    /// A look-up by id is no help to someone who never saw the reply.
    pub fn finds_by_id(&self) -> bool {
        self.path.contains("{id}")
    }
}
