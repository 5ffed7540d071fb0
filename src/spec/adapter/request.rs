//! A request of the `[server]` table.

use std::collections::BTreeMap;

use hyper::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::spec::scenario::Route;
use crate::support::source::{Checked, Problem, Within};
use crate::support::value;

/// What templates can name. Each request also has the names of the stages before its own.
pub const STAGES: [&[&str]; 6] = [
    &["port", "ports", "state", "url", "token", "secret"],
    &["job", "uuid", "prompt", "tool", "args", "approver"],
    &["login"],
    &["created"],
    &["started", "status", "recovered", "decided", "message"],
    &["decision", "approved", "call", "operation", "text", "pending", "notice", "link"],
];

/// An HTTP request to the server, or a command.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AppRequest {
    /// A method and a path, such as `POST /jobs/{job}`.
    pub http: Option<String>,
    /// A command in place of `http`. It has the server's variables, and dies with it.
    pub run: Option<Vec<String>>,
    /// The process that gets an HTTP request. Default: `main`.
    pub process: Option<String>,
    /// For a decision: `{link}` is the path of the newest link in a notice that holds this text.
    pub link: Option<String>,
    /// For a decision: the Slack button in a notice that is pressed, by its `action_id`, its `value` or its text. A `*`
    /// is any text.
    pub button: Option<String>,
    /// The request is a vendor's signed webhook, as in `stripe.charge.dispute.created`. `body` is the event's object.
    pub webhook: Option<String>,
    /// The body, which is sent as JSON. A command gets it on stdin.
    pub body: Option<Value>,
    /// Fields that are sent as an HTML form is, in place of `body`.
    pub form: Option<BTreeMap<String, String>>,
    /// Headers on top of the server's.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The statuses, or the exit codes, with which the app refuses on purpose, as it may a second decision.
    #[serde(default = "only::<409>")]
    pub refusals: Vec<i32>,
    /// The statuses, or the exit codes, that ask for another try, as a 5xx does. On `status`, they mean that the job is
    /// still running.
    #[serde(default = "only::<75>")]
    pub temporary: Vec<i32>,
}

fn only<const CODE: i32>() -> Vec<i32> {
    vec![CODE]
}

/// The path in a string that is one optional placeholder, such as `{pending.signature?}`.
pub fn optional(text: &str) -> Option<&str> {
    text.strip_prefix('{')?.strip_suffix("?}").filter(|path| !path.contains(['{', '}']))
}

impl AppRequest {
    pub fn method_and_path(&self) -> Option<(&str, &str)> {
        self.http.as_ref()?.trim().split_once(' ').map(|(method, path)| (method, path.trim_start()))
    }

    /// The vendor and the event, if it is a webhook.
    pub fn event(&self) -> Option<(&str, &str)> {
        self.webhook.as_ref()?.split_once('.')
    }

    /// Whether a vendor makes it, and not the user's own browser.
    pub fn is_signed(&self) -> bool {
        self.webhook.is_some() || self.button.is_some()
    }

    /// The placeholders that must have a value. A command's other braces are its own, as in `${PORT}`.
    pub fn placeholders(&self) -> Vec<&str> {
        let words = self.run.iter().flatten().flat_map(|word| value::placeholders(word));
        let words = words.filter(|path| STAGES.iter().any(|stage| stage.contains(&value::root(path))));
        let texts = self.http.iter().chain(self.form.iter().flat_map(BTreeMap::values)).map(String::as_str);
        texts.chain(self.body.iter().flat_map(strings)).flat_map(value::placeholders).chain(words).collect()
    }

    /// Whether a placeholder in it or in its headers begins with this name.
    pub fn names(&self, name: &str) -> bool {
        !self.labels_of(name).is_empty()
    }

    /// What the request calls each placeholder that begins with this name: its field or header, or else its path or
    /// command. A field that is just `id` is called by what holds it.
    pub(super) fn labels_of(&self, name: &str) -> Vec<String> {
        let line = self.http.clone().or_else(|| Some(self.run.as_ref()?.join(" "))).unwrap_or_default();
        let fields =
            self.headers.iter().chain(self.form.iter().flatten()).map(|(key, text)| (key.as_str(), text.as_str()));
        let all = fields.chain([(&*line, &*line)]).chain(self.body.iter().flat_map(|body| labelled(&line, body)));
        let holding = all.filter(|(_, text)| value::placeholders(text).any(|path| value::root(path) == name));
        holding.map(|(label, _)| label.to_owned()).collect()
    }

    pub(super) fn validate(&self, known: &[&str]) -> Checked {
        let one = self.http.is_some() != self.run.is_some();
        Problem::unless(one, "run", "a request has either `http = \"POST /path\"` or `run = [\"command\"]`")?;
        let has_program = self.run.as_ref().is_none_or(|words| words.first().is_some_and(|word| !word.is_empty()));
        Problem::unless(has_program, "run", "a command needs a program")?;
        Problem::unless(self.body.is_none() || self.form.is_none(), "form", "write either `body` or `form`")?;
        if self.http.is_some() {
            let parts = self.method_and_path().filter(|(_, path)| path.starts_with('/') || path.starts_with("{link}"));
            let (method, _) =
                parts.ok_or_else(|| Problem::at("http", "write a method and a path, as in `GET /jobs`"))?;
            Problem::known("http", "method", method, Route::METHODS)?;
        }
        let message = "`{link}` and `link` go together, as in `{ http = \"GET {link}\", link = \"/approve\" }`";
        Problem::unless(self.link.is_some() == self.placeholders().contains(&"link"), "link", message)?;
        let message = "write a vendor and its event, as in `stripe.charge.dispute.created`";
        Problem::unless(self.webhook.is_some() == self.event().is_some(), "webhook", message)?;
        let fits = self.webhook.is_none() || self.http.is_some() && self.form.is_none();
        Problem::unless(fits, "webhook", "a webhook needs `http`, and has its object in `body`")?;
        let is_bare = self.http.is_some() && self.webhook.is_none() && self.body.is_none() && self.form.is_none();
        Problem::unless(self.button.is_none() || is_bare, "button", "a button needs `http`, and makes its own body")?;
        validate_headers(&self.headers, known).under("headers")?;
        let mut named = self.placeholders().into_iter().chain(self.body.iter().flat_map(strings).filter_map(optional));
        named.try_for_each(|path| Problem::known("", "placeholder", value::root(path), known))
    }
}

pub fn validate_headers(headers: &BTreeMap<String, String>, known: &[&str]) -> Checked {
    for (name, template) in headers {
        let fits = HeaderName::try_from(name).is_ok() && HeaderValue::try_from(template).is_ok();
        Problem::unless(fits, name, "this cannot be sent as an HTTP header")?;
        value::placeholders(template)
            .try_for_each(|path| Problem::known(name, "placeholder", value::root(path), known))?;
    }
    Ok(())
}

/// Every string in a body, the names of its members included.
fn strings(body: &Value) -> Vec<&str> {
    match body {
        Value::String(string) => vec![string],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(members) => {
            members.keys().map(String::as_str).chain(members.values().flat_map(strings)).collect()
        }
        _ => Vec::new(),
    }
}

fn labelled<'a>(label: &'a str, body: &'a Value) -> Vec<(&'a str, &'a str)> {
    match body {
        Value::String(string) => vec![(label, string)],
        Value::Array(items) => items.iter().flat_map(|item| labelled(label, item)).collect(),
        Value::Object(members) => {
            members.iter().flat_map(|(key, item)| labelled(if key == "id" { label } else { key }, item)).collect()
        }
        _ => Vec::new(),
    }
}
