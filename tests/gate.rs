//! `run --baseline` and `merge`.

use crate::common::{Ran, Scratch, repo};
use serde_json::{Value, json};

const KILL: &str = "stop-after-acceptance";

/// A folder whose adapter `mine` is the reference worker, and whose suite `suite` has two scenarios.
fn project() -> Scratch {
    let scratch = Scratch::new();
    for name in ["approve", KILL] {
        let text = std::fs::read(repo(&format!("scenarios/approval/{name}.toml"))).unwrap();
        scratch.write(&format!("suite/{name}.toml"), text);
    }
    scratch.write("mine/adapter.toml", "name = \"mine\"\ncommand = [\"{killpoint}\", \"reference-worker\"]");
    scratch
}

/// Rewrites the trials of a baseline.
fn edited(scratch: &Scratch, from: &str, to: &str, edit: impl FnOnce(&mut Value)) {
    let mut baseline: Value = serde_json::from_str(&scratch.read(from)).unwrap();
    edit(&mut baseline);
    scratch.write(to, baseline.to_string());
}

#[test]
fn known_violations_pass_and_anything_worse_fails() {
    let scratch = project();
    let run = "run suite --adapter reference,without=key";
    scratch.sh(&format!("{run} --out base")).exits(1);
    for baseline in ["base", "base/report.json", "base/baseline.json"] {
        let ran = scratch.sh(&format!("{run} --baseline {baseline}")).exits(0);
        ran.says("known: suite/stop-after-acceptance on reference,without=key");
    }
    let compact = scratch.read("base/baseline.json");
    assert_eq!(compact, scratch.read("killpoint-out/baseline.json"));
    assert_eq!(compact.lines().count(), 4);

    let milder: [(&str, Value, &str); 4] = [
        ("sends", json!(1), "2 sends, up from 1"),
        ("violations", json!({"at_most_once": 1, "receipted": 1}), "it now violates expect.sends"),
        ("violations", json!({"at_most_once": 0, "receipted": 1, "expect.sends": 1}), "of at_most_once, up from 0"),
        ("verdict", json!("inconclusive"), "regression (new)"),
    ];
    for (field, value, said) in milder {
        edited(&scratch, "base/baseline.json", "milder.json", |baseline| baseline["trials"][1][field] = value);
        scratch.sh(&format!("{run} --scenario {KILL} --baseline milder.json")).exits(1).says(said);
    }
    scratch.sh(&format!("{run} --adapter reference,without=all --baseline base")).exits(1).says("no such trial");

    scratch.write("fixed.json", compact.replace(",without=key", ""));
    scratch.sh("run suite --adapter reference --baseline fixed.json").exits(0).says("fixed: suite/stop-after");
}

#[test]
fn a_trial_that_proves_nothing_is_neither_green_nor_fixed() {
    let scratch = project();
    scratch.sh("run suite --adapter reference,without=key --out base").exits(1);
    scratch.write("base.json", scratch.read("base/baseline.json").replace("reference,without=key", "mine"));
    let gate = |more: &str| scratch.sh(&format!("run suite --adapter ./mine --baseline base.json {more}"));
    let require = |name: &str| {
        let file = format!("suite/{name}.toml");
        scratch.write(&file, format!("requires = [\"stream\"]\n{}", scratch.read(&file)));
    };

    require(KILL);
    assert!(!gate("").exits(1).says("regression (untested): suite/stop-after").stdout.contains("fixed"));

    scratch.write("mine/adapter.toml", "name = \"mine\"\ncommand = [\"./missing\"]");
    gate("--scenario approve --out doubt").exits(3).says("inconclusive: suite/approve");
    scratch.sh("run suite --adapter ./mine --baseline doubt").exits(3);

    require("approve");
    gate("").exits(1).says("regression (unsupported): suite/approve on mine");
    scratch.sh("run suite --adapter ./mine --baseline doubt").exits(1).says("(baseline: inconclusive)");
}

