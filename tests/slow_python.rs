//! The Python adapters on their real SDKs.

use crate::common::{Scratch, violated};
use serde_json::{Value, json};

const ADAPTERS: &str = "--adapter langchain-py --adapter openai-agents-py --adapter pydantic-ai";

fn trials(arguments: &str, exit: i32) -> Vec<Value> {
    let scratch = Scratch::new();
    scratch.sh(&format!("run --fork {arguments}")).exits(exit);
    scratch.trials()
}

/// The verdict, outcome and sends of a scenario's one trial on an adapter.
#[track_caller]
fn cell(trials: &[Value], adapter: &str, scenario: &str) -> Value {
    let trial = trial(trials, adapter, scenario);
    json!([trial["verdict"], trial["outcome"], trial["sends"]])
}

#[track_caller]
fn trial<'a>(trials: &'a [Value], adapter: &str, scenario: &str) -> &'a Value {
    trials.iter().find(|trial| trial["adapter"] == adapter && trial["scenario"] == scenario).expect("no such trial")
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn every_adapter_passes_the_approval_suite() {
    let trials = trials(&format!("approval {ADAPTERS}"), 0);
    assert_eq!(trials.iter().filter(|trial| trial["verdict"] == "pass").count(), 21);
    for adapter in ["langchain-py", "openai-agents-py", "pydantic-ai"] {
        assert_eq!(trial(&trials, adapter, "stop-after-acceptance")["workers"][1]["end"], "killed");
        assert_eq!(cell(&trials, adapter, "stop-after-acceptance"), json!(["pass", "completed", 1]));
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn memory_loses_the_pause_and_databases_keep_it() {
    let forgetful = ["langchain-py,store=memory", "pydantic-ai,store=memory"];
    let durable = ["langchain-py", "langchain-py,store=postgres"];
    let adapters = [forgetful, durable].concat().join(" --adapter ");
    let trials = trials(&format!("durability --scenario restart --scenario same-process --adapter {adapters}"), 1);
    // With nothing saved, LangChain asks the model afresh and pauses again.
    for (adapter, outcome) in forgetful.into_iter().zip(["paused", "failed"]) {
        assert_eq!(cell(&trials, adapter, "same-process"), json!(["pass", "completed", 1]));
        assert_eq!(cell(&trials, adapter, "restart"), json!(["violation", outcome, 0]));
        assert_eq!(violated(trial(&trials, adapter, "restart")), ["progress"]);
    }
    for adapter in durable {
        assert_eq!(cell(&trials, adapter, "restart"), json!(["pass", "completed", 1]));
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_loosened_predicate_runs_a_rejected_call_on_langchain() {
    let adapters = "--adapter langchain-py,without=all --adapter langchain-py --adapter pydantic-ai,without=all";
    let trials = trials(&format!("durability --scenario loosened-gate {adapters}"), 1);
    let cell = |adapter| cell(&trials, adapter, "loosened-gate");
    assert_eq!(cell("langchain-py,without=all"), json!(["violation", "completed", 1]));
    assert!(violated(trial(&trials, "langchain-py,without=all", "loosened-gate")).contains(&"approved_only"));
    // The tool is still entered, and only the service stops the send.
    assert_eq!(cell("langchain-py"), json!(["violation", "declined", 0]));
    assert_eq!(cell("pydantic-ai,without=all"), json!(["pass", "declined", 0]));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn an_mcp_server_is_gated_and_recovers_from_a_kill() {
    let adapter = "openai-agents-py,tools=mcp";
    let scenarios = "--scenario decline --scenario stale-record --scenario stop-after-acceptance";
    let trials = trials(&format!("approval {scenarios} --adapter {adapter}"), 0);
    assert_eq!(cell(&trials, adapter, "decline"), json!(["pass", "declined", 0]));
    assert_eq!(cell(&trials, adapter, "stale-record"), json!(["pass", "blocked", 0]));
    assert_eq!(cell(&trials, adapter, "stop-after-acceptance"), json!(["pass", "completed", 1]));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_finding_on_the_guarantees_page_is_still_there() {
    let folders = Vec::from_iter(std::fs::read_dir(crate::common::repo("reports/findings")).unwrap());
    assert!(!folders.is_empty());
    for folder in folders {
        let stored = std::fs::read(folder.unwrap().path().join("report.json")).unwrap();
        let stored: Value = serde_json::from_slice(&stored).unwrap();
        let flags = |flag: &str, key: &str| {
            let values = stored["run"][key].as_array().unwrap().iter();
            String::from_iter(values.map(|value| format!(" {flag} {}", value.as_str().unwrap())))
        };
        let (spec, only) = (stored["trials"][0]["adapter"].as_str().unwrap(), flags("--scenario", "scenarios"));
        let again = trials(&format!("shapes --no-shrink --adapter {spec}{only}{}", flags("--with", "with")), 1);
        let gist = |trial: &Value| json!([trial["params"], trial["verdict"], trial["violations"][0]["code"]]);
        let before = stored["trials"].as_array().unwrap().iter().map(gist);
        assert_eq!(Vec::from_iter(again.iter().map(gist)), Vec::from_iter(before), "{spec}");
    }
}
