//! The real SDKs give the same histories however their workers are started, and programs come from conda-forge.

use std::collections::BTreeMap;

use crate::common::Scratch;
use serde_json::{Value, json};

/// Each trial's results and its events, in their order within each worker and channel.
fn histories(arguments: &str) -> Vec<Value> {
    let scratch = Scratch::new();
    scratch.sh(&format!("run {arguments}")).exits(0);
    let history = |trial: &Value| {
        let mut lanes: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for event in trial["events"].as_array().unwrap() {
            let boundary = event["boundary"].as_str().unwrap_or_default();
            let channel = if event["kind"] == "mark" { boundary } else { boundary.split('.').next().unwrap() };
            let lane = lanes.entry(format!("{} {channel}", event["worker"])).or_default();
            lane.push(json!([event["kind"], boundary, event["end"]]));
        }
        assert!(lanes.len() > 3, "{lanes:?}");
        let results = ["adapter", "scenario", "outcome", "sends", "attempts", "receipts", "observations", "versions"];
        json!([results.map(|name| &trial[name]), lanes])
    };
    scratch.trials().iter().map(history).collect()
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn bundles_and_compile_caches_change_no_history() {
    let run = |switches: &str| histories(&format!("--scenario stop-after-acceptance --scenario decline {switches}"));
    let tuned = run("");
    assert_eq!(tuned.len(), 6);
    assert_eq!(run("--no-compile-cache"), tuned);
    assert_eq!(run("--no-bundle --no-compile-cache"), tuned);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn forking_changes_no_history() {
    // The first trial of each adapter teaches what to import.
    let trials = "--scenario decline --scenario stop-after-acceptance --jobs 1 --adapter langchain-py --adapter openai-agents-py --adapter pydantic-ai";
    let fresh = histories(trials);
    assert_eq!(fresh.len(), 6);
    assert_eq!(histories(&format!("{trials} --fork")), fresh);
}

#[cfg(feature = "provision")]
#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_machine_with_no_python_gets_one() {
    use crate::common::{Ran, repo};

    let scratch = Scratch::new();
    let adapter = repo("tests/fixtures/runtime/python");
    let mut command = scratch.command(&["run", "--scenario", "decline", "--adapter", adapter.to_str().unwrap()]);
    command.env("PATH", scratch.path("none")).env_remove("KILLPOINT_PYTHON").env_remove("KILLPOINT_UV");
    Ran::of(&mut command).exits(0);
    assert!(scratch.read("killpoint-out/report.json").contains("python 3.13.16"));
}