#[test]
fn only_what_the_filters_let_through_can_vanish() {
    let scratch = project();
    scratch.write("killpoint.toml", "suites = [\"suite\"]\nadapters = [\"reference\", \"./mine\"]");
    scratch.sh("run --repeat 2 --out base").exits(0);
    for filter in ["--adapter reference", "--scenario approve", "suite/approve.toml"] {
        scratch.sh(&format!("run {filter} --baseline base")).exits(0);
    }
    scratch.write("killpoint.toml", "suites = [\"suite\"]\nadapters = [\"reference\"]");
    scratch.sh("run --baseline base").exits(1).says("regression (vanished): suite/approve on mine");

    std::fs::remove_file(scratch.path(&format!("suite/{KILL}.toml"))).unwrap();
    let run = "run suite --adapter reference --adapter ./mine --baseline base --json";
    let vanished = |ran: Ran| serde_json::from_str::<Value>(&ran.stdout).unwrap()["gate"]["findings"].clone();
    let whole = vanished(scratch.sh(run).exits(1));
    let shards = [1, 2].map(|n| vanished(scratch.sh(&format!("{run} --shard {n}/2 --out s{n}")).exits(1)));
    assert_eq!(whole, json!([shards[0][0], shards[1][0]]));
    assert_eq!(whole, vanished(scratch.sh("merge s1 s2 --out all --baseline base --json").exits(1)));
}

#[test]
fn a_baseline_is_checked_first_and_survives_being_the_out_folder() {
    let scratch = project();
    scratch.sh("run suite --adapter reference --out out").exits(0);
    let (report, compact) = (scratch.read("out/report.json"), scratch.read("out/baseline.json"));
    let line = compact.lines().nth(1).unwrap();
    for (text, said) in [
        (report[..report.len() / 2].to_owned(), "cut short"),
        ("{\"name\": \"x\"}".to_owned(), "not a Killpoint report"),
        (compact.replace("\"format\":1", "\"format\":2"), "format 2"),
        (compact.replace("\"partial\":false", "\"partial\":true"), "was stopped"),
        (compact.replace(line, &line.repeat(2)), "twice"),
        (
            compact.replace(line, &format!("<<<<<<< HEAD\n{line}\n=======\n>>>>>>> main")),
            "merge conflict begins at line 2",
        ),
    ] {
        scratch.write("bad.json", text).sh("run suite --adapter reference --baseline bad.json").exits(2).says(said);
        assert!(!scratch.path("killpoint-out").exists());
    }
    std::fs::File::create(scratch.path("bad.json")).unwrap().set_len(9 << 30).unwrap();
    scratch.sh("run suite --adapter reference --baseline bad.json").exits(2).says("limit of 8 GiB");

    let gate = "run suite --adapter reference --out out --baseline out";
    scratch.sh(gate).exits(0);
    scratch.sh(&format!("{gate} --adapter reference,without=key")).exits(1).says("replaced");
    assert_eq!(scratch.read("out/replaced-baseline.json"), compact);
    scratch.sh(&format!("{gate} --adapter reference,without=key")).exits(1);

    scratch.write("baseline.json", &compact).sh("run suite --adapter reference --out .").exits(2);
}

#[test]
fn three_shards_merge_to_the_unsharded_result() {
    let scratch = project();
    let script = format!("echo hello; exec '{}' reference-worker", crate::common::BINARY);
    scratch.shell_adapter("loud", "", &script);
    let run = "run suite --adapter ./loud --adapter reference,without=key";
    scratch.sh(&format!("{run} --out whole")).exits(1);
    for n in 1..=3 {
        scratch.sh(&format!("{run} --shard {n}/3 --out s{n}"));
    }
    scratch.sh("merge s3 s1/report.json s2 --out merged").exits(1);
    assert_eq!(scratch.read("merged/baseline.json"), scratch.read("whole/baseline.json"));
    scratch.sh("verify merged").exits(0);
    scratch.sh("diff whole merged").exits(0).says("4 trials the same");
    let merged = scratch.report("merged");
    assert_eq!(merged["run"]["shard"], Value::Null);
    assert_eq!(scratch.read(&format!("merged/{}", merged["trials"][1]["logs"][0].as_str().unwrap())), "hello\n");
    scratch.sh("merge s1 s2 s3 --out merged --baseline whole").exits(0);

    scratch.sh(&format!("{run} --shard 3/3 --seed 7 --out seeded"));
    scratch.sh(&format!("{run} --shard 2/4 --out fourth"));
    edited(&scratch, "s3/report.json", "partial.json", |report| report["partial"] = json!(true));
    edited(&scratch, "s3/report.json", "cut.json", |report| {
        _ = report["trials"][0]["events"].as_array_mut().unwrap().pop()
    });
    edited(&scratch, "s3/report.json", "empty.json", |report| report["trials"] = json!([]));
    for (third, said) in [
        ("", "missing 1 shard: 3/3"),
        ("s2", "shard 2/3 is repeated"),
        ("seeded", "run.seed: 0 -> 7"),
        ("fourth", "1/3 and 2/4"),
        ("whole", "is no shard"),
        ("partial.json", "is partial"),
        ("empty.json", "missing"),
        ("s3/baseline.json", "needs a whole report"),
    ] {
        scratch.sh(&format!("merge s1 s2 {third} --out refused")).exits(2).says(said);
        assert!(!scratch.path("refused").exists());
    }
    scratch.sh("merge s1 s2 cut.json --out merged").exits(2).says("were removed, added or moved");

    edited(&scratch, "s1/report.json", "green.json", |report| {
        report["trials"][1]["verdict"] = json!("pass");
        report["trials"][1]["violations"] = json!([]);
    });
    scratch.sh("merge green.json s2 s3 --out merged").exits(1).says("(violation, not pass)");
    scratch.sh("verify merged").exits(0);

    scratch.write("loud/app.log", "started").sh(&format!("{run} --shard 3/3 --out logged"));
    scratch.sh("merge s1 s2 logged").exits(2).says("the files of loud differ").says("writes a log");
}

