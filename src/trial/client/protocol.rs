//! The client of a worker that speaks the protocol. Such a worker fetches its job and posts its outcome itself.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::{Client, Complaint, Connection, Errand, Exit, Habits};
use crate::check::history::End;
use crate::sandbox::clock::policy::{self, TOMORROW};

pub const HABITS: Habits = Habits {
    first_second: |meets_real_hosts| policy::start(false, meets_real_hosts),
    reads_own_clock: false,
    idles: false,
    may_lose_pause: false,
    resumes_from_anywhere: false,
    takes_two_at_once: false,
};

pub struct Protocol {
    pub timeout: Duration,
}

impl Client for Protocol {
    fn habits(&self) -> Habits {
        HABITS
    }

    fn visit(&self, _: &mut Connection, _: Errand) -> Option<BoxFuture<'static, Option<Result<()>>>> {
        None
    }

    fn read_exit(&self, exit: &Exit<'_>) -> (End, Option<Complaint>) {
        let complaint = match exit {
            Exit { may_crash: true, .. } | Exit { success: true, account: Some(_), .. } => None,
            Exit { success: false, status, .. } => Some(format!("crashed with {status}")),
            Exit { has_made_request: false, .. } => {
                Some("exited without a request: a worker starts with GET $KILLPOINT_URL/job".to_owned())
            }
            _ => Some("exited without posting its outcome to /outcome".to_owned()),
        };
        (if exit.success { End::Exited } else { End::Crashed }, complaint.map(Complaint::Broke))
    }

    /// With nothing to wait out, one that sleeps past its time-out is broken.
    fn leeway(&self, has_cause_to_wait: bool) -> Duration {
        if has_cause_to_wait { TOMORROW.max(self.timeout) } else { self.timeout }
    }
}
