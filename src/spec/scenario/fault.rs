//! The faults that strike in a step. Files hold them as flat tables, and `parsed` makes enums of them.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::{RecordChange, needed};
use super::{Point, names};
use crate::runtime::StoreKind;
use crate::support::period::Period;
use crate::support::source::Checked;
use crate::support::value::{Object, is_default};

/// The time from SIGTERM to SIGKILL, as in Kubernetes.
const GRACE: Period = Period(Duration::from_secs(30));
/// No app can be asked to wait for longer than this.
const BEARABLE: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The worker gets SIGKILL. At `before` the request is discarded, unless `late` keeps it.
    Kill,
    /// Each of the worker's commands gets SIGTERM, as in a deploy, and the request goes on a second later. SIGKILL
    /// follows after `for`, which is 30 seconds by default.
    Term,
    /// The worker is held at the point, and the next step begins.
    Park,
    /// The connection closes with no answer. At a commit, the app is told that it failed.
    Drop,
    /// No answer ever comes.
    Hang,
    /// The request is held `for` a time, while the worker's other requests go on. The clock skips that time if the app
    /// is idle.
    Delay,
    /// The worker gets another reply in place of the true one. At `before`, the request is not applied.
    Reply,
    /// Half the reply is sent, and the connection closes.
    Cut,
    /// A record changes while the request is held.
    Change,
    /// The requests that a `kill` with `late` has kept back arrive, while this one is held.
    Land,
    /// At `model:before`: the model makes the calls of its last turn again, under new ids. At a webhook: it comes
    /// twice, and at `before` that is at the same instant.
    Repeat,
    /// The provider accepts the effect as pending, and later it fails.
    Fail,
    /// An effect that would be pending succeeds at once.
    Succeed,
}

impl Action {
    /// Whether it only changes what the world goes on to do, and leaves the exchange its answer.
    pub fn is_aside(self) -> bool {
        matches!(self, Self::Change | Self::Land | Self::Repeat | Self::Fail | Self::Succeed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// The point at which it strikes, such as `provider.send:after` or `model:before#2`.
    #[schemars(with = "String")]
    pub at: Point,
    /// What happens there.
    #[serde(rename = "do")]
    pub action: Action,
    /// At how many requests in a row it strikes. Default: 1, or all in an outage.
    #[serde(skip_serializing_if = "is_default")]
    pub times: Option<u32>,
    /// The request of a worker that is killed at `before` is kept back, and arrives later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub late: bool,
    /// The one process of a server that a kill takes. It starts again at once, and the request goes on.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<String>,
    /// An app need not make this request. If it makes none, the trial is `unsupported` and not `inconclusive`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// How long a `delay` holds the request, a `term` waits, or a `reply` or a `drop` goes on as an outage.
    #[serde(rename = "for", skip_serializing_if = "is_default")]
    pub delay: Option<Period>,
    /// The HTTP status of a `reply`.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The body of a `reply`.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Value>,
    /// The headers of a `reply`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The precondition that a `change` makes false.
    #[serde(rename = "break", skip_serializing_if = "is_default")]
    pub breaks: Option<String>,
    /// The record that a `change` sets, as `TABLE/ID`.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// The fields to set in `record`.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Option<Object>,
}

impl Fault {
    pub fn new(at: Point, action: Action) -> Self {
        let (times, late, optional, delay, status, body, headers, breaks, record, set) = Default::default();
        Self { at, action, process: None, times, late, optional, delay, status, body, headers, breaks, record, set }
    }

    /// Whether it strikes the `nth` request to the boundary `name`. An outage may be over by then.
    pub fn strikes(&self, name: &str, nth: u32) -> bool {
        let times = self.times.unwrap_or(if self.outage().is_some() { u32::MAX } else { 1 });
        self.at.name == name && nth >= self.at.nth && nth - self.at.nth < times
    }

    /// For how long it strikes every request, if it is an outage.
    pub fn outage(&self) -> Option<Period> {
        self.delay.filter(|_| matches!(self.action, Action::Reply | Action::Drop))
    }

    /// Whether an app may give up after it: an outage, a failed write, a long wait, or an error of the model's.
    pub fn is_hardship(&self) -> bool {
        match self.action {
            _ if self.outage().is_some() => true,
            Action::Drop => names::is_commit(&self.at.name),
            Action::Kill => StoreKind::GIVEN.iter().any(|store| self.process.as_deref() == Some(store.name())),
            Action::Delay => self.delay.is_some_and(|delay| delay.0 > BEARABLE),
            Action::Reply | Action::Hang => self.at.name == names::MODEL,
            _ => false,
        }
    }

    /// Fails only for a fault that has not been validated.
    pub fn parsed(&self) -> Checked<ParsedFault<'_>> {
        Ok(ParsedFault::Strike(match (self.action, &self.process) {
            (Action::Change, _) => {
                return RecordChange::of(&self.breaks, &self.record, &self.set).map(ParsedFault::Change);
            }
            (Action::Land, _) => return Ok(ParsedFault::Land),
            (Action::Repeat | Action::Fail | Action::Succeed, _) => return Ok(ParsedFault::Own),
            (Action::Term, _) => Strike::Term { grace: self.delay.unwrap_or(GRACE) },
            (Action::Kill, Some(process)) => return Ok(ParsedFault::Restart { process }),
            (Action::Kill, None) => Strike::Kill { late: self.late },
            (Action::Park, _) => Strike::Park,
            (Action::Hang, _) => Strike::Hang,
            (Action::Delay, _) => Strike::Delay(needed(self.action, "for", self.delay)?),
            (Action::Drop, _) => Strike::Drop,
            (Action::Cut, _) => Strike::Cut,
            (Action::Reply, _) => needed(self.action, "status", self.status).map(|_| Strike::Reply)?,
        }))
    }
}

pub enum ParsedFault<'a> {
    /// The exchange goes on after each of these four.
    Change(RecordChange<'a>),
    Land,
    /// The exchange itself sees to it.
    Own,
    Restart {
        process: &'a str,
    },
    Strike(Strike),
}

/// A fault that holds or ends the exchange.
pub enum Strike {
    Kill { late: bool },
    Term { grace: Period },
    Park,
    Hang,
    Delay(Period),
    Drop,
    Cut,
    Reply,
}
