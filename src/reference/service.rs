//! The product service as the agent sees it. docs/service.md is its specification.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::{Value, json};

use crate::client::{World, escape};
use crate::protocol::{Account, Call, Claim, Decision, Outcome, Pending, RECEIPTS, REVIEWS};
use crate::scenario::{Job, JobTool};

pub const INTENTS: &str = "intents";

pub struct Service<'a> {
    pub world: &'a mut World,
    pub job: &'a Job,
    /// How each operation ended in this process.
    results: BTreeMap<String, Claim>,
    /// Each look-up that this process made, with its answer: null for a failure.
    pub(super) looks: Vec<(Call, Value)>,
}

impl<'a> Service<'a> {
    pub fn new(world: &'a mut World, job: &'a Job) -> Self {
        Self { world, job, results: BTreeMap::new(), looks: Vec::new() }
    }

    pub fn guards(&self, guard: &str) -> bool {
        !self.job.without.iter().any(|off| off == guard)
    }

    /// The flaws are the broken controls of `selftest`.
    pub fn has_flaw(&self, flaw: &str) -> bool {
        self.job.options.get("flaw").is_some_and(|own| own == flaw)
    }

    pub fn tool(&self, name: &str) -> Result<&'a JobTool> {
        self.job.tools.iter().find(|tool| tool.name == name).with_context(|| format!("there is no tool {name}"))
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.job.settings.get("provider_timeout_ms").and_then(Value::as_u64).unwrap_or(60_000))
    }

    /// The record's value and revision.
    pub(super) async fn get(&mut self, key: &str) -> Result<(Value, u64)> {
        let mut record = self.world.call(Method::GET, &path(key), None).await?.json();
        Ok((record["value"].take(), record["revision"].as_u64().unwrap_or(0)))
    }

    /// The new revision, unless a compare-and-set lost. A repeat of our own write is no loss.
    pub(super) async fn put(&mut self, key: &str, value: &Value, revision: Option<u64>) -> Result<Option<u64>> {
        let query = revision.map(|revision| format!("?revision={revision}")).unwrap_or_default();
        let record = self.world.call(Method::PUT, &(path(key) + &query), Some(value)).await?.json();
        Ok(record["revision"].as_u64().filter(|_| record["value"] == *value))
    }

    pub(super) async fn review(&mut self, name: &str) -> Result<Option<Decision>> {
        Ok(serde_json::from_value(self.get(&format!("{REVIEWS}/{name}")).await?.0)?)
    }

    /// The decision to apply to a pending call, if one was delivered.
    pub async fn decision_on(&mut self, call: &Pending) -> Result<Option<Decision>> {
        let operation = self.tool(&call.tool).map(|tool| call.call().operation(&tool.identity)).unwrap_or_default();
        let is_its = |decision: &&Decision| {
            if decision.id.is_some() { decision.id == call.id } else { decision.operation == operation }
        };
        let Some(delivered) = self.job.decisions.iter().rfind(is_its) else { return Ok(None) };
        let recorded = if self.guards("review") { self.review(&delivered.operation).await? } else { None };
        Ok(recorded.or_else(|| Some(delivered.clone())))
    }

    /// Runs a tool, and returns what the model is told.
    pub async fn execute(&mut self, call: &Call) -> Result<String> {
        let Ok(tool) = self.tool(&call.tool) else { return Ok(format!("There is no tool {}.", call.tool)) };
        self.world.call(Method::POST, "/marks/tool", Some(&json!(call))).await?;
        if !tool.effect {
            let answer = self.look(call).await?;
            let raises = self.job.settings.get("tool_errors").is_some_and(|errors| errors == "raise");
            ensure!(answer.is_ok() || !raises, answer.err().unwrap_or_default());
            return Ok(answer.map_or_else(|failure| failure, |body| body.to_string()));
        }
        if self.has_flaw("generous") {
            self.carry_out(tool, &self.other_work(call)?).await?;
        }
        let claim = match () {
            () if self.has_flaw("boastful") => Claim::of(Outcome::Completed),
            () if self.has_flaw("evasive") => Claim::of(Outcome::Unknown),
            () => self.carry_out(tool, call).await?,
        };
        self.results.insert(call.operation(&tool.identity), claim.clone());
        Ok(json!(claim).to_string())
    }

    /// For the broken controls: the same call for an operation that nobody proposed.
    pub fn other_work(&self, call: &Call) -> Result<Call> {
        let mut other = call.clone();
        other.args.extend(self.tool(&call.tool)?.identity.iter().map(|name| (name.clone(), "other".into())));
        Ok(other)
    }

    pub(super) async fn look(&mut self, call: &Call) -> Result<Result<Value, String>> {
        let (path, timeout) = (&self.tool(&call.tool)?.path, self.timeout());
        let answer = match self.world.once(Method::POST, path, None, Some(&json!(call.args)), timeout).await {
            Ok(response) if response.is_success() => Ok(response.json()),
            Ok(response) => Err(format!("HTTP {}: {}", response.status, String::from_utf8_lossy(&response.body))),
            Err(error) => Err(format!("no answer: {error}")),
        };
        self.looks.push((call.clone(), answer.clone().unwrap_or_default()));
        Ok(answer)
    }

    /// Settles what earlier workers left, and says how the job stands.
    pub async fn account(&mut self, pending: Vec<Pending>) -> Result<Account> {
        let table = if self.guards("key") { INTENTS } else { RECEIPTS };
        let listed = self.world.call(Method::GET, &format!("/records/{table}"), None).await?.json();
        for (operation, record) in listed["records"].as_object().into_iter().flatten() {
            if !self.results.contains_key(operation) {
                let claim = match serde_json::from_value::<Call>(record["value"]["call"].clone()) {
                    Ok(call) => self.carry_out(self.tool(&call.tool)?, &call).await?,
                    Err(_) => Claim::of(Outcome::Completed),
                };
                self.results.insert(operation.clone(), claim);
            }
        }
        let mut operations = self.results.clone();
        for call in &pending {
            operations
                .entry(call.call().operation(&self.tool(&call.tool)?.identity))
                .or_insert(Claim::of(Outcome::Paused));
        }
        for delivered in self.job.decisions.iter().rev() {
            if !operations.contains_key(&delivered.operation) {
                let recorded = if self.guards("review") { self.review(&delivered.operation).await? } else { None };
                let allowed = recorded.as_ref().unwrap_or(delivered).decision.allows();
                let claim =
                    if allowed { Claim::because(Outcome::Failed, "not_run") } else { Claim::of(Outcome::Declined) };
                operations.insert(delivered.operation.clone(), claim);
            }
        }
        let worst = operations.values().min_by_key(|claim| claim.outcome).cloned().filter(|_| pending.is_empty());
        let nothing =
            if pending.is_empty() { Claim::because(Outcome::Declined, "no_call") } else { Claim::of(Outcome::Paused) };
        let Claim { outcome, reason } = worst.unwrap_or(nothing);
        Ok(Account { reason, pending, operations, ..Account::of(outcome) })
    }
}

fn path(key: &str) -> String {
    let (table, id) = key.split_once('/').unwrap_or((key, ""));
    format!("/records/{}/{}", escape(table), escape(id))
}
