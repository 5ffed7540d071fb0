//! Waiting for a server that has just been started.

use anyhow::{Result, ensure};

use super::caller::Caller;
use super::request::Reception;
use crate::spec::adapter::MAIN;
use crate::support::activity::Activity;
use crate::trial::client::Port;

impl Caller {
    pub async fn until_ready(&self) -> Result<()> {
        let mut last = "its check never came back".to_owned();
        let checks = async {
            let mut stopwatch = self.line.pace.stopwatch();
            while let Some(why) = self.why_not_ready().await? {
                last = why;
                if stopwatch.has_overslept() {
                    return Ok(false);
                }
                stopwatch.before_next_poll().await;
            }
            anyhow::Ok(true)
        };
        let is_ready = self.line.pace.until_ready(checks).await.transpose()? == Some(true);
        ensure!(is_ready, "the server was not ready within {}: {last}", self.line.pace.ready_within);
        Ok(())
    }

    async fn why_not_ready(&self) -> Result<Option<String>> {
        // A server that nobody waits on would have its time skipped while the driver connects.
        let work = Activity::current().work();
        let check = self.line.server.ready.as_ref();
        let main = check.is_none_or(|check| check.http.is_some() && check.process.is_none()).then_some(MAIN);
        let others = self.line.server.processes.iter().filter(|(_, process)| process.listens).map(|(name, _)| &**name);
        for name in Vec::from_iter(main.into_iter().chain(others)) {
            let port = Port::of(name, &self.line.target.scope);
            if self.line.target.network().connect(port).await.is_err() {
                let whose = if name == MAIN { "the port in PORT".to_owned() } else { format!("the port of `{name}`") };
                return Ok(Some(format!(
                    "nothing listens on 127.0.0.1:{port}, {whose}. If the app has a port of its own, write that as `port`"
                )));
            }
        }
        drop(work);
        let Some(check) = check else { return Ok(None) };
        let answer = self.fill("ready", check, None)?.send().await?;
        Ok((answer.verdict != Reception::Done).then_some(answer.story))
    }
}
