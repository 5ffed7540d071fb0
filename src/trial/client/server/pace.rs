//! All of the driver's waiting. It is in the app's time, which jumps when the app is idle. Real time
//! stands in where the app is outside the clock, or is never idle.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::sandbox::clock::policy::{A_MOMENT, Allowance, REAL_TIME, REAL_WATCH};
use crate::spec::adapter::Server;
use crate::spec::protocol::Outcome;
use crate::support::activity::Activity;
use crate::support::period::Period;
use crate::trial::client::tempo::Tempo;

/// Between two looks at a server that is starting or a job that is running.
const POLL: Duration = Duration::from_millis(25);
/// The same on the clock, where idleness gives the cue. More looks would keep a slow machine from it.
const RARE_POLL: Duration = Duration::from_millis(400);
/// Before a request that failed is made again.
const RETRY: Duration = Duration::from_millis(100);
/// A dying server closes its connections a moment before its exit can be seen.
const DYING: Duration = Duration::from_millis(200);
const NEVER_IDLE: &str = "the app is never idle";

#[derive(Clone)]
pub struct Pace {
    pub ready_within: Period,
    /// The manifest sets that, so it bounds the time that is skipped too.
    is_ready_within_set: bool,
    finish_within: Option<Period>,
    linger: Option<Period>,
    timeout: Duration,
    allowance: Allowance,
    /// How much had been skipped when the visit began.
    skipped_before: Duration,
    tempo: Tempo,
    /// The server is parked, or waits for the world. That time is not the app's.
    held: watch::Receiver<bool>,
}

/// The app's own time since a watch on it began.
pub struct Stopwatch {
    pace: Pace,
    since: Instant,
    real: Duration,
    /// Of that, how much has passed since the app was last idle.
    restless: Duration,
    skipped_before: Duration,
    /// The last pause ended with the app idle.
    is_idle: bool,
}

impl Pace {
    pub fn new(
        server: &Server,
        timeout: Period,
        allowance: Allowance,
        tempo: Tempo,
        held: watch::Receiver<bool>,
    ) -> Self {
        let Server { ready_within, finish_within, linger, .. } = *server;
        let is_ready_within_set = ready_within.is_some();
        let ready_within = ready_within.unwrap_or(Period(timeout.0 / 2));
        tempo.begin_visit();
        let skipped_before = tempo.state().skipped;
        Self {
            ready_within,
            is_ready_within_set,
            finish_within,
            linger,
            timeout: timeout.0,
            skipped_before,
            allowance,
            tempo,
            held,
        }
    }

    /// The same, for a visit in which a decision got no answer.
    pub fn unanswered(&self) -> Self {
        Self { allowance: self.allowance.unanswered(), ..self.clone() }
    }

    pub fn is_held_up(&self) -> bool {
        self.tempo.state().is_held_up
    }

    pub fn awaits_webhook(&self) -> bool {
        self.tempo.state().awaits_webhook
    }

    pub fn stopwatch(&self) -> Stopwatch {
        let (real, restless, skipped_before) = (Duration::ZERO, Duration::ZERO, self.tempo.state().skipped);
        Stopwatch { pace: self.clone(), since: Instant::now(), real, restless, skipped_before, is_idle: false }
    }

    /// The app's time that a job gets in this visit.
    fn time_for_job(&self) -> Duration {
        let calm = self.tempo.state().disturbed.map(|at| at - self.skipped_before);
        self.finish_within.map_or_else(|| self.allowance.finish(calm), |span| span.0)
    }

    /// How long a job has run when its time is up, for a message.
    pub fn finish_within(&self) -> Period {
        let seconds = (self.allowance.has_run + self.time_for_job()).as_secs();
        self.finish_within.unwrap_or(Period::from_secs(if seconds < 3600 { seconds } else { seconds - seconds % 60 }))
    }

    /// The real time that a span gets where time does not jump, if the manifest sets one that fits.
    fn in_real_time(&self, span: Option<Period>) -> Option<Duration> {
        span.map(|span| span.0).filter(|span| *span < self.timeout)
    }

    /// Nothing if the server is not ready in time. Starting is work, so this time is real.
    pub async fn until_ready<T>(&self, checks: impl Future<Output = T>) -> Option<T> {
        let mut stopwatch = self.stopwatch();
        let limit = async {
            while stopwatch.real < self.ready_within.0 {
                stopwatch.pause(self.ready_within.0 - stopwatch.real, None).await;
            }
        };
        tokio::select! {
            ready = checks => Some(ready),
            () = limit => None,
        }
    }

    pub async fn before_retry(&self) {
        self.stopwatch().pause(RETRY, Some((RETRY, false))).await;
    }

