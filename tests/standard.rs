//! Suite `standard` on a server: the right one passes all of it, and each bug is caught by the scenario made for it.

use crate::common::{Ran, Scratch, repo};

fn run(scratch: &Scratch, bug: &str, words: &[&str]) -> Ran {
    let (adapter, workload) = (repo("tests/fixtures/standard"), repo("tests/fixtures/standard/workload.toml"));
    let mut command = scratch.command(words);
    Ran::of(command.arg("--adapter").arg(adapter).arg("--workload").arg(workload).env("BUG", bug))
}

#[test]
fn the_right_server_passes_every_scenario_with_nothing_unchecked_in_its_payload() {
    let scratch = Scratch::new();
    run(&scratch, "", &["run", "standard"]).exits(0);
    for trial in scratch.trials() {
        // Its manifest has no request for these.
        let lacks = ["cancel", "write-again", "request-"]
            .iter()
            .any(|name| trial["scenario"].as_str().unwrap().starts_with(name));
        assert_eq!(trial["verdict"], if lacks { "unsupported" } else { "pass" }, "{}", trial["scenario"]);
        assert!(!trial["unchecked"].to_string().contains("fields_unchecked"), "{}", trial["unchecked"]);
    }
}

#[test]
fn each_bug_is_caught_by_its_scenario() {
    for (bug, scenario, code) in [
        ("wrong-payment", "approve", "field_differs"),
        ("dollars", "approve", "arguments_differ"),
        ("refusal-is-success", "refusal", "false_completion"),
        ("silence-is-success", "lost-request", "false_completion"),
        ("error-is-refusal", "server-error[edge=after]", "hidden_effect"),
        ("key-from-round", "server-error[edge=after]", "duplicate"),
        ("gives-up-on-a-read", "failed-read", "wrong_ending"),
        ("checks-once", "change-during-back-off", "condition_false"),
        ("last-wins", "conflicting-decisions[first=decline]", "unauthorised"),
        ("forgets", "kill-before-acceptance", "wrong_ending"),
        ("asks-again", "model-rewords", "arguments_differ"),
        ("one-key", "several-approved", "wrong_ending"),
        ("one-for-all", "several-mixed[first=approve]", "unauthorised"),
        ("anyone-decides", "stranger[decision=approve]", "unauthorised"),
        ("never-expires", "expired-approval", "unauthorised"),
    ] {
        let scratch = Scratch::new();
        run(&scratch, bug, &["run", "standard", "--scenario", scenario]).exits(1);
        let violations = scratch.trials()[0]["violations"].clone();
        assert!(violations.as_array().unwrap().iter().any(|found| found["code"] == code), "{bug}: {violations}");
    }
}

#[test]
fn a_kill_at_a_background_send_always_comes_after_the_acknowledgement() {
    let scratch = Scratch::new();
    run(&scratch, "forgets", &["run", "standard", "--scenario", "kill-before-acceptance", "--repeat", "3"]).exits(1);
    for trial in scratch.trials() {
        let clicks =
            trial["events"].as_array().unwrap().iter().filter(|it| it["kind"] == "click" && it["decision"].is_object());
        assert_eq!(clicks.count(), 1);
    }
}

#[test]
fn a_search_makes_the_same_moves() {
    for (bug, faults, title) in
        [("refusal-is-success", "error", "reply 402"), ("checks-once", "error,change", "reply 429")]
    {
        run(&Scratch::new(), bug, &["explore", "standard", "--scenario", "approve", "--faults", faults])
            .exits(1)
            .says(title);
    }
}

#[test]
fn other_suites_run_what_fits_the_workload() {
    let scratch = Scratch::new();
    run(&scratch, "", &["run", "provider", "durability"]).exits(0).says("Not tried: the scenarios that do not apply");
    assert!(scratch.report("killpoint-out")["run"]["untried"].to_string().contains("written for a built-in workload"));
    let passed = scratch.trials().into_iter().filter(|trial| trial["verdict"] == "pass");
    assert_eq!(std::collections::BTreeSet::from_iter(passed.map(|trial| trial["suite"].to_string())).len(), 2);
}
