//! Time in a trial: when it jumps, how far, and how long a server is given. docs/clock.md has the rules.

use std::time::Duration;

use anyhow::bail;
use tokio::time::Instant;

use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::adapter::Manifest;
use crate::clock::{Look, Pace, Sleeper};
use crate::driver::Allowance;
use crate::history::{End, EventKind};
use crate::scenario::names;
use crate::support::limits;

/// Where the world's clock starts, in seconds since 1970: 08:00 UTC.
const EPOCH: u64 = 1_800_000_000;
/// For a server it starts at 23:45 UTC, so that the next day comes long before a key or an approval expires.
const SERVERS_EPOCH: u64 = EPOCH + 15 * 3600 + 45 * 60;
const DAY: u64 = 24 * 3600;

/// Long enough for leases, time-outs and retries. Several of these pass before a 12-hour approval does.
const A_WHILE: Duration = Duration::from_mins(75);
/// Long enough for whatever an app does once a day.
const TOMORROW: Duration = Duration::from_hours(26);
/// A reviewer comes soon, and so does a scenario's next step.
const A_MOMENT: Duration = Duration::from_secs(5);
/// Shorter than the five seconds after which SQLite's usual clients give up on a lock.
const PATIENCE: Duration = Duration::from_secs(4);
/// The real time that processes outside the clock get after a step has moved it.
const CATCH_UP: Duration = Duration::from_millis(500);

pub fn start(manifest: &Manifest) -> u64 {
    if manifest.server.is_some() { SERVERS_EPOCH } else { EPOCH }
}

#[derive(Default)]
pub struct Timing {
    pace: Pace,
    /// How many events the pace has been told of.
    told: usize,
    /// How many workers had been killed when the last server started.
    kills: usize,
    /// Whether anything came of a look at the app, if that is the last thing that happened.
    last_look: Option<bool>,
    /// Why time is real, since the last look.
    pub outside: Option<String>,
    /// No step follows the one that is being played.
    pub is_last_step: bool,
    pub replacements: usize,
}

