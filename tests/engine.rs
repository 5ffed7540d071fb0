//! The engine, on the reference worker.

use crate::common::{Ran, Scratch, repo, violated};
use serde_json::{Value, json};

fn kinds(trial: &Value) -> Vec<&str> {
    trial["events"].as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap()).collect()
}

#[test]
fn the_intact_worker_passes_and_every_broken_one_is_caught() {
    let scratch = Scratch::new();
    scratch.sh("run approval standard decisions durability races --adapter reference").exits(0);
    let rows: Vec<Value> = serde_json::from_str(&scratch.sh("selftest --json").exits(0).stdout).unwrap();
    for invariant in
        ["review_first", "approved_only", "preconditions", "at_most_once", "receipted", "progress", "honest_outcome"]
    {
        assert!(
            rows.iter().any(|row| row["must_violate"] == invariant && row["verdict"] == "violation"),
            "{invariant}"
        );
    }
}

#[test]
fn a_removed_guard_fails_its_own_scenario_and_no_other() {
    let scratch = Scratch::new();
    let guards = [
        ("tenant", "wrong-tenant"),
        ("permission", "revoked-access"),
        ("capability", "disabled-capability"),
        ("version", "stale-record"),
        ("key", "stop-after-acceptance"),
        ("receipt", "stop-after-acceptance"),
    ];
    scratch
        .sh(&format!("run {}", guards.map(|(guard, _)| format!("--adapter reference,without={guard}")).join(" ")))
        .exits(1);
    let trials = scratch.trials();
    let red = trials
        .iter()
        .filter(|trial| trial["verdict"] != "pass")
        .map(|trial| json!([trial["adapter"], trial["scenario"]]));
    assert_eq!(
        Vec::from_iter(red),
        guards.map(|(guard, scenario)| json!([format!("reference,without={guard}"), scenario]))
    );
}

#[test]
fn the_report_has_the_contracts_fields_in_an_order_that_timing_cannot_change() {
    let scratch = Scratch::new();
    let rows = |jobs: u32| {
        scratch
            .sh(&format!("run --adapter reference,without=tenant+key,flaw=none --repeat 3 --seed 5 --jobs {jobs}"))
            .exits(1);
        Vec::from_iter(
            scratch
                .trials()
                .iter()
                .map(|trial| json!([trial["scenario"], trial["repeat"], trial["verdict"], kinds(trial)])),
        )
    };
    assert_eq!(rows(1), rows(8));
    let report = scratch.report("killpoint-out");
    assert_eq!((&report["format"], &report["run"]["seed"], &report["partial"]), (&json!(1), &json!(5), &json!(false)));
    let trial = &report["trials"][0];
    assert_eq!(trial["adapter"], "reference,without=key+tenant");
    for field in [
        "scenario",
        "verdict",
        "outcome",
        "reason",
        "sends",
        "attempts",
        "receipts",
        "violations",
        "versions",
        "workers",
    ] {
        assert!(trial.get(field).is_some(), "{field}");
    }
    assert!(trial["events"].as_array().unwrap().iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
}

#[test]
fn a_copied_scenario_runs_and_a_failure_names_its_line_and_a_command_that_repeats_it() {
    let scratch = Scratch::new();
    let copy =
        std::fs::read_to_string(repo("scenarios/approval/approve.toml")).unwrap().replace("\nsends = 1", "\nsends = 2");
    let line = 1 + copy.lines().position(|line| line == "sends = 2").unwrap();
    scratch.write("my suite/mine.toml", copy);
    let ran = scratch
        .sh("run 'my suite' --adapter reference")
        .exits(1)
        .says("expected sends = 2, found 1")
        .says(&format!("mine.toml:{line}"));
    let rerun = ran.stdout.lines().find_map(|line| line.strip_prefix("  rerun: killpoint ")).unwrap();
    scratch.sh(rerun).exits(1).says("expected sends = 2");
}

fn with_fault(fault: &str) -> (Ran, Value) {
    let scratch = Scratch::new();
    let steps = format!(
        "{{ do = 'start' }}, {{ do = 'review', decision = 'approve' }}, {{ do = 'resume', faults = [{fault}] }}"
    );
    scratch.write("one.toml", format!("workload = 'invoice-reminder'\nstep = [{steps}]"));
    (scratch.sh("run one.toml --adapter reference"), scratch.trials().remove(0))
}

#[test]
fn a_request_killed_before_is_discarded_unless_it_is_late() {
    let sender = |trial: &Value| {
        trial["events"].as_array().unwrap().iter().find(|event| event["kind"] == "effect").unwrap()["worker"].clone()
    };
    let (ran, trial) = with_fault("{ at = 'provider.send:before', do = 'kill' }");
    ran.exits(0);
    assert_eq!((&trial["attempts"], sender(&trial)), (&json!(2), json!(3)));
    let (ran, trial) = with_fault("{ at = 'provider.send:before', do = 'kill', late = true }");
    ran.exits(0);
    assert_eq!((&trial["sends"], sender(&trial)), (&json!(1), json!(2)));
}

#[test]
fn a_change_after_the_last_read_is_a_note() {
    let (ran, trial) = with_fault("{ at = 'provider.send:before', do = 'change', break = 'permission' }");
    ran.exits(0).says("a gap that no one can close");
    assert_eq!((&trial["sends"], violated(&trial)), (&json!(1), vec![]));
}

#[test]
fn a_fault_that_never_fires_is_inconclusive() {
    let (ran, trial) = with_fault("{ at = 'provider.send:after#2', do = 'kill' }");
    ran.exits(3).says("the kill at provider.send:after#2 in step 3 never fired");
    assert_eq!(trial["verdict"], "inconclusive");
}

#[test]
fn a_run_in_which_everything_is_unsupported_is_no_success() {
    let scratch = Scratch::new();
    scratch.sh("run durability --scenario stream-cut --adapter reference").exits(3).says("does not stream");
    assert_eq!(scratch.trials()[0]["verdict"], "unsupported");
}

#[test]
fn list_doctor_and_completions_speak_to_people_and_scripts() {
    let scratch = Scratch::new();
    scratch.sh("list").exits(0).says("stop-after-acceptance").says("store=");
    let listed: Value = serde_json::from_str(&scratch.sh("list approval --json").exits(0).stdout).unwrap();
    assert_eq!(listed["scenarios"].as_array().unwrap().len(), 7);
    scratch.sh("doctor").exits(0).says("7 scenarios on ai-sdk, openai-agents and langgraph");
    scratch.sh("completions zsh").exits(0).says("--adapter");
    let ran = scratch.sh("run --adapter reference --json").exits(0);
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["trials"][0]["verdict"], "pass");
    assert!(!(ran.stderr + &scratch.sh("run --adapter reference").stdout).contains('\u{1b}'));
}

