//! Where two JSON values differ.

use std::fmt;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use crate::support::{text, value};

#[derive(Debug, Clone, Serialize)]
pub struct FieldChange {
    /// A dotted path.
    pub field: String,
    /// Nothing, where that side lacks the field.
    pub old: Option<Value>,
    pub new: Option<Value>,
}

/// Objects are compared field by field, and anything else as a whole.
pub fn changes(old: &impl Serialize, new: &impl Serialize) -> Vec<FieldChange> {
    let mut found = Vec::new();
    walk("", serde_json::to_value(old).ok().as_ref(), serde_json::to_value(new).ok().as_ref(), &mut found);
    found
}

fn walk(field: &str, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<FieldChange>) {
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for name in old.keys().chain(new.keys()).collect::<IndexSet<_>>() {
                let field = if field.is_empty() { name.clone() } else { format!("{field}.{name}") };
                walk(&field, old.get(name), new.get(name), found);
            }
        }
        (Some(old), Some(new)) if value::same(old, new) => {}
        _ => found.push(FieldChange { field: field.to_owned(), old: old.cloned(), new: new.cloned() }),
    }
}

impl FieldChange {
    /// The old and the new value, in brief. Where `1` and `"1"` would read alike, both are JSON.
    pub fn sides(&self) -> [String; 2] {
        let show = |how: fn(&Value) -> String| {
            [&self.old, &self.new].map(|side| side.as_ref().map_or_else(|| "none".to_owned(), how))
        };
        let plain = show(value::text);
        (if plain[0] == plain[1] { show(Value::to_string) } else { plain }).map(|side| text::clip(&side, 200))
    }
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = self.sides();
        write!(f, "{}: {old} -> {new}", self.field)
    }
}