impl Playing<'_> {
    fn manifest(&self) -> &Manifest {
        &self.setup.adapter.adapter.manifest
    }

    /// Sets the world's time. A worker that speaks the protocol is told whole jumps only, so that its runs are alike.
    pub(super) fn read_clock(&mut self) {
        let clock = &self.site.clock;
        let passed = if self.driver.is_some() { clock.elapsed() } else { clock.skipped() };
        self.world.now = start(self.manifest()) + passed.as_secs();
    }

    fn skip(&mut self, span: Duration) {
        for worker in self.crew.iter_mut().filter(|worker| !worker.is_gone()) {
            worker
                .fitting
                .iter()
                .flat_map(|it| it.seat)
                .for_each(|seat| self.site.clock.suspend(seat, worker.is_suspended()));
            if !worker.is_suspended() {
                worker.skip(span);
            }
        }
        tracing::debug!("the clock jumps by {span:?}");
        self.site.clock.skip(span);
        self.read_clock();
        self.log.clock(self.world.now);
    }

    /// A dead worker's request is not on its way for long, so late ones land first.
    pub(super) async fn advance(&mut self, seconds: u64) -> Flow {
        self.land(false).await?;
        self.skip(Duration::from_secs(seconds));
        self.log.controller(EventKind::Clock { now: self.world.now });
        self.catch_up().await
    }

    /// Lets those whom a jump has woken do what they will.
    async fn catch_up(&mut self) -> Flow {
        let is_awake = |worker: &Worker| !worker.is_gone() && !worker.is_suspended();
        if !self.site.has_clock() || !self.crew.iter().any(is_awake) {
            return Ok(());
        }
        let limit = Instant::now() + self.manifest().timeout.0 / 3;
        loop {
            tokio::select! {
                movement = self.traffic.next() => self.take(movement?).await?,
                look = self.site.clock.quiet(true), if !self.traffic.is_owing() => {
                    if let Look::Outside(why) = look {
                        self.go_real(why);
                        tokio::time::sleep(CATCH_UP).await;
                    }
                    return Ok(());
                }
                () = tokio::time::sleep_until(limit) => return Ok(()),
            }
        }
    }

    /// A server that replaces another starts on the next calendar day, or else in a later minute.
    pub(super) fn pass_downtime(&mut self) {
        let kills = self.crew.iter().filter(|worker| worker.state == State::Gone(End::Killed)).count();
        let follows_kill = std::mem::replace(&mut self.timing.kills, kills) < kills;
        if self.driver.is_none() || !self.site.has_clock() || !follows_kill && self.timing.replacements == 0 {
            return;
        }
        self.read_clock();
        let to_midnight = DAY - self.world.now % DAY;
        let lives = self.case.workload.policy.approval_lives.map_or(A_WHILE, |lives| A_WHILE.min(lives.0 / 4));
        let seconds = match () {
            () if !self.traffic.late.is_empty() => 2,
            () if to_midnight < lives.as_secs() => to_midnight + 61,
            () => lives.as_secs().clamp(2, 61),
        };
        self.skip(Duration::from_secs(seconds));
    }

    /// Only the last chance is a whole day. By then keys and approvals have expired, and an app that a
    /// restart or its `recover` request would have mended would be blamed for that.
    pub(super) fn allowance(&mut self) -> Allowance {
        self.timing.pace = Pace::default();
        let replacements = self.timing.replacements;
        let is_last_chance =
            if self.case.recovers() { replacements == limits::RECOVERIES } else { self.timing.is_last_step };
        let lives = self.case.workload.policy.approval_lives.map_or(A_WHILE, |lives| A_WHILE.min(lives.0 / 8));
        let is_alone = self.crew.iter().filter(|worker| !worker.is_gone()).count() == 1 && self.traffic.late.is_empty();
        let is_last = is_alone && (self.timing.is_last_step || replacements > 0);
        let has_faults = self.case.scenario.steps.iter().any(|step| !step.faults.is_empty());
        let is_last_word =
            is_last && (replacements > 0 || !self.case.recovers() || !has_faults && self.timing.kills == 0);
        let watch = |is_long| if is_long { TOMORROW } else { A_MOMENT };
        Allowance {
            finish: if is_last_chance { TOMORROW } else { lives },
            after_pause: A_MOMENT,
            after_end: watch(is_last),
            after_doubt: watch(is_last_word),
        }
    }

    /// Tells the clock whom not to watch. False if there is no point in looking.
    pub(super) fn may_look(&mut self) -> bool {
        for worker in self.crew.iter() {
            worker
                .fitting
                .iter()
                .flat_map(|it| it.seat)
                .for_each(|seat| self.site.clock.suspend(seat, worker.is_suspended()));
        }
        let is_dying = self.crew.iter().any(|worker| matches!(worker.state, State::Dying(_)));
        let is_starting = |worker: &Worker| worker.state == State::Running && self.is_unheard_of(worker);
        self.site.has_clock() && !self.traffic.is_owing() && !is_dying && !self.crew.iter().any(is_starting)
    }

    /// A worker that speaks the protocol and has made no request is starting, and no time is skipped for it.
    fn is_unheard_of(&self, worker: &Worker) -> bool {
        self.driver.is_none() && worker.counts.is_empty()
    }

    /// A server is idle after each piece of work. A worker that speaks the protocol seldom is, and scans cost.
    pub(super) fn expects_idleness(&mut self) -> bool {
        self.timing.last_look.take().unwrap_or(self.driver.is_some())
    }

    pub(super) fn look(&mut self, look: Look) {
        match look {
            Look::Idle(sleepers) => {
                self.timing.outside = None;
                self.timing.last_look = Some(self.on_idle(&sleepers));
            }
            Look::Outside(why) => self.go_real(why),
        }
    }

    pub(super) fn go_real(&mut self, why: String) {
        if self.timing.outside.as_ref() != Some(&why) {
            tracing::debug!(why, "time is real");
        }
        self.crew.iter().flat_map(|worker| &worker.server).for_each(|server| server.tempo.go_real(&why));
        (self.timing.outside, self.timing.last_look) = (Some(why), Some(false));
    }

    /// Whether anything came of it.
    fn on_idle(&mut self, sleepers: &[Sleeper]) -> bool {
        let news = &self.log.events[std::mem::replace(&mut self.timing.told, self.log.events.len())..];
        news.iter().filter_map(|event| event.boundary()).for_each(|(name, _)| self.timing.pace.note(name));
        let has_news = !news.is_empty();

        // Each bound is how far time may go. A due one is something that happens then.
        let (mut bounds, mut due) = (Vec::new(), Vec::new());
        for index in 0..self.crew.len() {
            let worker = &self.crew[index];
            if worker.is_gone() || worker.is_suspended() {
                continue;
            }
            if let Some(left) = self.patience_left(worker) {
                if left.is_zero() {
                    self.stall(index);
                    return true;
                }
                due.push(left);
            }
            let delays = worker.held.iter().filter_map(|(until, _)| *until);
            due.extend(delays.map(|until| until.saturating_duration_since(Instant::now())));
            match worker.server.as_ref().and_then(|server| server.tempo.idle(has_news)) {
                Some(wish) => {
                    due.push(wish);
                    self.crew[index].skipped = Duration::ZERO;
                }
                None if worker.state == State::Running => bounds.push(self.rope(worker).saturating_sub(worker.skipped)),
                None => {}
            }
        }
        if due.contains(&Duration::ZERO) {
            return true;
        }
        let most = bounds.iter().chain(&due).min().filter(|most| !most.is_zero());
        let Some(&most) = most.filter(|_| !sleepers.is_empty() || !due.is_empty()) else { return false };
        let jump = self.timing.pace.jump(sleepers, self.site.clock.wall(), most);
        self.skip(jump);
        true
    }

    /// How much time may be skipped for a worker that has yet to answer or to end.
    fn rope(&self, worker: &Worker) -> Duration {
        let has_cause = worker.account.is_some() || self.log.has(|what| matches!(what, EventKind::Fault { .. }));
        let timeout = self.manifest().timeout.0;
        match worker.server {
            Some(_) => A_WHILE,
            None if has_cause => TOMORROW.max(timeout),
            // With no fault to wait out, one that sleeps past its time-out is broken.
            None => timeout,
        }
    }

    /// When it began to wait, if it may be waiting for something that a parked worker holds.
    pub(super) fn may_stall(&self, worker: &Worker) -> Option<Instant> {
        let someone_parked = self.crew.iter().any(|worker| worker.state == State::Parked);
        // One that has reported waits for no lock, however long it lingers.
        worker.first_request.filter(|_| someone_parked && worker.state == State::Running && worker.account.is_none())
    }

    fn patience_left(&self, worker: &Worker) -> Option<Duration> {
        let patience = self.manifest().patience.map_or(PATIENCE, |patience| patience.0);
        self.may_stall(worker).map(|_| patience.min(self.manifest().timeout.0 / 2).saturating_sub(worker.stalling))
    }

    /// On the clock, idleness shows a stall, and a slow machine must not.
    pub(super) fn real_patience(&self) -> Duration {
        let is_real = self.manifest().patience.is_some() || !self.site.has_clock() || self.timing.outside.is_some();
        if is_real { self.manifest().longest_stall() } else { self.manifest().timeout.0 / 2 }
    }

    pub(super) fn stall(&mut self, index: usize) {
        self.crew[index].state = State::Stalled;
        self.log.worker(index, EventKind::Stall);
    }

    /// Ends the trial as unsupported if its scenario needs a layer that an ending worker did not have.
    pub(super) fn check_layers(&mut self, index: usize) -> Flow {
        let Some(seat) = self.crew[index].fitting.take().and_then(|fitting| fitting.seat) else { return Ok(()) };
        let stranger = self.site.clock.leave(seat);
        let worker = &self.crew[index];
        let misses_commits = worker.faults.iter().any(|armed| armed.fault.at.name == names::COMMIT)
            && !worker.counts.contains_key(names::COMMIT)
            && !self.manifest().postgres;
        let misses_clock = self.driver.is_some() && self.case.requires().contains("clock");
        if let Some(why) = stranger.filter(|_| (misses_commits || misses_clock) && !worker.counts.is_empty()) {
            let what =
                if misses_commits { "SQLite's commits cannot be seen" } else { "The app is not on the world's clock" };
            self.log.controller(EventKind::Unsupported { reason: format!("{what}: {why}") });
            bail!("{what}");
        }
        Ok(())
    }
}
