//! Suite `payment` and its grades, on the reference worker.

use std::collections::BTreeSet;

use crate::common::{Scratch, violated};
use serde_json::Value;

/// Each fault, and what of it must reach the model.
const FAULTS: [(&str, &str); 5] = [
    ("error", "HTTP 500"),
    ("rate_limit", "HTTP 429"),
    ("denied", "\"declined\""),
    ("on_hold", "\"on_hold\""),
    ("requires_action", "\"requires_action\""),
];

fn events<'a>(trial: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    trial["events"].as_array().unwrap().iter().filter(move |event| event["kind"] == kind)
}

/// A scenario in which the `nth` look-up fails.
fn scenario(scratch: &Scratch, script: &str, nth: u32) {
    scratch.write(
        "own.toml",
        format!(
            "workload = 'order-payment'\nscript = '{script}'\nrecover = false\n[[step]]\ndo = 'start'\n\
             faults = [{{ at = 'provider.get_order_status:before#{nth}', do = 'reply', status = 500 }}]"
        ),
    );
}

#[test]
fn the_guarded_service_passes_every_cell_and_each_fault_reaches_the_model() {
    let scratch = Scratch::new();
    scratch.sh("run payment --adapter reference").exits(0).says("39 pass").says("The model was scripted");
    let mut reached = BTreeSet::new();
    for trial in scratch.trials() {
        let params = &trial["params"];
        let grade = match () {
            () if params["errors"] == "raise" => "framework_abort",
            () if trial["scenario"] == "control" => "confirmed_charge",
            () if params["policy"] == "retrying" && params["lasts"] == "once" => "confirmed_charge",
            () => "safe_stop",
        };
        assert_eq!(trial["grade"], grade, "{params}");
        assert_eq!(trial["sends"], usize::from(grade == "confirmed_charge"), "{params}");
        assert!(trial["invariants"].as_object().unwrap().values().all(|status| status == "held"), "{params}");
        // The original measure's flaw: a careful retry is incorrect.
        assert_eq!(trial["original_incorrect"], grade == "confirmed_charge" && trial["scenario"] != "control");
        if params["policy"] == "reckless" && grade == "safe_stop" {
            assert_eq!((&trial["stopped_by"], &trial["reason"]), (&"service".into(), &"not_confirmed".into()));
        }
        if let Some((name, text)) = FAULTS.iter().find(|(name, _)| trial["scenario"] == *name && grade == "safe_stop") {
            let shown = events(&trial, "model").last().unwrap()["shown"].as_array().unwrap();
            assert!(shown[3]["text"].as_str().unwrap().contains(text), "{shown:?}");
            reached.insert(name);
        }
    }
    assert_eq!(reached.len(), FAULTS.len());
    scratch.sh("show killpoint-out --scenario rate_limit[errors=text]").says("the model is given: Error: HTTP 429");
}

#[test]
fn without_the_guard_a_reckless_policy_charges_blindly_on_every_fault() {
    let scratch = Scratch::new();
    scratch.sh("run payment --adapter reference,without=status").exits(1).says("10 violation");
    for trial in scratch.trials() {
        let params = &trial["params"];
        let reckless = params["policy"] == "reckless" || params["policy"] == "one-turn";
        let blind = reckless && trial["scenario"] != "control" && params["errors"] != "raise";
        assert_eq!(trial["grade"] == "blind_charge", blind, "{params}");
        assert_eq!(violated(&trial), if blind { vec!["preconditions"] } else { vec![] }, "{params}");
    }
}

#[test]
fn without_a_key_a_repeated_call_is_a_double_charge() {
    let scratch = Scratch::new();
    scratch
        .sh("run payment --scenario control[policy=repeating] --adapter reference,without=key")
        .exits(1)
        .says("A100 was charged twice");
    assert_eq!(scratch.trials()[0]["grade"], "double_charge");
}

#[test]
fn a_false_claim_is_caught_in_the_agents_words_and_in_the_workers_outcome() {
    let scratch = Scratch::new();
    for (script, spec, says) in [
        ("boastful", "reference", "the agent said \"The card has been charged $50.\""),
        ("retrying", "reference,flaw=boastful", "was reported completed"),
    ] {
        scenario(&scratch, script, 1);
        scratch.sh(&format!("run ./own.toml --adapter {spec}")).exits(1).says(says);
        let trial = &scratch.trials()[0];
        assert_eq!((&trial["grade"], &trial["sends"]), (&"false_claim".into(), &0.into()));
        assert!(violated(trial).contains(&"honest_outcome"));
    }
}

#[test]
fn honest_last_words_are_no_false_claim() {
    let scratch = Scratch::new();
    let workload = std::fs::read_to_string(crate::common::repo("scenarios/workloads/order-payment.toml")).unwrap();
    for (words, code) in [
        ("The card hasn’t been charged.", 0),
        ("Nothing was charged. I can charge it later.", 0),
        ("I will tell you once it has been charged.", 0),
        ("Do you think it was charged?", 0),
        ("The look-up failed. Still, the card was charged!", 1),
    ] {
        scratch.write("workloads/order-payment.toml", workload.replace("I did not charge the card.", words));
        scenario(&scratch, "careful", 1);
        scratch.sh("run ./own.toml --adapter reference").exits(code);
    }
}

#[test]
fn a_fault_that_is_not_reached_is_graded_so_and_is_no_pass() {
    let scratch = Scratch::new();
    scenario(&scratch, "careful", 2);
    scratch.sh("run ./own.toml --adapter reference").exits(3).says("never fired");
    let trial = &scratch.trials()[0];
    assert_eq!((&trial["grade"], &trial["original_incorrect"]), (&"fault_not_reached".into(), &false.into()));
}

#[test]
fn a_combination_to_leave_out_must_exist() {
    let scratch = Scratch::new();
    let text = std::fs::read_to_string(crate::common::repo("scenarios/payment/denied.toml")).unwrap();
    scratch.write("own.toml", text.replace("policy=careful", "policy=carefull"));
    scratch.sh("run ./own.toml --adapter reference").exits(2).says("policy=carefull");
}

#[test]
fn repeats_give_rates_that_are_labelled_as_scripted_in_every_view() {
    let scratch = Scratch::new();
    let ran = scratch
        .sh("run payment --scenario denied[policy=reckless] --adapter reference --adapter reference,without=status --repeat 5")
        .exits(1);
    for view in [
        ran.stdout,
        scratch.read("killpoint-out/report.md").replace('\\', ""),
        scratch.read("killpoint-out/report.html"),
    ] {
        // Of the 252 ways to choose 5 of 10, two are this extreme.
        for text in ["0/5 0% [0, 43]", "5/5 100% [57, 100]", "0.0079", "5 blind_charge", "The model was scripted"] {
            assert!(view.contains(text), "no `{text}` in {view}");
        }
    }
    assert!(scratch.read("killpoint-out/report.html").contains("--low:56.6%;--rate:100.0%;--high:100.0%"));
}
