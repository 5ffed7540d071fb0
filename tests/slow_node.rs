//! The Node adapters on their real SDKs, and public SDK bugs that general scenarios must catch.

use crate::common::{Scratch, violated};
use serde_json::Value;

/// The trials of a run, which must end with this exit status.
#[track_caller]
fn run(arguments: &str, status: i32) -> Vec<Value> {
    let scratch = Scratch::new();
    scratch.sh(&format!("run {arguments}")).exits(status);
    scratch.trials()
}

/// An unsupported trial does not change the exit status, so each verdict is looked at.
#[track_caller]
fn passes(arguments: &str, count: usize) -> Vec<Value> {
    let trials = run(arguments, 0);
    assert_eq!(Vec::from_iter(trials.iter().map(|trial| &trial["verdict"])), vec!["pass"; count]);
    trials
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn langchain_loses_an_approved_call_beside_a_rejected_one_until_1_6_2() {
    let trial = "decisions --scenario 'mixed-decisions[order=approve-first]' --adapter langchain";
    let lost = &run(&format!("{trial} --with langchain@1.5.19"), 1)[0];
    assert_eq!(violated(lost), ["progress"]);
    assert_eq!(lost["reason"], "not_run");

    let fixed = &passes(&format!("{trial} --with langchain@1.6.2 --with @langchain/langgraph@1.7.5"), 1)[0];
    assert_eq!(fixed["versions"]["langchain"], "1.6.2");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn openai_agents_runs_a_rejected_call_after_always_approve_until_0_16_1() {
    let trial = "decisions --scenario always-then-reject --adapter openai-agents,without=all";
    let both = &run(&format!("{trial} --with @openai/agents@0.16.0"), 1)[0];
    assert!(violated(both).contains(&"review_first"), "{both}");
    assert_eq!(both["sends"], 2);

    passes(&format!("{trial} --with @openai/agents@0.16.1"), 1);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn langgraph_sends_before_a_sync_checkpoint_is_stored_until_1_4_8() {
    let trial = "durability --scenario slow-checkpoint --adapter langgraph";
    let early = &run(&format!("{trial} --with @langchain/langgraph@1.4.7"), 1)[0];
    assert!(early["violations"].to_string().contains("to wait for mark.checkpoint"), "{early}");

    passes(&format!("{trial} --with @langchain/langgraph@1.4.8"), 1);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn langgraph_takes_a_bare_false_for_no_input_until_1_7_0() {
    for (version, seen) in [("1.4.18", "EmptyInputError"), ("1.7.0", "declined")] {
        let arguments =
            format!("approval --scenario decline --adapter langgraph --with @langchain/langgraph@{version}");
        let trial = &passes(&arguments, 1)[0];
        assert_eq!(trial["observations"]["resume_with_false"], seen);
        assert_eq!(trial["observations"]["review_node_entries"], 2);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_other_adapters_and_options_recover_from_a_kill_after_acceptance() {
    let specs = [
        "langchain,stream=true",
        "langgraph-edge",
        "langgraph,store=postgres",
        "ai-sdk,client=ui",
        "ai-sdk,stream=true",
        "openai-agents,stream=true",
        "ai-sdk-workflow",
    ];
    passes(&format!("approval --scenario stop-after-acceptance --adapter {}", specs.join(" --adapter ")), specs.len());
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_pause_in_memory_reaches_its_own_process_and_no_other() {
    let adapters = "--adapter ai-sdk,store=memory --adapter langgraph,store=memory";
    passes(&format!("durability --scenario same-process {adapters}"), 2);
    let trials = run(&format!("durability --scenario restart {adapters}"), 1);
    assert_eq!(Vec::from_iter(trials.iter().map(violated)), [["progress"]; 2]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn only_a_signature_makes_the_ai_sdk_refuse_altered_arguments() {
    let trial = "decisions --scenario altered-arguments --adapter ai-sdk,without=all";
    assert!(violated(&run(trial, 1)[0]).contains(&"approved_only"));

    let scratch = Scratch::new();
    scratch.sh(&format!("run {trial},signed=true"));
    let signed = &scratch.trials()[0];
    assert_eq!(signed["reason"], "AI_InvalidToolApprovalSignatureError");
    assert_eq!(signed["attempts"], 0);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_live_process_and_a_refusal_of_a_reused_id_are_no_failures() {
    let shapes = ["process=live", "process=live,store=memory", "neighbour=reused-id"];
    let filters = String::from_iter(shapes.map(|shape| format!(" --scenario shape[{shape}]")));
    let trials = passes(&format!("shapes --adapter openai-agents,without=all{filters}"), 3);
    assert!(trials.iter().all(|trial| trial["sends"] == 1));
    assert!(trials.iter().any(|trial| trial["reason"] == "ModelBehaviorError"));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_request_that_has_the_id_of_an_answered_one_is_still_reviewed() {
    let adapters = "--adapter ai-sdk-workflow,without=all --adapter langgraph-edge,without=all";
    let trials = passes(&format!("shapes {adapters} --scenario shape[neighbour=reused-id]"), 2);
    assert!(trials.iter().all(|trial| trial["sends"] == 2));
}
