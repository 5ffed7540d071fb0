//! Time in a trial: when it jumps. The clock's `policy` says how much an app gets, and its `Pace` how far a jump goes.

use std::time::Duration;

use anyhow::{anyhow, bail};
use tokio::time::Instant;

use super::client::Assignment;
use super::recheck::{Doubt, Recheck};
use super::worker::{State, Worker};
use super::{Flow, Playing};
use crate::check::history::{End, EventKind};
use crate::sandbox::clock::policy::{self, A_DAY, Allowance, PATIENCE, REAL_WATCH};
use crate::sandbox::clock::{Care, Day, Look, Pace, Timer};
use crate::spec::adapter::Manifest;
use crate::spec::protocol::Outcome;
use crate::spec::scenario::names;
use crate::support::limits;

const STARVED: &str = "the app has work to do more than once a minute, and the clock left some of that out";
const TOO_SLOW: &str = "skipping further would take more than three times `timeout`";
const TOO_LONG: &str = "skipping further would fill the history";
const REFUTED: &str = "the app goes wrong if rounds of its polls are left out, and running all of them takes too long";
const UNCONFIRMED: &str = "the app sent late when rounds of its polls were left out, and that could not be checked";

#[derive(Default)]
pub struct Timing {
    pace: Pace,
    pub recheck: Recheck,
    /// From when this visit's job began to run, or came to rest.
    day: Option<(Care, Day)>,
    /// How many events the pace has been told of.
    told: usize,
    /// How many workers had been killed when the last server started.
    kills: usize,
    /// Whether anything came of a look at the app, if that is the last thing that happened.
    last_look: Option<bool>,
    /// The real time that this visit's jumps have taken, and when the last was made.
    spent: Duration,
    last_jump: Option<Instant>,
    /// The last visit gave the job all the time that there is.
    had_last_chance: bool,
    /// How much had been skipped when the job was last set going.
    running_since: Duration,
    /// Why time is real, since the last look.
    pub outside: Option<String>,
}

impl Timing {
    /// `doubt` is what an earlier play of the trial left to be checked.
    pub fn new(doubt: Option<Doubt>) -> Self {
        Self { recheck: Recheck::of(doubt), ..Self::default() }
    }
}

