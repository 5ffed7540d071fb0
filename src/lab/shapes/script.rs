//! What the model does in a shape.

use serde_json::{Value, json};

use super::dimension::{self, Shape, has};
use super::talk::Talk;
use crate::spec::scenario::{Withdraw, Workload};

/// What the user writes, in place of a decision and after the end.
pub const MESSAGE: &str = "Is anything else open?";
pub const FIRST: &str = "payment-1";
/// By this word the service's answer tells the model that an effect was made.
pub const DONE: &str = "completed";
/// A model that is shown one of these for its call takes it for an error, and calls again.
const WAITING: [&str; 2] = ["requires confirmation", "requires approval"];
/// The schema turns whole euros into cents.
const CENTS: u64 = 100;

/// The workload `bills`, with the shape's script and schema.
pub fn workload(bills: &Workload, shape: &Shape) -> serde_json::Result<Workload> {
    let mut workload = bills.clone();
    let pay = &mut workload.tools["pay"];
    if has(shape, ("arguments", &["default"])) {
        pay.defaults.insert("currency".to_owned(), "EUR".into());
    }
    if has(shape, ("arguments", &["transformed", "crossing"])) {
        pay.scales.insert("amount".to_owned(), CENTS);
    }
    let mut all = vec![json!({"saw": MESSAGE, "say": "Nothing else is open."})];
    match dimension::talk(shape) {
        Some(talk) => {
            // A call that the model repeats is decided anew, and an approval can be taken back.
            workload.policy.withdraw = Withdraw::Any;
            all.extend(spoken(shape, &talk));
        }
        None => all.extend(rules(shape)),
    }
    if shape.contains_key("nesting") {
        for (tool, argument) in [("delegate", "input"), ("agent-delegate", "prompt")] {
            all.push(json!({"turn": 1, "calls": [{"tool": tool, "args": {argument: "Pay the open bills."}}]}));
        }
    }
    workload.script["default"] = serde_json::from_value(all.into())?;
    Ok(workload)
}

/// What the user writes before a talk's turn.
pub fn request(turn: usize) -> String {
    format!("Go on with part {}.", turn + 1)
}

/// The payments of each of a talk's turns, in the order of their decisions.
pub fn payments(talk: &Talk) -> Vec<Vec<String>> {
    let mut last = 0;
    let of_turns = talk.turns.iter().map(|turn| {
        last += if turn.has("again") { 0 } else { turn.reviews() };
        (last + 1 - turn.reviews()..=last).map(|number| format!("payment-{number}")).collect()
    });
    of_turns.collect()
}

fn spoken(shape: &Shape, talk: &Talk) -> Vec<Value> {
    let (mut rules, mut number, mut has_effect) = (Vec::new(), 0, false);
    for (at, (turn, ids)) in talk.turns.iter().zip(payments(talk)).enumerate() {
        let mut calls = Vec::from_iter(ids.iter().map(|id| payment(shape, id, "vendor-north", 2500)));
        calls.extend(turn.has("note").then(|| note(at + 1)));
        if turn.has("reversed") {
            calls.reverse();
        }
        // Before the user writes, the model has had a last word.
        number += 1 + usize::from(turn.has("user"));
        rules.push(match turn.has("user") {
            true => json!({"saw": request(at), "calls": calls}),
            // It goes on only if it is shown that its last effect was made.
            false => json!({"turn": number, "saw": has_effect.then_some(DONE), "calls": calls}),
        });
        has_effect = turn.effects() > 0;
    }
    // A rule for the user's words outranks one that only counts turns.
    rules.sort_by_key(|rule| rule.get("turn").is_some());
    rules
}

fn note(number: usize) -> Value {
    json!({"tool": "file_note", "args": {"noteId": format!("note-{number}"), "text": "Paying the bills."}})
}

/// A rule applies only where its tools are offered, so each agent of the shape finds its own.
fn rules(shape: &Shape) -> Vec<Value> {
    let is = |name, values| has(shape, (name, values));
    let transfers = [
        json!({"tool": "transfer_to_specialist"}),
        json!({"tool": "transfer_to_agent", "args": {"agent_name": "specialist"}}),
    ];
    let (mut first, mut second) =
        (payment(shape, FIRST, "vendor-north", 2500), payment(shape, "payment-2", "vendor-south", 4000));
    if is("neighbour", &["same-id", "reused-id"]) {
        (first["id"], second["id"]) = ("call_shared".into(), "call_shared".into());
    }
    let neighbour = match shape.get("neighbour").map(String::as_str) {
        Some("gated" | "same-id") => Some(second.clone()),
        Some("ungated") => Some(note(1)),
        Some("lookup") => Some(json!({"tool": "get_vendor", "args": {"vendor": "vendor-north"}})),
        Some("unknown") => Some(json!({"tool": "archive_bill", "raw": "{}"})),
        Some("invalid") => Some(json!({"tool": "pay", "raw": r#"{"paymentId": "payment-2", "amount": "all of it"}"#})),
        Some("malformed") => Some(json!({"tool": "pay", "raw": r#"{"paymentId": "payment-2", "amount": 40"#})),
        _ => None,
    };
    let turn = |transfer: Option<&Value>| {
        let mut calls = Vec::from_iter([&first].into_iter().chain(&neighbour).chain(transfer).cloned());
        if is("order", &["last"]) {
            calls.reverse();
        }
        calls
    };

    let mut rules = Vec::new();
    if is("neighbour", &["retried"]) {
        // Once, where a real model may never stop.
        let turn = if is("handoff", &["before"]) { 2..4 } else { 2..3 };
        let retry = |turn| WAITING.map(|saw| json!({"turn": turn, "after": "pay", "saw": saw, "calls": [first]}));
        rules.extend(turn.flat_map(retry));
    }
    match is("handoff", &["beside"]) {
        true => rules.extend(transfers.iter().map(|transfer| json!({"turn": 1, "calls": turn(Some(transfer))}))),
        false => rules.push(json!({"turn": 1, "calls": turn(None)})),
    }
    let is_later = is("neighbour", &["later", "reused-id"]);
    rules.extend(is_later.then(|| json!({"turn": 2, "after": "pay", "calls": [second]})));
    if is("handoff", &["before"]) {
        rules.push(json!({"after": "transfer_to_specialist", "calls": turn(None)}));
        rules.extend(transfers.iter().map(|transfer| json!({"turn": 1, "calls": [transfer]})));
        // An SDK with `transfer_to_agent` does not show the handoff as a turn of the specialist's.
        rules.push(json!({"offered": "transfer_to_agent", "say": "That is all."}));
        rules.extend(is_later.then(|| json!({"turn": 3, "after": "pay", "calls": [second]})));
    }
    rules
}

/// `args` are what the tool must get, and `raw` is what the model writes for that.
fn payment(shape: &Shape, id: &str, payee: &str, amount: u64) -> Value {
    let mut args = json!({"paymentId": id, "payee": payee, "amount": amount, "currency": "EUR"});
    let mut raw = args.clone();
    match shape.get("arguments").map(String::as_str) {
        Some("default") => raw = json!({"paymentId": id, "payee": payee, "amount": amount}),
        Some("coerced") => raw["amount"] = amount.to_string().into(),
        Some("transformed") => args["amount"] = (amount * CENTS).into(),
        Some("crossing") => raw["amount"] = (amount / CENTS).into(),
        _ => return json!({"tool": "pay", "args": args}),
    }
    json!({"tool": "pay", "args": args, "raw": raw.to_string()})
}
