//! The `[server]` table of `adapter.toml`: how to drive an app that knows nothing of the protocol.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hyper::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::Outcome;
use crate::scenario::{Action, Case, Route, StepKind};
use crate::source::{Checked, Problem, Within};
use crate::span::Span;
use crate::value;

/// The word for a job that is still in progress.
const RUNNING: &str = "running";

/// What templates can name. Each request also has the names of those before it.
const AT_BOOT: [&str; 4] = ["port", "state", "url", "token"];
const OF_JOB: [&str; 4] = ["job", "prompt", "tool", "args"];
const AFTER_START: [&str; 1] = ["started"];
const OF_DECISION: [&str; 5] = ["decision", "approved", "call", "operation", "text"];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// Default: a free one. Either way the server gets it as `PORT` and `{port}`.
    pub port: Option<u16>,
    /// Sent with every HTTP request.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Repeated until it succeeds. Default: until the port takes a connection.
    pub ready: Option<Request>,
    /// Default: half of `timeout`.
    pub ready_within: Option<Span>,
    /// How long a job may stay `running` before it is reported `busy`. Default: a third of `timeout`.
    pub finish_within: Option<Span>,
    /// How long the server lives on once the job is at rest, so that a send from its background is seen.
    #[serde(default = "a_moment")]
    pub linger: Span,
    /// Starts the job. Later requests have its reply as `{started}`.
    pub start: Request,
    /// Delivers one decision.
    pub decide: Request,
    /// Takes the place of `decide` for a decline.
    pub decline: Option<Request>,
    /// Made once to each new server that finds the job started, before any decision.
    pub recover: Option<Request>,
    /// Reads the job's state.
    pub status: Request,
    #[serde(default)]
    pub outcome: Reading,
}

fn a_moment() -> Span {
    Span(Duration::from_millis(500))
}

/// An HTTP request to the server, or a command.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A method and a path, such as `POST /jobs/{job}`.
    pub http: Option<String>,
    pub run: Option<Vec<String>>,
    /// Sent as JSON. A command gets it on stdin.
    pub body: Option<Value>,
    /// The 4xx statuses, or the exit codes, with which the app refuses on purpose.
    #[serde(default = "conflict")]
    pub refusals: Vec<i32>,
}

fn conflict() -> Vec<i32> {
    vec![409]
}

/// Where things are in the reply to `status`, as dotted paths.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Reading {
    /// The app's word for the job's state. A reply that is plain text is the word itself.
    pub field: String,
    /// From the app's words to outcomes, or to `running`. An outcome's own name needs no entry.
    pub words: BTreeMap<String, String>,
    pub reason: Option<String>,
    pub pending: Option<Calls>,
}

impl Default for Reading {
    fn default() -> Self {
        Self { field: "status".to_owned(), words: BTreeMap::new(), reason: None, pending: None }
    }
}

/// The calls that the app shows its reviewer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    /// A list of calls, or one.
    pub field: String,
    /// In each call: the id that `{call}` gives back.
    pub id: Option<String>,
    /// In each call: the tool's name. Default: the workload's first operation.
    pub tool: Option<String>,
    /// In each call: its arguments. Default: the call itself.
    pub args: Option<String>,
}

impl Reading {
    /// The outcome that a word stands for, or none while the job is running.
    pub fn meaning(&self, word: &str) -> Result<Option<Outcome>, String> {
        meaning(self.words.get(word).map_or(word, String::as_str))
    }
}

fn meaning(word: &str) -> Result<Option<Outcome>, String> {
    if word == RUNNING {
        return Ok(None);
    }
    serde_json::from_value(word.into()).map(Some).map_err(|error| format!("{error}, or `{RUNNING}`"))
}

impl Request {
    pub fn method_and_path(&self) -> Option<(&str, &str)> {
        self.http.as_ref()?.trim().split_once(' ').map(|(method, path)| (method, path.trim_start()))
    }

