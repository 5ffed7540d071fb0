//! The driver: the client of an app that is a server. It behaves as a person does: it repeats a request that got
//! no answer or a 5xx, and never one that was acknowledged.

mod callback;
mod caller;
mod click;
mod memory;
mod pace;
pub mod path;
mod reading;
mod ready;
mod reply;
mod request;
mod signed;
mod start;
mod template;
mod visit;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;

pub use self::callback::{Callback, Progress, Tracking};
use self::caller::{Caller, Line};
use self::memory::Memory;
pub use self::memory::Notes;
use self::pace::Pace;
pub use self::reading::calls_at;
pub use self::reply::parse as parse_reply;
use super::{Client, Complaint, Connection, Errand, Exit, Habits};
use crate::check::history::End;
use crate::sandbox::clock::policy::{self, A_WHILE};
use crate::spec::adapter::Server;
use crate::spec::scenario::{Case, OWN_JOB};
use crate::support::period::Period;

pub const HABITS: Habits = Habits {
    first_second: |meets_real_hosts| policy::start(true, meets_real_hosts),
    reads_own_clock: true,
    idles: true,
    may_lose_pause: true,
    resumes_from_anywhere: true,
    takes_two_at_once: true,
};

pub struct Driver {
    server: Arc<Server>,
    timeout: Period,
    case: Arc<Case>,
    /// By job.
    memories: HashMap<String, Memory>,
}

impl Driver {
    pub fn new(server: &Server, timeout: Period, case: &Arc<Case>) -> Self {
        let memories = case.jobs().into_iter().map(|job| (job.to_owned(), Memory::new())).collect();
        Self { server: Arc::new(server.clone()), timeout, case: case.clone(), memories }
    }
}

impl Client for Driver {
    fn habits(&self) -> Habits {
        HABITS
    }

    fn visit(&self, connection: &mut Connection, errand: Errand) -> Option<BoxFuture<'static, Option<Result<()>>>> {
        let call = connection.call();
        let line = Arc::new(Line {
            server: self.server.clone(),
            case: self.case.clone(),
            inbox: errand.inbox,
            pace: Pace::new(&self.server, self.timeout, errand.allowance, connection.tempo.clone(), call.held),
            target: call.target,
            is_first: call.is_first,
            is_return: call.is_return,
            notices: errand.notices,
        });
        let callers = Vec::from_iter(errand.assignments.into_iter().map(|assignment| Caller {
            line: line.clone(),
            memory: self.memories[&assignment.name].clone(),
            assignment,
        }));
        Some(Box::pin(async move {
            tokio::select! {
                biased;
                _ = call.hung_up => None,
                result = visit::make(&line, &callers) => Some(result),
            }
        }))
    }

    /// A server never ends by itself, but one that does so after the job has hidden nothing.
    fn read_exit(&self, exit: &Exit<'_>) -> (End, Option<Complaint>) {
        let end = if exit.success || exit.was_stopped { End::Exited } else { End::Crashed };
        let when = match exit {
            Exit { was_stopped: true, failure, .. } => return (end, failure.clone().map(Complaint::CannotRun)),
            Exit { waits_for_decision: true, .. } => "while it waited for a decision",
            Exit { account: Some(_), .. } => return (end, None),
            Exit { has_made_request: false, .. } => "before it was ready",
            _ => "during the job",
        };
        let why = match exit.success {
            true => format!("the server exited {when}: it must stay in the foreground"),
            false => format!("the server exited {when}, with {}", exit.status),
        };
        (end, Some(Complaint::CannotRun(why)))
    }

    fn leeway(&self, _: bool) -> Duration {
        A_WHILE
    }

    fn remember(&self) -> Option<Notes> {
        self.memories.get(OWN_JOB).map(|memory| memory.notes().clone())
    }

    fn recall(&self, notes: &Notes) {
        self.memories.get(OWN_JOB).inspect(|memory| memory.notes().clone_from(notes));
    }
}
