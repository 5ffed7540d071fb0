//! What the first release wrote must open, verify, gate and reproduce in every later one.

use serde_json::{Value, json};

use crate::common::{Scratch, repo};

fn released(name: &str) -> String {
    repo("tests/fixtures/released").join(name).to_str().unwrap().to_owned()
}

#[test]
fn its_reports_verify_and_show() {
    for name in ["report", "search", "recording", "pack.tar.gz"] {
        Scratch::new().run(&["verify", &released(name)]).exits(0).says("follows from its history");
    }
    Scratch::new().run(&["show", &released("report")]).exits(0).says("revoked-access");
}

#[test]
fn a_corrected_verdict_is_named_and_an_edited_one_is_a_flaw() {
    let scratch = Scratch::new();
    scratch.run(&["verify", &released("corrected")]).exits(0).says("corrected").says("verdict: pass -> violation");

    let original = std::fs::read_to_string(released("report/report.json")).unwrap();
    let edited = |edit: &dyn Fn(&mut Value)| {
        let mut report: Value = serde_json::from_str(&original).unwrap();
        edit(report["trials"].as_array_mut().unwrap().last_mut().unwrap());
        scratch.write("edited.json", report.to_string()).sh("verify edited.json")
    };
    edited(&|trial| trial["violations"][0]["message"] = "in other words".into()).exits(0);
    edited(&|trial| trial["verdict"] = "pass".into()).exits(1);
    let whitewash = |trial: &mut Value| {
        (trial["verdict"], trial["violations"]) = ("pass".into(), json!([]));
        trial["invariants"].as_object_mut().unwrap().values_mut().for_each(|status| *status = "held".into());
    };
    edited(&whitewash).exits(1).says("at_most_once");
}

#[test]
fn its_baseline_gates() {
    let run = |adapter: &str| {
        let scenarios =
            "--scenario approve --scenario decline --scenario revoked-access --scenario stop-after-acceptance";
        let baseline = std::fs::read_to_string(released("report/baseline.json")).unwrap();
        let scratch = Scratch::new();
        scratch.write("baseline.json", baseline.replace("\"reference,without=all\"", &format!("\"{adapter}\"")));
        scratch
            .sh(&format!("run approval {scenarios} --adapter reference --adapter {adapter} --baseline baseline.json"))
    };
    run("reference,without=all").exits(0);
    run("reference,flaw=gossipy").exits(1);
}

#[test]
fn its_report_pack_and_finding_run_again() {
    let scratch = Scratch::new();
    scratch.run(&["reproduce", &released("report")]).exits(0);
    scratch.run(&["reproduce", &released("pack.tar.gz"), "--trust"]).exits(0);
    scratch.run(&["run", &released("search/finding.toml"), "--adapter", "reference,without=key"]).exits(1);
    scratch.run(&["run", &released("search/finding.toml"), "--adapter", "reference"]).exits(0);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn its_recording_replays() {
    Scratch::new().run(&["reproduce", &released("recording")]).exits(0);
}
