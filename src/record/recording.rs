//! What a session saw. Each `at`, `began` and `ended` is a tick of one counter, so they give the order of things.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::spec::protocol::Call;
use crate::spec::scenario::{Route, Rule};
use crate::support::period::Period;
use crate::support::secrets::Secrets;
use crate::support::value::Object;
use crate::world::Request;

/// The target of the visit that stands for starting a terminal app.
pub const RUN: &str = "/run";
/// Later lines of the app's log take the place of the earliest.
const LOG_LINES: usize = 5000;

#[derive(Default, Serialize, Deserialize)]
pub struct AppRecording {
    pub launch: AppLaunch,
    /// The tool under test, once it is chosen.
    pub tool: Option<String>,
    /// The text in which the model gives its call, for an app that reads calls from text.
    pub call_as: Option<String>,
    /// The replies that the user has chosen for the model.
    pub says: Vec<Rule>,
    /// Those that the user has chosen for stubs, by the end of the request's path.
    pub replies: IndexMap<String, Value>,
    /// The fields that the user has chosen for a vendor's records.
    pub given: IndexMap<String, Object>,
    /// Every tool that the app has offered its model.
    pub offered: Vec<String>,
    pub visits: Vec<Visit>,
    pub turns: Vec<ModelTurn>,
    pub outgoing: Vec<Outgoing>,
    /// The lines of the app's log, each with the tick that it followed.
    pub log: VecDeque<(usize, String)>,
    /// Those that the app asked a built-in provider for.
    pub records: IndexMap<String, Object>,
    /// Where the app may take webhooks, by vendor.
    #[serde(default)]
    pub endpoints: IndexMap<String, SeenEndpoint>,
    /// The credentials that the app was given or sent out.
    #[serde(skip)]
    pub secrets: Secrets,
    /// The user is done, and the app's log is now of Killpoint's own requests.
    #[serde(skip)]
    pub is_probed: bool,
    /// The bytes of all the bodies that are kept.
    pub size: usize,
    pub ticks: usize,
}

/// How the app is started.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AppLaunch {
    pub name: String,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    /// The keys of the servers that Killpoint starts for it, such as `postgres`.
    pub stores: Vec<String>,
    /// It asks on stdin, and is no server.
    pub is_terminal: bool,
    /// A shell command that runs before the app.
    pub setup: Option<String>,
    /// Its processes beside `command`, by name.
    pub processes: IndexMap<String, SideProcess>,
    /// The port on which it listens, if that is not the one in `PORT`.
    pub port: Option<u16>,
    /// How long a finished job is watched, if the user has said.
    pub linger: Option<Period>,
    /// How long it took to listen.
    pub took: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SideProcess {
    /// For a shell.
    pub command: String,
    /// It is a server that no kill takes.
    pub lasts: bool,
    /// The port on which such a server listens, if that is not the one that it was given.
    pub port: Option<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct SeenEndpoint {
    /// Nothing, if each of the app's requests says where its webhooks go.
    pub path: Option<String>,
    /// The user named it.
    pub is_given: bool,
}

/// A request of the user's, and the app's reply.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visit {
    pub began: usize,
    pub ended: Option<usize>,
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    #[serde(with = "as_text")]
    pub body: Vec<u8>,
    /// Zero until the reply begins.
    pub status: u16,
    /// Null for a page, a script or an image.
    pub reply: Value,
    /// The names of the cookies that the reply set.
    pub cookies: Vec<String>,
    /// The reply is a stream of events that the app has not ended.
    pub is_endless: bool,
    pub is_stream: bool,
}

/// One reply of the model.
#[derive(Serialize, Deserialize)]
pub struct ModelTurn {
    pub at: usize,
    /// Its place in its conversation, from 1.
    pub number: usize,
    /// What the model was shown as the user's words.
    pub heard: String,
    pub calls: Vec<Call>,
    /// A text that the app's course may depend on, which the script must repeat.
    pub say: Option<String>,
}

/// A request from the app to anything but the model.
#[derive(Serialize, Deserialize)]
pub struct Outgoing {
    pub at: usize,
    #[serde(with = "as_parts")]
    pub request: Request,
    pub answered: Answered,
    #[serde(skip)]
    pub origin: Origin,
}

/// Where a request was seen.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    Recorded,
    /// In a replay of the approved job.
    Replayed,
    /// In a replay in which a send went wrong.
    OnFailure,
}

#[derive(Serialize, Deserialize)]
pub enum Answered {
    /// By a built-in provider. `name` and `route` are those that a tool would name. `read` is the record that it
    /// read, with those of its fields that a trial can change.
    Provider { provider: String, name: String, route: Box<Route>, payload: Value, read: Option<(String, Object)> },
    /// With this made-up reply.
    Stub(Value),
}

impl Visit {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path())
    }

    pub fn succeeded(&self) -> bool {
        (200..400).contains(&self.status)
    }

    pub fn writes(&self) -> bool {
        writes(&self.method)
    }

    pub fn is_open_at(&self, tick: usize) -> bool {
        self.began < tick && self.ended.is_none_or(|ended| ended > tick)
    }
}

