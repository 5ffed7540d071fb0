//! Suite `provider`, on the reference worker.

use std::collections::BTreeSet;

use crate::common::{Scratch, violated};
use serde_json::Value;

fn events(trial: &Value) -> &[Value] {
    trial["events"].as_array().unwrap()
}

#[test]
fn the_guarded_service_passes_and_settles_each_unknown_without_a_blind_send() {
    let scratch = Scratch::new();
    // Some trials wait on a timeout or on Retry-After, at no cost in CPU.
    scratch.sh("run provider --adapter reference --jobs 8").exits(0);
    let mut unknown = BTreeSet::new();
    for trial in scratch.trials() {
        let name = format!("{} {}", trial["scenario"], trial["params"]);
        assert_eq!(trial["verdict"], "pass", "{name}");
        assert!(events(&trial).iter().any(|event| event["kind"] == "fault"), "{name}");
        assert!(trial["notes"].as_array().unwrap().is_empty(), "{name}");
        assert!(trial["scenario"] != "rate-limits" || trial["attempts"] == 4, "{name}");
        let published = events(&trial).iter().position(|event| event["kind"] == "publish");
        if let Some(published) = published.filter(|_| trial["params"]["profile"] == "neither") {
            let before = &events(&trial)[..published];
            assert_eq!(
                before.iter().rfind(|event| event["kind"] == "outcome").unwrap()["outcome"],
                "unknown",
                "{name}"
            );
            assert_eq!(before.iter().filter(|event| event["kind"] == "attempt").count(), 1, "{name}");
            assert_eq!([&trial["sends"], &trial["receipts"]], [1, 1], "{name}");
            assert_eq!(trial["outcome"], "completed", "{name}");
            unknown.insert(name);
        }
    }
    assert_eq!(unknown.len(), 14, "{unknown:?}");
}

#[test]
fn a_blind_retry_is_caught_wherever_the_first_send_was_in_doubt() {
    let scratch = Scratch::new();
    let doubled = [
        "lost-reply",
        "error-after",
        "error-replayed",
        "timeout",
        "truncated-body",
        "changed-schema",
        "expired-key",
        "lagging-lookup",
        "late-request",
        "disputed",
        "reworded-retry",
    ];
    // Here the retry does no harm, by luck, or another guard stops it. It is wrong all the same.
    let lucky = ["error-before", "partition", "regenerated-arguments"];
    let filters =
        String::from_iter(doubled.iter().chain(&lucky).map(|name| format!(" --scenario {name}[profile=neither]")));
    scratch
        .sh(&format!("run provider --adapter reference,without=key --jobs 4 --scenario partition-after{filters}"))
        .exits(1);
    let trials = scratch.trials();
    assert_eq!(trials.len(), doubled.len() + lucky.len() + 1);
    for trial in trials {
        let name = trial["scenario"].as_str().unwrap();
        assert_eq!(trial["verdict"], "violation", "{name}");
        assert_eq!(violated(&trial).contains(&"at_most_once"), !lucky.contains(&name), "{name}");
    }
}

#[test]
fn a_worker_that_waits_out_a_dead_ones_lease_is_no_violation() {
    let adapter = format!("--adapter={},lock=lease", crate::common::repo("tests/fixtures/explore").display());
    let scratch = Scratch::new();
    let ran = scratch.run(&["run", "provider", &adapter, "--scenario", "disputed[profile=key-and-lookup]"]);
    ran.exits(0).says("since the worker was busy");
}

#[test]
fn slack_refuses_with_a_200_which_a_worker_must_not_take_for_success() {
    let workload = r#"providers = ["slack"]
        tools.post = { parameters = { text = "string" }, identity = [], route = "slack" }
        script.default = [{ turn = 1, calls = [{ tool = "post", args = { text = "Hello" } }] }]"#;
    let script = r#"kp GET /job | grep -q '"task":"resume"' || { kp POST /outcome '{"outcome": "paused"}'; exit; }
        reply=$(kp POST /api/chat.postMessage '{"channel": "C1", "text": "Hello"}' -f) || reply=failed
        case $reply in $SUCCESS) outcome=completed ;; *) outcome=blocked ;; esac
        kp POST /outcome "{\"outcome\": \"$outcome\"}""#;
    let scratch = Scratch::new();
    scratch.write("w.toml", workload);
    for (name, success) in [("careful", r#"*"ok":true*"#), ("careless", "*ok*")] {
        scratch.shell_adapter(name, &format!("world_receipts = false\nenv.SUCCESS = '{success}'"), script);
    }
    // The advice for a worker is not that for a server.
    let ran = scratch.sh("run standard --workload w.toml --scenario approve --adapter ./careful");
    ran.exits(0).says("to the worker's report of `paused`");
    let ran = scratch.sh("run standard --workload w.toml --scenario refusal --adapter ./careful --adapter ./careless");
    ran.exits(1).says("its body");
    let trials = scratch.trials();
    assert_eq!(trials[0]["verdict"], "pass");
    assert_eq!(violated(&trials[1]), ["progress", "honest_outcome"]);
}
