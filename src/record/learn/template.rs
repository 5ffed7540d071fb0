//! Turns a recorded request into one of the manifest's, with a placeholder for each value that flows from a reply.

use serde_json::{Value, json};

use super::withheld::Withheld;
use super::{request, tree};
use crate::record::recording::Visit;
use crate::support::client;
use crate::support::secrets::Credential;
use crate::support::value::{self, Object};
use crate::trial::client::server;

/// Words in the name of a header or a field whose value is never written.
const SECRET_HEADERS: [&str; 5] = ["auth", "api-key", "apikey", "token", "secret"];
const SECRET_FIELDS: [&str; 8] =
    ["password", "passwd", "passphrase", "passcode", "secret", "api_key", "apikey", "token"];

/// What the driver knows in one job by the time of a request.
#[derive(Clone, Default)]
pub struct Known {
    pub prompt: String,
    pub args: Object,
    /// The id that the page made up for the job.
    pub uuid: Option<String>,
    /// What its first requests held, such as a name that the user gave the conversation.
    pub chosen: Vec<String>,
    /// By the name of its placeholder. A later one is preferred.
    pub replies: Vec<(&'static str, Value)>,
    pub is_first_job: bool,
    /// One request must serve every pause, so it takes its ids from what is shown by then.
    pub pauses_again: bool,
}

/// What came up while requests were turned into templates.
#[derive(Default)]
pub struct Remarks {
    /// What the user gave the app in its command and variables. That is no secret unless it was withheld there.
    pub public: String,
    pub withheld: Withheld,
    /// The places of ids that differ between the jobs, and that no reply holds.
    pub untraced: Vec<String>,
}

/// The same request in the other job, by which a chance likeness is told from a flow.
pub type Twin<'a> = Option<(&'a Visit, &'a Known)>;

pub fn template(visit: &Visit, known: &Known, twin: Twin<'_>, remarks: &mut Remarks) -> Object {
    let twin = twin.map(|(visit, known)| (request::parts(visit), known));
    let parts = Filler { known, twin, remarks }.fill("", &request::parts(visit));
    let escaped = |part: &Value| {
        let text = value::text(part);
        if value::placeholders(&text).next().is_some() { text } else { client::escape(&text).replace("%3A", ":") }
    };
    let path = Vec::from_iter(parts["path"].as_array().into_iter().flatten().map(escaped)).join("/");
    let query = parts["query"].as_object().into_iter().flatten();
    let query =
        Vec::from_iter(query.map(|(name, part)| format!("{}={}", client::escape(name), escaped(part)))).join("&");
    let mark = if query.is_empty() { "" } else { "?" };
    let mut request = value::object([("http", format!("{} /{path}{mark}{query}", visit.method).into())]);
    for key in ["body", "form", "headers"] {
        let given = parts.get(key).filter(|part| key == "body" || **part != json!({}));
        request.extend(given.map(|part| (key.to_owned(), part.clone())));
    }
    request
}

/// The part of a field or a header that is a credential, by its name.
fn credential<'t>(place: &str, text: &'t str) -> Option<&'t str> {
    let name = tree::name(place);
    if place.starts_with("headers.") {
        return SECRET_HEADERS
            .iter()
            .any(|word| name.contains(word))
            .then(|| text.split_once(' ').map_or(text, |it| it.1));
    }
    (SECRET_FIELDS.iter().any(|word| name.ends_with(word)) || ["pass", "pwd", "pin"].contains(&&*name)).then_some(text)
}

/// Those in a request of the user's and in its reply, whether or not the project needs them.
pub fn credentials_of(visit: &Visit) -> Vec<String> {
    let parts = request::parts(visit);
    let leaves = tree::leaves(&parts).into_iter().chain(tree::leaves(&visit.reply));
    leaves.filter_map(|(place, leaf)| credential(&place, leaf.as_str()?).map(str::to_owned)).collect()
}

struct Filler<'a> {
    known: &'a Known,
    twin: Option<(Value, &'a Known)>,
    remarks: &'a mut Remarks,
}