impl Playing<'_> {
    fn manifest(&self) -> &Manifest {
        &self.setup.adapter.adapter.manifest
    }

    /// Sets the world's time.
    pub(super) fn read_clock(&mut self) {
        let clock = &self.site.clock;
        let passed = if self.client.habits().reads_own_clock { clock.elapsed() } else { clock.skipped() };
        self.world.now = self.log.fold.clock(1) + passed.as_secs();
    }

    fn skip(&mut self, span: Duration) {
        self.note_suspended();
        self.workers.iter_mut().filter(|worker| worker.is_awake()).for_each(|worker| worker.skip(span));
        tracing::debug!("the clock jumps by {span:?}");
        self.site.clock.skip(span);
        self.read_clock();
        self.log.clock(self.world.now);
    }

    fn note_suspended(&mut self) {
        for worker in self.workers.iter() {
            let seats = worker.fitting.iter().flat_map(|it| it.seat);
            seats.for_each(|seat| self.site.clock.suspend(seat, worker.is_suspended()));
        }
    }

    /// A dead worker's request is not on its way for long, so late ones land first.
    pub(super) async fn advance(&mut self, seconds: u64) -> Flow {
        self.land(false).await?;
        let until = self.site.clock.skipped() + Duration::from_secs(seconds);
        self.timing.spent = Duration::ZERO;
        self.live_until(until).await?;
        let rest = until - self.site.clock.skipped();
        if !rest.is_zero() {
            self.skip(rest);
            self.live_until(until).await?;
        }
        self.read_clock();
        self.log.controller(EventKind::Clock { now: self.world.now });
        Ok(())
    }

    /// Takes those who are awake from timer to timer, as far as that can be done, until so much has been skipped.
    async fn live_until(&mut self, until: Duration) -> Flow {
        let mut since = Instant::now();
        while self.site.has_clock() && self.workers.iter().any(Worker::is_awake) {
            self.note_suspended();
            let (left, limit) = (until - self.site.clock.skipped(), since + self.manifest().timeout.0 / 3);
            tokio::select! {
                movement = self.traffic.next() => self.take(movement?).await?,
                look = self.site.clock.quiet(true), if !self.traffic.is_owing() => match look {
                    Look::Idle(timers) => {
                        self.take_news();
                        if left.is_zero() {
                            break;
                        }
                        self.jump(&timers, left).map_err(|why| anyhow!("the clock could not be moved on: {why}"))?;
                        since = Instant::now();
                    }
                    Look::Outside(why) => {
                        self.insist_on_clock(&why)?;
                        self.go_real(why);
                        tokio::time::sleep(if left.is_zero() { REAL_WATCH } else { Duration::ZERO }).await;
                        break;
                    }
                },
                () = tokio::time::sleep_until(limit) => break,
            }
        }
        Ok(())
    }

    pub(super) fn pass_downtime(&mut self) {
        let kills = self.workers.iter().filter(|worker| worker.state == State::Gone(End::Killed)).count();
        let follows_kill = std::mem::replace(&mut self.timing.kills, kills) < kills;
        let is_replacement = follows_kill || self.generator.replacements > 0;
        if !self.client.habits().reads_own_clock || !self.site.has_clock() || !is_replacement {
            return;
        }
        self.read_clock();
        // A late request is not on its way for long, and the timers of another server must not be jumped over.
        let is_urgent = !self.traffic.late.is_empty() || self.workers.iter().any(Worker::is_awake);
        let usual = policy::downtime(self.world.now, self.approval_lives());
        self.skip(if is_urgent { Duration::from_secs(2) } else { usual });
    }

    /// Whether a server that lives on has had its job running for as long as any job gets.
    pub(super) fn has_run_for_a_day(&self) -> bool {
        let is_busy = |worker: &Worker| worker.account.as_ref().is_some_and(|it| it.outcome == Outcome::Busy);
        self.workers.iter().any(|worker| worker.lives_on() && is_busy(worker))
            && self.site.clock.skipped() - self.timing.running_since >= A_DAY
    }

    fn approval_lives(&self) -> Option<Duration> {
        self.case.workload.policy.approval_lives.map(|lives| lives.0)
    }

    pub(super) fn allowance(&mut self, assignments: &[Assignment]) -> Allowance {
        self.take_news();
        let is_busy = |what: &EventKind| match what {
            EventKind::Outcome(account) => Some(account.outcome == Outcome::Busy),
            EventKind::Spawn { .. } | EventKind::Restart { .. } | EventKind::Review { .. } => Some(false),
            _ => None,
        };
        let is_still_busy = self.log.events.iter().rev().find_map(|event| is_busy(&event.what)) == Some(true);
        if !is_still_busy {
            (self.timing.pace, self.timing.running_since) = (Pace::default(), self.site.clock.skipped());
        }
        self.timing.day = None;
        let replacements = self.generator.replacements;
        let is_asked = self.manifest().is_asked_to_recover();
        let is_alone =
            self.workers.iter().filter(|worker| !worker.is_gone()).count() == 1 && self.traffic.late.is_empty();
        let is_last = is_alone && (self.generator.later_steps().is_empty() || replacements > 0);
        let has_faults = self.case.scenario.steps.iter().any(|step| !step.faults.is_empty());
        let has_run = self.site.clock.skipped() - self.timing.running_since;
        let allowance = Allowance {
            approval_lives: self.approval_lives(),
            is_last_chance: match is_asked && self.case.recovers() {
                true => replacements == limits::RECOVERIES,
                false => is_last,
            },
            has_more_chances: self.case.recovers() && replacements < limits::RECOVERIES,
            is_spent: is_still_busy && self.timing.had_last_chance && has_run >= A_DAY && !is_asked,
            has_run,
            // A request that is still on its way must land before its key expires.
            awaits_later: is_alone
                && assignments.iter().flat_map(|it| &it.job.proposal).any(|call| self.log.fold.may_come_later(call)),
            is_undisturbed: is_alone && !is_asked && !self.log.has(disturbs),
            is_last,
            is_last_word: is_last
                && (replacements > 0 || !self.case.recovers() || !has_faults && self.timing.kills == 0),
        };
        (self.timing.had_last_chance, self.timing.spent) = (allowance.is_last_chance, Duration::ZERO);
        allowance
    }

    /// Tells the clock whom not to watch. False if there is no point in looking.
    pub(super) fn may_look(&mut self) -> bool {
        self.note_suspended();
        let is_dying = self.workers.iter().any(|worker| matches!(worker.state, State::Dying(_)));
        let is_starting = |worker: &Worker| worker.state == State::Running && self.is_unheard_of(worker);
        self.site.has_clock() && !self.traffic.is_owing() && !is_dying && !self.workers.iter().any(is_starting)
    }

    /// A worker that does not idle and has made no request is starting, and no time is skipped for it.
    fn is_unheard_of(&self, worker: &Worker) -> bool {
        !self.client.habits().idles && worker.nemesis.counts.is_empty()
    }

    /// Scans cost, so an app that is seldom idle is seldom scanned.
    pub(super) fn expects_idleness(&mut self) -> bool {
        self.timing.last_look.take().unwrap_or(self.client.habits().idles)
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
        self.workers.iter().for_each(|worker| worker.connection.tempo.go_real(&why));
        (self.timing.outside, self.timing.last_look) = (Some(why), Some(false));
    }

    fn care(&self) -> Care {
        let is_running = |worker: &Worker| worker.account.as_ref().is_none_or(|it| it.outcome == Outcome::Busy);
        if self.timing.recheck.is_exact(self.site.clock.wall()) {
            Care::Exact
        } else if self.workers.iter().any(|worker| worker.is_awake() && is_running(worker)) {
            Care::Running
        } else {
            Care::Resting
        }
    }

    /// Whether anything has happened since the last call.
    fn take_news(&mut self) -> bool {
        let (care, now) = (self.care(), self.site.clock.wall());
        let Timing { pace, recheck, day, told, .. } = &mut self.timing;
        let news = &self.log.events[std::mem::replace(told, self.log.events.len())..];
        for event in news {
            day.iter_mut().for_each(|(_, day)| day.note_news(now));
            event.boundary().inspect(|(name, _)| pace.note(name, care));
            if matches!(event.what, EventKind::Attempt { .. }) {
                recheck.note_send(pace, now);
            }
            if disturbs(&event.what) {
                self.workers.iter().for_each(|worker| worker.connection.tempo.disturb());
            }
        }
        !news.is_empty()
    }

    fn is_day_known(&mut self, care: Care, now: Duration) -> bool {
        let day = self.timing.day.take().filter(|(its_care, _)| *its_care == care);
        let day = day.unwrap_or_else(|| (care, Day::new(self.ending(care), now)));
        self.timing.day.insert(day).1.is_known(&self.setup.adapter.silent_days, now) && self.timing.recheck.lighten()
    }

    /// What an app is likely to have stored about its job.
    fn ending(&self, care: Care) -> String {
        let fold = &self.log.fold;
        let outcome = Vec::from_iter(fold.jobs.values().map(|job| job.outcome().filter(|_| care == Care::Resting)));
        let effects = fold.effects().len();
        let (was_retried, was_killed) = (fold.attempts.len() > effects, self.timing.kills > 0);
        format!("{:?}", (&self.case.workload.prompt, &fold.release, outcome, effects, was_retried, was_killed))
    }

    /// An error is why time must not jump any more.
    fn jump(&mut self, timers: &[Timer], most: Duration) -> Result<(), &'static str> {
        let (care, now) = (self.care(), self.site.clock.wall());
        if let Some(why) = self.why_no_jump(now) {
            if care == Care::Exact && !self.timing.recheck.is_refuted(now) && self.log.fold.trouble.is_none() {
                self.log.trouble(None, format!("{UNCONFIRMED}: {why}"));
            }
            self.workers.iter().for_each(|worker| worker.connection.tempo.cut(why));
            return Err(why);
        }
        let is_running = care == Care::Running;
        let care = if care != Care::Exact && self.is_day_known(care, now) { Care::Light } else { care };
        let Timing { pace, recheck, spent, last_jump, .. } = &mut self.timing;
        // A longer gap is work of the app's, or of a live model.
        *spent += last_jump.replace(Instant::now()).map_or(Duration::ZERO, |last| last.elapsed().min(REAL_WATCH));
        let had_starved = pace.has_starved();
        let span = pace.jump(timers, now, most, care);
        if is_running && care == Care::Light && pace.stretched_at == Some(now + span) {
            recheck.note_slowed_work();
        }
        if pace.has_starved() && !had_starved {
            recheck.note_starving(pace);
            self.log.controller(EventKind::Unwatched { why: STARVED.to_owned() });
        }
        self.skip(span);
        Ok(())
    }

    fn why_no_jump(&self, now: Duration) -> Option<&'static str> {
        let is_running = self.workers.iter().any(|worker| worker.is_awake() && worker.account.is_none());
        (self.timing.recheck.is_refuted(now) && !is_running)
            .then_some(REFUTED)
            .or((self.timing.spent > 3 * self.manifest().timeout.0).then_some(TOO_SLOW))
            .or((self.log.events.len() > limits::EVENTS / 20 * 19).then_some(TOO_LONG))
    }

    /// Whether anything came of it.
    fn on_idle(&mut self, sleepers: &[Timer]) -> bool {
        let has_news = self.take_news();
        // Each bound is how far time may go. A due one is something that happens then.
        let (mut bounds, mut due) = (Vec::new(), Vec::new());
        for index in 0..self.workers.len() {
            let worker = &self.workers[index];
            if !worker.is_awake() {
                continue;
            }
            if let Some(left) = self.patience_left(worker) {
                if left.is_zero() {
                    self.stall(index);
                    return true;
                }
                due.push(left);
            }
            let delays = worker.held.iter().filter_map(|(until, _)| *until).chain(worker.grace_ends);
            due.extend(delays.map(|until| until.saturating_duration_since(Instant::now())));
            match worker.connection.tempo.idle(has_news) {
                Some(wish) => {
                    due.push(wish);
                    self.workers[index].skipped = Duration::ZERO;
                }
                None if worker.may_never_answer() && worker.skipped >= self.leeway(worker) => {
                    worker.connection.give_up();
                    self.workers[index].skipped = Duration::ZERO;
                    return true;
                }
                None if worker.may_never_answer() => due.push(self.leeway(worker) - worker.skipped),
                None if worker.state == State::Running => {
                    bounds.push(self.leeway(worker).saturating_sub(worker.skipped))
                }
                None => {}
            }
        }
        due.extend(self.next_webhook().map(|(_, left)| left));
        if due.contains(&Duration::ZERO) {
            return true;
        }
        let most = bounds.iter().chain(&due).min().filter(|most| !most.is_zero());
        let Some(&most) = most.filter(|_| !sleepers.is_empty() || !due.is_empty()) else { return false };
        self.jump(sleepers, most).is_ok()
    }

    /// How much time may be skipped for a worker that has yet to answer or to end.
    fn leeway(&self, worker: &Worker) -> Duration {
        let has_cause = worker.account.is_some() || self.log.has(|what| matches!(what, EventKind::Fault { .. }));
        self.client.leeway(has_cause)
    }

    /// When it began to wait, if it may be waiting for something that a parked worker holds.
    pub(super) fn may_stall(&self, worker: &Worker) -> Option<Instant> {
        let someone_parked = self.workers.iter().any(|worker| worker.state == State::Parked);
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
        self.workers[index].state = State::Stalled;
        self.log.worker(index, EventKind::Stall);
    }

    /// Records that the scenario needs a layer that an ending worker did not have. What the app does is still judged.
    pub(super) fn check_layers(&mut self, index: usize) -> Flow {
        let Some(fitting) = self.workers[index].fitting.take() else { return Ok(()) };
        let stranger = fitting.seat.and_then(|seat| self.site.clock.leave(seat));
        let worker = &self.workers[index];
        if worker.nemesis.counts.is_empty() {
            return Ok(());
        }
        let misses_commits = worker.nemesis.faults().any(|fault| names::is_store(&fault.at.name))
            && !worker.nemesis.counts.has(names::COMMIT)
            && self.manifest().stores().is_empty();
        if let Some(why) = self.site.sandbox.means.why_no_files().filter(|_| misses_commits) {
            self.log.controller(EventKind::Unsupported { reason: format!("The app's commits cannot be seen: {why}") });
        }
        stranger.map_or(Ok(()), |why| self.insist_on_clock(&why))
    }

    /// Ends a trial that needs the clock: from here on, the app would be blamed for not knowing the time.
    fn insist_on_clock(&mut self, why_not: &str) -> Flow {
        if self.client.habits().reads_own_clock && self.case.requires().contains("clock") {
            let reason = format!("The app is not on the world's clock: {why_not}");
            self.log.controller(EventKind::Unsupported { reason: reason.clone() });
            bail!(reason);
        }
        Ok(())
    }
}

fn disturbs(what: &EventKind) -> bool {
    matches!(what, EventKind::Fault { .. } | EventKind::Attempt { .. })
}
