//! Telling the requests on one route apart by their payload.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::route::Route;
use crate::support::value::{self, Object, is_default};

/// A message that needs no approval, such as the one that asks the reviewer for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notice {
    /// The effect route on which it is sent.
    pub route: String,
    /// The fields by which it is known. In a text, `*` stands for any run of characters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Object,
}

impl Notice {
    /// A message that also goes to someone whom `when` does not name is no notice.
    pub fn covers(&self, route: &Route, payload: &Value) -> bool {
        let adds_recipient = |(name, sent): (&String, &Value)| {
            let is_given = !sent.is_null() && *sent != json!([]);
            !self.when.contains_key(name)
                && (is_given && route.is_sensitive(name)
                    || sent.get(1).is_some() && route.is_sensitive(&format!("{name}.1")))
        };
        value::selects(&self.when, payload) && !payload.as_object().into_iter().flatten().any(adds_recipient)
    }
}
