//! A trial's workers, in the order in which they started, and the tasks that watch and drive them.

use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result};
use tokio::task::JoinSet;

use super::process::Ended;
use super::worker::Worker;
use crate::support::activity::tracked;
use crate::taps::boundary::Sender;

#[derive(Default)]
pub struct Workers {
    workers: Vec<Worker>,
    tasks: JoinSet<(usize, News)>,
}

pub enum News {
    /// Its processes are gone.
    Ended(Ended),
    /// The client is done with it, or cannot go on. Nothing if its visit was called off.
    Driven(Option<Result<()>>),
}

impl Workers {
    pub fn add(&mut self, worker: Worker, ended: impl Future<Output = Ended> + Send + 'static) {
        let index = self.workers.len();
        self.tasks.spawn(tracked(async move { (index, News::Ended(ended.await)) }));
        self.workers.push(worker);
    }

    pub fn add_gone(&mut self, worker: Worker) {
        self.workers.push(worker);
    }

    pub fn drive(&mut self, index: usize, visit: impl Future<Output = Option<Result<()>>> + Send + 'static) {
        self.tasks.spawn(tracked(async move { (index, News::Driven(visit.await)) }));
    }

    /// Nothing once every worker is gone.
    pub async fn news(&mut self) -> Option<Result<(usize, News)>> {
        Some(self.tasks.join_next().await?.context("the watch on a worker broke down"))
    }

    pub fn find(&self, sender: &Sender) -> Option<usize> {
        match sender {
            Sender::Token(token) => self.workers.iter().position(|worker| worker.token == *token),
            Sender::Worker(index) => Some(*index).filter(|index| *index < self.workers.len()),
        }
    }

    pub fn named(&self, name: &str) -> Result<usize> {
        let found = self.workers.iter().position(|worker| worker.name.as_deref() == Some(name));
        found.with_context(|| format!("no worker is called `{name}`"))
    }
}

impl Deref for Workers {
    type Target = [Worker];

    fn deref(&self) -> &[Worker] {
        &self.workers
    }
}

impl DerefMut for Workers {
    fn deref_mut(&mut self) -> &mut [Worker] {
        &mut self.workers
    }
}
