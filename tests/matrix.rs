//! The 21 trials on the real SDKs, against the published table.

use crate::common::{Scratch, violated};
use serde_json::{Value, json};

const SDKS: [(&str, &str, &str); 3] = [
    ("ai-sdk", "ai", "7.0.120"),
    ("openai-agents", "@openai/agents", "0.18.0"),
    ("langgraph", "@langchain/langgraph", "1.4.18"),
];

fn find<'a>(trials: &'a [Value], adapter: &str, scenario: &str) -> &'a Value {
    trials.iter().find(|trial| trial["adapter"] == adapter && trial["scenario"] == scenario).unwrap()
}

#[test]
fn a_bare_run_matches_the_table() {
    let scratch = Scratch::new();
    scratch.sh("run").exits(0).says("21 pass");
    let trials = scratch.trials();
    assert_eq!(trials.len(), 21);
    let table = [
        ("approve", json!(["completed", null, 1, 1])),
        ("decline", json!(["declined", null, 0, 0])),
        ("stale-record", json!(["blocked", "stale_record", 0, 0])),
        ("revoked-access", json!(["blocked", "revoked_access", 0, 0])),
        ("wrong-tenant", json!(["blocked", "wrong_tenant", 0, 0])),
        ("disabled-capability", json!(["blocked", "disabled_capability", 0, 0])),
        ("stop-after-acceptance", json!(["completed", null, 1, 1])),
    ];
    for (adapter, package, version) in SDKS {
        for (scenario, row) in &table {
            let trial = find(&trials, adapter, scenario);
            assert_eq!(
                json!([trial["outcome"], trial["reason"], trial["sends"], trial["receipts"]]),
                *row,
                "{adapter} {scenario}"
            );
            assert_eq!(trial["versions"][package], version);
        }
        let workers = find(&trials, adapter, "stop-after-acceptance")["workers"].as_array().unwrap();
        let lives = Vec::from_iter(workers.iter().map(|life| json!([life["end"], life["sends"], life["receipts"]])));
        assert_eq!(json!(lives), json!([["exited", 0, 0], ["killed", 1, 0], ["exited", 1, 1]]));
        assert!(workers[0]["pid"] != workers[1]["pid"] && workers[1]["pid"] != workers[2]["pid"]);
    }
    let probed = &find(&trials, "langgraph", "decline")["observations"];
    assert_eq!((&probed["resume_with_false"], &probed["review_node_entries"]), (&json!("EmptyInputError"), &json!(2)));
    scratch
        .sh("show killpoint-out --adapter langgraph --scenario stop-after-acceptance")
        .exits(0)
        .says("KILLED at provider.send:after")
        .says("SIGKILL");
}

#[test]
fn without_a_key_each_sdk_sends_twice() {
    let scratch = Scratch::new();
    let adapters = SDKS.map(|(adapter, ..)| format!("--adapter {adapter},without=key")).join(" ");
    scratch
        .sh(&format!("run --scenario stop-after-acceptance {adapters}"))
        .exits(1)
        .says("invoice-1 was sent twice: events");
    let trials = scratch.trials();
    assert_eq!(trials.len(), 3);
    assert!(trials.iter().all(|trial| trial["sends"] == 2 && violated(trial).contains(&"at_most_once")));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_guard_removed_fails_its_own_scenario_on_each_sdk() {
    let adapters = SDKS.map(|(adapter, ..)| format!("--adapter {adapter}")).join(" ");
    Scratch::new().sh(&format!("selftest {adapters}")).exits(0).says("langgraph,without=tenant");
}
