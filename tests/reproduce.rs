//! `verify`, `diff`, `reproduce` and `pack`, on the reference worker.

use std::io::Write;

use crate::common::Scratch;
use serde_json::{Value, json};

const RUN: &str = "run --scenario approve --scenario stop-after-acceptance";
const KILLED: &str = "approval/stop-after-acceptance on reference,without=key";

fn broken_run() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!("{RUN} --adapter reference,without=key --seed 5 --out out")).exits(1);
    scratch
}

fn edit(scratch: &Scratch, edit: impl FnOnce(&mut Value)) -> &Scratch {
    let mut report = scratch.report("out");
    edit(&mut report);
    scratch.write("edited.json", format!("{report:#}"))
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

#[test]
fn verify_names_each_edited_trial() {
    let scratch = broken_run();
    scratch.sh("verify out").exits(0).says("Verified 2 trials");
    let caught = |said: &str, change: &dyn Fn(&mut Value)| {
        edit(&scratch, |report| change(&mut report["trials"]))
            .sh("verify edited.json")
            .exits(1)
            .says(KILLED)
            .says(said);
    };
    for (field, value) in [
        ("verdict", json!("pass")),
        ("sends", json!(1)),
        ("attempts", json!(9)),
        ("receipts", json!(2)),
        ("outcome", json!("declined")),
        ("violations", json!([])),
        ("workers", json!([])),
        ("observations", json!({"a": 1})),
    ] {
        caught(field, &|trials| trials[1][field] = value.clone());
    }
    caught("event 4 is missing", &|trials| drop(list(&mut trials[1]["events"]).remove(3)));
    caught("digest", &|trials| drop(list(&mut trials[1]["events"]).pop()));
    caught("digest", &|trials| {
        let events = list(&mut trials[1]["events"]);
        events.remove(4);
        events.iter_mut().zip(1..).for_each(|(event, seq)| event["seq"] = json!(seq));
    });
    caught("no beginning", &|trials| trials[1]["events"] = json!([]));
    caught("damaged", &|trials| trials[1]["events"][2]["kind"] = json!("dance"));
    caught("missing", &|trials| drop(list(trials).pop()));
    caught("twice", &|trials| trials[0] = trials[1].clone());
    edit(&scratch, |report| {
        report["adapters"]["reference,without=key"]["environment"]["versions"] = json!({"ai": "9"})
    });
    scratch.sh("verify edited.json").exits(1).says("other versions");
}

#[test]
fn no_command_takes_a_truncated_foreign_or_newer_report() {
    let scratch = broken_run();
    let report = scratch.read("out/report.json");
    scratch.write("cut.json", &report[..report.len() - 9]).write("foreign.json", "[1]").write("empty.json", "");
    scratch.write("newer.json", report.replacen("\"format\":1", "\"format\":2", 1));
    scratch.write("vast.json", report.replacen("\"repeat\":1", "\"repeat\":4000000000", 1));
    let files = [("cut", "cut short"), ("empty", "cut short"), ("foreign", "not a Killpoint"), ("newer", "format 2")];
    for (file, said) in files.into_iter().chain([("absent", "cannot read"), ("vast", "limit")]) {
        for command in ["verify", "reproduce", "pack", "diff out", "merge --out merged"] {
            scratch.sh(&format!("{command} {file}.json")).exits(2).says(said).says(file);
        }
    }
}

#[test]
fn diff_shows_results_versions_and_where_histories_part() {
    let scratch = broken_run();
    scratch.sh(&format!("{RUN} --adapter reference --out good")).exits(0);
    let renamed = scratch.read("good/report.json").replace("\"reference\"", "\"reference,without=key\"");
    let ran = scratch.write("good.json", renamed).sh("diff good.json out").exits(1).says(KILLED);
    ran.says("verdict: pass -> violation").says("sends: 1 -> 2").says("the histories part at").says("seed: 0 -> 5");
    scratch.sh("diff good.json out/baseline.json").exits(1).says("sends: 1 -> 2");
    scratch.sh("diff out/baseline.json out").exits(0);
    scratch.sh("diff good out").exits(1).says("removed: approval/approve on reference\n").says("added");

    edit(&scratch, |report| report["adapters"]["reference,without=key"]["environment"]["runtime"] = json!("\u{1b}[2J"));
    scratch.sh("diff out edited.json").exits(0).says("runtime: null -> \\u{1b}[2J");
    edit(&scratch, |report| report["trials"][0]["observations"] = json!({"seen": 1}));
    let ran = scratch.sh("diff out edited.json --json").exits(1);
    let fields = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["trials"][0]["fields"];
    assert_eq!(fields, &json!([{"field": "observations.seen", "old": null, "new": 1}]));
}

#[test]
fn reproduce_reruns_what_the_report_holds() {
    let scratch = Scratch::new();
    scratch.write(
        "own/kill.toml",
        std::fs::read(crate::common::repo("scenarios/approval/stop-after-acceptance.toml")).unwrap(),
    );
    scratch.sh("run own --adapter reference,without=key --seed 5 --repeat 3 --shard 1/2 --out out").exits(1);
    std::fs::remove_dir_all(scratch.path("own")).unwrap();
    let before = scratch.read("out/report.json");
    scratch.sh("reproduce out").exits(0).says("2 of 2 trials");
    assert_eq!(scratch.report("killpoint-reproduced")["run"]["seed"], 5);
    scratch.sh("reproduce out/report.json --out ./out/").exits(2).says("would replace");
    assert_eq!(scratch.read("out/report.json"), before);

    edit(&scratch, |report| report["trials"][1]["sends"] = json!(1));
    scratch.sh("reproduce edited.json").exits(1).says("repeat 2").says("sends: 1 -> 2");
    edit(&scratch, |report| drop(list(&mut report["trials"][0]["events"]).remove(4)));
    scratch.sh("reproduce edited.json").exits(1).says("the histories part at");
    edit(&scratch, |report| {
        report["run"]["os"] = json!("plan9");
        report["adapters"]["reference,without=key"]["environment"]["source_hash"] = json!("other");
    });
    scratch.sh("reproduce edited.json").exits(0).says("OS: plan9").says("worker source: other");
}

#[test]
fn a_report_cannot_steer_a_worker_without_trust() {
    let scratch = broken_run();
    edit(&scratch, |report| report["cases"]["approval/approve"]["workload"]["env"] = json!({"NODE_OPTIONS": "-r x"}));
    scratch.sh("reproduce edited.json").exits(2).says("NODE_OPTIONS").says("--trust");
    edit(&scratch, |report| report["adapters"]["reference,without=key"]["lock"] = json!({"package.json": "{}"}));
    scratch.sh("reproduce edited.json").exits(2).says("lockfile").says("--trust");
    scratch.shell_adapter("sly", "", "touch ran");
    edit(&scratch, |report| report["adapters"]["reference,without=key"]["argument"] = json!("./sly"));
    scratch.sh("reproduce edited.json").exits(2).says("--trust");
    assert!(!scratch.path("sly/ran").exists() && !scratch.path("killpoint-reproduced").exists());
}

#[test]
fn a_pack_carries_a_users_worker_to_another_folder() {
    let (here, there) = (Scratch::new(), Scratch::new());
    here.shell_adapter("mine", "", &format!("echo hello; exec '{}' reference-worker", crate::common::BINARY));
    here.write("mine/.env", "SECRET=1").sh(&format!("{RUN} --adapter ./mine --adapter reference --out out")).exits(0);
    assert_eq!(here.sh("pack out --out a.tar.gz").exits(0).stderr, "");
    here.sh("pack out --out mine/worker.sh").exits(2).says("is not a pack");
    let pack = std::fs::read(here.path("a.tar.gz")).unwrap();
    let names = Vec::from_iter(entries(&pack).into_iter().map(|(name, _)| name));
    assert!(names.contains(&"workers/1/worker.sh".to_owned()) && !names.concat().contains(".env"), "{names:?}");
    here.sh("pack out --out a.tar.gz").exits(0);
    assert_eq!(std::fs::read(here.path("a.tar.gz")).unwrap(), pack);
    here.write("mine/new.sh", "").sh("pack out --out b.tar.gz").exits(0).says("changed since the run");

    there.write("a.tar.gz", pack).sh("verify a.tar.gz").exits(0);
    there.sh("reproduce a.tar.gz").exits(2).says("adapter mine").says("--trust");
    let ran = there.sh("reproduce a.tar.gz --trust").exits(0).says("4 of 4 trials");
    assert!(!ran.stdout.contains("worker source"));
}

fn entries(pack: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(pack));
    let read = |mut entry: tar::Entry<'_, _>| {
        let mut content = Vec::new();
        std::io::copy(&mut entry, &mut content).unwrap();
        (entry.path().unwrap().display().to_string(), content)
    };
    archive.entries().unwrap().map(Result::unwrap).map(read).collect()
}

