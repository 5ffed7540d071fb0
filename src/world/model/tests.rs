use futures_util::FutureExt;
use serde_json::{Value, json};

use super::*;
use crate::world::testing::case;

const WORKLOAD: &str = r#"
    [tools.remind]
    parameters = { invoice = "string", to = "string", body = "string", tier = "string" }
    identity = ["invoice"]
    gate = "tier == 'key account'"
    [[script.default]]
    turn = 1
    calls = [{ tool = "remind", args = { invoice = "No 7", to = "Ada L", body = "Please pay.", tier = "key account" } }]
    [[script.default]]
    say = "That is all."
    [[script.default]]
    say = '{"route": "respond"}'"#;

/// The model's message for a Chat request with these fields, and whether it had to guess.
fn ask(model: &mut Model<'_>, mut body: Value) -> (Message, bool) {
    if body["messages"].is_null() {
        body["messages"] = json!([{"role": "user", "content": "Go on."}]);
    }
    let call = ModelCall { endpoint: Endpoint::Turn(Api::Chat), body };
    let (_, events) = model.answer(&call).now_or_never().unwrap();
    let EventKind::Model { reply: Some(reply), .. } = &events[0] else { panic!("{events:?}") };
    (reply.clone(), events.len() > 1)
}

fn tools(names: &[&str]) -> Value {
    let parameters = json!({"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]});
    names.iter().map(|name| json!({"function": {"name": name, "parameters": parameters}})).collect()
}

#[test]
fn each_reply_has_new_ids_and_the_same_words() {
    let case = case(WORKLOAD, "");
    let mut model = Model::new(&case, None);
    let [first, second] = [(); 2].map(|()| ask(&mut model, json!({})).0.calls.remove(0));
    assert_ne!(first.id, second.id);
    assert_eq!(first.args, second.args);
}

#[test]
fn a_call_is_made_only_where_the_request_allows_it() {
    let case = case(WORKLOAD, "");
    let mut model = Model::new(&case, None);
    let mut called = |body| ask(&mut model, body).0.calls.len();
    assert_eq!(called(json!({"response_format": {"type": "json_object"}})), 0);
    assert_eq!(called(json!({})), 1);
    assert_eq!(called(json!({"tools": tools(&["other"])})), 0);
    assert_eq!(called(json!({"tools": tools(&["remind"]), "tool_choice": "none"})), 0);
    assert_eq!(called(json!({"tools": tools(&["remind"])})), 1);
    // The app has shown that it lists its tools, so this is a side question.
    assert_eq!(called(json!({})), 0);
}

#[test]
fn a_format_gets_the_text_that_fits_it_or_else_a_sample() {
    let case = case(WORKLOAD, "");
    let mut model = Model::new(&case, None);
    let mut answer = |name: &str, field: Value| {
        let schema = json!({"type": "object", "properties": {name: field}, "required": [name]});
        let (reply, guessed) =
            ask(&mut model, json!({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}));
        (serde_json::from_str::<Value>(&reply.text).unwrap()[name].clone(), guessed)
    };
    assert_eq!(answer("route", json!({"enum": ["ignore", "respond"]})), (json!("respond"), false));
    assert_eq!(answer("summary", json!({"type": "string"})), (json!("That is all."), false));
    assert!(answer("code", json!({"type": "string", "pattern": "^[0-9]+$"})).1);
}

#[test]
fn a_required_call_ends_the_work_and_never_acts_if_it_can_help_it() {
    let case = case(WORKLOAD, "");
    let mut model = Model::new(&case, None);
    let said = |role: &str| json!({"role": role, "content": "So."});
    let mut forced = |names: &[&str], choice: Value| {
        let messages = json!([said("user"), said("assistant"), said("user")]);
        let (reply, guessed) =
            ask(&mut model, json!({"messages": messages, "tools": tools(names), "tool_choice": choice}));
        assert_eq!(reply.calls[0].args, json!({"sure": false}));
        (reply.calls[0].name.clone(), guessed)
    };
    assert_eq!(forced(&["remind", "search", "Done"], json!("required")), ("Done".to_owned(), false));
    assert_eq!(forced(&["remind", "search"], json!("required")), ("search".to_owned(), true));
    assert_eq!(forced(&["remind", "Form"], json!({"function": {"name": "Form"}})), ("Form".to_owned(), false));
}

#[test]
fn rewording_changes_only_free_text_and_only_when_the_same_is_asked_again() {
    let explicit = WORKLOAD.replace("turn = 1", "turn = 1\nreworded = { body = 'Pay up.' }");
    for (workload, second) in [(WORKLOAD, "Please pay. Thank you."), (&explicit, "Pay up.")] {
        let case = case(workload, "rewords = true");
        let mut model = Model::new(&case, None);
        let mut args = |text: &str| {
            ask(&mut model, json!({"messages": [{"role": "user", "content": text}]})).0.calls.remove(0).args
        };
        let mut expected = Value::from(case.proposal().remove(0).args);
        assert_eq!([args("One."), args("Two.")], [expected.clone(), expected.clone()]);
        expected["body"] = second.into();
        assert_eq!(args("One."), expected);
        assert_ne!(args("One."), expected);
    }
}
