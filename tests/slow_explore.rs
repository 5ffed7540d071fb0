//! Whole searches: each seeded bug is found from `approve` alone, and correct workers are clean.

use std::collections::BTreeSet;

use crate::searches::{Explorer, findings};

/// The search must find the bug in the fewest faults, as a file that fails with the bug and not without.
fn finds(bug: &str, options: &str, invariant: &str, title: &str) {
    let (here, spec) = (Explorer::new(), format!("./seeded,bug={bug}"));
    here.explore(&spec, options).exits(1);
    let (report, search) = (here.report("killpoint-out"), here.search());
    assert_eq!(report["trials"][0]["verdict"], "pass", "the bug shows without a search");
    let finding = findings(&search).iter().find(|finding| finding["invariant"] == invariant);
    let finding = finding.unwrap_or_else(|| panic!("{}", search["findings"]));
    let case = &report["cases"][finding["case"].as_str().unwrap()];
    assert_eq!(case["scenario"]["title"], format!("Explored: {title}"));
    assert_eq!(finding["status"], "confirmed");
    let run = format!("run {} --out again --adapter", case["file"].as_str().unwrap());
    here.sh(&format!("{run} {spec}")).exits(1).says(invariant);
    // Inconclusive where only the bug reaches the point.
    assert!(matches!(here.sh(&format!("{run} ./seeded")).code, Some(0 | 3)));
}

macro_rules! seeded {
    ($($test:ident: $bug:literal, $options:literal => $invariant:literal, $title:expr;)*) => {$(
        #[test]
        #[ignore = "slow: .ci/run runs it"]
        fn $test() {
            finds($bug, $options, $invariant, $title);
        }
    )*};
}

seeded! {
    a_receipt_before_the_send: "receipt-first", "--faults kill" => "receipted", "kill at records.put.receipts:after";
    done_before_the_send: "done-first", "--faults kill" => "progress", "kill at records.put.intents:after";
    a_key_from_the_process_id: "pid-key", "--faults late" => "at_most_once", "late kill at provider.send:before";
    a_key_from_the_clock: "clock-key", "--faults kill --provider key-only" => "at_most_once", "kill at provider.send:after";
    check_then_send_with_no_lock: "no-lock", "--depth 0 --preemptions 1 --provider lookup-only"
        => "at_most_once", "park at records.get.intents:after";
    a_lock_held_for_ever: "eternal-lock", "--faults kill" => "progress", "kill at records.put.locks:after";
    a_recovery_without_the_permission_check: "lax-recovery", "--depth 2 --faults late,change"
        => "preconditions", "kill at provider.send:before, then break permission";
    two_crashes: "second-crash", "--depth 2 --faults kill"
        => "progress", "kill at records.put.intents:after, then kill at records.put.intents:after";
    a_refusal_before_the_lookup: "refuses-first", "--depth 2 --faults kill,change"
        => "receipted", "kill at records.put.receipts:before, then break tenant";
    a_retry_without_the_key: "keyless-retry", "--faults drop" => "at_most_once", "drop at provider.send:after";
    trust_in_an_empty_lookup: "trusts-lookup", "--faults late --provider lookup-only"
        => "at_most_once", "late kill at provider.send:before";
    a_second_receipt: "second-receipt", "--faults kill" => "receipted", "start, then approve, then resume, then resume";
    trust_in_the_last_decision: "trusts-delivery", "--depth 0 --preemptions 1 --trials 2"
        => "review_first", "start, then decline, then approve";
    checks_before_the_review_only: "checks-at-pause", "--faults change" => "preconditions", "break tenant";
    a_torn_state_file: "torn-state", "--faults kill" => "progress",
        if cfg!(target_os = "linux") { "kill at db.commit:after" } else { "kill at records.get.intents:before" };
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_seeded_worker_is_clean_without_a_bug() {
    let here = Explorer::new();
    here.explore("./seeded", "--preemptions 1").exits(0);
    here.explore("./seeded,lock=lease", "--faults kill,late --provider lookup-only").exits(0);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn one_crash_does_not_show_the_bug_that_needs_two() {
    Explorer::new().explore("./seeded,bug=second-crash", "--faults kill").exits(0);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn reductions_lose_no_finding() {
    let found = |options| {
        let here = Explorer::new();
        here.explore("reference,without=receipt+permission", options).exits(1);
        let search = here.search();
        let causes = BTreeSet::from_iter(findings(&search).iter().map(|finding| finding["message"].to_string()));
        (causes, search["total"]["equivalent"] == 0)
    };
    let (causes, unreduced) = found("--no-reduce");
    assert!(unreduced && causes.len() > 1);
    assert_eq!(found(""), (causes, false));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn an_sdk_without_its_guards_is_caught() {
    let here = Explorer::new();
    here.explore("ai-sdk,without=key", "--faults late").exits(1).says("invoice-1 was sent twice");
    here.explore("ai-sdk", "--faults late").exits(0);
}
