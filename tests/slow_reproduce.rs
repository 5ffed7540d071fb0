//! The gate, reproduction and bisection on the real SDKs.

use crate::common::{Ran, Scratch, repo, tool};
use serde_json::{Value, json};

fn path(name: &str) -> String {
    repo(name).display().to_string()
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_published_table_is_reproduced_cell_by_cell() {
    let ran = Scratch::new().run(&["reproduce", &path("reports/approval-2026-09-29.json")]).exits(0);
    let ran = ran.says("21 of 21 trials").says("resume_with_false = EmptyInputError");
    assert_eq!(ran.stdout.contains("OS: macos -> "), !cfg!(target_os = "macos"));
    let version = std::process::Command::new(tool("node").join("node")).arg("--version").output().unwrap().stdout;
    assert_eq!(ran.stdout.contains("runtime: node 24.17.0 -> "), version != b"v24.17.0\n");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn our_own_report_verifies_and_reproduces() {
    let (scratch, report) = (Scratch::new(), path("reports/approval"));
    scratch.run(&["verify", &report]).exits(0).says("21 trials");
    scratch.run(&["diff", &path("reports/approval-2026-09-29.json"), &report]).exits(0);
    scratch.run(&["reproduce", &report]).exits(0).says("21 of 21 trials");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_guard_edited_out_of_a_copy_fails_the_gate_and_its_pack_reproduces_from_nothing() {
    let here = Scratch::new();
    let copy = std::process::Command::new("cp").arg("-R").arg(repo("workers/node")).arg(here.path("copy")).status();
    assert!(copy.unwrap().success());
    let run = "run --scenario approve --scenario wrong-tenant --adapter";
    here.sh(&format!("{run} ai-sdk --out base")).exits(0);

    let worker = here.read("copy/ai-sdk/worker.ts");
    let without = worker.replace("\"user-approval\"", "\"not-applicable\"");
    assert_ne!(without, worker);
    here.write("copy/ai-sdk/worker.ts", without);
    let ran = here.sh(&format!("{run} ./copy/ai-sdk --baseline base/baseline.json --out out")).exits(1);
    ran.says("regression (new): approval/wrong-tenant on ai-sdk").says("2 regressions.");

    assert_eq!(here.sh("pack out --out finding.tar.gz").exits(0).stderr, "");
    let there = Scratch::new();
    there.write("finding.tar.gz", std::fs::read(here.path("finding.tar.gz")).unwrap());
    drop(here);
    let programs = format!("{}:{}", tool("node").display(), std::env::var("PATH").unwrap());
    let reproduce =
        |args: &[&str]| Ran::of(there.command(args).env("KILLPOINT_CACHE", there.path("cache")).env("PATH", &programs));
    reproduce(&["reproduce", "finding.tar.gz"]).exits(2).says("--trust");
    assert!(!there.path("cache").exists());
    let ran = reproduce(&["reproduce", "finding.tar.gz", "--trust"]).exits(0).says("Installing").says("2 of 2 trials");
    assert!(!ran.stdout.contains("worker source"));
    assert_eq!(there.report("killpoint-reproduced")["trials"][1]["verdict"], "violation");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn bisect_finds_where_a_bare_false_starts_to_work_and_that_release_reproduces() {
    let scratch = Scratch::new();
    let trial = "--adapter langgraph --scenario decline";
    let ran = scratch.sh(&format!("bisect @langchain/langgraph {trial} --to 1.7.5 --json")).exits(0);
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(found["first_changed"], "1.7.0", "{found:#}");
    let field = "approval/decline.observations.resume_with_false";
    assert_eq!(found["changes"], json!([{"field": field, "old": "EmptyInputError", "new": "declined"}]));

    scratch.sh(&format!("run {trial} --with @langchain/langgraph@1.7.0 --out out")).exits(0);
    // Without its lockfile, a report is like one whose lockfile was built into another Killpoint.
    let mut bare = scratch.report("out");
    bare["adapters"]["langgraph"].as_object_mut().unwrap().remove("lock").unwrap();
    scratch.write("bare.json", bare.to_string());
    for report in ["out", "bare.json"] {
        scratch.sh(&format!("reproduce {report}")).exits(2).says("--trust");
        scratch.sh(&format!("reproduce {report} --trust")).exits(0);
        assert_eq!(scratch.report("killpoint-reproduced")["trials"][0]["versions"]["@langchain/langgraph"], "1.7.0");
    }
}
