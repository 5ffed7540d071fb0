//! Whether the clock works on this machine, found out by trying it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::process::Command;

use super::Clock;
use super::idle::Look;
use crate::runtime;
use crate::sandbox::process::Group;

/// Has `sleep` wait for an hour, and skips it.
pub async fn probe() -> Result<()> {
    let library = runtime::library().map_err(|why| anyhow!(why))?;
    let mut clock = Clock::new(0, true);
    let (seat, page) = clock.seat()?;
    let mut command = Command::new("/bin/sleep");
    command.arg("3600").env("LD_PRELOAD", library).env("KILLPOINT_PAGE", page);
    let mut sleeper = Group::spawn(command).context("cannot start `sleep`")?;
    clock.started(seat, sleeper.pid());
    let skip = async {
        if let Look::Outside(why) = clock.quiet(true).await {
            bail!(why);
        }
        crate::sandbox::sockets::look_up(&Default::default(), &[0]).context("the kernel does not list sockets")?;
        clock.skip(Duration::from_hours(1));
        Ok(sleeper.wait().await.map(drop)?)
    };
    let skipped = tokio::time::timeout(Duration::from_secs(10), skip).await;
    sleeper.end().await?;
    skipped.context("a sleeping process was not woken")?
}
