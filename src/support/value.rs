//! Comparing, addressing and filling in JSON values.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value};

use crate::support::limits::NESTING;

pub type Object = Map<String, Value>;

/// Equality in which `3` and `3.0` are the same number, since languages disagree on which they write.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => a.len() == b.len() && contains(a, b),
        _ => a == b,
    }
}

/// Whether `whole` has every field of `part`, with the same value.
pub fn contains(whole: &Object, part: &Object) -> bool {
    part.iter().all(|(name, value)| whole.get(name).is_some_and(|found| same(found, value)))
}

/// Whether the payload has each of these values, at their dotted paths.
pub fn selects(when: &Object, payload: &Value) -> bool {
    when.iter().all(|(path, wanted)| at(payload, path).is_some_and(|sent| is_like(sent, wanted)))
}

/// In a wanted text, `*` stands for any run of characters.
pub fn is_like(sent: &Value, wanted: &Value) -> bool {
    match (sent, wanted) {
        (Value::Array(_), Value::Array(_)) | (Value::Object(_), _) => same(sent, wanted),
        (Value::Array(items), _) => matches!(&items[..], [only] if is_like(only, wanted)),
        _ => {
            let parts = Vec::from_iter(text(wanted).split('*').map(regex_lite::escape));
            Regex::new(&format!("(?s)^{}$", parts.join(".*")))
                .is_ok_and(|pattern| [sent, &unnamed(sent)].iter().any(|sent| pattern.is_match(&text(sent))))
        }
    }
}

/// With each mail address that has a name, as in `Ada <ada@example.com>`, reduced to the address, and each list of
/// addresses sorted.
pub fn unnamed(value: &Value) -> Value {
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[^<>@\n]{0,80}<([^<>@\s]+@[^<>@\s]+)>$").expect("the pattern is valid"));
    match value {
        Value::String(text) => NAMED.replace(text, "$1").into(),
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.iter().map(unnamed));
            // Many apps keep a mail's recipients in a set, so their order is chance.
            if items.iter().all(is_address) {
                items.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
            }
            items.into()
        }
        other => other.clone(),
    }
}

pub fn is_address(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains('@') && !text.contains(char::is_whitespace))
}

/// The value at a dotted path such as `metadata.order` or `items.0`.
pub fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    match value {
        Value::Object(object) => field(object, path),
        Value::Array(items) => match path.split_once('.') {
            Some((index, rest)) => at(items.get(index.parse::<usize>().ok()?)?, rest),
            None => items.get(path.parse::<usize>().ok()?),
        },
        _ => None,
    }
}

/// Like [`at`], from an object. A name that itself holds a dot wins over a path.
pub fn field<'a>(object: &'a Object, path: &str) -> Option<&'a Value> {
    object.get(path).or_else(|| path.split_once('.').and_then(|(name, rest)| at(object.get(name)?, rest)))
}

/// A value as it reads in a name or a sentence: a string without its quotes.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// The names in a template's `{placeholders}`.
pub fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(is_name)
}

/// The placeholders in every string of a template.
pub fn placeholders_in(template: &Value) -> Vec<&str> {
    match template {
        Value::String(string) => placeholders(string).collect(),
        Value::Array(items) => items.iter().flat_map(placeholders_in).collect(),
        Value::Object(object) => object.values().flat_map(placeholders_in).collect(),
        _ => Vec::new(),
    }
}

/// The first name of a dotted path.
pub fn root(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}

/// Replaces each `{path}` that `scope` knows. Inserted text is never scanned again.
pub fn fill(template: &str, scope: &Object) -> String {
    let mut parts = template.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(path, rest)| Some((field(scope, path)?, rest))) {
            Some((value, rest)) => filled.extend([&text(value), rest]),
            None => filled.extend(["{", part]),
        }
    }
    filled
}

/// Fills every string in a template. One that is a single placeholder takes the value with its type.
pub fn render(template: &Value, scope: &Object) -> Value {
    match template {
        Value::String(string) => match placeholders(string).next().filter(|path| path.len() + 2 == string.len()) {
            Some(path) => field(scope, path).cloned().unwrap_or_default(),
            None => fill(string, scope).into(),
        },
        Value::Array(items) => items.iter().map(|item| render(item, scope)).collect(),
        Value::Object(object) => object.iter().map(|(name, item)| (name.clone(), render(item, scope))).collect(),
        other => other.clone(),
    }
}

/// An object from its fields.
pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Object {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Reads JSON from a worker, a hook or a model.
pub fn parse(bytes: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(bytes).map_err(|error| format!("it is not JSON: {error}")).and_then(shallow)
}

pub fn shallow(value: Value) -> Result<Value, String> {
    if depth(&value) > NESTING { Err(format!("it is nested deeper than the limit of {NESTING}")) } else { Ok(value) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn numbers_compare_by_value_without_losing_large_integers() {
        assert!(same(&json!({"a": [3]}), &json!({"a": [3.0]})));
        assert!(!same(&json!(9007199254740993_u64), &json!(9007199254740992_u64)));
        assert!(!same(&json!(3), &json!("3")));
    }

    #[test]
    fn inserted_text_is_not_a_template() {
        let scope = object([("a", "{b}".into()), ("b", json!({"c": 2}))]);
        assert_eq!(fill("{a} {b.c} {missing} {", &scope), "{b} 2 {missing} {");
        assert_eq!(render(&json!(["{b.c}", "n{b.c}", "{gone}"]), &scope), json!([2, "n2", null]));
    }
}
