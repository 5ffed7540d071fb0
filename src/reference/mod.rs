//! The `reference` worker: the product service under a plain agent loop, with no SDK. It is a child
//! process like any other worker, and knows only what the protocol tells it.

mod agent;
mod guards;
mod sending;
mod service;

use anyhow::Result;
use hyper::Method;
use serde_json::json;

use self::agent::Agent;
use self::service::Service;
use crate::client::World;
use crate::scenario::Job;

pub async fn work() -> Result<()> {
    let mut world = World::from_env()?;
    let mut agent = Agent::load()?;
    loop {
        let job: Job = serde_json::from_slice(&world.call(Method::GET, "/job", None).await?.body)?;
        let mut service = Service::new(&mut world, &job);
        let account = agent.run(&mut service).await?;
        if world.call(Method::POST, "/outcome", Some(&json!(account))).await?.json()["wait"] != true {
            return Ok(());
        }
    }
}
