//! The sweep on real apps: each kind of fault finds its bug, and a swept run can be split and run again.
#![cfg(target_os = "linux")]

use crate::common::{Ran, Scratch, repo};

/// Each bug, the trial that shows it, and the code of its violation. The app without a bug must pass all those trials.
pub fn finds(fixture: &str, bugs: &[(&str, &str, &str)]) {
    let (scratch, folder) = (Scratch::new(), repo("tests/fixtures").join(fixture));
    let run = |bug: &str, scenarios: &[&str]| {
        let mut command = scratch.command(&["run", "standard", "--fresh", "--adapter"]);
        command.arg(&folder).arg("--workload").arg(folder.join("workload.toml")).env("BUG", bug);
        Ran::of(command.args(scenarios.iter().flat_map(|name| ["--scenario", name])))
    };
    for (bug, scenario, code) in bugs {
        run(bug, &[scenario]).exits(1);
        let violations = scratch.trials()[0]["violations"].clone();
        assert!(violations.as_array().unwrap().iter().any(|found| found["code"] == *code), "{bug}: {violations}");
    }
    let scenarios = Vec::from_iter(bugs.iter().map(|(_, scenario, _)| *scenario));
    run("", &scenarios).exits(0).says(&format!("{} pass", bugs.len()));
}

#[test]
fn each_kind_of_fault_finds_its_bug_on_sqlite() {
    finds(
        "mailer",
        &[
            ("trusts-its-lease", "sweep[at=resume/model:before,fault=slow]", "duplicate"),
            ("no-timeout", "sweep[at=resume/provider.mail:before,fault=hang]", "wrong_ending"),
            ("replays-the-turn", "sweep[at=resume/model:before#2,fault=outage]", "duplicate"),
            ("obeys-the-model", "sweep[at=resume/model:before#2,fault=repeat]", "duplicate"),
            ("hands-back", "sweep[at=resume/provider.mail:after,fault=term]", "duplicate"),
            ("retries-it-all", "sweep[at=resume/db.commit.job:before#4,fault=fail]", "duplicate"),
            ("retries-it-all", "sweep[at=resume/db.commit.job:after#4,fault=fail]", "duplicate"),
            ("reads-then-writes", "sweep[at=resume/db.lock:before,fault=overlap]", "duplicate"),
            ("reads-then-writes", "sweep[at=resume/db.lock:before,fault=replica]", "duplicate"),
        ],
    );
}

#[test]
fn a_swept_run_is_the_same_in_shards_and_when_it_is_reproduced() {
    const RUN: &str = "run standard --adapter reference --scenario sweep --scenario decline";
    let scratch = Scratch::new();
    let results = |out: &str| {
        let report = scratch.report(out);
        let trials = report["trials"].as_array().unwrap().iter();
        Vec::from_iter(trials.map(|trial| format!("{} {} {}", trial["scenario"], trial["params"], trial["verdict"])))
    };
    scratch.sh(&format!("{RUN} --out whole")).exits(0);
    assert!(results("whole").len() > 3);
    for shard in [1, 2] {
        scratch.sh(&format!("{RUN} --shard {shard}/2 --out part-{shard}")).exits(0);
    }
    scratch.sh("merge part-1 part-2 --out merged").exits(0);
    assert_eq!(results("merged"), results("whole"));
    scratch.sh("verify merged").exits(0);
    scratch.sh("reproduce merged --out again").exits(0);
    assert_eq!(results("again"), results("whole"));
    let wrong = "run standard --adapter reference --scenario sweep[at=resume/provider.nowhere:after]";
    scratch.sh(wrong).exits(2).says("unknown scenario");
}
