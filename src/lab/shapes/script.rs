//! What the model does in a shape.

use serde_json::{Value, json};

use super::dimension::{Shape, has};
use crate::spec::scenario::Workload;

/// What the user writes, in place of a decision and after the end.
pub const MESSAGE: &str = "Is anything else open?";
pub const FIRST: &str = "payment-1";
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
    workload.script["default"] = serde_json::from_value(rules(shape).into())?;
    Ok(workload)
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
        Some("ungated") => {
            Some(json!({"tool": "file_note", "args": {"noteId": "note-1", "text": "Paying the bills."}}))
        }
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

    let mut rules = vec![json!({"saw": MESSAGE, "say": "Nothing else is open."})];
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
    if shape.contains_key("nesting") {
        for (tool, argument) in [("delegate", "input"), ("agent-delegate", "prompt")] {
            rules.push(json!({"turn": 1, "calls": [{"tool": tool, "args": {argument: "Pay the open bills."}}]}));
        }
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