/// Gates a live run in which every repeat fails, against a baseline in which so many had another field.
fn gate_live(repeats: usize, milder: usize, (field, value): (&str, &Value)) -> crate::common::Ran {
    let scratch = project();
    let run = format!("run suite --scenario {KILL} --adapter reference,without=key --repeat {repeats}");
    scratch.sh(&format!("{run} --shard 1/1 --out run")).exits(1);
    let model =
        json!({"name": "m", "url": "http://127.0.0.1:1", "api": "chat", "temperature": null, "max_tokens": null});
    edited(&scratch, "run/report.json", "live.json", |report| report["run"]["model"] = model);
    edited(&scratch, "run/baseline.json", "base.json", |baseline| {
        baseline["live"] = json!(true);
        (0..milder).for_each(|index| baseline["trials"][index][field] = value.clone());
    });
    scratch.sh("merge run --out scripted --baseline base.json").exits((milder > 0).into());
    scratch.sh("merge live.json --out live --baseline base.json")
}

#[test]
fn live_runs_are_gated_by_rate() {
    gate_live(8, 2, ("verdict", &json!("pass"))).exits(0).says("violations in 8/8");
    gate_live(8, 8, ("verdict", &json!("pass"))).exits(1).says("violations in 8/8");
}

#[test]
fn a_rise_does_not_pass_a_live_gate_with_too_few_repeats_to_fail() {
    gate_live(3, 0, ("verdict", &json!("pass"))).exits(0).says("known");
    gate_live(3, 3, ("verdict", &json!("pass"))).exits(3).says("too few repeats");
}

#[test]
fn a_live_gate_fails_when_a_known_violation_becomes_a_duplicate() {
    gate_live(8, 8, ("violations", &json!({"receipted": 1}))).exits(1).says("at_most_once in 8/8");
}

#[test]
fn a_narrow_run_does_not_shrink_the_baseline_that_it_replaces() {
    let scratch = project();
    let run = "run suite --adapter reference --out out";
    scratch.sh(run).exits(0);
    scratch.sh(&format!("{run} --scenario approve --baseline out")).exits(0).says("only some of its trials");
    std::fs::remove_file(scratch.path(&format!("suite/{KILL}.toml"))).unwrap();
    scratch.sh(&format!("{run} --baseline out")).exits(1).says("vanished");
}

#[test]
fn a_baseline_with_none_of_the_runs_trials_is_refused_before_anything_runs() {
    let scratch = project();
    scratch.sh("run suite --adapter reference --shard 1/1 --out base").exits(0);
    std::fs::rename(scratch.path("suite"), scratch.path("moved")).unwrap();
    scratch.write("suite/other.toml", scratch.read("moved/approve.toml"));
    for (line, said) in [
        ("run moved --adapter ./mine", "its adapters are reference, and the run's are mine"),
        ("run moved --adapter reference", "Was a suite's folder renamed?"),
        ("run suite --adapter reference", "Was a scenario or a parameter renamed?"),
    ] {
        scratch.sh(&format!("{line} --baseline base")).exits(2).says(said);
        assert!(!scratch.path("killpoint-out").exists());
    }
    scratch.write("other.json", scratch.read("base/baseline.json").replace("reference", "other"));
    scratch.sh("merge base --baseline other.json").exits(2).says("no trial of this run is in the baseline");
}

