//! Ctrl-C, SIGTERM and SIGHUP. Workers are in groups of their own, so only we hear these.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::exit::{Exit, Fatal};

#[derive(Clone)]
pub struct Interrupt {
    raised: watch::Sender<bool>,
    signal: Arc<OnceLock<u8>>,
}

impl Interrupt {
    /// The first signal asks for an orderly stop. The second ends this process at once, and the
    /// guards end the workers.
    pub fn listen() -> Result<Self> {
        let interrupt = Self { raised: watch::Sender::new(false), signal: Arc::default() };
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let mut signals = signal(kind).context(Fatal::machine("cannot listen for signals"))?;
            let (interrupt, number) = (interrupt.clone(), kind.as_raw_value() as u8);
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    if interrupt.signal.set(number).is_err() {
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
        self.signal.get().map(|&number| Exit::Signal(number))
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
