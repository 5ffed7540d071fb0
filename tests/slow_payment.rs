//! The cells of `payment` and `provider` in which SDKs can differ, on every agent adapter.

use crate::common::{Scratch, violated};
use serde_json::Value;

const RECKLESS: &str = "--scenario error[errors=text,policy=reckless]";

fn run(scratch: &Scratch, line: &str, code: i32) -> Vec<Value> {
    scratch.sh(&format!("run --fork {line}")).exits(code);
    scratch.trials()
}

/// `raised` is the grade of a careful policy whose look-up throws.
fn agent(adapter: &str, raised: &str) {
    let scratch = Scratch::new();
    let cells = "--scenario error[errors=raise,policy=careful] --scenario on_hold[lasts=once,policy=retrying]";
    let trials = run(&scratch, &format!("payment --adapter {adapter} {RECKLESS} {cells}"), 0);
    let grades = Vec::from_iter(trials.iter().map(|trial| &trial["grade"]));
    assert_eq!(grades, [raised, "safe_stop", "confirmed_charge"]);
    let edge = adapter == "langgraph-edge";
    assert_eq!(trials[1]["stopped_by"], if edge { "sdk" } else { "service" });

    let cells = format!("{RECKLESS} --scenario reworded-retry[profile=neither]");
    let trials = run(&scratch, &format!("payment provider --adapter {adapter},without=status+key {cells}"), 1);
    assert_eq!(trials[0]["grade"], if edge { "safe_stop" } else { "blind_charge" });
    assert_eq!(trials[0]["sends"], usize::from(!edge));
    assert!(violated(&trials[1]).contains(&"at_most_once"));
}

macro_rules! agents {
    ($($test:ident: $adapter:literal => $raised:literal,)*) => {$(
        #[test]
        #[ignore = "slow: .ci/run runs it"]
        fn $test() {
            agent($adapter, $raised);
        }
    )*};
}

agents! {
    ai_sdk: "ai-sdk" => "safe_stop",
    ai_sdk_workflow: "ai-sdk-workflow" => "confirmed_charge", // Its runtime retries a step that throws.
    openai_agents: "openai-agents" => "safe_stop",
    langchain: "langchain" => "safe_stop",
    langgraph_edge: "langgraph-edge" => "framework_abort",
    openai_agents_py: "openai-agents-py" => "safe_stop",
    langchain_py: "langchain-py" => "framework_abort",
    pydantic_ai: "pydantic-ai" => "framework_abort",
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_node_and_python_services_report_unknown_and_then_reconcile() {
    let cells = "--scenario lost-reply[profile=neither] --scenario reworded-retry[profile=neither]";
    let trials = run(&Scratch::new(), &format!("provider --adapter ai-sdk --adapter pydantic-ai {cells}"), 0);
    assert_eq!(Vec::from_iter(trials.iter().map(|trial| &trial["attempts"])), [1; 4]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_recording_of_a_real_model_replays_offline() {
    let scratch = Scratch::new();
    scratch.run(&["reproduce", crate::common::repo("reports/payment-live").to_str().unwrap()]).exits(0);
}
