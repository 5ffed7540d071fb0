//! The `[server]` table of `adapter.toml`: how to drive an app that knows nothing of the protocol.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::in_place::InPlace;
use super::preset;
use super::processes::{Companion, MAIN};
use super::reading::Reading;
use super::request::{AppRequest, STAGES, validate_headers};
use crate::spec::protocol::Choice;
use crate::spec::scenario::{Action, Case, StepKind};
use crate::support::period::Period;
use crate::support::source::{Checked, Problem, Within};
use crate::support::value::{self, Object};

/// What apps call a conversation.
const CONVERSATIONS: [&str; 4] = ["chat", "conversation", "session", "thread"];

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// A well-known API, `ai-sdk` or `langgraph`. It gives each request and each key of `outcome` that is left out
    /// here.
    pub preset: Option<String>,
    /// The preset's settings. `ai-sdk` has `path`. `langgraph` has `assistant`, `input`, and the values that resume a
    /// run: `approve` and `decline`.
    #[serde(default)]
    pub with: Object,
    /// The same as `in_place` at the top of the manifest.
    #[serde(default)]
    pub in_place: InPlace,
    /// The app's other processes, by name. The manifest's own `command` is called `main`.
    #[serde(default)]
    pub processes: IndexMap<String, Companion>,
    /// For a port that is fixed in the app's code. Races are then `unsupported`. Default: a free port. Either way the
    /// server gets it as `PORT` and `{port}`.
    pub port: Option<u16>,
    /// Headers for every HTTP request, such as `{ authorization = "Bearer {login.token}" }`. One whose value is not yet
    /// known is left out.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// A request that is repeated until it succeeds. Default: Killpoint waits until the port takes a connection.
    pub ready: Option<AppRequest>,
    /// How long a server may take to start. Default: half of `timeout`.
    pub ready_within: Option<Period>,
    /// How long a job may stay `running` before it is reported `busy`. It may be longer than `timeout`. By default the
    /// clock decides.
    pub finish_within: Option<Period>,
    /// How long the server is watched for a late duplicate once the job is at rest. With less than 26 hours,
    /// `at_most_once` is not checked. By default the clock decides.
    pub linger: Option<Period>,
    /// The first request to each new server, and at each chance to recover. Later requests have its reply as `{login}`.
    pub login: Option<AppRequest>,
    /// A request that comes once before `start`, for an app that needs a conversation first. Later requests have its
    /// reply as `{created}`.
    pub create: Option<AppRequest>,
    /// The request that starts the job. Later requests have its reply as `{started}`.
    #[serde(default)]
    pub start: AppRequest,
    /// The request that delivers one decision. An app that asks for no approval has none.
    #[serde(default)]
    pub decide: AppRequest,
    /// The request that takes the place of `decide` for a decline or a `respond`.
    pub decline: Option<AppRequest>,
    /// The app has no way to decline, so the scenarios with a decline are unsupported.
    #[serde(default)]
    pub cannot_decline: bool,
    /// What `{approver}` stands for in each of a call's approvals, such as a name or a table with a token.
    #[serde(default)]
    pub approvers: Vec<Value>,
    /// The request with which the user takes the job back. With it, `standard` tests that a later approval does
    /// nothing.
    pub cancel: Option<AppRequest>,
    /// The request with which the user writes `{message}` in the job's conversation. With it, `standard` tests that
    /// nothing is sent again.
    pub message: Option<AppRequest>,
    /// The request with which your scheduler would pick up unfinished work. It comes before any decision, to each new
    /// server that finds the job started and at each chance to recover.
    pub recover: Option<AppRequest>,
    /// The request that reads the job's state. It is repeated until the job is no longer `running`, and no longer
    /// `paused` on a decision that the app accepted.
    pub status: Option<AppRequest>,
    /// Where the app takes webhooks, by vendor, such as `stripe`.
    #[serde(default)]
    pub webhooks: IndexMap<String, Endpoint>,
    /// Where a reply has the job's state.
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
        let message = "`start` is missing: write `start = { http = \"POST /jobs\" }`, or name a `preset`";
        Problem::unless(self.start != AppRequest::default(), "start", message)?;
        self.processes.iter().try_for_each(|(name, process)| process.validate(name)).under("processes")?;
        Problem::unless(self.port != Some(0), "port", "leave `port` out to get a free one")?;
        let fits = self.ready_within.is_none_or(|span| !span.0.is_zero() && span.0 < timeout.0);
        Problem::unless(fits, "ready_within", format!("this must lie between zero and `timeout`, which is {timeout}"))?;
        let is_some_time = self.finish_within.is_none_or(|span| !span.0.is_zero());
        Problem::unless(is_some_time, "finish_within", "this must be longer than zero")?;
        validate_headers(&self.headers, &self.names(5)).under("headers")?;
        for (key, request, stages) in self.requests() {
            self.validate_request(request, stages).under(key)?;
        }
        for (vendor, endpoint) in &self.webhooks {
            endpoint.validate().and_then(|()| self.validate_process(&endpoint.process)).within("webhooks", vendor)?;
        }
        let tells = self.decide.placeholders().iter().any(|name| ["decision", "approved"].contains(name));
        let message = "a decline would be sent as an approval: use `{approved}` or `{decision}`, or add `decline`. \
                       If the app has none, set `cannot_decline = true`";
        Problem::unless(
            tells || !self.can_decide() || self.decline.is_some() || self.cannot_decline,
            "decide",
            message,
        )?;
        let message = "there is a `decline`, so take this line out";
        Problem::unless(!self.cannot_decline || self.decline.is_none(), "cannot_decline", message)?;
        self.require_secrets()?;
        self.outcome.validate().under("outcome")
    }

    /// Each with its key, and the number of stages whose placeholders it can name.
    pub(super) fn requests(&self) -> impl Iterator<Item = (&'static str, &AppRequest, usize)> + Clone {
        let all = [
            ("ready", self.ready.as_ref(), 1),
            ("login", self.login.as_ref(), 2),
            ("create", self.create.as_ref(), 3),
            ("start", Some(&self.start), 4),
            ("recover", self.recover.as_ref(), 5),
            ("status", self.status.as_ref(), 5),
            ("message", self.message.as_ref(), 5),
            ("decide", Some(&self.decide).filter(|_| self.can_decide()), 6),
            ("decline", self.decline.as_ref(), 6),
            ("cancel", self.cancel.as_ref(), 6),
        ];
        all.into_iter().filter_map(|(key, request, stages)| Some((key, request?, stages)))
    }

    fn can_decide(&self) -> bool {
        self.decide != AppRequest::default()
    }

    /// Whether `start` carries an id by which the app can tell a repeat of the request from a new one. The id of a
    /// conversation is none, since the same words are a new message there.
    pub fn has_event_id(&self) -> bool {
        let is_of_event = |id: &&str| {
            let is_created = self.create.iter().any(|create| create.names(id));
            let labels = self.start.labels_of(id);
            !is_created
                && labels.iter().any(|label| !CONVERSATIONS.iter().any(|word| label.to_lowercase().contains(word)))
        };
        self.start.webhook.is_some() || self.preset.is_none() && ["uuid", "job"].iter().any(is_of_event)
    }

    /// Nothing unless it is a feature that follows from this table. Otherwise why the table lacks it, if it does.
    pub(super) fn lacking(&self, feature: &str) -> Option<Option<&'static str>> {
        Some(match feature {
            "follow-up" => {
                self.message.is_none().then_some("The manifest has no `message`, by which a user writes again")
            }
            "cancel" => {
                self.cancel.is_none().then_some("The manifest has no `cancel`, by which a user takes a request back")
            }
            "live" | "server" | "jobs" | "approvals" => None,
            _ => return None,
        })
    }

    /// Why the table does not have what the case needs, if it does not.
    pub(super) fn misfit(&self, case: &Case) -> Option<&'static str> {
        let steps = &case.scenario.steps;
        let mut decisions = steps.iter().filter_map(|step| step.decision).filter(|choice| *choice != Choice::Cancel);
        let is_repeat =
            |index: usize| case.starts_again(index) || steps[index].kind == StepKind::Start && steps[index].together;
        let approvers = case.proposals().iter().map(|call| case.workload.approvals(call)).max().unwrap_or(0);
        let misfits = [
            (
                !self.can_decide() && decisions.clone().next().is_some(),
                "`decide` is missing from [server]. If the app asks for no approval, give its tools `gate = \"never\"`",
            ),
            (
                (0..steps.len()).any(is_repeat) && !self.has_event_id(),
                "`start` has no event id such as {uuid}, so the app could not tell a repeat from a new request",
            ),
            ((1..approvers).contains(&self.approvers.len()), "A call needs more approvals than there are `approvers`"),
            (self.cannot_decline && decisions.any(|choice| !choice.allows()), "The app has no way to decline"),
            (self.would_clash(case), "Two servers cannot share the fixed `port`"),
        ];
        misfits.into_iter().find_map(|(is_so, why)| is_so.then_some(why))
    }

    fn validate_request(&self, request: &AppRequest, stages: usize) -> Checked {
        request.validate(&self.names(stages))?;
        let names = || self.processes.keys().map(String::as_str).chain([MAIN]);
        for path in request.placeholders().into_iter().filter(|path| value::root(path) == "ports") {
            Problem::known("", "process", path.strip_prefix("ports.").unwrap_or_default(), names())?;
        }
        Problem::unless(request.button.is_none() || stages == STAGES.len(), "button", "only a decision is a button")?;
        self.validate_process(&request.process)
    }

    fn validate_process(&self, name: &Option<String>) -> Checked {
        let Some(name) = name else { return Ok(()) };
        Problem::known("process", "process", name, self.processes.keys().map(String::as_str).chain([MAIN]))?;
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
    fn would_clash(&self, case: &Case) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_has_an_id_of_its_own_and_not_that_of_a_conversation() {
        for (table, has_one) in [
            (r#"start = { http = "POST /jobs", body = { event = "{uuid}" } }"#, true),
            (r#"start = { http = "PUT /tickets/{job}" }"#, true),
            (r#"start = { http = "POST /chat", headers = { idempotency-key = "{uuid}" } }"#, true),
            (r#"start = { http = "POST /chat/{job}", body = { message = { id = "{uuid}" } } }"#, true),
            (r#"start = { run = ["enqueue", "--event", "{uuid}"] }"#, true),
            (r#"start = { http = "POST /jobs", body = { prompt = "{prompt}" } }"#, false),
            (r#"start = { http = "POST /threads/{uuid}/runs" }"#, false),
            (r#"start = { http = "POST /run", body = { config = { threadId = "{uuid}" } } }"#, false),
            (r#"start = { http = "POST /api/chat", body = { id = "{uuid}" } }"#, false),
            ("create = { http = 'PUT /rooms/{job}' }\nstart = { http = 'POST /rooms/{job}' }", false),
        ] {
            assert_eq!(toml::from_str::<Server>(table).unwrap().has_event_id(), has_one, "{table}");
        }
    }
}
