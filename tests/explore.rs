//! `killpoint explore`, on `reference` and on the seeded worker. Searches are narrowed to keep them
//! short; tests/slow_explore.rs runs whole ones.

use std::process::Stdio;

use crate::common::{Ran, Scratch, eventually, repo};
use crate::searches::{Explorer, findings};
use serde_json::{Value, json};

fn faults(case: &Value) -> Vec<Value> {
    let steps = case["scenario"]["step"].as_array().unwrap();
    steps.iter().flat_map(|step| step["faults"].as_array().cloned().unwrap_or_default()).collect()
}

#[test]
fn a_missing_key_and_a_missing_receipt_are_each_one_kill() {
    for (guard, invariant, point) in
        [("key", "at_most_once", "provider.send:after"), ("receipt", "receipted", "provider.send:after")]
    {
        let here = Explorer::new();
        let spec = format!("reference,without={guard}");
        here.explore(&spec, "--faults kill").exits(1).says("confirmed, repeated in 3 of 3");
        let (report, search) = (here.report("killpoint-out"), here.search());
        let [finding] = findings(&search) else { panic!("not one finding: {search}") };
        assert_eq!(finding["invariant"], invariant);
        let case = &report["cases"][finding["case"].as_str().unwrap()];
        assert_eq!(faults(case), [json!({"at": point, "do": "kill"})]);
        assert_eq!(search["complete"], true);

        // The file stands alone: its own command fails, and it passes once the guard is back.
        let file = case["file"].as_str().unwrap();
        let text = here.read(file);
        let command = text.lines().find_map(|line| line.strip_prefix("# Run it: killpoint ")).unwrap();
        here.sh(&format!("{command} --out again")).exits(1).says(invariant);
        here.write("committed/found.toml", &text).sh("run committed --adapter reference --out again").exits(0);
        here.sh("verify killpoint-out").exits(0).says("Verified 2 trials");
        here.sh("reproduce killpoint-out").exits(0).says("search itself was not repeated");
        for (field, value) in [("findings", json!([])), ("levels", json!([])), ("complete", json!(false))] {
            let mut edited = report.clone();
            edited["coverage"]["searches"][0][field] = value;
            here.write("edited.json", edited.to_string()).sh("verify edited.json").exits(1).says("the search of");
        }
        here.sh("show killpoint-out").says(&format!("KILLED at {point}"));
    }
}

#[test]
fn the_intact_reference_is_clean_and_every_point_is_on_the_map() {
    let here = Explorer::new();
    here.explore("reference", "").exits(0).says("complete").says("no races");
    let (search, trials) = (here.search(), here.trials());
    assert_eq!((&search["complete"], findings(&search).len()), (&json!(true), 0));
    let mut boundaries = 0;
    for event in trials[0]["events"].as_array().unwrap() {
        let Some((name, nth)) = event["boundary"].as_str().and_then(|boundary| boundary.split_once('#')) else {
            continue;
        };
        let worker = if event["worker"] == 1 { "start 1" } else { "resume 1" };
        for edge in ["before", "after"] {
            let point = if nth == "1" { format!("{name}:{edge}") } else { format!("{name}:{edge}#{nth}") };
            let mut rows = search["points"].as_array().unwrap().iter();
            let row = rows.find(|row| row["worker"] == worker && row["point"] == *point).expect(&point);
            assert!(row["moves"]["kill"]["clean"].as_u64() > Some(0), "{row}");
            assert!(row["moves"]["drop"].is_object() && row["moves"]["change"].is_object(), "{row}");
        }
        boundaries += 1;
    }
    assert!(boundaries > 15);
    let page = here.read("killpoint-out/report.html");
    assert!(page.contains("<h2>Coverage</h2>") && page.contains("<code>provider.send:after</code>"));
    assert!(here.read("killpoint-out/report.md").contains("## Coverage"));
    assert!(!here.path("killpoint-out/findings").exists());
}

#[test]
fn a_seed_decides_the_schedules_and_the_findings_whatever_the_jobs() {
    let drawn = |options: &str| {
        let here = Explorer::new();
        here.explore("reference,without=key", &format!("--random --races {options}"));
        here.search()
    };
    // More than one batch, so that later draws depend on earlier results.
    let one = drawn("--trials 72 --seed 7 --jobs 1");
    assert_eq!(one, drawn("--trials 72 --seed 7 --jobs 5"));
    assert_eq!((&one["ending"], &one["complete"]), (&json!("sampled"), &json!(false)));
    assert!(!findings(&one).is_empty() && one["levels"][1]["clean"].as_u64() > Some(0), "{one}");
    let first = |search: &Value| search["schedules"].as_array().unwrap()[..4].to_vec();
    assert_ne!(first(&one), first(&drawn("--trials 4 --seed 8")));
}

