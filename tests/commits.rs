//! The app's own commits as points, on SQLite and on PostgreSQL.
#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::common::{Scratch, repo, violated};

const STORES: [&str; 2] = ["commits,store=sqlite", "commits,store=postgres"];

/// Runs scenarios, each given by its steps, on fixtures. Returns the trials of each fixture.
fn run(fixtures: &[&str], keys: &str, scenarios: &[String]) -> Vec<Vec<Value>> {
    let scratch = Scratch::new();
    for (at, steps) in scenarios.iter().enumerate() {
        scratch.write(&format!("suite/{at}.toml"), format!("workload = 'invoice-reminder'\n{keys}\nstep = [{steps}]"));
    }
    let trials = |fixture: &&str| {
        let ran = scratch.run(&["run", "suite", "--adapter", repo("tests/fixtures").join(fixture).to_str().unwrap()]);
        assert!(ran.code < Some(2), "{}\n{}", ran.stdout, ran.stderr);
        scratch.trials()
    };
    fixtures.iter().map(trials).collect()
}

fn events<'a>(trial: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    trial["events"].as_array().unwrap().iter().filter(move |event| event["kind"] == kind)
}

/// What each worker found in the table.
fn rows(trial: &Value) -> Vec<u64> {
    events(trial, "mark").map(|mark| mark["data"]["saw"].as_u64().unwrap()).collect()
}

#[test]
fn after_a_kill_before_a_commit_the_write_is_absent_and_after_one_after_it_is_there() {
    let scenarios = ["before", "after"].map(|edge| {
        format!("{{do='start'}}, {{do='resume', faults=[{{at='db.commit:{edge}', do='kill'}}]}}, {{do='resume'}}")
    });
    for trials in run(&STORES, "recover = false", &scenarios) {
        assert_eq!([rows(&trials[0]), rows(&trials[1])], [[0, 0], [0, 1]]);
    }
}

#[test]
fn a_commit_that_waits_on_a_parked_workers_lock_does_not_freeze_the_trial() {
    let scenarios = ["before", "after"].map(|edge| {
        let park = format!("{{do='resume', worker='a', faults=[{{at='db.commit:{edge}', do='park'}}]}}");
        format!("{{do='start'}}, {park}, {{do='resume'}}, {{do='release', worker='a'}}")
    });
    for trials in run(&STORES, "recover = false", &scenarios) {
        for (trial, stalls) in trials.iter().zip([1, 0]) {
            assert_eq!((events(trial, "stall").count(), events(trial, "trouble").count()), (stalls, 0), "{trial}");
            assert_eq!(events(trial, "commit").count(), 3, "each worker made its commit in the end");
        }
    }
}

#[test]
fn a_record_can_be_changed_at_a_commit_and_a_reply_cannot_be_spoilt_there() {
    let fault = |fault| format!("{{do='start', faults=[{{at='db.commit:after', {fault}}}]}}");
    let trials = run(&STORES[..1], "recover = false", &[fault("do='change', break='tenant'")]);
    let seq = |kind| events(&trials[0][0], kind).next().unwrap()["seq"].as_u64();
    assert!(seq("commit") < seq("change") && seq("change") < seq("outcome"));

    let scratch = Scratch::new();
    scratch.write("drop.toml", format!("workload = 'invoice-reminder'\nstep = [{}]", fault("do='hang'")));
    scratch.sh("run drop.toml --adapter reference").exits(2).says("a commit is no request");
}

/// Each mark's name begins with the number of commits since the one before it.
#[test]
fn every_way_to_end_a_postgres_transaction_is_seen_for_what_it_is() {
    // The second trial would fail on a role that the first had left.
    let twice = ["{do='start'}", "{do='start', worker='again'}"].map(String::from);
    let trial = run(&["commits,store=postgres,load=kinds"], "recover = false", &twice).remove(0).remove(1);
    let (mut commits, mut marks) = (0, 0);
    for event in trial["events"].as_array().unwrap() {
        commits += usize::from(event["kind"] == "commit");
        if event["kind"] == "mark" {
            let name = event["name"].as_str().unwrap();
            assert!(name.starts_with(&format!("{commits}-")), "{commits} commits before {name}");
            (commits, marks) = (0, marks + 1);
        }
    }
    assert_eq!(marks, 11, "{trial}");
    let seen = Vec::from_iter(events(&trial, "mark").filter_map(|mark| mark["data"]["saw"].as_f64()));
    assert_eq!(seen, [136.0, 0.0], "the sum of the rows 1 to 16, and how far the session's clock lags");
    assert_eq!(events(&trial, "commit").next().unwrap()["statements"][0], "insert into t values (1)");
}

#[test]
fn a_kill_between_two_commits_that_should_be_one_is_found() {
    let steps =
        "{do='start'}, {do='review', decision='approve'}, {do='resume', faults=[{at='db.commit:after', do='kill'}]}";
    for app in ["node", "node,store=built-in", "node,store=postgres", "python", "python,store=postgres"] {
        let twins = [format!("outbox/{app},polls=seldom,flaw=two-commits"), format!("outbox/{app},polls=seldom")];
        let trials = run(&[&twins[0], &twins[1]], "", &[steps.into()]);
        assert_eq!(violated(&trials[0][0]), ["progress"], "{app}");
        assert_eq!((&trials[1][0]["verdict"], &trials[1][0]["sends"]), (&"pass".into(), &1.into()), "{app}");
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_bugs_of_a_queue_on_postgresql_are_found() {
    crate::sweep::finds(
        "queue",
        &[
            ("commit-then-enqueue", "sweep[at=resume/db.commit.tickets:after,fault=kill]", "wrong_ending"),
            ("enqueue-then-commit", "sweep[at=resume/db.commit.tickets:before,fault=slow]", "wrong_ending"),
            ("three-retries", "sweep[at=resume/provider.refund:before,fault=outage]", "wrong_ending"),
            ("key-from-attempt", "sweep[at=resume/provider.refund:after,fault=hang]", "duplicate"),
            ("key-from-order", "jobs-in-turn", "wrong_ending"),
            ("starts-afresh", "sweep[at=resume/db.commit.tickets:before#2,fault=fail]", "duplicate"),
        ],
    );
}
