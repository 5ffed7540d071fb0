//! Forms and query strings, with the nesting that `metadata[order]=A100` and `to[]=a` stand for.

use serde_json::Value;

use crate::support::limits;
use crate::support::value::Object;

pub fn parse(bytes: &[u8]) -> Object {
    nest(form_urlencoded::parse(bytes).map(|(name, value)| (name.into_owned(), value.into())))
}

pub fn nest(fields: impl IntoIterator<Item = (String, Value)>) -> Object {
    let mut root = Value::Object(Object::new());
    for (name, value) in fields {
        // What lies deeper than the limit stays in the last name, so that the nesting check can refuse it.
        let path = name.splitn(limits::NESTING + 2, '[').map(|part| part.strip_suffix(']').unwrap_or(part));
        let slot = path.fold(&mut root, |parent, part| {
            if !parent.is_object() {
                *parent = Value::Object(Object::new());
            }
            let part =
                if part.is_empty() { parent.as_object().map_or(0, Object::len).to_string() } else { part.into() };
            &mut parent[part]
        });
        // A repeated name keeps every value: a second recipient must not be hidden by the first.
        match slot {
            Value::Null => *slot = value,
            Value::Array(earlier) => earlier.push(value),
            _ => *slot = vec![slot.take(), value].into(),
        }
    }
    let Value::Object(fields) = root else { return Object::new() };
    fields.into_iter().map(|(name, value)| (name, with_arrays(value))).collect()
}

/// An object whose names are 0, 1, 2 is an array.
fn with_arrays(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    if !fields.is_empty() && fields.keys().enumerate().all(|(index, name)| *name == index.to_string()) {
        return fields.into_values().map(with_arrays).collect();
    }
    fields.into_iter().map(|(name, value)| (name, with_arrays(value))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn brackets_nest_and_nothing_is_dropped() {
        let parsed = super::parse(b"amount=50&metadata%5Border%5D=A+1&to[]=a&to[]=b&items[0][n]=1&cc=x&cc=y");
        let expected = json!({"amount": "50", "metadata": {"order": "A 1"}, "to": ["a", "b"], "items": [{"n": "1"}], "cc": ["x", "y"]});
        assert_eq!(Value::from(parsed), expected);
    }
}
