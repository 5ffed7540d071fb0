//! The types of a tool's parameters and a route's fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

impl ValueType {
    /// Null counts as text.
    pub fn of(value: &Value) -> Self {
        let kinds = [Self::Number, Self::Boolean, Self::Array, Self::Object];
        kinds.into_iter().find(|kind| kind.fits(value)).unwrap_or(Self::String)
    }

    pub fn fits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
        }
    }

    /// Undoes what wires do to a value: forms send only text, and some APIs take one item or a list.
    pub fn coerce(self, value: &Value) -> Value {
        let other = match value {
            _ if self.fits(value) => None,
            Value::Array(items) if items.len() == 1 => Some(self.coerce(&items[0])),
            Value::String(_) if self == Self::Array => Some(Value::Array(vec![value.clone()])),
            Value::String(text) if self == Self::Boolean => text.to_lowercase().parse().ok(),
            Value::String(text) => text.parse().ok(),
            _ => None,
        };
        other.filter(|other| self.fits(other)).unwrap_or_else(|| value.clone())
    }
}