    /// Lets the app act on a request that may change nothing which the driver can see.
    pub async fn a_moment(&self) {
        Self { linger: None, ..self.clone() }.linger(Outcome::Paused).await;
    }

    /// An app may say that it is done and then send. Returns why such a send may have been missed.
    pub async fn linger(&self, outcome: Outcome) -> Option<String> {
        let needed = match outcome {
            Outcome::Busy => Duration::ZERO,
            Outcome::Paused => A_MOMENT,
            _ => self.allowance.watch(matches!(outcome, Outcome::Failed | Outcome::Unknown | Outcome::Partial)),
        };
        let span = self.linger.map_or(needed, |linger| linger.0);
        let mut stopwatch = self.stopwatch();
        while !stopwatch.has_reached(span) {
            if let Some(why) = stopwatch.cut() {
                return Some(why);
            }
            let usual = if stopwatch.outside().is_some() { REAL_WATCH } else { self.timeout / 3 };
            if stopwatch.restless >= self.in_real_time(self.linger).unwrap_or(usual) {
                return Some(stopwatch.why_real());
            }
            stopwatch.pause(RETRY, Some((span.saturating_sub(stopwatch.waited()), false))).await;
        }
        let is_real = stopwatch.outside().is_some();
        (is_real.then(|| stopwatch.why_real()))
            .or((span < needed).then(|| format!("`linger` ends the watch after {}", Period(span))))
    }

    /// If the server is dying, its exit says more than the request that failed.
    pub async fn before_giving_up(&self) {
        let _no_jump = Activity::current().work();
        sleep(DYING).await;
    }
}

impl Stopwatch {
    /// Whether the job has had all the time that it gets. An error if it could not be given that.
    pub fn is_up(&self) -> Result<bool> {
        if let Some(why) = self.cut() {
            bail!("the job was still running after {}, and {why}", Period::from_secs(self.waited().as_secs()));
        }
        let limit = self.pace.timeout / 3;
        if self.pace.in_real_time(self.pace.finish_within).is_none() && self.restless > limit {
            bail!(
                "the job was still waiting after {}, which had to be real time: {}. To say how long it may take, set `finish_within` below `timeout`",
                Period(Duration::from_millis(limit.as_millis() as u64)),
                self.outside().as_deref().unwrap_or(NEVER_IDLE)
            );
        }
        Ok(self.has_reached(self.pace.time_for_job()))
    }

    /// Whether a server that is starting has slept for longer than its manifest allows.
    pub fn has_overslept(&self) -> bool {
        self.pace.is_ready_within_set && !self.is_early()
    }

    /// Whether a process that started with the watch may not be ready yet.
    pub fn is_early(&self) -> bool {
        !self.has_reached(self.pace.ready_within.0)
    }

    /// Until the app has done something and is idle again, or has waited as long again as it has so far.
    pub async fn before_next_poll(&mut self) {
        let least = if self.outside().is_some() { POLL } else { RARE_POLL };
        let left = self.pace.time_for_job().saturating_sub(self.waited());
        let wish = (!self.has_reached(self.pace.time_for_job())).then(|| (POLL.max(self.waited()).min(left), true));
        self.pause(least.max(self.real / 10), wish).await;
    }

    fn outside(&self) -> Option<String> {
        self.pace.tempo.state().outside.clone()
    }

    fn why_real(&self) -> String {
        format!("{REAL_TIME}, since {}", self.outside().as_deref().unwrap_or(NEVER_IDLE))
    }

    fn cut(&self) -> Option<String> {
        self.pace.tempo.state().cut.clone()
    }

    fn waited(&self) -> Duration {
        self.real + (self.pace.tempo.state().skipped - self.skipped_before)
    }

    /// After a jump, the app must also have done what it was woken for.
    fn has_reached(&self, span: Duration) -> bool {
        self.real >= span || self.is_idle && self.waited() >= span
    }

    /// Ends early if the wish is granted, or if the server is held, once it is let go.
    async fn pause(&mut self, real: Duration, wish: Option<(Duration, bool)>) {
        let wished = wish.map(|(span, ends_at_news)| self.pace.tempo.wish(span, ends_at_news));
        self.is_idle = tokio::select! {
            biased;
            Some(Ok(())) = futures_util::future::OptionFuture::from(wished) => true,
            _ = self.pace.held.wait_for(|held| *held) => false,
            () = sleep(real) => false,
        };
        let (passed, last_idle) = (self.since.elapsed(), self.pace.tempo.state().last_idle);
        self.real += passed;
        self.restless =
            last_idle.filter(|idle| *idle >= self.since).map_or(self.restless + passed, |idle| idle.elapsed());
        let _ = self.pace.held.wait_for(|held| !held).await;
        self.since = Instant::now();
    }
}
