//! Real stores and their clients, and programs in Go.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::{Ran, Scratch, repo, tool, violated};

fn run(scratch: &Scratch, app: &Path, words: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = scratch.command(&["run"]);
    command.args(words).arg("--adapter").arg(app).arg("--workload").arg(repo("tests/fixtures/stores/workload.toml"));
    Ran::of(command.envs(variables.iter().copied()))
}

fn events<'a>(trial: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    trial["events"].as_array().unwrap().iter().filter(move |event| event["kind"] == kind)
}

/// Seconds on the world's clock, from the trial's beginning to its effect.
fn time_to_effect(trial: &Value) -> u64 {
    let earlier = trial["events"].as_array().unwrap().iter().take_while(|event| event["kind"] != "effect");
    let times = Vec::from_iter(earlier.filter_map(|event| event["now"].as_u64()));
    times[times.len() - 1] - times[0]
}

/// `decision` is the table that the approval is written to, and `lease` that of the worker's claim.
fn finds_the_bug_between_two_writes(app: &Path, decision: &str, lease: &str) {
    let (scratch, between) = (Scratch::new(), format!("sweep[at=resume/db.commit.{decision}:after,fault=kill]"));
    run(&scratch, app, &["standard", "--fresh", "--scenario", &between], &[("BUG", "two-writes")]).exits(1);
    assert_eq!(violated(&scratch.trials()[0]), ["progress"]);

    // After the second of these, the job has to outwait its lease by the store's own clock.
    let leased = format!("sweep[at=resume/db.commit.{lease},fault=kill]");
    let words = ["standard", "--fresh", "--scenario", &between, "--scenario", &leased, "--scenario", "approve"];
    run(&scratch, app, &words, &[]).exits(0).says("3 pass");
    let plain = scratch.trials().into_iter().find(|trial| trial["scenario"] == "approve").unwrap();
    assert_eq!(events(&plain, "commit").count(), 4, "no poll, log or cache is among them: {plain}");
}

fn on(store: &str) -> std::path::PathBuf {
    repo(&format!("tests/fixtures/stores/python,store={store}"))
}

/// A write is absent after a kill before it, and a store that crashes keeps what it had.
fn fails_and_restarts(store: &str) {
    let scratch = Scratch::new();
    let restart = format!("{{at='provider.send:before', do='kill', process='{store}'}}");
    let steps = format!("{{do='start'}}, {{do='review', decision='approve'}}, {{do='resume', faults=[{restart}]}}");
    scratch.write("suite/restart.toml", format!("step = [{steps}]"));
    scratch.write(
        "suite/before.toml",
        format!("step = [{}]", steps.replace(&restart, "{at='db.commit.job:before', do='drop'}")),
    );
    run(&scratch, &on(store), &["suite"], &[]).exits(0).says("2 pass");
    let [before, restarted] = &scratch.trials()[..] else { panic!("there are two trials") };
    assert_eq!((events(restarted, "restart").count(), &restarted["sends"]), (1, &1.into()));
    // The reviewer clicks again, unless the store's client repeats the write by itself.
    let counts = ["fault", "commit", "effect"].map(|kind| events(before, kind).count());
    assert_eq!(counts, [1, 4, 1], "the decision was stored once, after the fault: {before}");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn on_a_json_file() {
    finds_the_bug_between_two_writes(&on("file"), "desk", "desk:after#2");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn on_redis() {
    finds_the_bug_between_two_writes(&on("redis"), "job", "outbox:after");
    fails_and_restarts("redis");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn on_mysql() {
    finds_the_bug_between_two_writes(&on("mysql"), "job", "outbox:after#2");
    fails_and_restarts("mysql");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn on_mongodb() {
    finds_the_bug_between_two_writes(&on("mongodb"), "job", "outbox:after#2");
    fails_and_restarts("mongodb");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_redis_that_the_project_starts_is_watched() {
    let (scratch, program) = (Scratch::new(), tool("redis").join("redis-server"));
    let read = |file: &str| std::fs::read_to_string(repo("tests/fixtures/stores/python").join(file)).unwrap();
    for file in ["app.py", "stores.py", "requirements.txt"] {
        scratch.write(&format!("app/{file}"), read(file));
    }
    let own = format!(
        "[server.processes.broker]\ncommand = [{program:?}, '--port', '{{port}}']\nlistens = true\nlasts = true"
    );
    let url = "env.REDIS_URL = 'redis://localhost:{ports.broker}'";
    scratch.write("app/adapter.toml", format!("{url}\n{}\n{own}", read("adapter.toml")));
    run(&scratch, &scratch.path("app"), &["standard", "--scenario", "decline"], &[]).exits(0);
    let trial = &scratch.trials()[0];
    assert_eq!(Vec::from_iter(events(trial, "commit").map(|it| &it["statements"][0])), ["SET job:1", "EVAL job:1"]);
}

#[test]
fn a_server_that_cannot_start_makes_the_trial_inconclusive() {
    let scratch = Scratch::new();
    scratch.shell_adapter("app", "mongodb = true", "exit 1");
    scratch
        .write("mongod", "#!/bin/sh\n[ \"$1\" = --version ] && exec echo 8.0.0\necho 'no room for a journal'; exit 1");
    Ran::of(Command::new("chmod").arg("+x").arg(scratch.path("mongod"))).exits(0);
    let mut command = scratch.command(&["run", "approval", "--scenario", "approve", "--adapter", "./app"]);
    Ran::of(command.env("KILLPOINT_MONGODB", scratch.path("mongod"))).exits(3).says("no room for a journal");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "slow: .ci/run runs it"]
fn in_go() {
    let scratch = Scratch::new();
    scratch.write("app/adapter.toml", std::fs::read(repo("tests/fixtures/stores/go/adapter.toml")).unwrap());
    let mut build = Command::new(tool("go").join("go"));
    build.args(["build", "-o"]).arg(scratch.path("app/app")).arg(repo("tests/fixtures/stores/go/main.go"));
    Ran::of(build.envs([("CGO_ENABLED", "0"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")])).exits(0);
    finds_the_bug_between_two_writes(&scratch.path("app"), "desk", "desk:after#2");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn an_hours_delay_in_bullmq_is_skipped() {
    let scratch = Scratch::new();
    run(&scratch, &repo("tests/fixtures/stores/bullmq"), &["standard", "--scenario", "approve"], &[]).exits(0);
    assert_eq!(time_to_effect(&scratch.trials()[0]) / 600, 6);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "slow: .ci/run runs it"]
fn an_hours_timer_on_temporal_is_skipped_and_its_writes_are_points() {
    let (scratch, program) = (Scratch::new(), tool("temporal").join("temporal"));
    let (app, lost) = (repo("tests/fixtures/stores/temporal"), "sweep[at=resume/db.commit.workflow:after,fault=fail]");
    let words = ["standard", "--fresh", "--scenario", "approve", "--scenario", lost];
    run(&scratch, &app, &words, &[("TEMPORAL", program.to_str().unwrap())]).exits(0).says("2 pass");
    let plain = &scratch.trials()[0];
    assert_eq!((time_to_effect(plain) / 600, events(plain, "unwatched").count()), (6, 0));
    let tables = Vec::from_iter(events(plain, "commit").map(|commit| &commit["tables"][0]));
    assert_eq!(tables, ["workflow", "workflow_task", "workflow_task", "activity", "workflow_task"]);
}
