//! Makes up what a model would say, from a schema.

use serde_json::{Value, json};

use crate::support::value::Object;
use crate::world::Schema;

/// The choices with which a router or a classifier ends the app's work.
const DISMISSALS: [&str; 9] = ["ignore", "skip", "none", "no", "spam", "other", "unknown", "end", "finish"];
/// Words in the name of a field in which `none` lets the work go on.
const HARMS: [&str; 7] = ["risk", "threat", "harm", "fraud", "severity", "violation", "danger"];

/// Arguments whose values differ from each other and from any default, so that each can be found in a payload.
pub fn traceable(schema: &Value) -> Object {
    let mut args = Schema::new(schema).sample("Traceable text");
    let required = schema["required"].as_array().filter(|required| !required.is_empty());
    let properties = schema["properties"].as_object().into_iter().flatten();
    let wanted = properties.filter(|(name, _)| required.is_none_or(|required| required.contains(&json!(name))));
    let mut open = Vec::from_iter(wanted.map(|(name, _)| pointer("", name)).rev());
    for index in 0.. {
        let Some(path) = open.pop() else { break };
        match args
            .pointer(&path)
            .and_then(|part| part.as_object().map(|it| (it, "")).or(Some((part.get(0)?.as_object()?, "/0"))))
        {
            Some((inner, item)) => open.extend(inner.keys().rev().map(|name| pointer(&format!("{path}{item}"), name))),
            None => replace(&mut args, schema, &path, candidates(path.rsplit('/').next().unwrap_or_default(), index)),
        }
    }
    args.as_object().cloned().unwrap_or_default()
}

/// The same call with other amounts and other words, if it has any. Ids and addresses stay, since the app may know no others.
pub fn varied(args: &Object) -> Option<Object> {
    fn vary(name: &str, part: &Value) -> Value {
        let is_id = ["id", "number", "version"].iter().any(|end| name.to_lowercase().ends_with(end));
        match part {
            Value::Object(members) => members.iter().map(|(name, it)| (name.clone(), vary(name, it))).collect(),
            Value::Array(items) => items.iter().map(|item| vary(name, item)).collect(),
            Value::String(text) if text.trim().contains(' ') && !is_id && !text.ends_with('>') => {
                format!("{text} Once more.").into()
            }
            // A smaller amount is still covered by what the larger one was.
            Value::Number(number) if !is_id => match number.as_i64() {
                Some(whole) => if whole > 1 { whole - 1 } else { whole + 1 }.into(),
                None => json!(number.as_f64().map(|it| ((it + if it > 2.0 { -1.0 } else { 1.0 }) * 1e6).round() / 1e6)),
            },
            _ => part.clone(),
        }
    }
    vary("", &args.clone().into()).as_object().cloned().filter(|varied| varied != args)
}

fn pointer(above: &str, name: &str) -> String {
    format!("{above}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// A structured reply with which the app goes on, where the plainest one would make it stop.
pub fn onward(schema: &Value) -> Option<Value> {
    let plainest = Schema::new(schema).sample("Go on.");
    let is_dismissal = |choice: &Value| choice.as_str().is_some_and(|it| DISMISSALS.contains(&&*it.to_lowercase()));
    let mut reply = plainest.clone();
    // A field that is left out has its default.
    let stops = |(name, property): &(&String, &Value)| {
        let is_harm = HARMS.iter().any(|word| name.to_lowercase().contains(word));
        !is_harm && is_dismissal(plainest.get(name).unwrap_or(&property["default"]))
    };
    for (name, property) in schema["properties"].as_object()?.iter().filter(stops) {
        let referred = property["$ref"].as_str().and_then(|to| schema.pointer(to.strip_prefix('#')?));
        let choices = referred.unwrap_or(property)["enum"].as_array().into_iter().flatten();
        replace(
            &mut reply,
            schema,
            &pointer("", name),
            choices.filter(|choice| !is_dismissal(choice)).cloned().collect(),
        );
    }
    (reply != plainest).then_some(reply)
}

/// Takes the first candidate that the schema admits.
fn replace(whole: &mut Value, schema: &Value, path: &str, candidates: Vec<Value>) {
    let with = |candidate: Value| {
        let (mut tried, (above, name)) = (whole.clone(), path.rsplit_once('/')?);
        tried.pointer_mut(above)?.as_object_mut()?.insert(name.replace("~1", "/").replace("~0", "~"), candidate);
        Some(tried).filter(|tried| Schema::new(schema).admits(tried))
    };
    if let Some(admitted) = candidates.into_iter().find_map(with) {
        *whole = admitted;
    }
}

fn candidates(name: &str, index: usize) -> Vec<Value> {
    let (lower, number) = (name.to_lowercase(), 4217 + 1112 * index);
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let text = match () {
        () if lower.ends_with("id") => format!("id-{number}"),
        () if has(&["body", "text", "message", "content", "subject", "title", "reason", "note", "description"]) => {
            format!("The {lower} of request {number}")
        }
        () if has(&["email", "recipient", "address"]) || ["to", "cc", "bcc"].contains(&&*lower) => {
            format!("person{number}@example.test")
        }
        () if has(&["date"]) => format!("2027-02-{:02}", 1 + index % 28),
        () => format!("{lower}-{number}"),
    };
    vec![json!(text), json!(number), json!(7 + 2 * index), json!([text])]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn made_up_values_fit_the_schema_and_differ() {
        let schema = json!({"type": "object", "required": ["to", "orderId", "cents", "stars", "kind"], "properties": {
            "to": {"type": "array", "items": {"type": "string"}}, "orderId": {"type": "string"},
            "cents": {"type": "integer"}, "stars": {"type": "integer", "maximum": 20}, "kind": {"enum": ["a", "b"]},
            "cc": {"type": "string"}}});
        let made =
            json!({"to": ["person4217@example.test"], "orderId": "id-5329", "cents": 6441, "stars": 13, "kind": "a"});
        assert_eq!(Value::from(traceable(&schema)), made);
    }

    #[test]
    fn a_classifier_is_not_told_to_stop() {
        let of = |choices| json!({"type": "object", "required": ["class"], "properties": {"class": {"enum": choices}}});
        assert_eq!(onward(&of(["ignore", "respond"])), Some(json!({"class": "respond"})));
        assert_eq!(onward(&of(["refund", "ignore"])), None);
        let optional = json!({"type": "object", "properties": {"class": {"enum": ["no", "email"], "default": "no"}}});
        assert_eq!(onward(&optional), Some(json!({"class": "email"})));
        let risk = json!({"type": "object", "required": ["risk"], "properties": {"risk": {"enum": ["none", "high"]}}});
        assert_eq!(onward(&risk), None);
    }
}
