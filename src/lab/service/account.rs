//! How the job stands once the agent has come to rest.
//!
//! An SDK does not enter a tool again once its result is saved. So before it reports, a worker settles each intent that
//! it has not touched, as an outbox sweeper does. Without the guard `key` it reads the receipts instead.
//!
//! A call with a decision and no result is `declined` if that was the decision. Otherwise it is `paused` while another
//! call waits for review, and `failed` with the reason `not_run` when none does. An error of the SDK's makes the job
//! `failed`, and an agent that ends with no call that has an effect has `declined` with the reason `no_call`.

use std::collections::BTreeMap;

use anyhow::Result;
use hyper::Method;
use serde::Deserialize;
use serde_json::json;

use super::product::Service;
use super::sending::INTENTS;
use crate::spec::protocol::{Call, Claim, Outcome, Pending, RECEIPTS, WorkerReport};
use crate::support::value::Object;

/// Where a run of the agent stopped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub pending: Vec<Pending>,
    pub text: Option<String>,
    /// The class of the error that ended the run.
    pub error: Option<String>,
    pub refused: Vec<Refused>,
    pub observations: Object,
}

/// A call that the agent's own code kept from the service.
#[derive(Deserialize)]
pub struct Refused {
    tool: String,
    args: Object,
    reason: String,
}

impl Service {
    /// Posts the outcome, and returns whether to wait for another job.
    pub async fn report(&self, account: &WorkerReport) -> Result<bool> {
        Ok(self.world.call(Method::POST, "/outcome", Some(&json!(account))).await?["wait"] == true)
    }

    pub async fn account(&self, Turn { pending, text, error, refused, observations }: Turn) -> Result<WorkerReport> {
        // An SDK that fails may leave a tool running.
        let _alone = self.running.write().await;
        self.sweep().await?;
        let mut operations: BTreeMap<String, Claim> = self.results.borrow().clone();
        for call in &pending {
            operations.entry(self.operation(&call.call())).or_insert(Claim::of(Outcome::Paused));
        }
        for Refused { tool, args, reason } in refused {
            operations.entry(self.operation(&Call { tool, args })).or_insert(Claim::because(Outcome::Blocked, &reason));
        }
        for delivered in self.job.decisions.iter().rev() {
            if !operations.contains_key(&delivered.operation) {
                let claim = match self.overruled(delivered).await?.decision.allows() {
                    true if pending.is_empty() => Claim::because(Outcome::Failed, "not_run"),
                    true => Claim::of(Outcome::Paused),
                    false => Claim::of(Outcome::Declined),
                };
                operations.insert(delivered.operation.clone(), claim);
            }
        }
        let Claim { outcome, reason } = match (error, operations.values().min_by_key(|claim| claim.outcome)) {
            (Some(class), _) => Claim::because(Outcome::Failed, &class),
            _ if !pending.is_empty() => Claim::of(Outcome::Paused),
            (None, Some(first)) => first.clone(),
            (None, None) => Claim::because(Outcome::Declined, "no_call"),
        };
        Ok(WorkerReport { reason, text, pending, operations, observations, ..WorkerReport::of(outcome) })
    }

    /// Learns the fate of the operations whose tool was not entered in this run.
    async fn sweep(&self) -> Result<()> {
        let table = if self.guards("key") { INTENTS } else { RECEIPTS };
        let listed = self.world.call(Method::GET, &format!("/records/{table}"), None).await?;
        for (operation, record) in listed["records"].as_object().into_iter().flatten() {
            let claim = match serde_json::from_value::<Call>(record["value"]["call"].clone()) {
                Ok(_) if self.results.borrow().contains_key(operation) => continue,
                Ok(call) => self.carry_out(self.tool(&call.tool)?, &call).await?,
                Err(_) => Claim::of(Outcome::Completed),
            };
            self.note(operation.clone(), claim);
        }
        Ok(())
    }
}
