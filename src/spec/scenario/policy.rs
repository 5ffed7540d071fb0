//! What a product promises about its approvals. The checker holds an app to this, and to nothing more.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::period::Period;
use crate::support::value::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Policy {
    /// Which decisions a later one replaces. Default: `nothing`, so the first decision stands.
    #[serde(skip_serializing_if = "is_default")]
    pub withdraw: Withdraw,
    /// How long an approval allows a send. With it, `standard` tests an expired approval. Default: for ever.
    #[serde(skip_serializing_if = "is_default")]
    pub approval_lives: Option<Period>,
    /// What becomes of approved work after a crash or an error. Default: `exactly-once`.
    #[serde(skip_serializing_if = "is_default")]
    pub promise: Promise,
    /// The app finds out how each pending effect has ended, even if its webhook never comes, and then ends the job.
    #[serde(skip_serializing_if = "is_default")]
    pub reconciles: bool,
    /// The HTTP headers of a reviewer who has no right to decide, which replace the manifest's. With them, `standard`
    /// tests that a server turns this reviewer away.
    #[serde(skip_serializing_if = "is_default")]
    pub stranger: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Withdraw {
    /// The first decision stands.
    #[default]
    Nothing,
    /// A later decision replaces an approval. A decline stands.
    Approval,
    /// The latest decision stands.
    Any,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Promise {
    /// Approved work is finished after a crash or an error, wherever that is safe.
    #[default]
    ExactlyOnce,
    /// After a crash or an error the app may give up, if it says so.
    AtMostOnce,
}
