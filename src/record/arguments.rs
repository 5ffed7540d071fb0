//! Makes up what a model would say, from a schema.

use serde_json::{Value, json};

use crate::support::value::Object;
use crate::world::Schema;

/// The choices with which a router or a classifier ends the app's work.
const DISMISSALS: [&str; 9] = ["ignore", "skip", "none", "no", "spam", "other", "unknown", "end", "finish"];

/// Arguments whose values differ from each other and from any default, so that each can be found in a payload.
pub fn traceable(schema: &Value) -> Object {
    let mut args = Schema::new(schema).sample("Traceable text");
    let required = schema["required"].as_array().filter(|required| !required.is_empty());
    let properties = schema["properties"].as_object().into_iter().flatten();
    let wanted = properties.filter(|(name, _)| required.is_none_or(|required| required.contains(&json!(name))));
    for (index, (name, _)) in wanted.enumerate() {
        replace(&mut args, schema, name, candidates(name, index));
    }
    args.as_object().cloned().unwrap_or_default()
}

/// A structured reply with which the app goes on, where the plainest one would make it stop.
pub fn onward(schema: &Value) -> Option<Value> {
    let plainest = Schema::new(schema).sample("Go on.");
    let is_dismissal = |choice: &Value| choice.as_str().is_some_and(|it| DISMISSALS.contains(&&*it.to_lowercase()));
    let mut reply = plainest.clone();
    for (name, _) in plainest.as_object()?.iter().filter(|(_, choice)| is_dismissal(choice)) {
        let property = &schema["properties"][name];
        let referred = property["$ref"].as_str().and_then(|to| schema.pointer(to.strip_prefix('#')?));
        let choices = referred.unwrap_or(property)["enum"].as_array().into_iter().flatten();
        replace(&mut reply, schema, name, choices.filter(|choice| !is_dismissal(choice)).cloned().collect());
    }
    (reply != plainest).then_some(reply)
}

/// Takes the first candidate that the schema admits.
fn replace(whole: &mut Value, schema: &Value, name: &str, candidates: Vec<Value>) {
    let with = |candidate: Value| {
        let mut fields = whole.as_object()?.clone();
        fields.insert(name.to_owned(), candidate);
        Some(Value::from(fields)).filter(|tried| Schema::new(schema).admits(tried))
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
    }
}
