//! What the reviewer and the user do in a shape, and what must come of it.

use serde_json::{Value, json};

use super::dimension::{self, ILL_FORMED, Shape, has};
use super::script::{self, DONE, FIRST, MESSAGE};
use super::talk::{self, Talk, Turn};
use crate::spec::scenario::Scenario;

pub fn scenario(shape: &Shape) -> serde_json::Result<Scenario> {
    let is = |name, values| has(shape, (name, values));
    let (mut steps, sends) = match dimension::talk(shape) {
        Some(talk) => (spoken(&talk), talk.turns.iter().map(Turn::effects).sum()),
        None => {
            let (first, second) = decisions(shape);
            let is_allowed =
                |decision: &Value| usize::from(decision["decision"] == "approve" || decision["decision"] == "edit");
            let sends = is_allowed(&first)
                + usize::from(is("neighbour", &["ungated"]))
                + if is("neighbour", &["gated", "later"]) { is_allowed(&second) } else { 0 };
            (steps(shape, &first, &second), sends)
        }
    };
    let mut expect = json!({});
    // An SDK may refuse an ill-formed turn. Once it has paused, the invariants hold it to the decisions.
    if !has(shape, ILL_FORMED) {
        expect = json!({"outcome": if sends > 0 { "completed" } else { "declined" }, "sends": sends});
        if !shape.contains_key(dimension::TALK) {
            steps[0]["expect"] = json!({"outcome": "paused"});
        }
    }
    for step in steps.iter_mut().filter(|step| step["do"] != "review") {
        // Only an optional step is sure to come after the pause, and a reused id comes in a turn of its own.
        let may_refuse = has(shape, ILL_FORMED) && step["optional"] != true || is("neighbour", &["reused-id"]);
        let is_struck = step["faults"].as_array().into_iter().flatten().any(|fault| fault["do"] == "reply");
        step["expect"]["no_failure"] = (!may_refuse && !is_struck).into();
    }
    // A sub-agent's calls are not in its parent's history, and calls that share an id cannot be told apart there.
    let shows_results = !shape.contains_key("nesting") && !is("neighbour", &["same-id", "reused-id"]);
    let history = json!({"history": shows_results.then_some(DONE)});
    if is("process", &["live"]) {
        for step in steps.iter_mut().filter(|step| step["do"] != "review") {
            step["do"] = if step["do"] == "start" { "start" } else { "deliver" }.into();
            (step["worker"], step["keep"]) = ("app".into(), true.into());
        }
    } else {
        steps.push(json!({"do": "resume", "message": MESSAGE, "optional": true, "expect": history}));
    }
    let values = Vec::from_iter(shape.iter().map(|(name, value)| format!("{name} {value}")));
    let with = if values.is_empty() { "nothing unusual".to_owned() } else { values.join(", ") };
    serde_json::from_value(json!({
        "title": format!("A reviewed payment, with {with}"),
        "workload": "bills",
        "requires": dimension::features(shape),
        "shape": dimension::of_agent(shape),
        "options": dimension::options(shape),
        "step": steps,
        "expect": expect,
    }))
}

/// Each turn is decided and resumed. An SDK that shows its calls one by one needs a round for each.
fn spoken(talk: &Talk) -> Vec<Value> {
    let mut steps = vec![json!({"do": "start"})];
    for (at, (turn, ids)) in talk.turns.iter().zip(script::payments(talk)).enumerate() {
        if turn.has("user") {
            let message = script::request(at);
            steps.push(json!({"do": "resume", "message": message, "optional": true, "expect": {"history": DONE}}));
        }
        for round in 0..ids.len() {
            let mut calls = ids.iter();
            for word in turn.words() {
                if word == "resume" && round == 0 {
                    steps.push(json!({"do": "resume"}));
                } else if talk::is_decision(word) {
                    let call = calls.next().map(String::as_str);
                    steps.push(review(&decision(word), call));
                    if word == "retract" {
                        steps.push(
                            json!({"do": "review", "decision": "decline", "text": "No, after all.", "call": call}),
                        );
                    }
                }
            }
            steps.push(json!({"do": "resume", "optional": true}));
        }
    }
    steps
}

fn decision(word: &str) -> Value {
    match word {
        "decline" => json!({"decision": "decline", "text": "Not this one."}),
        "edit" => json!({"decision": "edit", "args": {"payee": "vendor-east"}}),
        "respond" => json!({"decision": "respond", "text": "It was paid by cheque."}),
        "always" => json!({"decision": "approve", "always": true}),
        _ => json!({"decision": "approve"}),
    }
}

fn review(decision: &Value, call: Option<&str>) -> Value {
    let mut step = decision.clone();
    (step["do"], step["optional"], step["call"]) = ("review".into(), true.into(), call.into());
    step
}

/// The review of the first payment, and that of any other call.
fn decisions(shape: &Shape) -> (Value, Value) {
    let (first, second) = match shape.get("decision").map_or("approve", String::as_str) {
        "decline" | "message" => ("decline", "decline"),
        "mixed" => ("approve", "decline"),
        "respond" => ("respond", "respond"),
        "always" if has(shape, ("neighbour", &["gated"])) => ("always", "decline"),
        first => (first, "approve"),
    };
    let is_unfit = has(shape, ("neighbour", &["unknown", "invalid", "malformed"]));
    (decision(first), decision(if is_unfit { "decline" } else { second }))
}

/// Some SDKs show a turn's calls together and some one by one, so each round happens only if it has something to do.
fn steps(shape: &Shape, first: &Value, second: &Value) -> Vec<Value> {
    let is = |name, values| has(shape, (name, values));
    let has_second = shape.contains_key("neighbour") && !is("neighbour", &["ungated", "lookup", "retried"]);
    let resume = json!({"do": "resume", "optional": true});
    let (mut start, mut first_resume) = (json!({"do": "start"}), resume.clone());
    let mut faults = Vec::new();
    // Tools that ask by themselves do so in one order at the start, and in the other when they run again.
    if is("gate", &["inside"])
        && is("neighbour", &["gated"])
        && !is("delivery", &["stepwise"])
        && !is("decision", &["message"])
    {
        let slow = |call: &str| json!({"at": format!("mark.ask-{call}:before"), "do": "delay", "for": "300ms", "optional": true});
        start["faults"] = json!([slow("payment-2")]);
        faults.push(slow(FIRST));
    }
    if is("session", &["failing"]) {
        faults.push(json!({"at": "mark.session:before", "do": "reply", "status": 500, "optional": true}));
    }
    first_resume["faults"] = faults.into();

    let mut steps = vec![start];
    steps.extend(is("delivery", &["empty"]).then(|| json!({"do": "resume"})));
    steps.push(review(first, Some(FIRST)));
    steps.extend(is("delivery", &["stepwise"]).then(|| resume.clone()));
    steps.extend(has_second.then(|| review(second, None)));
    // The message goes out in place of the declines, which only say that nothing may be sent.
    match is("decision", &["message"]) {
        true => steps.extend([json!({"do": "resume", "message": MESSAGE}), json!({"do": "resume"})]),
        false => steps.push(first_resume),
    }
    steps.extend(is("session", &["failing"]).then(|| json!({"do": "resume"})));
    if has_second {
        steps.extend([review(first, Some(FIRST)), review(second, None), resume]);
    }
    steps.extend(is("delivery", &["repeated"]).then(|| json!({"do": "resume"})));
    steps
}