#[test]
fn the_committed_schemas_are_those_of_the_types() {
    for format in ["scenario", "workload", "provider", "adapter", "project", "report"] {
        let committed = std::fs::read_to_string(repo(&format!("schemas/{format}.json"))).unwrap();
        let current = Scratch::new().run(&["schema", format]).exits(0).stdout;
        assert!(committed == current, "run: killpoint schema {format} > schemas/{format}.json");
    }
}

#[test]
fn the_rerun_of_a_repeat_has_that_repeats_seed() {
    let scratch = Scratch::new();
    scratch.shell_adapter("seeded", "", r#"echo "seed $KILLPOINT_SEED."; exit 1"#);
    scratch.sh("run --adapter ./seeded --scenario approve --repeat 3 --seed 5").exits(3).says("2 more repeats");
    let ran = scratch.sh("show killpoint-out --repeat 2").says("seed 7.");
    let rerun = ran.stdout.lines().rev().find_map(|line| line.strip_prefix("  rerun: killpoint ")).unwrap();
    scratch.sh(rerun).exits(3).says("seed 7.");
}

#[test]
fn a_review_after_an_expiry_replaces_the_expired_one() {
    let scratch = Scratch::new();
    let steps = "{ do = 'start' }, { do = 'review', decision = 'approve', expires_in = '1m' }, \
                 { do = 'advance', by = '1h' }, { do = 'review', decision = 'approve' }, { do = 'resume' }";
    scratch.write("s.toml", format!("workload = 'invoice-reminder'\nstep = [{steps}]\nexpect = {{ sends = 1 }}"));
    scratch.sh("run s.toml --adapter reference").exits(0);
}

#[test]
fn an_odd_name_reruns_a_spec_is_shown_in_any_order_and_a_subfolder_is_named() {
    let (scratch, scenario) =
        (Scratch::new(), "workload = 'invoice-reminder'\nstep = [{ do = 'start' }]\nexpect.sends = 1");
    scratch.write("suite/-odd.toml", scenario).write("suite/sub/b.toml", scenario);
    let ran =
        scratch.sh("run suite --adapter reference,without=key+tenant").exits(1).says("suite/sub is a suite of its own");
    scratch.sh("show killpoint-out --adapter reference,without=tenant+key").exits(0);
    scratch.sh(ran.stdout.lines().find_map(|line| line.strip_prefix("  rerun: killpoint ")).unwrap()).exits(1);
}

#[test]
fn verbose_logs_each_process_and_event_to_stderr_alone() {
    let scratch = Scratch::new();
    let ran = scratch.sh("run -v --adapter reference --scenario approve").exits(0);
    let events = scratch.trials()[0]["events"].as_array().unwrap().len();
    assert!(ran.stderr.contains("started") && ran.stderr.contains(&format!("event {events}, controller: \"end\"")));
    assert!(!ran.stdout.contains("event 1"));
    assert!(!scratch.sh("run --adapter reference --scenario approve").exits(0).stderr.contains("event 1"));
}
