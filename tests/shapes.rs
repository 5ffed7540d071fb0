//! The generated suite, on a small agent loop with bugs that can be switched on.

use crate::common::{Ran, Scratch, repo};

fn run(scratch: &Scratch, what: &str, more: &[&str]) -> Ran {
    let adapter = repo("tests/fixtures/shapes");
    scratch.run(&[&["run", what, "--adapter", adapter.to_str().unwrap()], more].concat())
}

/// With no guard of the service's.
fn alone(scratch: &Scratch, shape: &str) -> Ran {
    let adapter = format!("{},without=all", repo("tests/fixtures/shapes").display());
    scratch.run(&["run", "shapes", "--adapter", &adapter, "--scenario", shape])
}

fn codes(scratch: &Scratch) -> Vec<String> {
    let violations = scratch.trials()[0]["violations"].as_array().unwrap().clone();
    violations.iter().map(|violation| violation["code"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_sound_agent_passes_each_value_that_it_has() {
    let scratch = Scratch::new();
    run(&scratch, "shapes", &["--shapes", "singles"]).exits(0);
    let trials = scratch.trials();
    assert!(trials.iter().all(|trial| trial["verdict"] == "pass"));
    let tried = |name: &str, value: &str| trials.iter().any(|trial| trial["params"][name] == value);
    assert!(tried("neighbour", "same-id") && tried("delivery", "stepwise") && tried("bug", "forgets"));
    assert!(!tried("nesting", "one") && !tried("neighbour", "malformed"));
}

#[test]
fn a_failure_is_shrunk_to_the_values_that_matter_and_its_file_fails_too() {
    let scratch = Scratch::new();
    run(&scratch, "shapes", &["--scenario", "shape[bug=forgets,delivery=empty,neighbour=lookup,order=last]"])
        .exits(1)
        .says("shape[bug=forgets,neighbour=lookup] on toy");
    assert_eq!(codes(&scratch), ["history_lacks_effect"]);
    run(&scratch, "killpoint-out/findings/toy-bug-forgets-neighbour-lookup.toml", &[]).exits(1);
    assert_eq!(codes(&scratch), ["history_lacks_effect"]);
}

#[test]
fn a_failure_that_another_one_hid_is_found_once_that_is_shrunk() {
    alone(&Scratch::new(), "shape[bug=forgets,gate-sees=nothing,neighbour=lookup]")
        .exits(1)
        .says("shape[gate-sees=nothing] on toy,without=all: pay was entered for payment-1 without a review")
        .says("shape[bug=forgets,neighbour=lookup] on toy");
}

#[test]
fn an_exception_in_a_talk_fails_though_the_job_ends_well_and_the_talk_is_shrunk() {
    let scratch = Scratch::new();
    run(&scratch, "shapes", &["--scenario", "shape[talk=decline.again+approve.user+retract]"]).exits(0);
    assert_eq!(scratch.trials()[0]["sends"], 1);
    run(&scratch, "shapes", &["--scenario", "shape[bug=throws,talk=approve.resume+decline]"])
        .exits(1)
        .says("shape[bug=throws,talk=decline] on toy: after step 3, expected no failure, found one: it cannot take");
    run(&scratch, "killpoint-out/findings/toy-bug-throws-talk-decline.toml", &[]).exits(1);
}

#[test]
fn a_history_that_invents_an_effect_or_cannot_go_on_is_a_violation() {
    let scratch = Scratch::new();
    for (shape, code) in [
        ("shape[bug=invents,decision=mixed]", "history_invents_effect"),
        ("shape[bug=orphans,neighbour=lookup]", "follow_up_fails"),
    ] {
        run(&scratch, "shapes", &["--no-shrink", "--scenario", shape]).exits(1);
        assert!(codes(&scratch).contains(&code.to_owned()), "{shape}");
    }
}

#[test]
fn a_shape_that_is_misnamed_or_lacked_says_so() {
    let scratch = Scratch::new();
    let named = |shape| run(&scratch, "shapes", &["--scenario", shape]);
    named("shape[nestin=one]").exits(2).says("nesting");
    named("shape[decision=mixed,neighbour=lookup]").exits(2).says("do not go together");
    named("shape[talk=always.decline]").exits(2).says("in turn 2, after `always`");
    named("shape[nesting=one]").exits(3).says("nesting=one");
}

#[test]
fn a_release_that_cannot_pause_is_inconclusive_and_one_that_sends_first_is_not() {
    let scratch = Scratch::new();
    run(&scratch, "approval", &["--scenario", "approve", "--with", "six@1.15.0"])
        .exits(3)
        .says("this release is broken");
    assert_eq!(scratch.trials()[0]["verdict"], "inconclusive");
    run(&scratch, "approval", &["--scenario", "approve", "--with", "six@1.14.0"]).exits(1);
}

#[test]
fn pruning_keeps_what_was_used_lately() {
    let scratch = Scratch::new();
    let seals = ["cache/resolved/old/.seal", "cache/packages/old/.seal", "cache/packages/new/.seal"];
    seals.iter().for_each(|seal| _ = scratch.write(seal, ""));
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(8 * 24 * 60 * 60);
    seals[..2].iter().for_each(|seal| std::fs::File::open(scratch.path(seal)).unwrap().set_modified(long_ago).unwrap());
    Ran::of(scratch.command(&["prune"]).env("KILLPOINT_CACHE", scratch.path("cache"))).exits(0).says("2 folders");
    assert_eq!(seals.map(|seal| scratch.path(seal).exists()), [false, false, true]);
}

#[test]
fn the_suite_holds_each_pair_that_goes_together() {
    let scratch = Scratch::new();
    // The first of these shards is one trial, and its report lists the cases of the whole run.
    run(&scratch, "shapes", &["--shard", "1/1000"]).exits(0);
    let cases = scratch.report("killpoint-out")["cases"].as_object().unwrap().clone();
    let has = |values: &[(&str, &str)]| {
        cases.values().any(|case| values.iter().all(|(name, value)| case["params"][name] == *value))
    };
    for neighbour in ["gated", "ungated", "lookup", "later", "unknown", "same-id"] {
        for other in [("decision", "decline"), ("delivery", "empty"), ("delivery", "repeated"), ("bug", "orphans")] {
            assert!(has(&[("neighbour", neighbour), other]), "{neighbour} {other:?}");
        }
    }
    assert!(cases.len() <= 300 && !has(&[("neighbour", "lookup"), ("decision", "mixed")]));
}
