//! A client plays the user and the reviewer. It is the one part of a trial that knows what kind of app it has before it.

mod connection;
mod notice;
mod port;
mod protocol;
pub mod server;
mod tempo;
pub mod terminal;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;

pub use self::connection::Connection;
pub use self::notice::Notice;
pub use self::port::Port;
use crate::check::history::End;
use crate::sandbox::clock::policy::Allowance;
use crate::spec::adapter::Manifest;
use crate::spec::protocol::{Decision, WorkerReport};
use crate::spec::scenario::{Case, Job};
use crate::taps::boundary::Inbox;

/// It lives in the controller, so it outlives every kill.
pub trait Client: Send + Sync {
    fn habits(&self) -> Habits;

    /// Brings a worker its errand, and stays until the work is at rest. There is no visit to a worker that fetches
    /// its errand itself. A visit gives nothing if the connection is hung up.
    fn visit(&self, connection: &mut Connection, errand: Errand) -> Option<BoxFuture<'static, Option<Result<()>>>>;

    /// What it means that a worker's processes are gone, when no fault or time-out has ended them.
    fn read_exit(&self, exit: &Exit<'_>) -> (End, Option<Complaint>);

    /// How much time may be skipped for a worker that has yet to answer or to end.
    fn leeway(&self, has_cause_to_wait: bool) -> Duration;

    /// What it knows of the scenario's own job, if it keeps anything.
    fn remember(&self) -> Option<server::Notes> {
        None
    }

    /// Takes over what the client of another trial knew of that job.
    fn recall(&self, _: &server::Notes) {}
}

pub fn of(manifest: &Manifest, case: &Arc<Case>) -> Box<dyn Client> {
    match &manifest.server {
        Some(server) => Box::new(server::Driver::new(server, manifest.timeout, case)),
        None => Box::new(protocol::Protocol { timeout: manifest.timeout.0 }),
    }
}

/// For those who plan a trial, and have no client yet.
pub fn habits(manifest: &Manifest) -> Habits {
    if manifest.server.is_some() { server::HABITS } else { protocol::HABITS }
}

/// How a kind of app waits, how it takes its work, and how it tells the time.
#[derive(Clone, Copy)]
pub struct Habits {
    /// The clock's start, in seconds since 1970, for an app that does or does not meet real hosts.
    pub first_second: fn(bool) -> u64,
    /// It reads its own clock, which runs on between jumps and while it is down. Otherwise the world tells it the
    /// time, in whole jumps, so that its runs are alike.
    pub reads_own_clock: bool,
    /// It is idle whenever it has nothing to do. Otherwise it waits only inside a request that the trial holds.
    pub idles: bool,
    /// It may keep a pause in memory alone, which shows when it is restarted during the review.
    pub may_lose_pause: bool,
    /// Its client knows how far the job has got, so a `resume` also makes a start that was never answered.
    pub resumes_from_anywhere: bool,
    /// Two decisions can reach one worker at the same instant.
    pub takes_two_at_once: bool,
}

/// What a worker is to do next.
pub struct Errand {
    pub assignments: Vec<Assignment>,
    /// What the app has sent its reviewers so far.
    pub notices: Vec<Notice>,
    pub allowance: Allowance,
    pub inbox: Inbox,
}

/// The part of an errand that is for one job.
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub job: Job,
    pub deliveries: Vec<Delivery>,
    /// How often the request that starts the job comes at the same instant, even if the app has answered it before.
    /// With none, it is made only if it has had no answer.
    pub starts: usize,
    /// A mail scanner opens the links in the notices.
    pub is_scanned: bool,
}

/// A decision on its way to the app.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// Its place among the trial's decisions.
    pub number: usize,
    pub decision: Decision,
    /// Nobody made it.
    pub forged: bool,
    /// It is sent by someone who has no right to decide.
    pub stranger: bool,
    /// It is sent even if the app has acknowledged it.
    pub again: bool,
    /// It is sent twice at the same instant.
    pub together: bool,
}

/// How a worker's processes ended, and how far it had got.
pub struct Exit<'a> {
    pub success: bool,
    /// They were still running when the trial ended them.
    pub was_stopped: bool,
    pub status: &'a str,
    pub account: Option<&'a WorkerReport>,
    pub has_made_request: bool,
    pub waits_for_decision: bool,
    /// A fault denied it an answer, and it will be replaced.
    pub may_crash: bool,
    /// Why its last visit could not go on.
    pub failure: Option<String>,
}

pub enum Complaint {
    /// The trial is no pass, but a replacement may show more.
    Broke(String),
    /// A replacement would fare no better.
    CannotRun(String),
}