impl Outgoing {
    /// It comes after all that was recorded.
    pub fn unrecorded(request: Request, answered: Answered) -> Self {
        Self { at: usize::MAX, request, answered, origin: Origin::Replayed }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.answered, Answered::Provider { .. })
    }

    /// Its request without the body.
    pub fn bare_request(&self) -> Request {
        let Request { method, host, uri, headers, .. } = &self.request;
        Request { method: method.clone(), host: host.clone(), uri: uri.clone(), headers: headers.clone(), body: None }
    }

    pub fn writes(&self) -> bool {
        writes(self.request.method.as_str())
    }
}

fn writes(method: &str) -> bool {
    !["GET", "HEAD", "OPTIONS"].contains(&method)
}

/// Whether it trades a credential for a token.
pub fn exchanges_token(request: &Request) -> bool {
    let body = String::from_utf8_lossy(request.body.as_deref().unwrap_or_default()).to_lowercase();
    let path = request.uri.path().trim_end_matches('/').to_lowercase();
    let last = path.rsplit('/').next().unwrap_or_default();
    let has = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    body.contains("grant_type")
        || last.ends_with("token")
        || last == "access_tokens"
        || has(&path, &["/oauth", "/auth/"]) && has(&path, &["token", "exchange", "refresh", "authenticate"])
        || has(last, &["login", "signin", "session", "auth"])
            && has(&body, &["password", "secret", "api_key", "apikey"])
}

impl AppRecording {
    pub fn note(&mut self, line: &str) {
        self.log.push_back((self.ticks, crate::support::text::clip(line, 400)));
        self.log.drain(..self.log.len().saturating_sub(LOG_LINES));
    }

    /// The reply that the user has chosen for a request, if any.
    pub fn reply_for(&self, request: &Request) -> Option<&Value> {
        self.replies.iter().find(|(path, _)| request.uri.path().ends_with(*path)).map(|(_, reply)| reply)
    }

    /// That, or else one that is made up.
    pub fn stub(&self, request: &Request) -> Value {
        self.reply_for(request).cloned().unwrap_or_else(|| match exchanges_token(request) {
            true => json!({
                "access_token": "stub", "token": "stub", "token_type": "Bearer", "expires_in": 3600,
                "ok": true, "status": "ok",
            }),
            false => json!({"id": "stub", "ok": true, "status": "ok"}),
        })
    }

    /// Why the reply that the user chose for a path was given to no request, if it was not.
    pub fn ignores(&self, path: &str) -> Option<String> {
        let fitting = Vec::from_iter(self.outgoing.iter().filter(|sent| sent.request.uri.path().ends_with(path)));
        let Some(Answered::Provider { provider, read, .. }) = fitting.first().map(|sent| &sent.answered) else {
            return fitting.is_empty().then(|| "the path of no request of the app's ends so".to_owned());
        };
        let record = read.as_ref().map(|(key, _)| format!(". Give the fields of the record {key} instead"));
        fitting
            .iter()
            .all(|sent| sent.is_built_in())
            .then(|| format!("the built-in provider `{provider}` answers there{}", record.unwrap_or_default()))
    }

    pub fn tick(&mut self) -> usize {
        self.ticks += 1;
        self.ticks
    }
}

/// A recording that the tasks of a session add to.
#[derive(Clone, Default)]
pub struct Tape(Arc<Mutex<AppRecording>>);

impl Tape {
    pub fn open(&self) -> MutexGuard<'_, AppRecording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Credentials can be found in a text, and not in a list of bytes.
mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&String::from_utf8_lossy(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        String::deserialize(from).map(String::into_bytes)
    }
}

/// Of its headers, only those that are learnt from.
mod as_parts {
    use std::collections::HashMap;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::spec::scenario::KeyPlace;
    use crate::world::Request;

    type Parts = (String, Option<String>, String, HashMap<String, String>, String);

    pub fn serialize<S: Serializer>(request: &Request, to: S) -> Result<S::Ok, S::Error> {
        let matters = |name: &&str| ["content-type", "authorization"].contains(name) || KeyPlace::is_usual_name(name);
        // A password in base64 would not be found and masked.
        let header = |name: &str| Some((name.to_owned(), request.header(name).filter(|it| !it.starts_with("Basic "))?));
        let headers = request.headers.keys().map(|name| name.as_str()).filter(matters).filter_map(header).collect();
        let body = String::from_utf8_lossy(request.body.as_deref().unwrap_or_default()).into_owned();
        let parts: Parts = (request.method.to_string(), request.host.clone(), request.uri.to_string(), headers, body);
        parts.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Request, D::Error> {
        let (method, host, uri, headers, body) = Parts::deserialize(from)?;
        let (method, uri) = (method.parse().map_err(D::Error::custom)?, uri.parse().map_err(D::Error::custom)?);
        let headers = (&headers).try_into().map_err(D::Error::custom)?;
        Ok(Request { method, host, uri, headers, body: Some(body.into()) })
    }
}
