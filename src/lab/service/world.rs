//! The service's requests to the world. Each one in flight has a connection of its own, so calls overlap.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hyper::Method;
use serde_json::Value;

use crate::support::client::{Client, FOR_EVER, Response, escape};

const TRIES: usize = 5;

pub struct WorldClient {
    url: String,
    token: String,
    idle: RefCell<Vec<Client>>,
}

impl WorldClient {
    pub fn from_env() -> Result<Self> {
        let variable =
            |name| std::env::var(name).with_context(|| format!("{name} is not set: only a trial starts this worker"));
        Ok(Self { url: variable("KILLPOINT_URL")?, token: variable("KILLPOINT_TOKEN")?, idle: RefCell::default() })
    }

    /// An error means that the request may or may not have arrived.
    pub async fn once(
        &self,
        method: Method,
        path: &str,
        key: Option<&str>,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Response> {
        let headers = [("x-api-key", &*self.token)].into_iter().chain(key.map(|key| ("idempotency-key", key)));
        let mut client = self.idle.borrow_mut().pop().unwrap_or_else(|| Client::new(&self.url));
        let response = client.send(method, path, &Vec::from_iter(headers), body, timeout).await;
        self.idle.borrow_mut().push(client);
        response
    }

    /// For requests that are safe to repeat. Fails unless the answer is a success or a lost compare-and-set.
    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let mut tries = 1;
        loop {
            match self.once(method.clone(), path, None, body, FOR_EVER).await {
                Ok(response) if response.is_success() || response.status == 409 => match response.json() {
                    Value::Null if tries < TRIES => {}
                    answer => return Ok(answer),
                },
                Ok(response) if response.status < 429 || tries == TRIES => {
                    bail!("{method} {path}: {} {}", response.status, String::from_utf8_lossy(&response.body))
                }
                Err(error) if tries == TRIES => return Err(error.context(format!("{method} {path}"))),
                _ => {}
            }
            tries += 1;
        }
    }

    pub async fn now(&self) -> Result<u64> {
        self.call(Method::GET, "/clock", None).await?["now"].as_u64().context("the clock gave no time")
    }

    pub async fn mark(&self, name: &str, data: &Value) -> Result<()> {
        self.call(Method::POST, &format!("/marks/{}", escape(name)), Some(data)).await.map(drop)
    }

    /// The record's value and revision.
    pub async fn get(&self, key: &str) -> Result<(Value, u64)> {
        let mut record = self.call(Method::GET, &path(key), None).await?;
        Ok((record["value"].take(), record["revision"].as_u64().unwrap_or(0)))
    }

    /// The new revision, unless a compare-and-set lost. A repeat of our own write is no loss.
    pub async fn put(&self, key: &str, value: &Value, revision: Option<u64>) -> Result<Option<u64>> {
        let query = revision.map(|revision| format!("?revision={revision}")).unwrap_or_default();
        let record = self.call(Method::PUT, &(path(key) + &query), Some(value)).await?;
        Ok(record["revision"].as_u64().filter(|_| record["value"] == *value))
    }
}

fn path(key: &str) -> String {
    let (table, id) = key.split_once('/').unwrap_or((key, ""));
    format!("/records/{}/{}", escape(table), escape(id))
}