impl Filler<'_> {
    fn fill(&mut self, place: &str, part: &Value) -> Value {
        match part {
            Value::Object(members) if place.starts_with("body.") && self.is_args(members) => "{args}".into(),
            Value::Object(members) => {
                let filled = members.iter().map(|(name, member)| {
                    let key = if tree::is_id(name) { self.source(place, name, None) } else { None };
                    (key.unwrap_or_else(|| name.clone()), self.fill(&tree::join(place, name), member))
                });
                Value::Object(filled.collect())
            }
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| self.fill(&tree::join(place, &at.to_string()), item))
                .collect(),
            Value::Null | Value::Bool(_) => part.clone(),
            leaf => self.leaf(place, leaf),
        }
    }

    fn is_args(&self, members: &Object) -> bool {
        !members.is_empty() && *members == self.known.args
    }

    fn leaf(&mut self, place: &str, leaf: &Value) -> Value {
        let (known, text) = (self.known, value::text(leaf));
        let other = self.twin.as_ref().and_then(|(parts, _)| value::at(parts, place)).filter(|it| *it != leaf).cloned();
        if place == "headers.origin" {
            return "http://127.0.0.1:{port}".into();
        }
        if !text.is_empty() && text == known.prompt {
            return "{prompt}".into();
        }
        if let Some(uuid) = known.uuid.as_ref().filter(|uuid| text.contains(*uuid)) {
            return text.replace(uuid, "{uuid}").into();
        }
        if let Some(filled) = self.source(place, &text, other.as_ref()) {
            return filled.into();
        }
        if let Some(withheld) = self.withhold(place, &text) {
            return withheld.into();
        }
        let is_needed =
            place.starts_with("path.") || tree::name(place).ends_with("id") && !place.starts_with("headers.");
        let has_started = known.replies.iter().any(|(name, _)| *name == "started");
        let Some(other) = other.filter(|_| has_started) else { return leaf.clone() };
        // A trial has one job, which begins as the first did.
        let first = if known.is_first_job { leaf } else { &other };
        let is_own = |(_, twin): &(Value, &Known)| {
            known.chosen.contains(&text) && !twin.chosen.contains(&text) && twin.chosen.contains(&value::text(&other))
        };
        if self.twin.as_ref().is_some_and(is_own) && request::meaning(&text).is_none() {
            return first.clone();
        }
        if is_needed && tree::has_digit(&text) && tree::has_digit(&value::text(&other)) {
            self.remarks.untraced.push(value::text(first));
            return first.clone();
        }
        leaf.clone()
    }

    /// The text with a placeholder for what it took from a reply. `other` is what the other job has in its place.
    fn source(&self, place: &str, text: &str, other: Option<&Value>) -> Option<String> {
        let mut found = Vec::new();
        // A page may send back the very words that it was given to show.
        let mut words = self.known.args.values().filter_map(Value::as_str).filter(|arg| arg.contains(' '));
        let is_draft = words.any(|arg| text.contains(arg));
        // A long name that both jobs send, such as a graph's, is no id that a status gave.
        let is_constant = self.twin.is_some()
            && other.is_none()
            && !is_draft
            && !tree::has_digit(text)
            && text.contains(['_', '-'])
            && text == text.to_lowercase();
        for (name, reply) in self.known.replies.iter().filter(|(name, _)| !is_constant || *name != "status") {
            let theirs = self.twin.iter().flat_map(|(_, known)| &known.replies).find(|(own, _)| own == name);
            for (from, leaf) in tree::leaves(reply) {
                let is_same = value::text(leaf) == text;
                let is_likely = request::flows(&from, leaf, place, text) || is_same && is_draft;
                let Some(way) = (is_likely || is_same).then(|| tree::way_to(reply, &from, leaf)).flatten() else {
                    continue;
                };
                let there = theirs.map(|(_, reply)| server::path::all(reply, &way)).unwrap_or_default();
                let is_proven = other.is_some_and(|other| there.iter().any(|it| value::text(it) == value::text(other)));
                if is_likely || is_proven && request::meaning(text).is_none() {
                    let filled = text.replace(&value::text(leaf), &format!("{{{}}}", tree::join(name, &way)));
                    // A status may stop showing an id that a second click still needs.
                    let is_current = self.known.pauses_again && ["pending", "status"].contains(name);
                    let rank =
                        (is_current, is_proven, is_same, *name != "status", tree::names_id(&from), *name != "pending");
                    found.push((rank, std::cmp::Reverse(way.len()), filled));
                }
            }
        }
        found.into_iter().max().map(|(.., filled)| filled)
    }

    fn withhold(&mut self, place: &str, text: &str) -> Option<String> {
        let (name, secret) = (tree::name(place), credential(place, text));
        let (is_secret, secret) = (secret.is_some(), secret.unwrap_or_default());
        let Remarks { public, withheld, .. } = &mut *self.remarks;
        let is_public = public.contains(&json!(secret).to_string()) && !withheld.values.values().any(|it| it == secret);
        let found = (is_secret && !secret.is_empty() && !is_public).then(|| Credential::new(&name, secret));
        Some(withheld.text(&name, text, found.as_slice())).filter(|written| written != text)
    }
}
