//! What the provider offers for recovery.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::point::Edge;
use super::route::Route;
use crate::support::period::Period;

/// What the provider offers. A scenario's values override its workload's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// Whether idempotency keys are honoured. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<bool>,
    /// Whether effects can be looked up. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup: Option<bool>,
    /// How long a key is remembered. Default: 24h.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_ttl: Option<Period>,
    /// How long an effect stays invisible to a look-up. Default: 0s.
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup_lag: Option<Period>,
    /// Whether a 5xx given after acceptance is stored under the key and replayed. Default: the route's rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    replays_errors: Option<bool>,
}

impl Profile {
    pub fn key(&self) -> bool {
        self.key.unwrap_or(true)
    }

    pub fn lookup(&self) -> bool {
        self.lookup.unwrap_or(true)
    }

    pub fn key_ttl(&self) -> u64 {
        self.key_ttl.map_or(24 * 3600, Period::secs)
    }

    pub fn lookup_lag(&self) -> u64 {
        self.lookup_lag.map_or(0, Period::secs)
    }

    /// Whether an error given at this edge is stored under the key, so that every retry gets it again. That holds
    /// only for the first request under a key: an error never replaces a stored result.
    pub fn stores_error(&self, route: &Route, edge: Edge, status: u16) -> bool {
        let rules = &route.idempotency;
        let after_acceptance = edge == Edge::After && status >= 500;
        after_acceptance && self.replays_errors.unwrap_or(rules.replays_errors)
            || self.replays_errors != Some(false) && rules.stores.contains(&status)
    }

    pub fn over(&self, base: &Self) -> Self {
        Self {
            key: self.key.or(base.key),
            lookup: self.lookup.or(base.lookup),
            key_ttl: self.key_ttl.or(base.key_ttl),
            lookup_lag: self.lookup_lag.or(base.lookup_lag),
            replays_errors: self.replays_errors.or(base.replays_errors),
        }
    }
}
