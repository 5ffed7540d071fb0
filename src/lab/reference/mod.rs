//! The `reference` worker: the product service under a plain agent loop, with no SDK. It is a child
//! process like any other worker, and knows only what the protocol tells it.

mod agent;

use std::rc::Rc;

use anyhow::Result;

use self::agent::Agent;
use crate::lab::service::{Service, WorldClient};

pub async fn work() -> Result<()> {
    let world = Rc::new(WorldClient::from_env()?);
    let mut agent = Agent::load()?;
    loop {
        let service = Service::open(world.clone()).await?;
        if !service.report(&agent.run(&service).await?).await? {
            return Ok(());
        }
    }
}