#[test]
fn a_budget_cuts_a_search_short_and_it_says_so() {
    let here = Explorer::new();
    here.explore("reference", "--trials 3").exits(3).says("cut short by its budget: 3 schedules tried");
    let search = here.search();
    assert_eq!((&search["ending"], &search["complete"]), (&json!("over_budget"), &json!(false)));
    let listed = search["schedules"].as_array().unwrap();
    assert_eq!(search["total"]["untried"], listed.iter().filter(|each| each["result"] == "untried").count());
    assert!(here.read("killpoint-out/report.html").contains("untried: "));
    here.explore("reference", "--random --trials 3").exits(0).says("a sample, not complete");
    here.explore("reference", "--random --time 0s").exits(3).says("0 schedules tried");
}

#[test]
fn a_signal_leaves_a_report_that_says_it_was_cut_short() {
    let here = Scratch::new();
    // The third worker is the first of the search, and waits to be interrupted.
    let script = r#"echo >> started; [ "$(wc -l < started)" -lt 3 ] || { touch waiting; sleep 600; }
        kp GET /job | grep -q '"task":"start"' && exec sh -c 'curl -s -H "x-api-key: $KILLPOINT_TOKEN" -d "{\"outcome\":\"paused\"}" $KILLPOINT_URL/outcome'
        kp POST /outcome '{"outcome":"declined"}'"#;
    here.shell_adapter("slow", "", script);
    let mut command = here.command(&["explore", "--scenario", "decline", "--adapter", "./slow"]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("the search began", || here.path("slow/waiting").exists());
    Ran::of(std::process::Command::new("kill").args(["-INT", &child.id().to_string()])).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let report = here.report("killpoint-out");
    let search = &report["coverage"]["searches"][0];
    assert_eq!((&report["partial"], &search["ending"]), (&json!(true), &json!("interrupted")));
    assert!(search["complete"] == false && search["total"]["untried"].as_u64() > Some(0));
}

#[test]
fn a_scenario_that_does_not_pass_as_it_is_is_not_searched() {
    let here = Explorer::new();
    here.explore("reference,flaw=boastful", "").exits(1).says("not searched: the scenario does not pass as it is");
    here.sh("run killpoint-out/findings --adapter reference,flaw=boastful --out again").exits(1);
    here.shell_adapter("broken", "", "exit 7");
    here.explore("./broken", "").exits(3).says("not searched").says("crashed");
    assert_eq!(here.search()["total"]["clean"], 0);
}

#[test]
fn schedules_that_conclude_nothing_are_not_clean() {
    let here = Explorer::new();
    // It never reaches the same point twice.
    let script = r#"kp POST /marks/own-$$; task=$(kp GET /job)
        case $task in *'"task":"start"'*) o=paused;; *) o=declined;; esac; kp POST /outcome "{\"outcome\":\"$o\"}""#;
    here.shell_adapter("fickle", "world_records = false", script);
    let ran = here.sh("explore --scenario decline --adapter ./fickle --faults drop,change").exits(3);
    ran.says("not complete").says("never fired").says("not tried: changes");
    assert_eq!(here.search()["total"]["inconclusive"], 2);
}

#[test]
fn a_point_that_comes_only_now_and_then_is_tried_until_it_does() {
    let here = Explorer::new();
    let script = r#"case $(kp GET /job) in *'"task":"start"'*) o=paused;; *) o=declined;; esac
        [ $o = paused ] || { echo >> turns; [ $(($(wc -l < turns) % 7)) != 1 ] || kp POST /marks/rare; }
        kp POST /outcome "{\"outcome\":\"$o\"}""#;
    here.shell_adapter("rare", "", script);
    here.sh("explore --scenario decline --adapter ./rare --faults drop --jobs 1").exits(0).says("complete");
    assert!(here.read("killpoint-out/report.html").contains("mark.rare:after"));
}

#[test]
fn a_finding_that_does_not_always_repeat_is_flaky() {
    let here = Explorer::new();
    // It counts its turns across trials.
    here.write("seeded/adapter.toml", format!("in_place = true\n{}", here.read("seeded/adapter.toml")));
    here.explore("./seeded,bug=now-and-then", "--faults kill --jobs 1").exits(1).says("flaky");
    let search = here.search();
    let finding = &findings(&search)[0];
    assert_eq!((&finding["status"], &finding["repeats"], &finding["reruns"]), (&json!("flaky"), &json!(5), &json!(10)));
}

