//! What a person can see of a trial while it runs: its logs, and a line now and then if it is slow.

use std::convert::Infallible;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::report::masking;
use crate::support::console::aside;
use crate::support::period::Period;
use crate::support::{secrets, text};

/// The time before the first line. It doubles each time.
const SLOW: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Monitor {
    /// The trial's.
    pub name: String,
    /// The path of each worker's log, up to its number.
    pub logs: PathBuf,
    pub quiet: bool,
}

impl Monitor {
    /// A worker's log, from 0. The trial does not depend on it.
    pub(super) fn open_log(&self, worker: usize) -> Option<File> {
        fs::create_dir_all(self.logs.parent()?).ok()?;
        File::create(self.log(worker)).ok()?;
        File::options().append(true).open(self.log(worker)).ok()
    }

    fn log(&self, worker: usize) -> PathBuf {
        let mut path = self.logs.clone().into_os_string();
        path.push(format!("{}.log", worker + 1));
        path.into()
    }

    /// `latest` is the last event in words, and the last worker that has had one.
    pub(super) async fn watch(monitor: Option<&Self>, latest: watch::Receiver<(String, Option<usize>)>) -> Infallible {
        tokio::select! {
            never = Self::tell(monitor, latest) => never,
            never = Self::keep_masked(monitor) => never,
        }
    }

    /// A worker may print a key before any trial has sent it.
    async fn keep_masked(monitor: Option<&Self>) -> Infallible {
        let mut news = secrets::news();
        while let Some(monitor) = monitor
            && news.changed().await.is_ok()
        {
            let began = Instant::now();
            (0..)
                .map(|worker| monitor.log(worker))
                .take_while(|log| log.exists())
                .for_each(|log| drop(masking::log(&log)));
            tokio::time::sleep(began.elapsed() * masking::REST).await;
        }
        std::future::pending().await
    }

    async fn tell(monitor: Option<&Self>, latest: watch::Receiver<(String, Option<usize>)>) -> Infallible {
        let Some(monitor) = monitor.filter(|monitor| !monitor.quiet) else {
            drop(latest);
            return std::future::pending().await;
        };
        let mut waited = Duration::ZERO;
        loop {
            tokio::time::sleep(SLOW.max(waited)).await;
            waited += SLOW.max(waited);
            let (event, worker) = latest.borrow().clone();
            let log = worker.map(|worker| format!(". Its log: {}", monitor.log(worker).display())).unwrap_or_default();
            aside(text::line(&format!("{} has run for {}. Last event: {event}{log}", monitor.name, Period(waited))));
        }
    }
}
