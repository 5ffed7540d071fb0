//! Dotted paths into a reply. `*` stands for every item or member, and a name that meets a list is
//! looked for in each of its items, so a path into a stream finds the events that have it.

use serde_json::Value;

/// Every value at the path that is not null, in order.
pub fn all<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    if path.is_empty() {
        return Vec::from_iter(Some(value).filter(|value| !value.is_null()));
    }
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    let (inner, rest): (Vec<&Value>, &str) = match value {
        // A name that itself holds a dot wins over a path.
        Value::Object(object) if path != first && object.contains_key(path) => (vec![&object[path]], ""),
        Value::Object(object) if first == "*" => (object.values().collect(), rest),
        Value::Object(object) => (Vec::from_iter(object.get(first)), rest),
        Value::Array(items) => match first.parse::<usize>() {
            Ok(index) => (Vec::from_iter(items.get(index)), rest),
            Err(_) => (items.iter().collect(), if first == "*" { rest } else { path }),
        },
        _ => (Vec::new(), rest),
    };
    inner.into_iter().flat_map(|value| all(value, rest)).collect()
}

/// The last of them, which in a stream is the newest.
pub fn last<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    all(value, path).pop()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_path_finds_the_events_that_have_it() {
        let stream =
            json!([{"id": 1}, {"text": "a"}, {"id": 2, "waits": {"x": [{"n": 3}], "y": [{"n": 4}]}}, {"id": null}]);
        assert_eq!(last(&stream, "id"), Some(&json!(2)));
        assert_eq!(last(&stream, "0.id"), Some(&json!(1)));
        assert_eq!(all(&stream, "waits.*.n"), [&json!(3), &json!(4)]);
        assert_eq!(last(&stream, "text.more"), None);
        assert_eq!(last(&json!({"a.b": 1, "a": {"b": 2}}), "a.b"), Some(&json!(1)));
    }
}