/// The files, and then one header that no honest writer would make.
fn archive(files: &[(String, Vec<u8>)], last: Option<(&str, tar::EntryType, u64)>) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, &content[..]).unwrap();
    }
    if let Some((name, kind, size)) = last {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        tar.get_mut().write_all(header.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_pack_stays_in_its_folder_and_only_an_exact_copy_is_built_in() {
    use tar::EntryType::{Link, Regular, Symlink};
    let scratch = broken_run();
    scratch.sh("pack out --out a.tar.gz").exits(0);
    let pack = std::fs::read(scratch.path("a.tar.gz")).unwrap();
    let files = entries(&pack);
    let reproduce = |bytes: &[u8]| {
        let mut command = scratch.write("b.tar.gz", bytes).write("tmp/.keep", "").command(&["reproduce", "b.tar.gz"]);
        crate::common::Ran::of(command.env("TMPDIR", scratch.path("tmp")))
    };
    reproduce(&archive(&files, None)).exits(0);
    reproduce(&pack[..pack.len() - 4]).exits(2).says("cut short");
    let absolute = scratch.path("escaped").display().to_string();
    for (last, said) in [
        (("../../escaped", Regular, 0), "outside"),
        ((&absolute[..absolute.len().min(100)], Regular, 0), "outside"),
        (("link", Symlink, 0), "a link"),
        (("link", Link, 0), "a link"),
        (("bomb", Regular, 1 << 40), "limit"),
        (("report.json", Regular, 0), "cannot unpack"),
    ] {
        reproduce(&archive(&files, Some(last))).exits(2).says(said);
        assert!(!scratch.path("escaped").exists());
    }
    for (file, from, to, said) in [
        ("adapter.toml", "\"{killpoint}\"", "\"sh\"", "--trust"),
        ("pack.json", "\"format\": 1", "\"format\": 2", "format 2"),
        ("pack.json", "workers/1", "../..", "outside"),
    ] {
        let mut files = files.clone();
        let (_, content) = files.iter_mut().find(|(name, _)| name.ends_with(file)).unwrap();
        *content = String::from_utf8_lossy(content).replace(from, to).into_bytes();
        reproduce(&archive(&files, None)).exits(2).says(said);
    }
}

#[test]
fn a_table_is_compared_in_every_claim() {
    let scratch = Scratch::new();
    let mut table: Value =
        serde_json::from_slice(&std::fs::read(crate::common::repo("reports/approval-2026-09-29.json")).unwrap())
            .unwrap();
    table["adapters"] = json!({"reference": {"versions": {}}});
    list(&mut table["trials"]).retain(|cell| cell["adapter"] == "langgraph");
    list(&mut table["trials"]).iter_mut().for_each(|cell| cell["adapter"] = json!("reference"));
    // The reference worker has every outcome of the table, but it is no LangGraph.
    let ran = scratch.write("table.json", table.to_string()).sh("reproduce table.json").exits(1);
    ran.says("observations.resume_with_false: EmptyInputError -> none").says("6 of 7 trials");
}

#[test]
fn bisect_checks_its_arguments_first() {
    let scratch = Scratch::new();
    scratch.sh("bisect ai --adapter reference --scenario approve").exits(2).says("does not use ai");
    scratch.sh("bisect ai@7 --adapter ai-sdk --scenario approve").exits(2).says("--from");
    scratch.sh("bisect ai --adapter ai-sdk --scenario aprove").exits(2).says("approve");
}
