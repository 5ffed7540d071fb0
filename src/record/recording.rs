//! What a session saw. Each `at`, `began` and `ended` is a tick of one counter, so they give the order of things.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use crate::spec::protocol::Call;
use crate::spec::scenario::{Route, Rule};
use crate::support::secrets::Secrets;
use crate::support::value::Object;
use crate::world::Request;

#[derive(Default)]
pub struct AppRecording {
    pub launch: AppLaunch,
    /// The tool under test, once it is chosen.
    pub tool: Option<String>,
    /// The text in which the model gives its call, for an app that reads calls from text.
    pub call_as: Option<String>,
    /// The replies that the user has chosen for the model.
    pub says: Vec<Rule>,
    /// Every tool that the app has offered its model.
    pub offered: Vec<String>,
    pub visits: Vec<Visit>,
    pub turns: Vec<ModelTurn>,
    pub outgoing: Vec<Outgoing>,
    /// Those that were made up, because the app asked a built-in provider for them.
    pub records: IndexMap<String, Object>,
    /// The credentials that the app was given or sent out.
    pub secrets: Secrets,
    /// The bytes of all the bodies that are kept.
    pub size: usize,
    pub ticks: usize,
}

/// How the app is started.
#[derive(Clone, Default)]
pub struct AppLaunch {
    pub name: String,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub postgres: bool,
    /// A shell command that runs before the app.
    pub setup: Option<String>,
    /// Its processes beside `command`, by name.
    pub processes: IndexMap<String, SideProcess>,
    /// The port on which it listens, if that is not the one in `PORT`.
    pub port: Option<u16>,
    /// How long it took to listen.
    pub took: Duration,
}

#[derive(Clone)]
pub struct SideProcess {
    /// For a shell.
    pub command: String,
    /// It is a server that no kill takes.
    pub lasts: bool,
    /// The port on which such a server listens, if that is not the one that it was given.
    pub port: Option<u16>,
}

/// A request of the user's, and the app's reply.
#[derive(Clone, Default)]
pub struct Visit {
    pub began: usize,
    pub ended: Option<usize>,
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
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
pub struct Outgoing {
    pub at: usize,
    pub request: Request,
    pub answered: Answered,
}

pub enum Answered {
    /// By a built-in provider. `name` and `route` are those that a tool would name.
    Provider { provider: String, name: String, route: Box<Route>, payload: Value },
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
    pub fn writes(&self) -> bool {
        writes(self.request.method.as_str())
    }
}

fn writes(method: &str) -> bool {
    !["GET", "HEAD", "OPTIONS"].contains(&method)
}

impl AppRecording {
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
