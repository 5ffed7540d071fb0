//! Apps that are servers, and the ways in which they fail.

use std::net::TcpListener;

use crate::common::{Ran, Scratch, is_alive, repo, violated};

/// The fixture server, with texts of its manifest replaced.
fn app(edits: &[(&str, &str)]) -> Scratch {
    let read = |name: &str| std::fs::read_to_string(repo("tests/fixtures/server").join(name)).unwrap();
    let manifest = edits.iter().fold(read("adapter.toml"), |manifest, (from, to)| {
        assert!(manifest.contains(from), "{from}");
        manifest.replace(from, to)
    });
    let scratch = Scratch::new();
    scratch.write("app/adapter.toml", manifest).write("app/server.py", read("server.py"));
    scratch
}

fn approve(scratch: &Scratch) -> Ran {
    scratch.sh("run standard --adapter ./app --scenario approve")
}

#[test]
fn a_server_passes_standard_scenarios_and_what_it_does_not_show_is_not_checked() {
    let scratch = app(&[]);
    let scenarios =
        ["approve", "decline", "change-during-review", "kill-after-acceptance", "lost-reply", "double-click"];
    let filters = String::from_iter(scenarios.map(|name| format!(" --scenario {name}")));
    scratch.sh(&format!("run standard --adapter ./app{filters}")).exits(0).says("no `change` hook");
    for trial in scratch.trials() {
        if trial["scenario"] == "change-during-review" {
            assert_eq!(trial["verdict"], "unsupported");
            continue;
        }
        assert_eq!(trial["verdict"], "pass");
        assert_eq!(trial["sends"], u8::from(trial["scenario"] != "decline"));
        assert_eq!(trial["invariants"]["receipted"], "not_checked");
        assert_eq!(trial["invariants"]["at_most_once"], "held");
    }
}

