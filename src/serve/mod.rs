//! The worker that stands in for an app that is a server. It speaks the protocol like any other, and
//! the server is its child in its process group, so a kill takes both.

mod app;
mod drive;
mod port;
mod process;
mod status;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use hyper::Method;
use serde_json::json;

use self::app::App;
use self::port::Port;
use self::process::Process;
use crate::adapter::Server;
use crate::client::World;
use crate::scenario::Job;

/// Takes the `[server]` table as JSON, and then the server's command.
pub async fn work() -> Result<()> {
    let mut world = World::from_env()?;
    if let Err(error) = serve(&mut world).await {
        world.call(Method::POST, "/abort", Some(&json!({"message": format!("{error:#}")}))).await?;
    }
    Ok(())
}

async fn serve(world: &mut World) -> Result<()> {
    let mut words = std::env::args().skip(2);
    let server: Server = serde_json::from_str(&words.next().context("there is no [server] table")?)?;
    let port = Port::take(server.port)?;
    let mut app = App::new(&server, port.number)?;
    let mut process = Process::start(app.command(&Vec::from_iter(words)))?;
    // Before the first request to the world, so that start-up does not count as waiting for a lock.
    process.during("before it was ready", app.ready()).await?;
    loop {
        let job = process.during("while it waited for a decision", world.call(Method::GET, "/job", None)).await?;
        let job: Job = serde_json::from_slice(&job.body)?;
        let account = process.during("during the job", drive::job(&mut app, world, &job)).await?;
        if world.call(Method::POST, "/outcome", Some(&json!(account))).await?.json()["wait"] != true {
            // An app may say that it is done and then send. One that exits now has hidden nothing.
            let linger = tokio::time::sleep(server.linger.0).map(Ok);
            let _ = process.during("after the job", linger).await;
            return Ok(());
        }
    }
}
