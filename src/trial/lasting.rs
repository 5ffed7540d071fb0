//! A process that lives as long as its trial, such as a broker.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::task::JoinHandle;

use super::process::{Ended, Process, Processes};
use crate::sandbox::Network;
use crate::sandbox::process::tail;
use crate::support::period::Period;

const POLL: Duration = Duration::from_millis(4);

pub struct Lasting {
    pub name: String,
    pub pid: u32,
    process: Processes,
    ended: JoinHandle<Ended>,
}

impl Lasting {
    pub fn watch(process: Process) -> Self {
        let (name, pid) = (process.name.clone(), process.group.pid());
        let (process, ended) = Processes::watch(vec![process], None);
        Self { name, pid, process, ended: tokio::spawn(ended) }
    }

    /// If it exits first, its end says why.
    pub async fn until_it_listens(&self, network: &Network, port: u16, limit: Period) -> Result<()> {
        let listening = async {
            while !self.ended.is_finished() && network.connect(port).await.is_err() {
                tokio::time::sleep(POLL).await;
            }
        };
        if tokio::time::timeout(limit.0, listening).await.is_err() {
            bail!("the process `{}` did not listen on 127.0.0.1:{port} within {limit}", self.name);
        }
        if self.ended.is_finished() {
            bail!("the process `{}` exited before it listened", self.name);
        }
        Ok(())
    }

    /// Says what went wrong with it.
    pub async fn end(mut self) -> Option<String> {
        self.process.kill();
        let ended = self.ended.await.ok()?;
        let early = (!ended.was_killed).then(|| format!("did not last: {}", ended.status));
        Some(format!("the process `{}` {}. Its log ends:\n{}", self.name, ended.trouble.or(early)?, tail(&ended.log)))
    }
}