#[test]
fn the_kill_takes_the_server_itself_and_its_replacement_sends_again() {
    let note_pid = r#"["sh", "-c", "echo $$ >> pids; exec python3 -S server.py"]"#;
    let scratch = app(&[(r#"["python3", "-S", "server.py"]"#, note_pid), ("[server]", "[server]\nin_place = true")]);
    scratch.sh("run standard --adapter ./app,flaw=no-key --scenario kill-after-acceptance").exits(1);
    let trial = &scratch.trials()[0];
    assert_eq!(violated(trial), ["at_most_once"]);
    assert_eq!(trial["workers"][1]["end"], "killed");
    let pids = scratch.read("app/pids");
    // The first two are those of the plain case.
    assert_eq!(pids.lines().count(), 5);
    assert!(!pids.lines().any(is_alive));
    assert_eq!(pids.lines().nth(2), Some(&*trial["workers"][0]["pid"].to_string()));
}

#[test]
fn a_kept_server_takes_the_decision_and_may_act_on_it_late() {
    let scratch = app(&[]);
    scratch.write(
        "own/kept.toml",
        r#"title = "kept"
        workload = "invoice-reminder"
        step = [{ do = "start", worker = "a", keep = true }, { do = "review", decision = "approve" }, { do = "deliver", worker = "a" }]
        expect = { outcome = "completed", sends = 1 }"#,
    );
    scratch.sh("run own --adapter ./app,flaw=late").exits(0);
    assert_eq!(scratch.trials()[0]["workers"].as_array().unwrap().len(), 1);
}

#[test]
fn a_send_from_the_background_after_the_job_is_at_rest_is_seen() {
    let scratch = app(&[("[server]", "[server]\nlinger = \"5s\"")]);
    scratch.sh("run standard --adapter ./app,flaw=uncancelled --scenario decline").exits(1);
    assert_eq!(violated(&scratch.trials()[0]), ["review_first", "approved_only", "honest_outcome"]);
}

#[test]
fn a_search_holds_a_server_only_to_the_decisions_that_reach_it() {
    let search = "explore standard --scenario approve --adapter ./app --depth 0 --preemptions 1 --trials 2";
    app(&[]).sh(search).exits(3).says("2 schedules tried (2 clean)");
}

#[test]
fn a_server_that_no_fault_killed_gets_its_recover_request_and_no_restart() {
    let scratch = app(&[(r#"recover = { http = "POST /sweep" }"#, r#"finish_within = "2s""#)]);
    let run = "run standard --adapter ./app,flaw=retries-at-boot --scenario rate-limit";
    scratch.sh(&format!("{run} --scenario kill-before-acceptance")).exits(1).says("`sending`").says("from a timer");
    let [killed, limited] = &scratch.trials()[..] else { panic!("expected two trials") };
    assert_eq!(killed["verdict"], "pass");
    assert_eq!((violated(limited), limited["workers"].as_array().unwrap().len()), (vec!["progress"], 2));

    let swept = app(&[]);
    swept.sh(run).exits(0);
    let workers = swept.trials()[0]["workers"].clone();
    assert_eq!((workers.as_array().unwrap().len(), &workers[1]["end"]), (2, &"exited".into()));
}

#[test]
fn a_server_is_watched_for_a_day_even_if_steps_follow_its_own() {
    let steps = r#"{ do = "start" }, { do = "review", decision = "approve" }, { do = "resume" }, { do = "advance", by = "1s" }"#;
    let (scratch, adapter) = (Scratch::new(), repo("tests/fixtures/outbox/python,polls=seldom,flaw=late-timer"));
    scratch.write("wait.toml", format!("workload = \"invoice-reminder\"\nstep = [{steps}]"));
    scratch.run(&["run", "wait.toml", "--adapter", adapter.to_str().unwrap()]).exits(1).says("sent twice");
}

#[test]
fn work_that_a_new_server_starts_before_the_click_is_not_approved() {
    let ran = app(&[]).sh("run standard --adapter ./app,flaw=sends-at-boot --scenario approve").exits(1);
    ran.says("before its approval had reached the app").says("[decision]");
}

#[test]
fn a_word_that_the_manifest_does_not_know_is_shown_and_is_a_weaker_test() {
    let scratch = app(&[]);
    let manifest = scratch.read("app/adapter.toml");
    scratch.sh("run standard --adapter ./app --scenario approve --out base").exits(0);
    scratch.write("app/adapter.toml", manifest.replace(r#"sent = "completed""#, r#""*" = "ended""#));
    let ran = scratch.sh("run standard --adapter ./app --scenario approve --baseline base/baseline.json").exits(1);
    ran.says("completed (inferred, said `sent`)").says("no longer checks `honest_outcome`");
    scratch.sh("show killpoint-out").exits(0).says("reports ended, in its own word `sent`");
}

#[test]
fn what_the_driver_cannot_send_is_unsupported() {
    let scratch = app(&[("[env]", "supports = [\"follow-up\"]\n[env]")]);
    let first = r#"{ do = "start" }, { do = "review", decision = "approve" }, { do = "resume" }"#;
    for (name, last) in [("again", r#"{ do = "start" }"#), ("message", r#"{ do = "resume", message = "Thanks" }"#)] {
        scratch
            .write(&format!("own/{name}.toml"), format!("workload = \"invoice-reminder\"\nstep = [{first}, {last}]"));
    }
    scratch.sh("run own --adapter ./app").exits(3).says("has no event id").says("a user writes again");
}

#[test]
fn a_search_that_sees_no_write_is_not_complete() {
    let scratch = app(&[]);
    // It is the sandbox that sees a write to a file.
    let ran = scratch.sh("explore standard --scenario approve --adapter ./app --faults late --no-sandbox").exits(0);
    ran.says("not complete, since it saw none of the app's writes").says("whether the app notes what it sent");
    assert_eq!(scratch.report("killpoint-out")["coverage"]["searches"][0]["complete"], false);
    scratch.sh("verify killpoint-out").exits(0);
}

#[test]
fn a_key_that_the_route_does_not_take_is_named() {
    let scratch = app(&[("/provider/send_reminder", "/mail")]);
    let workload = std::fs::read_to_string(repo("scenarios/workloads/invoice-reminder.toml")).unwrap();
    let workload = workload.replace("identity =", "route = \"mail\"\nidentity =");
    for (key, is_named) in [("", true), ("key = \"header:Idempotency-Key\"", false)] {
        scratch.write("mail.toml", format!("{workload}[routes.mail]\npath = \"/mail\"\neffect = true\n{key}"));
        scratch.sh("run standard --adapter ./app --workload mail.toml --scenario approve").exits(0);
        let notes = scratch.trials()[0]["notes"].to_string();
        assert_eq!(notes.contains("the header `idempotency-key` was ignored"), is_named, "{notes}");
    }
}

#[test]
fn two_servers_race() {
    let scratch = app(&[]);
    scratch.sh("run races --scenario two-resumes --adapter ./app --adapter ./app,flaw=no-key").exits(1);
    assert_eq!(Vec::from_iter(scratch.trials().iter().map(|trial| trial["sends"].clone())), [1, 2]);
}

#[test]
fn a_job_that_nothing_picks_up_after_a_kill_breaks_progress() {
    let scratch = app(&[(r#"recover = { http = "POST /sweep" }"#, r#"finish_within = "2s""#)]);
    scratch
        .sh("run standard --adapter ./app --scenario kill-before-acceptance")
        .exits(1)
        .says("still running after")
        .says("still running when its time was up");
    assert_eq!(violated(&scratch.trials()[0]), ["progress"]);
}

#[test]
fn a_server_that_crashes_by_itself_is_no_pass() {
    let ran = app(&[]).sh("run standard --adapter ./app,flaw=crash --scenario lost-reply").exits(3);
    ran.says("the server exited during the job, with exit status: 7").says("unhandled: connection reset");
}

#[test]
fn a_server_that_does_not_come_up_is_told_why() {
    for (command, message) in [
        (r#"["sh", "-c", "echo no config >&2; exit 4"]"#, "no config"),
        (r#"["sh", "-c", "exit 0"]"#, "must stay in the foreground"),
        (r#"["no-such-server"]"#, "cannot start `no-such-server`"),
    ] {
        approve(&app(&[(r#"["python3", "-S", "server.py"]"#, command)])).exits(3).says(message);
    }
    let soon = ("[server]", "[server]\nready_within = \"200ms\"");
    let deaf = app(&[soon, (r#"["python3", "-S", "server.py"]"#, r#"["sleep", "600"]"#)]);
    approve(&deaf).exits(3).says("not ready within 200ms: nothing listens on 127.0.0.1:");
    let check = r#"{ run = ["sh", "-c", "echo migrating; exit 1"] }"#;
    let unready = app(&[("[server]", "[server]\nready_within = \"2s\""), (r#"{ http = "GET /health" }"#, check)]);
    approve(&unready).exits(3).says("not ready within 2s").says("exit status: 1 migrating");
}

#[test]
fn a_fixed_port_is_each_trials_own_or_taken_in_turns_and_never_from_another_listener() {
    // Outside both the kernel's range and Killpoint's, so that nobody takes it once it is let go.
    let other = (15_000..20_000).find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok()).unwrap();
    let port = other.local_addr().unwrap().port();
    let scratch = app(&[("[server]", &format!("[server]\nport = {port}"))]);
    let line = "run standard races --adapter ./app --scenario approve --scenario decline --scenario two-resumes --repeat 2 --jobs 3";
    if cfg!(target_os = "linux") {
        scratch.sh(line).exits(0).says("4 pass");
    }
    let shared = format!("{line} --no-sandbox");
    scratch.sh(&shared).exits(3).says(&format!("port {port} is in use"));
    drop(other);
    scratch.sh(&shared).exits(0).says("4 pass").says("cannot share the fixed `port`");
}

#[test]
fn a_manifest_that_does_not_fit_the_app_is_inconclusive_and_names_the_key() {
    for (from, to, message) in [
        ("POST /jobs", "POST /job", "`start` (POST /job) got 404"),
        ("/reviews/", "/review/", "`decide` (POST /review/41) got 404 \"no such page\", and the job is still paused"),
        ("started.id", "started.ref", "`status` names {started.ref}, but `started` is {\"id\""),
        ("job.state", "job.status", "it has no `job.status`"),
        ("waiting = ", "wait = ", "`waiting` is no outcome: add it to `outcome.words`"),
        ("id = \"ref\"", "id = \"id\"", "a pending call has no `id`"),
    ] {
        approve(&app(&[(from, to)])).exits(3).says(message);
    }
}

#[test]
fn a_bad_server_table_is_refused_at_its_line() {
    for (from, to, message) in [
        ("POST /jobs", "/jobs", "write a method and a path"),
        ("POST /jobs", "POST /jobs/{call}", "unknown placeholder `call`"),
        ("{approved}", "{aproved}", "did you mean `approved`"),
        ("\"{approved}\"", "true", "a decline would be sent as an approval"),
        ("\"completed\"", "\"done\"", "unknown variant `done`"),
        ("http = \"POST /sweep\"", "body = 1", "either `http"),
        ("authorization", "\"a b\"", "cannot be sent as an HTTP header"),
        ("ready = { http = \"GET /health\" }", "ready_within = \"2m\"", "between zero and `timeout`"),
    ] {
        let scratch = app(&[(from, to)]);
        let manifest = std::fs::read_to_string(repo("tests/fixtures/server/adapter.toml")).unwrap();
        let line = 1 + manifest.lines().position(|line| line.contains(from)).unwrap();
        approve(&scratch).exits(2).says(message).says(&format!("adapter.toml:{line}:"));
    }
}

#[test]
fn a_queue_worker_with_no_port_is_driven_by_commands() {
    let scratch = Scratch::new();
    scratch.write(
        "app/adapter.toml",
        r#"name = "queue"
        command = ["sh", "queue.sh", "{state}"]
        [server]
        ready = { run = ["true"] }
        start = { run = ["sh", "-c", "echo paused > \"$1/state\"", "-", "{state}"] }
        decide = { run = ["sh", "-c", "cd \"${KILLPOINT_STATE}\"; cat > new; mv new $1", "-", "{decision}"], body = "{args}" }
        status = { run = ["cat", "{state}/state"] }"#,
    );
    scratch.write(
        "app/queue.sh",
        r#"cd "$1"
        until [ -e approve ] || [ -e decline ]; do sleep 0.05; done
        if [ -e decline ]; then echo declined; else
            curl -fsS -o /dev/null -H "x-api-key: $KILLPOINT_TOKEN" -H "Idempotency-Key: 1" -d @approve "$KILLPOINT_URL/provider/send_reminder"
            echo completed
        fi > next
        mv next state
        sleep 600"#,
    );
    scratch
        .sh("run standard --adapter ./app --scenario decline --scenario kill-after-acceptance")
        .exits(0)
        .says("2 pass");
}
