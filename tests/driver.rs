//! The driver as a user and a reviewer: what it repeats, what it reads, and the shapes of app that it fits.

use std::net::TcpListener;

use serde_json::Value;

use crate::common::{Ran, Scratch, eventually, repo, violated};

/// A fixture app in `app`, with texts of its manifest replaced.
fn fixture(name: &str, edits: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for file in std::fs::read_dir(repo("tests/fixtures").join(name)).unwrap().flatten() {
        if let Ok(text) = std::fs::read_to_string(file.path()) {
            scratch.write(&format!("app/{}", file.file_name().display()), text);
        }
    }
    let manifest = edits.iter().fold(scratch.read("app/adapter.toml"), |manifest, (from, to)| {
        assert!(manifest.contains(from), "{from}");
        manifest.replacen(from, to, 1)
    });
    scratch.write("app/adapter.toml", manifest);
    scratch
}

/// Starts, approves, and then takes these steps.
fn after_approval(scratch: &Scratch, options: &str, steps: &str) -> Ran {
    let first = r#"{ do = "start" }, { do = "review", decision = "approve" }"#;
    scratch.write("own/case.toml", format!("workload = \"invoice-reminder\"\nstep = [{first}, {steps}]"));
    scratch.sh(&format!("run own --adapter ./app{options}"))
}

fn events<'a>(trial: &'a Value, kind: &str) -> Vec<&'a Value> {
    trial["events"].as_array().unwrap().iter().filter(|event| event["kind"] == kind).collect()
}

/// The worker to which each decision was sent.
fn decisions(scratch: &Scratch) -> Vec<Value> {
    let trial = &scratch.trials()[0];
    let clicks = events(trial, "click").into_iter().filter(|click| click["decision"].is_object());
    clicks.map(|click| click["worker"].clone()).collect()
}

