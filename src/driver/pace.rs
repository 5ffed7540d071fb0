//! All of the driver's waiting.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::adapter::Server;
use crate::span::Span;

/// Between two looks at a server that is starting or a job that is running.
const POLL: Duration = Duration::from_millis(25);
/// Before a request that failed is made again.
const RETRY: Duration = Duration::from_millis(100);
/// A dying server closes its connections a moment before its exit can be seen.
const DYING: Duration = Duration::from_millis(200);
const LINGER: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Pace {
    pub ready_within: Span,
    pub finish_within: Span,
    linger: Duration,
    /// The server is parked, or waits for the world. That time is not the app's.
    held: watch::Receiver<bool>,
}

/// The app's own time since a watch on it began.
pub struct Stopwatch {
    pace: Pace,
    waited: Duration,
    since: Instant,
}

impl Pace {
    pub fn new(server: &Server, timeout: Span, held: watch::Receiver<bool>) -> Self {
        Self {
            ready_within: server.ready_within.unwrap_or(Span(timeout.0 / 2)),
            finish_within: server.finish_within.unwrap_or(Span(timeout.0 / 3)),
            linger: server.linger.map_or(LINGER, |span| span.0),
            held,
        }
    }

    pub fn stopwatch(&self) -> Stopwatch {
        Stopwatch { pace: self.clone(), waited: Duration::ZERO, since: Instant::now() }
    }

    /// Nothing if the server is not ready in time.
    pub async fn until_ready<T>(&self, checks: impl Future<Output = T>) -> Option<T> {
        let mut stopwatch = self.stopwatch();
        tokio::select! {
            ready = checks => Some(ready),
            () = stopwatch.run_to(self.ready_within.0) => None,
        }
    }

    pub async fn before_next_check(&self) {
        sleep(POLL).await;
    }

    pub async fn before_retry(&self) {
        self.stopwatch().pause(RETRY).await;
    }

    /// An app may say that it is done and then send.
    pub async fn linger(&self) {
        self.stopwatch().run_to(self.linger).await;
    }

    /// If the server is dying, its exit says more than the request that failed.
    pub async fn before_giving_up(&self) {
        sleep(DYING).await;
    }
}

impl Stopwatch {
    /// Whether the job has had all the time that it gets.
    pub fn is_up(&self) -> bool {
        self.waited > self.pace.finish_within.0
    }

    pub async fn before_next_poll(&mut self) {
        self.pause(POLL.max(self.waited / 10)).await;
    }

    async fn run_to(&mut self, end: Duration) {
        while self.waited < end {
            self.pause(end - self.waited).await;
        }
    }

    /// Ends early if the server is held, once it is let go.
    async fn pause(&mut self, length: Duration) {
        let _ = tokio::time::timeout(length, async { self.pace.held.wait_for(|held| *held).await.is_ok() }).await;
        self.waited += self.since.elapsed();
        let _ = self.pace.held.wait_for(|held| !held).await;
        self.since = Instant::now();
    }
}