#[test]
fn an_order_that_a_lock_forbids_is_infeasible() {
    let here = Explorer::new();
    here.write("seeded/adapter.toml", format!("patience = \"1s\"\n{}", here.read("seeded/adapter.toml")));
    here.explore("./seeded,lock=file", "--depth 0 --preemptions 1 --trials 16 --jobs 4").exits(3);
    let total = &here.search()["total"];
    assert!(total["infeasible"].as_u64() > Some(0) && total["violation"] == 0 && total["inconclusive"] == 0, "{total}");
}

#[test]
fn a_change_that_waits_for_the_workers_lock_is_infeasible() {
    let here = Explorer::new();
    let hook = r#"hooks.change = ["python3", "-S", "-c", "import fcntl, os; fcntl.flock(os.open(os.environ['KILLPOINT_STATE'] + '/lock', os.O_CREAT), fcntl.LOCK_EX)"]"#;
    let manifest = here.read("seeded/adapter.toml");
    here.write("seeded/adapter.toml", format!("patience = \"1s\"\nworld_records = true\n{hook}\n{manifest}"));
    here.explore("./seeded,lock=file", "--faults change --jobs 8").exits(0).says("infeasible");
    assert_eq!(here.search()["complete"], false);
}

#[test]
fn a_slow_worker_is_not_taken_for_one_that_waits_on_a_lock() {
    let here = Explorer::new();
    let slow = "def send():\n    import time\n    time.sleep(6)\n";
    here.write("seeded/worker.py", here.read("seeded/worker.py").replace("def send():\n", slow));
    let ran = here.explore("./seeded,bug=no-lock", "--depth 0 --preemptions 1 --provider lookup-only --trials 12");
    assert!(ran.code != Some(0) && here.search()["total"]["infeasible"] == 0, "{}", ran.stdout);
}

#[test]
fn findings_carry_their_workload_and_replace_only_unedited_findings() {
    let here = Explorer::new();
    let workload = std::fs::read_to_string(repo("scenarios/workloads/invoice-reminder.toml")).unwrap();
    // Under the built-in one's name, which a finding must not fall back on.
    here.write("workloads/invoice-reminder.toml", workload.replace("invoice-1", "bill-9"));
    let search = "explore standard --scenario approve --workload invoice-reminder --faults late --provider neither";
    let files = || {
        let entries = std::fs::read_dir(here.path("killpoint-out/findings")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        Vec::from_iter(names.filter(|name| name.ends_with(".toml")))
    };
    here.sh(&format!("{search} --adapter reference,without=key")).exits(1).says("bill-9 was sent twice");
    let first = format!("killpoint-out/findings/{}", files()[0]);
    let edited = here.read(&first).replace("Explored", "Mine");
    here.write(&first, &edited).sh(&format!("{search} --adapter reference,without=key")).exits(1);
    assert_eq!((files().len(), here.read(&first)), (2, edited.clone()));
    here.sh(&format!("{search} --adapter reference")).exits(0);
    assert_eq!((files().len(), here.read(&first)), (1, edited));

    let elsewhere = Scratch::new();
    std::fs::rename(here.path("killpoint-out/findings"), elsewhere.path("found")).unwrap();
    elsewhere.sh("run found --adapter reference,without=key").exits(1).says("bill-9 was sent twice");
}

#[test]
fn a_scenario_keeps_its_own_faults_and_its_live_worker() {
    let here = Scratch::new();
    here.sh("explore --scenario stop-after-acceptance --adapter reference --faults late,change").exits(0);
    here.sh("explore durability --scenario same-process --adapter reference --faults kill").exits(0);
}

#[test]
fn a_late_request_is_landed_only_once() {
    Explorer::new().explore("reference", "--depth 3 --faults late").exits(0).says("complete");
}

#[test]
fn the_race_scenarios_pass_on_the_reference_and_catch_its_missing_guards() {
    let here = Scratch::new();
    here.sh("run races --adapter reference").exits(0);
    here.sh("run races --adapter reference,without=all").exits(1);
    assert!(here.trials().iter().all(|trial| trial["verdict"] == "violation"));
}

#[test]
fn bad_options_are_refused() {
    let here = Explorer::new();
    here.explore("reference", "--depth 0").exits(2).says("nothing to search");
    for options in ["--depth 99", "--trials 0", "--preemptions 3", "--faults melt", "--time soon", "--provider none"] {
        here.explore("reference", options).exits(2);
    }
    assert!(!here.path("killpoint-out").exists());
}
