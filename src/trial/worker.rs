//! What the trial knows of one worker: one life of the app, from its start to its death.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::client::{Connection, Habits};
use super::fitting::Fitting;
use super::nemesis::{Nemesis, Passage, Stage};
use super::process::Processes;
use crate::check::history::End;
use crate::spec::protocol::{Outcome, WorkerReport};
use crate::spec::scenario::Job;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// Running, but it seems to wait for something that a parked worker holds.
    Stalled,
    Parked,
    /// Paused and kept alive, until a decision is delivered.
    Waiting,
    /// SIGKILL is on its way. The intent is kept apart from the status, which a wrapper can change.
    Dying(End),
    Gone(End),
}

pub struct Worker {
    pub name: Option<String>,
    pub token: String,
    pub processes: Processes,
    pub connection: Connection,
    habits: Habits,
    /// None once it is gone.
    pub fitting: Option<Fitting>,
    pub state: State,

    /// The jobs that it was last given, and the first as it can fetch it.
    pub jobs: Vec<String>,
    pub job: Job,
    pub keep: bool,
    /// It is a server that is kept alive whatever it reports, since no other would know its job.
    pub stays: bool,
    /// It is a server that lives on after its step, since the recovery may need it.
    pub is_spared: bool,
    pub account: Option<WorkerReport>,
    /// When its time began: at its start, or when it was last let go on.
    pub since: Instant,
    /// Its first request since then.
    pub first_request: Option<Instant>,
    /// The time that has been skipped for it since then or since the driver last waited, and since that request.
    pub skipped: Duration,
    pub stalling: Duration,
    /// It has had SIGTERM, and is killed at this time.
    pub grace_ends: Option<Instant>,

    pub nemesis: Nemesis,
    /// Exchanges that wait for the worker to be let go on: the one it was parked at, and any later ones.
    pub queue: VecDeque<Passage>,
    /// Exchanges held until a time, or with none until the worker is gone.
    pub held: Vec<(Option<Instant>, Passage)>,
    /// Every request that it made has been seen, so another can only come from a process that escaped.
    pub drained: bool,
}

impl Worker {
    pub fn new(
        name: Option<String>,
        token: String,
        processes: Processes,
        connection: Connection,
        habits: Habits,
        job: Job,
    ) -> Self {
        Self {
            name,
            token,
            processes,
            connection,
            habits,
            fitting: None,
            state: State::Running,
            jobs: Vec::new(),
            job,
            keep: false,
            stays: false,
            is_spared: false,
            account: None,
            since: Instant::now(),
            first_request: None,
            skipped: Duration::ZERO,
            stalling: Duration::ZERO,
            grace_ends: None,
            nemesis: Nemesis::default(),
            queue: VecDeque::new(),
            held: Vec::new(),
            drained: false,
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state, State::Gone(_))
    }

    /// Whether it is a server that waits for the recovery, in the place of a new one.
    pub fn lives_on(&self) -> bool {
        (self.stays || self.is_spared) && self.state == State::Waiting
    }

    /// Whether a step that ran it is over.
    pub fn is_at_rest(&self) -> bool {
        !matches!(self.state, State::Running | State::Dying(_))
    }

    /// Whether an exchange under this key is applied and still waits for its answer. One that will
    /// never get an answer is finished, as far as the provider knows.
    pub fn awaits_answer(&self, key: (&str, &str)) -> bool {
        let delayed = self.held.iter().filter(|(until, it)| until.is_some() && !it.ticket.is_belated).map(|(_, it)| it);
        let mut waiting = self.queue.iter().chain(delayed);
        waiting.any(|passage| passage.ticket.stage == Stage::After && passage.exchange.key() == Some(key))
    }

    /// Whether a fault may keep it from ever answering the client, who then has to give up.
    pub fn may_never_answer(&self) -> bool {
        let has_cause = self.nemesis.has_denied() || self.nemesis.has_caused_hardship();
        has_cause && self.state == State::Running && self.connection.is_visited()
    }

    pub fn go_on(&mut self) {
        if matches!(self.state, State::Stalled | State::Parked | State::Waiting) {
            (self.state, self.since, self.first_request) = (State::Running, Instant::now(), None);
            (self.skipped, self.stalling) = Default::default();
        }
    }

    /// The trial keeps a reply from it for as long as it likes, so its timers must not run down.
    pub fn is_suspended(&self) -> bool {
        self.state == State::Parked || self.state == State::Waiting && !self.habits.idles
    }

    pub fn is_awake(&self) -> bool {
        !self.is_gone() && !self.is_suspended()
    }

    /// Time has jumped. Jumps are bounded, so the real time that they take is not held against it.
    pub fn skip(&mut self, span: Duration) {
        let now = Instant::now();
        (self.since, self.skipped) = (now, self.skipped + span);
        self.stalling += self.first_request.map_or(Duration::ZERO, |_| span);
        for until in self.held.iter_mut().filter_map(|(until, _)| until.as_mut()).chain(&mut self.grace_ends) {
            *until = now + until.saturating_duration_since(now).saturating_sub(span);
        }
        self.connection.tempo.skip(span);
    }

    /// The time from `since` until now was not this worker's.
    pub fn excuse(&mut self, since: Instant) {
        let shift = |began: Instant| began + since.max(began).elapsed();
        (self.since, self.first_request) = (shift(self.since), self.first_request.map(shift));
    }

    pub fn report(&mut self, account: &WorkerReport) {
        self.account = Some(account.clone());
        // One that idles is watched for a while first.
        if !self.habits.idles && self.waits_for_decision() && self.state == State::Running {
            self.state = State::Waiting;
        }
    }

    pub fn waits_for_decision(&self) -> bool {
        self.keep && self.account.as_ref().is_some_and(|account| account.outcome == Outcome::Paused)
    }

    pub fn end(&mut self, end: End) {
        if !matches!(self.state, State::Dying(_) | State::Gone(_)) {
            self.state = State::Dying(end);
            self.stop();
        }
    }

    /// Sends SIGTERM. As in a deploy, it gets no new request, and may answer those that it has.
    pub fn terminate(&mut self, grace: Duration) {
        self.grace_ends.get_or_insert(Instant::now() + grace);
        self.processes.terminate();
        self.connection.hang_up();
    }

    /// Ends its processes, and whatever the client was doing with it.
    pub fn stop(&mut self) {
        self.processes.kill();
        self.connection.hang_up();
    }
}