const SCENARIO: &str = "killpoint/scenarios/killed-then-disputed.toml";
const WORKLOAD: &str = "killpoint/workload.toml";
const MANIFEST: &str = "killpoint/adapter.toml";

/// The shell starter, with a baseline of its own scenario in `base`.
fn starter() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("init --template shell").exits(0);
    scratch.sh("run killpoint/scenarios --out base").exits(0);
    scratch
}

/// Gates the starter with one edit, which is then undone.
fn gate_with(scratch: &Scratch, baseline: &str, (file, from, to): (&str, &str, &str)) -> Ran {
    let text = scratch.read(file);
    assert!(text.contains(from), "{file} has no {from}");
    let ran =
        scratch.write(file, text.replacen(from, to, 1)).sh(&format!("run killpoint/scenarios --baseline {baseline}"));
    scratch.write(file, text);
    ran
}

#[test]
fn a_weaker_test_fails_until_the_baseline_is_updated() {
    let scratch = starter();
    for (edit, said) in [
        ((MANIFEST, "format = 1", "world_receipts = false"), "it no longer checks `receipted`"),
        ((SCENARIO, "faults = ", "# "), "its scenario no longer has `kill at provider.send:after`"),
        ((SCENARIO, "sends = 1", ""), "`expect sends=1`"),
        ((SCENARIO, "format = 1", "recover = false"), "`recover=true`"),
        ((WORKLOAD, "verb = ", "binds = ['orderId']\nverb = "), "`refund_order binds=amount`"),
        (("killpoint/worker.sh", "$amount}", r#"$amount, \"memo\": 1}"#), "now leaves unchecked"),
        ((WORKLOAD, "status == 'delivered'", "status != 'disputed'"), "status == 'delivered'`"),
    ] {
        gate_with(&scratch, "base/baseline.json", edit).exits(1).says("regression (weaker)").says(said);
    }
    let edit = (SCENARIO, "sends = 1", "");
    gate_with(&scratch, "base", edit).exits(1).says("copy this run's baseline.json");
    gate_with(scratch.write("new.json", scratch.read("killpoint-out/baseline.json")), "new.json", edit).exits(0);
}

#[test]
fn rewording_tightening_and_a_new_killpoint_lose_nothing() {
    let scratch = starter();
    for edit in [
        (SCENARIO, "title = \"The", "# A comment moves every line.\ntitle = \"A"),
        (SCENARIO, "sends = 1", "sends = 1\nentries = 1"),
        (SCENARIO, "do = \"review\"", "do = 'advance'\nby = '1s'\n[[step]]\ndo = 'review'"),
        (WORKLOAD, "status == 'delivered'", "status == 'delivered' and status != 'lost'"),
        (WORKLOAD, "Refund an order", "Give money back"),
    ] {
        gate_with(&scratch, "base/baseline.json", edit).exits(0);
    }
    let run = "run standard --scenario approve";
    scratch.sh(&format!("{run} --out standard-base")).exits(0);
    edited(&scratch, "standard-base/baseline.json", "earlier.json", |baseline| {
        baseline["rules"] = json!(1);
        for list in ["invariants", "scenario"] {
            baseline["trials"][0]["checks"][list].as_array_mut().unwrap().push(json!("since dropped"));
        }
    });
    scratch
        .sh(&format!("{run} --scenario decline --baseline earlier.json"))
        .exits(0)
        .says("Not in the baseline: 1 trial");
}

#[test]
fn a_baseline_without_checks_still_notices_what_its_counts_show() {
    let scratch = starter();
    edited(&scratch, "base/baseline.json", "old.json", |baseline| {
        baseline.as_object_mut().unwrap().remove("rules");
        baseline["trials"][0].as_object_mut().unwrap().remove("checks");
    });
    scratch.sh("run killpoint/scenarios --baseline old.json").exits(0);
    scratch.write(MANIFEST, format!("world_receipts = false\n{}", scratch.read(MANIFEST)));
    let forgetful = ("killpoint/worker.sh", "world \"/records/receipts", ": \"");
    gate_with(&scratch, "old.json", forgetful).exits(1).says("no longer shows `receipts`");
}
