//! The `[server]` table of `adapter.toml`: how to drive an app that knows nothing of the protocol.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::reading::Reading;
use super::request::{Request, STAGES, validate_headers};
use crate::scenario::{Action, Case, StepKind};
use crate::source::{Checked, Problem, Within};
use crate::span::Span;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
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
    pub linger: Option<Span>,
    /// Made first to each new server. Its cookies are kept, and later requests have its reply as `{login}`.
    pub login: Option<Request>,
    /// Makes what the job needs, such as a conversation. Later requests have its reply as `{created}`.
    pub create: Option<Request>,
    /// Starts the job. Later requests have its reply as `{started}`.
    pub start: Request,
    /// Delivers one decision.
    pub decide: Request,
    /// Takes the place of `decide` for a decline.
    pub decline: Option<Request>,
    /// Made once to each new server that finds the job started, before any decision.
    pub recover: Option<Request>,
    /// Reads the job's state. Without it, the replies to `start` and to the decisions give that.
    pub status: Option<Request>,
    #[serde(default)]
    pub outcome: Reading,
}

impl Server {
    pub(super) fn validate(&self, timeout: Span) -> Checked {
        Problem::unless(self.port != Some(0), "port", "leave `port` out to get a free one")?;
        for (key, span) in [("ready_within", self.ready_within), ("finish_within", self.finish_within)] {
            let fits = span.is_none_or(|span| !span.0.is_zero() && span.0 < timeout.0);
            Problem::unless(fits, key, format!("this must lie between zero and `timeout`, which is {timeout}"))?;
        }
        if let Some(linger) = self.linger {
            let message = format!("`linger` is {linger}, and must be shorter than `timeout`, which is {timeout}");
            Problem::unless(linger.0 < timeout.0, "linger", message)?;
        }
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
            request.map_or(Ok(()), |request| request.validate(&self.names(stages))).under(key)?;
        }
        let tells = self.decide.placeholders().iter().any(|name| ["decision", "approved"].contains(name));
        let message = "a decline would be sent as an approval: use `{approved}` or `{decision}`, or add `decline`";
        Problem::unless(tells || self.decline.is_some(), "decide", message)?;
        self.outcome.validate().under("outcome")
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
