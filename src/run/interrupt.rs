//! Ctrl-C, SIGTERM and SIGHUP. Workers are in groups of their own, so only we hear these.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::support::exit::{Exit, Fatal};

/// One stop can arrive as several signals: `timeout` signals its child and then its group, and a wrapper
/// such as `npm run` passes on a Ctrl-C that we have already heard.
const ECHO: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Interrupt {
    raised: watch::Sender<bool>,
    /// The first signal, and when it came.
    signal: Arc<OnceLock<(u8, Instant)>>,
}

impl Interrupt {
    /// The first signal asks for an orderly stop. A later one ends this process at once, and the
    /// guards end the workers.
    pub fn listen() -> Result<Self> {
        let interrupt = Self { raised: watch::Sender::new(false), signal: Arc::default() };
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let mut signals = signal(kind).context(Fatal::machine("cannot listen for signals"))?;
            let (interrupt, number) = (interrupt.clone(), kind.as_raw_value() as u8);
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    if interrupt.signal.get_or_init(|| (number, Instant::now())).1.elapsed() > ECHO {
                        std::process::exit(Exit::Signal(number).code().into());
                    }
                    interrupt.raise();
                }
            });
        }
        // With a handler, a limit on file size fails the write instead of ending this process unexplained.
        let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()));
        Ok(interrupt)
    }

    /// Stops every trial, now and later.
    pub fn raise(&self) {
        self.raised.send_replace(true);
    }

    pub fn watch(&self) -> watch::Receiver<bool> {
        self.raised.subscribe()
    }

    pub fn is_raised(&self) -> bool {
        *self.raised.borrow()
    }

    /// The exit that a signal calls for, if one came.
    pub fn exit(&self) -> Option<Exit> {
        self.signal.get().map(|&(number, _)| Exit::Signal(number))
    }

    /// Does the work, or drops it and fails when a signal comes.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut raised = self.watch();
        tokio::select! {
            done = work => Ok(done),
            _ = raised.wait_for(|&raised| raised) => {
                Err(Fatal(self.exit().unwrap_or(Exit::Inconclusive), "interrupted".to_owned()).into())
            }
        }
    }
}