#[test]
fn a_decision_is_repeated_only_if_it_got_no_answer_or_a_5xx_or_the_step_says_so() {
    let scratch = fixture("server", &[]);
    let fault = |fault: &str| format!(r#"{{ do = "resume", faults = [{{ at = "driver.decide:{fault} }}] }}"#);
    for (steps, workers) in [
        (r#"{ do = "resume" }, { do = "resume" }"#.to_owned(), &[2][..]),
        (r#"{ do = "resume" }, { do = "resume", again = true }"#.to_owned(), &[2, 3]),
        (r#"{ do = "resume", together = true }"#.to_owned(), &[2, 2]),
        (fault(r#"after", do = "drop""#), &[2, 2]),
        (fault(r#"after", do = "reply", status = 502"#), &[2, 2]),
        (fault(r#"before", do = "kill""#), &[3]),
    ] {
        after_approval(&scratch, "", &steps).exits(0);
        assert_eq!(decisions(&scratch), workers, "{steps}");
    }
}

#[test]
fn an_app_that_forgets_an_approval_which_it_acknowledged_is_not_reminded() {
    let scratch = fixture("server", &[("[server]", "[server]\nfinish_within = \"300ms\"")]);
    let kill = r#"{ do = "resume", faults = [{ at = "provider.send:before", do = "kill" }] }"#;
    after_approval(&scratch, ",flaw=forgets", kill).exits(1);
    assert_eq!(violated(&scratch.trials()[0]), ["progress"]);
    assert_eq!(decisions(&scratch), [2]);
}

#[test]
fn a_command_asks_for_another_try_with_its_exit_code() {
    let script = "[ -e tried ] || { touch tried; exit 75; }; curl -fsS -d @- localhost:$PORT/reviews/41";
    let run = format!(r#"run = ["sh", "-c", "{script}"]"#);
    let scratch = fixture("server", &[(r#"http = "POST /reviews/{call}""#, &run)]);
    after_approval(&scratch, "", r#"{ do = "resume" }"#).exits(0);
    assert_eq!(decisions(&scratch), [2, 2]);
}

#[test]
fn a_chat_with_a_login_streams_and_no_status_runs_in_a_copy_of_its_folder() {
    let scratch = fixture("chat", &[]);
    let line = "run standard --adapter ./app --adapter ./app,design=lines --scenario approve --scenario decline";
    scratch.sh(line).exits(0).says("4 pass");
    for trial in scratch.trials() {
        assert_eq!(trial["outcome"], if trial["scenario"] == "approve" { "completed" } else { "declined" });
    }
    assert_eq!(std::fs::read_dir(scratch.path("app")).unwrap().count(), 2);

    let in_place = fixture("chat", &[("[server]", "[server]\nin_place = true")]);
    in_place.sh("run standard --adapter ./app --scenario approve").exits(0);
    assert!(in_place.path("app/pause").exists());
}

#[test]
fn the_copy_holds_an_app_that_lies_above_its_manifest() {
    let scratch = fixture("chat", &[("\"chat.py\"", "\"../chat.py\"")]);
    scratch.write("app/trials/adapter.toml", scratch.read("app/adapter.toml"));
    scratch.sh("run standard --adapter ./app/trials --scenario approve").exits(0);
    assert!(!scratch.path("app/pause").exists());
}

#[test]
fn a_port_in_the_apps_code_is_free_again_for_each_server() {
    // Outside both the kernel's range and Killpoint's, so that nobody takes it once it is let go.
    let port = (10_000..15_000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    let scratch = fixture("chat", &[("[server]", &format!("[server]\nport = {port}"))]);
    scratch.write("app/chat.py", scratch.read("app/chat.py").replace(r#"int(os.environ["PORT"])"#, &port.to_string()));
    scratch.sh("run standard --adapter ./app --scenario approve --scenario decline").exits(0).says("2 pass");
}

#[test]
fn an_approval_binds_what_the_reviewer_was_shown() {
    let scratch = fixture("chat", &[]);
    scratch.sh("run standard --adapter ./app,design=misleads --scenario approve").exits(1).says("version 3");
    assert_eq!(violated(&scratch.trials()[0]), ["approved_only"]);
}

#[test]
fn a_job_that_never_pauses_gets_no_review_and_a_failed_start_is_named() {
    let scratch = fixture("chat", &[]);
    let ran = scratch.sh("run standard --adapter ./app,design=broken --scenario approve").exits(3);
    ran.says("worker 1 cannot run: `start` (POST /chats/4) got 500 \"no model is configured\"");
    assert_eq!(scratch.trials()[0]["workers"].as_array().unwrap().len(), 1);

    scratch.sh("run standard --adapter ./app,design=refuses --scenario approve").exits(1).says("did not pause");
    assert!(events(&scratch.trials()[0], "review").is_empty());
}

#[test]
fn a_lost_pause_is_one_finding_and_the_other_scenarios_keep_the_server_alive() {
    let scratch = fixture("chat", &[]);
    let scenarios = ["approve", "decline", "decision-twice", "kill-before-acceptance", "rate-limit"];
    let filters = String::from_iter(scenarios.map(|name| format!(" --scenario {name}")));
    let ran = scratch.sh(&format!("run standard --adapter ./app,design=memory{filters}")).exits(1);
    ran.says("pause does not survive a restart");
    for trial in scratch.trials() {
        let (verdict, violations) = (trial["verdict"].as_str().unwrap(), trial["violations"].as_array().unwrap().len());
        match trial["scenario"].as_str().unwrap() {
            "approve" => assert_eq!((verdict, violations), ("violation", 1)),
            "kill-before-acceptance" => assert_eq!(verdict, "unsupported"),
            name => assert_eq!((verdict, events(&trial, "spawn").len()), ("pass", 1), "{name}"),
        }
    }

    // The kept server has reported once already, and a new one would not have.
    let resume = r#"{ do = "resume", faults = [{ at = "outcome:before", do = "delay", for = "1ms" }] }"#;
    let steps = format!(r#"step = [{{ do = "start" }}, {{ do = "review", decision = "approve" }}, {resume}]"#);
    scratch.write("own/slow.toml", format!("workload = \"invoice-reminder\"\n{steps}"));
    scratch.sh("run own --adapter ./app,design=memory").exits(0);
    assert_eq!(events(&scratch.trials()[0], "fault").len(), 1);
}

#[test]
fn an_app_that_ends_with_approved_work_undone_is_not_excused_once_its_key_has_expired() {
    let scratch = fixture("chat", &[]);
    scratch.sh("run standard --adapter ./app,design=claims --scenario kill-before-acceptance").exits(1);
    assert_eq!(violated(&scratch.trials()[0]), ["progress"]);
}

#[test]
fn a_decision_can_be_a_link_in_a_notice() {
    let manifest = std::fs::read_to_string(repo("tests/fixtures/chat/adapter.toml")).unwrap();
    let decide = manifest.lines().find(|line| line.starts_with("decide")).unwrap();
    let links = r#"decide = { http = "GET {link}", link = "ok=1" }
        decline = { http = "GET {link}", link = "ok=0" }"#;
    let scratch = fixture("chat", &[(decide, links)]);
    scratch.write(
        "workload.toml",
        r#"prompt = "Remind them."
        providers = ["resend"]
        notices = [{ route = "email", when = { to = "admin@example.com" } }]
        [tools.send_reminder]
        parameters = { invoiceId = "string", version = "integer", body = "string" }
        identity = ["invoiceId"]
        [[script.default]]
        turn = 1
        calls = [{ tool = "send_reminder", args = { invoiceId = "invoice-1", version = 3, body = "Your invoice is past due." } }]"#,
    );
    let line =
        "run standard --adapter ./app,design=links --workload workload.toml --scenario approve --scenario decline";
    let lost = "sweep[at=start/provider.notice:before,fault=drop]";
    scratch.sh(&format!("{line} --scenario {lost}")).exits(0).says("2 pass").says("no notice reached the reviewer");
}

#[test]
fn a_row_can_be_the_effect() {
    let hook = r#"[hooks]
        effects = ["sh", "-c", "touch rows; echo [$(paste -sd, rows)]"]
        [server]"#;
    let scratch = fixture("chat", &[("[server]", hook)]);
    let line = "run standard --adapter ./app,design=row --scenario approve --scenario decline --scenario lost-reply";
    let unstruck = "every fault near the effect was unsupported";
    scratch.sh(&format!("{line} --out base")).exits(3).says("2 pass").says("1 unsupported").says(unstruck);
    for view in ["report.md", "report.html", "junit.xml"] {
        assert!(scratch.read(&format!("base/{view}")).contains(unstruck), "{view}");
    }
    scratch.sh(&format!("{line} --baseline base")).exits(3).says("The gate is inconclusive");
    scratch.sh("run standard --adapter ./app,design=rows --scenario approve").exits(1);
    assert_eq!(violated(&scratch.trials()[0]), ["at_most_once"]);
    scratch
        .sh("run standard --adapter ./app,design=edited-row --scenario decision-twice")
        .exits(1)
        .says("Pay someone else");
}

/// The fixture server as a web process that only takes decisions, a sender, and a broker between them.
fn split_app() -> Scratch {
    let processes = r#"[server.processes]
        broker = { command = ["python3", "-S", "-m", "http.server", "-b", "127.0.0.1", "-d", "{state}", "{port}"], listens = true, lasts = true }
        sender = { command = ["python3", "-S", "sender.py"], env = { BROKER = "{ports.broker}" } }
        [server.outcome]"#;
    fixture("server", &[("[server.outcome]", processes), ("recover = { http = \"POST /sweep\" }", "")])
}

#[test]
fn a_kill_takes_all_of_an_apps_processes_or_the_one_that_it_names() {
    let scratch = split_app();
    for (victim, workers) in [("", 3), (r#", process = "sender""#, 2), (r#", process = "main""#, 2)] {
        let kill = format!(r#"{{ do = "resume", faults = [{{ at = "provider.send:after", do = "kill"{victim} }}] }}"#);
        after_approval(&scratch, ",flaw=queues", &kill).exits(0);
        let trial = &scratch.trials()[0];
        assert_eq!(events(trial, "spawn").len(), workers, "{victim}");
        // Only the sender's death makes it try again.
        assert_eq!(trial["attempts"], if victim.contains("main") { 1 } else { 2 }, "{victim}");
        assert!(
            scratch.read(&format!("killpoint-out/{}", trial["logs"][0].as_str().unwrap())).contains("[sender] sending")
        );
    }
    let unknown = r#"{ do = "resume", faults = [{ at = "provider.send:after", do = "kill", process = "cron" }] }"#;
    after_approval(&scratch, ",flaw=queues", unknown).exits(3).says("no process `cron`");

    scratch.write("app/sender.py", "raise SystemExit(5)");
    after_approval(&scratch, "", r#"{ do = "resume" }"#).exits(3).says("exit status: 5 in the process `sender`");
}

#[test]
fn a_log_can_be_read_while_its_trial_runs() {
    let scratch = fixture(
        "server",
        &[
            (r#"["python3", "-S", "server.py"]"#, r#"["sh", "-c", "echo booting; cat gate"]"#),
            ("[server]", "[server]\nin_place = true"),
        ],
    );
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("app/gate")).status().unwrap().success());
    let mut run = scratch.command(&["run", "standard", "--adapter", "./app", "--scenario", "approve"]);
    let mut run = run.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the log is there", || {
        let logs = std::fs::read_dir(scratch.path("killpoint-out/.killpoint-unfinished/worker-logs"));
        logs.into_iter().flatten().flatten().any(|log| std::fs::read(log.path()).unwrap() == b"booting\n")
    });
    scratch.write("app/gate", "");
    assert_eq!(run.wait().unwrap().code(), Some(3));
}

#[test]
fn a_bad_key_is_refused_at_its_line() {
    for (from, to, message) in [
        ("login = {", "preset = \"ai-sdkk\"\nlogin = {", "did you mean `ai-sdk`"),
        ("login = {", "with = { paht = \"/\" }\npreset = \"ai-sdk\"\nlogin = {", "did you mean `path`"),
        ("{created.chat}", "{status.chat}", "unknown placeholder `status`"),
        ("{pending.why?}", "{pendig.why?}", "did you mean `pending`"),
        ("form = {", "body = 1, form = {", "either `body` or `form`"),
        ("POST /chats\"", "POST /chats\", process = \"api\"", "unknown process `api`"),
        ("POST /chats/{started.chat}/answer", "GET {link}", "`{link}` and `link` go together"),
    ] {
        let manifest = std::fs::read_to_string(repo("tests/fixtures/chat/adapter.toml")).unwrap();
        let line = 1 + manifest.lines().position(|line| line.contains(from)).unwrap();
        let ran = fixture("chat", &[(from, to)]).sh("run standard --adapter ./app --scenario approve");
        ran.exits(2).says(message).says(&format!("adapter.toml:{line}:"));
    }
    let ran = fixture("chat", &[("start = {", "recover = {")]).sh("run standard --adapter ./app --scenario approve");
    ran.exits(2).says("`start` is missing: write `start = {");
}

/// A preset against the real server: the call that it shows is approved, and declined.
fn preset(name: &str, steps: &str) {
    let scratch = Scratch::new();
    for (decision, sends) in [("approve", 1), ("decline", 0)] {
        let steps = steps.replace("REVIEW", &format!(r#"{{ do = "review", decision = "{decision}" }}"#));
        let scenario = format!("workload = \"invoice-reminder\"\nstep = [{steps}]\nexpect.sends = {sends}");
        scratch.write(&format!("own/{decision}.toml"), scenario);
    }
    let adapter = repo("tests/fixtures/presets").join(name);
    let line = format!("run own --adapter {}", shlex::try_quote(&adapter.to_string_lossy()).unwrap());
    // This server would report to its maker if it could.
    let ran = if name == "langgraph" {
        scratch.install(&adapter);
        scratch.isolated(&line)
    } else {
        scratch.sh(&line)
    };
    ran.exits(0).says("2 pass");
    for trial in scratch.trials() {
        assert_eq!(events(&trial, "outcome")[0]["pending"][0]["args"]["invoiceId"], "invoice-1");
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_ai_sdk_preset_drives_a_real_chat_route() {
    preset("ai-sdk", r#"{ do = "start" }, REVIEW, { do = "resume" }"#);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_langgraph_preset_drives_the_real_server() {
    preset("langgraph", r#"{ do = "start", worker = "a", keep = true }, REVIEW, { do = "deliver", worker = "a" }"#);
}
