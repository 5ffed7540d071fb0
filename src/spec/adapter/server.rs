//! The `[server]` table of `adapter.toml`: how to drive an app that knows nothing of the protocol.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::in_place::InPlace;
use super::preset;
use super::processes::{Companion, MAIN};
use super::reading::Reading;
use super::request::{AppRequest, STAGES, validate_headers};
use crate::spec::scenario::{Action, Case, StepKind};
use crate::support::period::Period;
use crate::support::source::{Checked, Problem, Within};
use crate::support::value::{self, Object};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// `ai-sdk` or `langgraph`: gives each request and each key of `outcome` that is left out here.
    pub preset: Option<String>,
    /// The preset's settings.
    #[serde(default)]
    pub with: Object,
    /// As at the top of the manifest.
    #[serde(default)]
    pub in_place: InPlace,
    /// Its processes beside `command`, by name.
    #[serde(default)]
    pub processes: IndexMap<String, Companion>,
    /// Default: a free one. Either way the server gets it as `PORT` and `{port}`.
    pub port: Option<u16>,
    /// Sent with every HTTP request.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Repeated until it succeeds. Default: until the port takes a connection.
    pub ready: Option<AppRequest>,
    /// Default: half of `timeout`.
    pub ready_within: Option<Period>,
    /// How long a job may stay `running` before it is reported `busy`. Default: a third of `timeout`.
    pub finish_within: Option<Period>,
    /// How long the server lives on once the job is at rest, so that a send from its background is seen.
    pub linger: Option<Period>,
    /// Made first to each new server. Its cookies are kept, and later requests have its reply as `{login}`.
    pub login: Option<AppRequest>,
    /// Makes what the job needs, such as a conversation. Later requests have its reply as `{created}`.
    pub create: Option<AppRequest>,
    /// Starts the job. Later requests have its reply as `{started}`.
    #[serde(default)]
    pub start: AppRequest,
    /// Delivers one decision.
    #[serde(default)]
    pub decide: AppRequest,
    /// Takes the place of `decide` for a decline.
    pub decline: Option<AppRequest>,
    /// The app has no way to decline, so the scenarios with a decline are unsupported.
    #[serde(default)]
    pub cannot_decline: bool,
    /// Made before any decision, to each new server that finds the job started and at each chance to recover.
    pub recover: Option<AppRequest>,
    /// Reads the job's state. Without it, the replies to `start` and to the decisions give that.
    pub status: Option<AppRequest>,
    #[serde(default)]
    pub outcome: Reading,
}

impl Server {
    /// Takes what the table leaves out from its preset.
    pub(super) fn complete(&mut self) -> Checked {
        let Some(name) = &self.preset else {
            return Problem::unless(self.with.is_empty(), "with", "`with` is for the settings of a `preset`");
        };
        let preset: Self = preset::load(name, &self.with)?;
        // A `decide` of the manifest's own may carry declines too.
        let decline = preset.decline.filter(|_| self.decide == AppRequest::default() && !self.cannot_decline);
        for (own, given) in [(&mut self.start, preset.start), (&mut self.decide, preset.decide)] {
            if *own == AppRequest::default() {
                *own = given;
            }
        }
        for (own, given) in [
            (&mut self.ready, preset.ready),
            (&mut self.login, preset.login),
            (&mut self.create, preset.create),
            (&mut self.decline, decline),
            (&mut self.recover, preset.recover),
            (&mut self.status, preset.status),
        ] {
            *own = own.take().or(given);
        }
        self.outcome = std::mem::take(&mut self.outcome).or(preset.outcome);
        Ok(())
    }

    /// The processes that a kill takes, each with its fixed port.
    pub fn mortal(&self) -> impl Iterator<Item = (&str, Option<u16>)> {
        let others = self.processes.iter().filter(|(_, process)| !process.lasts);
        [(MAIN, self.port)].into_iter().chain(others.map(|(name, process)| (&**name, process.port)))
    }

    pub(super) fn has_fixed_port(&self) -> bool {
        self.port.is_some() || self.processes.values().any(|process| process.port.is_some())
    }

    pub(super) fn validate(&self, timeout: Period) -> Checked {
        for (key, request, example) in [("start", &self.start, "POST /jobs"), ("decide", &self.decide, "POST /review")]
        {
            let message = format!("`{key}` is missing: write `{key} = {{ http = \"{example}\" }}`, or name a `preset`");
            Problem::unless(*request != AppRequest::default(), key, message)?;
        }
        self.processes.iter().try_for_each(|(name, process)| process.validate(name)).under("processes")?;
        Problem::unless(self.port != Some(0), "port", "leave `port` out to get a free one")?;
        let fits = self.ready_within.is_none_or(|span| !span.0.is_zero() && span.0 < timeout.0);
        Problem::unless(fits, "ready_within", format!("this must lie between zero and `timeout`, which is {timeout}"))?;
        let is_some_time = self.finish_within.is_none_or(|span| !span.0.is_zero());
        Problem::unless(is_some_time, "finish_within", "this must be longer than zero")?;
        validate_headers(&self.headers, &self.names(5)).under("headers")?;
        for (key, request, stages) in [
            ("ready", self.ready.as_ref(), 1),
            ("login", self.login.as_ref(), 2),
            ("create", self.create.as_ref(), 3),
            ("start", Some(&self.start), 4),
            ("recover", self.recover.as_ref(), 5),
            ("status", self.status.as_ref(), 5),
            ("decide", Some(&self.decide), 6),
            ("decline", self.decline.as_ref(), 6),
        ] {
            request.map_or(Ok(()), |request| self.validate_request(request, stages)).under(key)?;
        }
        let tells = self.decide.placeholders().iter().any(|name| ["decision", "approved"].contains(name));
        let message = "a decline would be sent as an approval: use `{approved}` or `{decision}`, or add `decline`. \
                       If the app has none, set `cannot_decline = true`";
        Problem::unless(tells || self.decline.is_some() || self.cannot_decline, "decide", message)?;
        let message = "there is a `decline`, so take this line out";
        Problem::unless(!self.cannot_decline || self.decline.is_none(), "cannot_decline", message)?;
        self.require_secrets()?;
        self.outcome.validate().under("outcome")
    }

    fn validate_request(&self, request: &AppRequest, stages: usize) -> Checked {
        request.validate(&self.names(stages))?;
        let names = || self.processes.keys().map(String::as_str).chain([MAIN]);
        for path in request.placeholders().into_iter().filter(|path| value::root(path) == "ports") {
            Problem::known("", "process", path.strip_prefix("ports.").unwrap_or_default(), names())?;
        }
        let Some(name) = &request.process else { return Ok(()) };
        Problem::known("process", "process", name, names())?;
        let listens = self.processes.get(name).is_none_or(|process| process.listens);
        Problem::unless(listens, "process", format!("a request needs `listens = true` on the process `{name}`"))
    }

    /// What a request of this stage can name: no reply to a request that the manifest does not have.
    fn names(&self, stages: usize) -> Vec<&'static str> {
        let exists = |name: &&str| match *name {
            "login" => self.login.is_some(),
            "created" => self.create.is_some(),
            "status" => self.status.is_some(),
            "recovered" => self.recover.is_some(),
            "pending" => self.outcome.pending.is_some(),
            _ => true,
        };
        STAGES[..stages].concat().into_iter().filter(exists).collect()
    }

    /// Whether the case starts a second server while the first still holds a fixed port.
    pub(super) fn would_clash(&self, case: &Case) -> bool {
        let mut alive = BTreeSet::new();
        self.mortal().any(|(_, port)| port.is_some())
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