    /// The placeholders that must have a value. A command's other braces are its own, as in `${PORT}`.
    pub fn placeholders(&self) -> Vec<&str> {
        let ours = [&AT_BOOT[..], &OF_JOB, &AFTER_START, &OF_DECISION].concat();
        let words = self.run.iter().flatten().flat_map(|word| value::placeholders(word));
        let words = words.filter(|path| ours.contains(&value::root(path)));
        let path = self.http.iter().flat_map(|http| value::placeholders(http));
        path.chain(self.body.iter().flat_map(value::placeholders_in)).chain(words).collect()
    }

    fn validate(&self, known: &[&str]) -> Checked {
        let one = self.http.is_some() != self.run.is_some();
        Problem::unless(one, "run", "a request has either `http = \"POST /path\"` or `run = [\"command\"]`")?;
        self.run.iter().try_for_each(|words| super::manifest::command("run", words))?;
        if self.http.is_some() {
            let parts = self.method_and_path().filter(|(_, path)| path.starts_with('/'));
            let (method, _) =
                parts.ok_or_else(|| Problem::at("http", "write a method and a path, as in `GET /jobs`"))?;
            Problem::known("http", "method", method, Route::METHODS)?;
        }
        self.placeholders().into_iter().try_for_each(|path| Problem::known("", "placeholder", value::root(path), known))
    }
}

impl Server {
    pub(super) fn validate(&self, timeout: Span) -> Checked {
        Problem::unless(self.port != Some(0), "port", "leave `port` out to get a free one")?;
        for (key, span) in [("ready_within", self.ready_within), ("finish_within", self.finish_within)] {
            let fits = span.is_none_or(|span| !span.0.is_zero() && span.0 < timeout.0);
            Problem::unless(fits, key, format!("this must lie between zero and `timeout`, which is {timeout}"))?;
        }
        let message = format!("`linger` is {}, and must be shorter than `timeout`, which is {timeout}", self.linger);
        Problem::unless(self.linger.0 < timeout.0, "linger", message)?;
        for (name, template) in &self.headers {
            let fits = HeaderName::try_from(name).is_ok() && HeaderValue::try_from(template).is_ok();
            Problem::unless(fits, name, "this cannot be sent as an HTTP header").under("headers")?;
            for path in value::placeholders(template) {
                Problem::known(name, "placeholder", path, AT_BOOT).under("headers")?;
            }
        }
        let names = [&AT_BOOT[..], &OF_JOB, &AFTER_START, &OF_DECISION];
        for (key, request, stages) in [
            ("ready", self.ready.as_ref(), 1),
            ("start", Some(&self.start), 2),
            ("recover", self.recover.as_ref(), 3),
            ("status", Some(&self.status), 3),
            ("decide", Some(&self.decide), 4),
            ("decline", self.decline.as_ref(), 4),
        ] {
            request.map_or(Ok(()), |request| request.validate(&names[..stages].concat())).under(key)?;
        }
        let tells = self.decide.placeholders().iter().any(|name| ["decision", "approved"].contains(name));
        let message = "a decline would be sent as an approval: use `{approved}` or `{decision}`, or add `decline`";
        Problem::unless(tells || self.decline.is_some(), "decide", message)?;
        for (word, outcome) in &self.outcome.words {
            meaning(outcome).map_err(|why| Problem::at(word, why)).within("outcome", "words")?;
        }
        Ok(())
    }

    /// With the limits that the manifest left out.
    pub(super) fn within(&self, timeout: Span) -> Self {
        Self {
            ready_within: self.ready_within.or(Some(Span(timeout.0 / 2))),
            finish_within: self.finish_within.or(Some(Span(timeout.0 / 3))),
            ..self.clone()
        }
    }

    /// Whether the case starts a second server while the first still holds a fixed port.
    pub(super) fn would_clash(&self, case: &Case) -> bool {
        let mut alive = BTreeSet::new();
        self.port.is_some()
            && case.scenario.steps.iter().any(|step| {
                let second = matches!(step.kind, StepKind::Start | StepKind::Resume) && !alive.is_empty();
                if step.keep || step.faults.iter().any(|fault| fault.action == Action::Park) {
                    alive.insert(&step.worker);
                } else if matches!(step.kind, StepKind::Deliver | StepKind::Release | StepKind::Kill) {
                    alive.remove(&step.worker);
                }
                second
            })
    }
}
