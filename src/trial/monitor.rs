//! What a person can see of a trial while it runs: its logs, and a line now and then if it is slow.

use std::convert::Infallible;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;

use crate::support::console::aside;
use crate::support::period::Period;
use crate::support::text;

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
        // The file may be rewritten, to mask a key that is learnt later.
        File::options().append(true).open(self.log(worker)).ok()
    }

    fn log(&self, worker: usize) -> PathBuf {
        let mut path = self.logs.clone().into_os_string();
        path.push(format!("{}.log", worker + 1));
        path.into()
    }

    /// `latest` is the last event in words, and the last worker that has had one.
    pub(super) async fn tell(monitor: Option<&Self>, latest: watch::Receiver<(String, Option<usize>)>) -> Infallible {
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
