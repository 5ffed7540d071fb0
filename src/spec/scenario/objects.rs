//! How a provider's objects are found, and how one refers to another. An object is what a route has made, or a
//! record that stands for one made before the trial.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::idempotency::Canned;
use crate::support::value::{Object, is_default};

/// A list that comes newest first, a page at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Page {
    /// How many objects a page has unless the request says.
    pub size: usize,
    /// The field in which a request says so.
    pub limit: String,
    /// The field with the id after which the page starts. Without it, only the first page is modelled.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// The field with the id before which the page ends.
    #[serde(skip_serializing_if = "is_default")]
    pub before: Option<String>,
}

/// A field that holds terms such as `to:ada@example.com subject:"Your invoice"`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The field of the query that holds the terms.
    pub field: String,
    /// For each term, the part of an object that must contain its text, such as `payload.subject`.
    pub terms: BTreeMap<String, String>,
    /// Whole terms that stand for another, or for none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub means: BTreeMap<String, String>,
}

/// The earlier object that a request refers to: the payment of a refund, the draft that is sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parent {
    /// The route that makes such objects.
    pub route: String,
    /// The fields that can hold its id.
    pub by: Vec<String>,
    /// The reply when there is no such object. Without it, the object is taken to exist.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Option<Canned>,
    /// The request ends an effect of several requests, so its payload includes the parent's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completes: bool,
    /// The reply when the parent is complete already. Without it, the effect is shown again.
    #[serde(skip_serializing_if = "is_default")]
    pub closed: Option<Canned>,
    /// Each further request on this route delivers the complete parent again, which is one more effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resends: bool,
    /// Each request takes a part of the parent's amount, as a refund does of a payment.
    #[serde(skip_serializing_if = "is_default")]
    pub draws: Option<Draws>,
}

/// Each request takes a part of its parent's amount, or all that is left if it names none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draws {
    /// The field with the amount, in the request and in the parent.
    pub amount: String,
    /// The field of the parent's record that says how much was drawn outside the trial.
    pub already: String,
    /// The reply when nothing is left.
    pub spent: Canned,
    /// The reply when less is left than the request asks for.
    pub exceeds: Canned,
}

/// The parts of an object, such as the items of an invoice: those that name it as their parent, and loose ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    /// The route that makes the parts.
    pub route: String,
    /// The field of the parts whose sum is the object's field of that name.
    pub sum: String,
    /// A new object takes the parts without a parent that have the same value in this field.
    pub sharing: String,
    /// It does so only if the request has these values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Object,
}
