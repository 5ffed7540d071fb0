//! What a release wrote must open, verify, gate and reproduce in every later one.

use serde_json::{Value, json};

use crate::common::{Scratch, repo};

const SERVER: &str = "c7577cc/server/pack.tar.gz";

fn released(name: &str) -> String {
    repo("tests/fixtures/released").join(name).to_str().unwrap().to_owned()
}

#[test]
fn its_reports_verify_and_show() {
    for name in ["report", "search", "recording", "pack.tar.gz", "c7577cc/report", "c7577cc/search"] {
        Scratch::new().run(&["verify", &released(name)]).exits(0).says("follows from its history");
    }
    Scratch::new().run(&["verify", &released(SERVER)]).exits(0).says("honest_outcome: held -> not_checked");
    Scratch::new().run(&["show", &released("report")]).exits(0).says("revoked-access");
}

#[test]
fn a_corrected_verdict_is_named_and_an_edited_one_is_a_flaw() {
    let scratch = Scratch::new();
    for name in ["corrected", "c7577cc/corrected"] {
        scratch.run(&["verify", &released(name)]).exits(0).says("corrected").says("verdict: pass -> violation");
    }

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
fn an_unchanged_app_passes_the_gate_although_less_is_now_called_held() {
    let scratch = Scratch::new();
    let read = |name: &str| std::fs::read_to_string(repo("tests/fixtures/server").join(name)).unwrap();
    let manifest =
        format!("real_time = true\n{}", read("adapter.toml").replace(r#"sent = "completed""#, r#""*" = "ended""#));
    scratch.write("app/adapter.toml", manifest).write("app/server.py", read("server.py"));
    for baseline in ["c7577cc/server/baseline.json", SERVER] {
        let run = ["run", "standard", "--adapter", "./app", "--scenario", "approve", "--baseline", &released(baseline)];
        scratch.run(&run).exits(0).says("from other rules");
        let invariants = scratch.trials()[0]["invariants"].clone();
        assert_eq!([&invariants["at_most_once"], &invariants["honest_outcome"]], ["not_checked"; 2]);
    }
    let run = "run approval --scenario approve --scenario stop-after-acceptance --adapter reference,without=key";
    scratch.write("baseline.json", std::fs::read(released("c7577cc/report/baseline.json")).unwrap());
    scratch.sh(&format!("{run} --baseline baseline.json")).exits(0).says("1 known violation");
}

#[test]
fn its_report_pack_and_finding_run_again() {
    let scratch = Scratch::new();
    for name in ["report", "pack.tar.gz", "c7577cc/report", "c7577cc/search", SERVER] {
        let trust = name.ends_with(".tar.gz").then_some("--trust");
        scratch.run(&[&["reproduce", &released(name)], trust.as_slice()].concat()).exits(0);
    }
    for finding in ["search/finding.toml", "c7577cc/search/finding.toml"].map(released) {
        scratch.run(&["run", &finding, "--adapter", "reference,without=key"]).exits(1);
        scratch.run(&["run", &finding, "--adapter", "reference"]).exits(0);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn its_recording_replays() {
    Scratch::new().run(&["reproduce", &released("recording")]).exits(0);
}
