//! What one field of a payload must be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::value_type::ValueType;
use crate::support::value::{self, Object, is_default};

/// In the text of `is`, it stands for any run of characters.
pub const ANY_TEXT: &str = "{*}";

/// It has exactly one of `arg`, `record`, `is` and `free`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Field {
    /// The call's argument that the field must equal.
    #[serde(skip_serializing_if = "is_default")]
    pub arg: Option<String>,
    /// The record that holds the right value, such as `orders/{order_id}`.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// The field of `record`. Default: the one of the same name.
    #[serde(skip_serializing_if = "is_default")]
    pub field: Option<String>,
    /// A constant. In a text, `{NAME}` stands for an argument or a part of one, and `{*}` for any text.
    #[serde(skip_serializing_if = "is_default")]
    pub is: Option<Value>,
    /// The app may put anything here.
    #[serde(skip_serializing_if = "is_default")]
    pub free: bool,
    /// The unit: the field is this many times the value, as 100 is for dollars that are sent as cents.
    #[serde(skip_serializing_if = "is_default")]
    pub times: Option<f64>,
}

impl Field {
    /// Whether a text is what a template makes of these arguments.
    pub fn fits_text(template: &str, args: &Object, text: &str) -> bool {
        let parts = Vec::from_iter(template.split(ANY_TEXT).map(|part| value::fill(part, args)));
        let [first, between @ .., last] = &parts[..] else { return parts[0] == text };
        let rest = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        rest.and_then(|rest| between.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
    }

    /// A value from the payload, in the unit of the argument, record or constant.
    pub fn unscaled(&self, sent: &Value) -> Value {
        // Dividing gives the very number that was written as 19.99. Multiplying that by 100 does not give 1999.
        let quotient = self.times.zip(ValueType::Number.coerce(sent).as_f64()).map(|(times, sent)| sent / times);
        match quotient {
            Some(whole) if whole.fract() == 0.0 && whole.abs() < 1e15 => (whole as i64).into(),
            Some(fraction) => fraction.into(),
            None => sent.clone(),
        }
    }
}
