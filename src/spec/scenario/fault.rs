//! The faults that strike in a step. Files hold them as flat tables, and `parsed` makes enums of them.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::{RecordChange, needed};
use super::{Point, names};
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
    /// SIGKILL to the worker's process group.
    Kill,
    /// SIGTERM, and SIGKILL if the worker is still there after `for`. The request goes on.
    Term,
    /// The worker is held, and the next step begins.
    Park,
    /// The connection closes with no answer. At a commit, the app is told that it failed.
    Drop,
    /// No answer ever comes.
    Hang,
    /// The request is held `for` a time, which the clock skips if the app is idle.
    Delay,
    /// Another reply is given.
    Reply,
    /// Half the reply is sent, and the connection closes.
    Cut,
    /// A record changes.
    Change,
    /// Requests of dead workers that were made late arrive.
    Land,
    /// The model makes the calls of its last turn again.
    Repeat,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// Such as `provider.send:after` or `model:before#2`.
    #[schemars(with = "String")]
    pub at: Point,
    #[serde(rename = "do")]
    pub action: Action,
    /// At how many requests in a row it strikes. Default: 1, or all in an outage.
    #[serde(skip_serializing_if = "is_default")]
    pub times: Option<u32>,
    /// A request killed at `before` is kept, to `land` later.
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
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The precondition to make false.
    #[serde(rename = "break", skip_serializing_if = "is_default")]
    pub breaks: Option<String>,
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
            (Action::Repeat, _) => return Ok(ParsedFault::Repeat),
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
    Repeat,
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
