//! Idempotency keys: what the first request under one leaves behind, and what a later one gets.

use rusqlite::Result;
use serde_json::json;

use super::ledger::{FirstResult, Ledger};
use super::reply::{refusal, result};
use crate::spec::scenario::{Canned, Case, Edge, Route};
use crate::support::value;
use crate::world::{ProviderCall, Reply};

pub struct Keys<'a> {
    pub case: &'a Case,
    pub ledger: &'a Ledger,
}

impl Keys<'_> {
    /// The reply to a request that its key keeps from being carried out.
    pub fn judge(&self, call: &ProviderCall, now: u64, in_flight: bool) -> Result<Option<Reply>> {
        let rules = &self.route(call).idempotency;
        let Some(key) = self.full_key(call) else { return Ok(None) };
        if call.key.as_ref().is_some_and(|key| !rules.admits(key)) {
            return Ok(Some(refusal(&rules.too_long, 400, "the idempotency key is too long, or of the wrong form")));
        }
        Ok(self.ledger.recall(&key, now)?.map(|first| match (&rules.taken, &rules.in_flight) {
            (Some(taken), _) => taken.into(),
            _ if first.route != call.route || !value::same(&first.payload, &call.payload) => {
                refusal(&rules.mismatch, 422, "the idempotency key was used with another payload")
            }
            (_, Some(conflict)) if in_flight => conflict.into(),
            _ => {
                let mut replay = Reply { replayed: true, ..first.into() };
                replay.headers.extend(rules.replay_header.clone().map(|name| (name, "true".to_owned())));
                replay
            }
        }))
    }

    /// Keeps an error under the request's key, where the provider does. `applied` is the reply that it stands in
    /// for, if the request was carried out. Only the first request under a key decides what the key replays.
    pub fn store_error(&self, call: &ProviderCall, applied: Option<&Reply>, error: &Canned, now: u64) -> Result<()> {
        let Some(key) = self.full_key(call) else { return Ok(()) };
        let (edge, is_first) = match applied {
            Some(reply) => (Edge::After, reply.status < 300 && !reply.replayed),
            None => (Edge::Before, self.ledger.recall(&key, now)?.is_none()),
        };
        if is_first && self.case.profile().stores_error(self.route(call), edge, error.status) {
            self.remember(call, &result(call, error.clone(), json!({})), now)?;
        }
        Ok(())
    }

    pub fn remember(&self, call: &ProviderCall, first: &FirstResult, now: u64) -> Result<()> {
        let life = if self.route(call).idempotency.taken.is_some() { u64::MAX } else { self.case.profile().key_ttl() };
        self.full_key(call).map_or(Ok(()), |key| self.ledger.remember(&key, now.saturating_add(life), first))
    }

    /// The key with the routes and the account within which it counts, if the provider honours it.
    fn full_key(&self, call: &ProviderCall) -> Option<String> {
        let (route, key) = (self.route(call), call.key.as_ref().filter(|_| self.case.profile().key())?);
        let account = route.account_field().map(|account| &call.payload[account]);
        Some(json!([route.idempotency.scope.as_ref().unwrap_or(&call.route), account, key]).to_string())
    }

    fn route(&self, call: &ProviderCall) -> &Route {
        &self.case.workload.routes[&call.route]
    }
}
