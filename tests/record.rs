//! `killpoint record`, and what a run says of a plain case that breaks.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::common::{Ran, Scratch, eventually, repo, tool, violated};
use crate::live::{Upstream, chat};

const KEY: &str = "user-key-456";
const FILES: [&str; 3] = ["adapter.toml", "killpoint/workload.toml", "killpoint.toml"];

const SAYS_DECLINED: &str = "[server.outcome]\nfield = 'type'\nwords = { approval = 'paused', text = 'declined' }";

/// A running `killpoint record`.
struct Recorder {
    child: Child,
    url: String,
    said: Scratch,
}

fn apps() -> Scratch {
    let scratch = Scratch::new();
    for name in ["base.py", "stream.py", "billing.py", "desk.py", "desk.html", "shop.py", "asker.py", "refunder.py"] {
        scratch.write(name, std::fs::read(repo("tests/fixtures/recorded").join(name)).unwrap());
    }
    scratch
}

impl Recorder {
    fn start(scratch: &Scratch, flags: &[&str], app: &str) -> Self {
        let (python, said) = (tool("python").join("python3"), Scratch::new());
        let mut command = scratch.command(&[&["record"], flags, &["--", python.to_str().unwrap(), app]].concat());
        let log = File::create(said.path("log")).unwrap();
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut recorder = Self { child, url: String::new(), said };
        let said = recorder.until("Use it there");
        recorder.url = said.split_once("is at ").unwrap().1.split_once(". ").unwrap().0.to_owned();
        recorder
    }

    fn until(&mut self, text: &str) -> String {
        eventually(text, || self.said.read("log").contains(text) || self.child.try_wait().unwrap().is_some());
        let said = self.said.read("log");
        assert!(said.contains(text), "no `{text}` in:\n{said}");
        said
    }

    /// The events of the reply.
    fn post(&self, path: &str, body: &Value) -> Vec<Value> {
        let (url, key) = (format!("{}{path}", self.url), format!("Authorization: Bearer {KEY}"));
        let ran = Ran::of(Command::new("curl").args(["-fsS", "-H", &key, "-d", &body.to_string(), &url])).exits(0);
        ran.stdout.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }

    fn json(&self, path: &str, body: &Value) -> Value {
        let url = format!("{}{path}", self.url);
        serde_json::from_str(
            &Ran::of(Command::new("curl").args(["-fsS", "-d", &body.to_string(), &url])).exits(0).stdout,
        )
        .unwrap()
    }

    fn curl(&self, method: &str, path: &str) -> String {
        Ran::of(Command::new("curl").args(["-sS", "-X", method, &format!("{}{path}", self.url)])).exits(0).stdout
    }

    fn chat_and_decide(&self, approved: bool) {
        let events = self.post("/chat", &json!({"text": "Please refund my order."}));
        let path = format!("/chat/{}/answer", events[0]["chat"].as_str().unwrap());
        self.post(&path, &json!({"nonce": events[1]["nonce"], "approved": approved}));
    }

    fn finish(mut self) -> Ran {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        Ran { code: self.child.wait().unwrap().code(), stdout: self.said.read("log"), stderr: String::new() }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn run(scratch: &Scratch, line: &str) -> Ran {
    let words = Vec::from_iter(line.split(' '));
    Ran::of(
        scratch.command(&words).env("KILLPOINT_SECRET_AUTHORIZATION", KEY).env("KILLPOINT_SECRET_DB_PASSWORD", "pw"),
    )
}

#[test]
fn a_stream_with_no_status_route_is_recorded_and_its_duplicate_found() {
    let scratch = apps();
    let mut recorder = Recorder::start(
        &scratch,
        &[
            "--tool",
            "refund",
            "--args",
            r#"{"order": "A-100", "dollars": 19.99}"#,
            "--env",
            "DB=db://me:db-password@db.test",
        ],
        "stream.py",
    );
    // This stream never ends, so its first event comes only through a proxy that passes it on at once.
    let mut ticks = Command::new("curl").args(["-sN", &recorder.url]).stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(ticks.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap().contains("tick"));
    recorder.chat_and_decide(true);
    recorder.until("no decline was seen");
    recorder.chat_and_decide(false);
    recorder
        .finish()
        .exits(0)
        .says("The project works")
        .says("set KILLPOINT_SECRET_AUTHORIZATION and KILLPOINT_SECRET_DB_PASSWORD");
    ticks.wait().unwrap();

    let written = FILES.map(|file| scratch.read(file)).concat();
    let kept = scratch.read("killpoint/recording.json");
    assert!(
        [KEY, "vendor-key", "db-password"].iter().all(|secret| !(written.clone() + &kept).contains(secret)),
        "{written}{kept}"
    );
    assert!(!scratch.path("next").exists() && !scratch.path("__pycache__").exists(), "the app ran in its own folder");
    scratch.sh("run").exits(2).says("set the variable KILLPOINT_SECRET_AUTHORIZATION");
    let ran = run(&scratch, "run --scenario decline --scenario lost-reply").exits(1).says("A-100 was sent twice");
    ran.says("Killpoint cannot see this of your app").says("add a second job under [jobs]");
    assert!(written.contains(r#"currency = { is = "usd" }"#), "{written}");
    assert_eq!(scratch.trials()[0]["verdict"], "pass");
    scratch.sh("record -- true").exits(2).says("exists already: adapter.toml");
    assert_eq!(FILES.map(|file| scratch.read(file)).concat(), written);

    for (file, from, to, link, code) in [
        (FILES[0], "stream.py", "gone.py", "start", 3),
        (FILES[1], "turn = 1", "turn = 2", "model", 3),
        (FILES[0], r#"type = "approval""#, r#"type = "other""#, "pause", 3),
        (FILES[0], "{started.chat}", "{job}", "decision", 1),
        (FILES[1], "times = 100", "times = 10", "send", 1),
        (FILES[0], "[server.outcome]", SAYS_DECLINED, "outcome", 1),
    ] {
        let right = scratch.read(file);
        assert!(right.contains(from), "no `{from}` in:\n{right}");
        scratch.write(file, right.replace(from, to));
        let ran =
            run(&scratch, "run --scenario approve --scenario lost-request").exits(code).says(&format!("[{link}]"));
        assert_eq!(ran.stderr.contains("plain case works: 1 other trial"), code == 3, "{}", ran.stderr);
        scratch.write(file, right);
    }
    // Neither a shard that lacks the plain case nor a run that leaves it out passes for that.
    scratch.write(FILES[0], scratch.read(FILES[0]).replace("stream.py", "gone.py"));
    run(&scratch, "run --scenario approve --scenario decline --shard 2/2").exits(3).says("[start]");
    let ran = run(&scratch, "run --scenario decline --scenario lost-reply --scenario refusal").exits(3);
    ran.says("[start]").says("plain case works: 2 other trials");
}

#[test]
fn three_processes_with_a_call_in_text_and_no_decline_are_recorded_and_the_duplicate_found() {
    let (scratch, python) = (apps(), tool("python").join("python3"));
    // Below the ports that the kernel and Killpoint hand out.
    let port = (10_000..20_000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    let flags = format!(
        r#"--service "broker={python:?} billing.py broker" --process "worker={python:?} billing.py worker"
           --setup 'touch migrated' --env BROKER=http://127.0.0.1:{{ports.broker}} --env API_PORT={port}
           --tool invoice --args '{{"trip": "To Oslo", "dollars": 19.99}}' --call-as '{{"next": "confirm", "args": {{args}}}}'
           --say 'sensible?={{"sensible": true}}' --say '{{"next": "question"}}'
           --reply '/customer={{"email": "ada@example.test"}}'"#
    );
    let flags = shlex::split(&flags).unwrap();
    let recorder = Recorder::start(&scratch, &Vec::from_iter(flags.iter().map(String::as_str)), "billing.py");
    for (path, word) in [("/prompt?text=Bill+my+trip.", "confirm"), ("/confirm", "question")] {
        recorder.curl("POST", path);
        eventually(word, || recorder.curl("GET", "/log").contains(word));
        recorder.curl("GET", "/log");
    }
    recorder.finish().exits(0).says("no way to decline").says("The project works");
    assert!(scratch.read(FILES[0]).contains(&format!("port = {port}")) && !scratch.path("migrated").exists());
    assert!(scratch.read(FILES[1]).contains(r#"to = { is = "ada@example.test" }"#));

    // A recording need not have seen how `status` fails while the worker starts.
    let manifest = scratch.read(FILES[0]);
    assert!(manifest.contains(", temporary = [404]"), "{manifest}");
    scratch.write(FILES[0], manifest.replace(", temporary = [404]", ""));
    scratch.sh("run --scenario decline --scenario kill-after-acceptance").exits(1);
    let trials = scratch.trials();
    assert_eq!((&trials[0]["verdict"], violated(&trials[1])), (&json!("unsupported"), vec!["at_most_once"]));
}

#[test]
fn a_run_that_ends_in_an_error_is_refused_and_learnt_again_with_every_effect() {
    let scratch = apps();
    let flags = ["--args", r#"{"order": "A-100", "cents": 1999}"#, "--env", "BUG"];
    let recorder = Recorder::start(&scratch, &flags, "shop.py");
    for (ok, word) in [(true, "error"), (false, "declined")] {
        let job = recorder.json("/jobs", &json!({"text": "Refund my order."}));
        let path = format!("/jobs/{}", job["id"].as_str().unwrap());
        recorder.curl("GET", &path);
        recorder.json(&format!("{path}/review"), &json!({"ok": ok}));
        eventually(word, || recorder.curl("GET", &path).contains(word));
    }
    let refused = recorder.finish().exits(3).says("no project was written");
    assert!(refused.stdout.split_once("ended in an error").unwrap().1.contains("KeyError: 'session'"));
    assert!(!scratch.path(FILES[0]).exists() && !scratch.read("killpoint/recording.json").contains("bank-password"));

    scratch.write("killpoint/answers.toml", "[[reply]]\npath = '/login'\njson = '{\"session\": \"s-1\"}'");
    scratch.sh("record --again").exits(0).says("The project works").says("about `later.post_ask`");
    let [manifest, workload] = [0, 1].map(|at| json!(scratch.read(FILES[at]).parse::<toml::Table>().unwrap()));
    let (words, tool) = (&manifest["server"]["outcome"]["words"], &workload["tools"]["refund"]);
    assert_eq!([&words["settled"], &words["bounced"], &words["error"]], ["completed", "failed", "failed"]);
    assert_eq!(
        (&tool["route"], &tool["fields"]),
        (&json!("post_pay"), &json!({"fee": {"is": 3}, "trace": {"free": true}}))
    );
    assert_eq!(tool["then"]["post_send"]["fields"]["text"], json!({"is": "On {*} we refunded {order}."}));
    assert!(tool["then"]["post_ask"]["later"] == true && workload["routes"]["post_login"]["effect"].is_null());
    for (bug, invariant) in [("never_mails", "approved_only"), ("other_order", "approved_only")] {
        Ran::of(scratch.command(&["run", "--scenario", "approve", "--fresh"]).env("BUG", bug)).exits(1);
        assert!(violated(&scratch.trials()[0]).contains(&invariant), "{bug}");
    }
}

#[test]
fn a_job_that_waits_for_a_webhook_is_learnt_to_its_end() {
    let scratch = apps();
    scratch.sh("record --webhook strip=/hook -- true").exits(2).says("stripe");
    let recorder = Recorder::start(&scratch, &["--env", "STRIPE={url}"], "refunder.py");
    for ok in [true, false] {
        let path = format!("/jobs/{}", recorder.json("/jobs", &json!({"text": "Refund me."}))["id"].as_str().unwrap());
        recorder.curl("GET", &path);
        recorder.json(&format!("{path}/review"), &json!({"ok": ok}));
        recorder.curl("GET", &path);
    }
    recorder.finish().exits(0).says("The project works");
    let [manifest, workload] = [0, 1].map(|at| json!(scratch.read(FILES[at]).parse::<toml::Table>().unwrap()));
    let (endpoint, words) = (&manifest["server"]["webhooks"]["stripe"], &manifest["server"]["outcome"]["words"]);
    let takes = |event: &str| endpoint["events"].as_array().unwrap().contains(&json!(event));
    assert!(endpoint["path"] == "/api/webhooks/stripe" && takes("refund.created") && !takes("charge.refunded"));
    assert_eq!([&words["at_bank"], &words["refunded"]], ["running", "completed"]);
    assert_eq!(workload["tools"]["refund"]["then"]["post_send"]["payload"], json!({"charge": "about"}));
    assert_eq!(workload["tools"]["refund"]["fields"]["payment_intent"], json!({"is": "pi_7"}));
}

#[test]
fn a_script_that_asks_twice_on_stdin_is_recorded_and_its_bugs_found() {
    let (scratch, python) = (apps(), tool("python").join("python3"));
    let record = |flags: &[&str]| {
        scratch.write("typed", "On tea\na\nc\nOn tea\nr\nOn tea\na\nx\n");
        Ran::of(scratch.command(&[&["record"], flags].concat()).stdin(File::open(scratch.path("typed")).unwrap()))
    };
    let app = ["--terminal", "--", python.to_str().unwrap(), "asker.py"];
    record(&[&["--reply", "/nowhere={}"], &app[..]].concat()).exits(2).says("--reply /nowhere was ignored");
    record(&["--again"]).exits(0).says("The project works");
    assert!(scratch.read(FILES[0]).contains(r#"{ at = "Publish now? (c/x)", approve = "c", decline = "x" }"#));
    scratch
        .sh("run --scenario decline --scenario double-click --scenario kill-after-acceptance --scenario lost-reply")
        .exits(1);
    let trials = scratch.trials();
    assert_eq!([&trials[0]["verdict"], &trials[1]["verdict"]], ["pass", "unsupported"]);
    assert!(violated(&trials[2]).contains(&"at_most_once") && violated(&trials[3]).contains(&"honest_outcome"));
    // The script dies of this before it asks, so its user has approved nothing and starts it again.
    scratch.sh("run --scenario sweep[at=resume2/model:before,fault=error]").exits(0).says("1 pass");
}

#[test]
fn an_effect_that_is_a_row_needs_no_hook() {
    let (scratch, python) = (apps(), tool("python").join("python3"));
    scratch.write("typed", "On tea\na\nc\nOn tea\na\nx\n");
    let mut record = scratch.command(&["record", "--terminal", "--", python.to_str().unwrap(), "asker.py", "locally"]);
    Ran::of(record.stdin(File::open(scratch.path("typed")).unwrap()))
        .exits(0)
        .says("a row of posts")
        .says("The project works");
    scratch.write("asker.py", scratch.read("asker.py").replace("[draft]", "[draft.upper()]"));
    scratch.sh("run --scenario approve --fresh").exits(1);
    assert!(violated(&scratch.trials()[0]).contains(&"approved_only"));
}

#[test]
fn a_live_model_s_call_becomes_the_script() {
    let args = json!({"order": "B-200", "dollars": 12.5}).to_string();
    let call = json!({"tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": args}}]});
    let (scratch, upstream) = (apps(), Upstream::serve(move |_, _| chat(call.clone())));
    let model = format!("m@{}/v1", upstream.url);
    let recorder = Recorder::start(&scratch, &["--tool", "refund", "--model", &model], "stream.py");
    [true, false].into_iter().for_each(|approved| recorder.chat_and_decide(approved));
    recorder.finish().exits(0).says("The project works");
    assert!(scratch.read(FILES[1]).contains(r#"args = { order = "B-200", dollars = 12.5 }"#));
}

#[test]
fn a_recording_that_lacks_something_says_what_and_writes_nothing() {
    let scratch = apps();
    let recorder = Recorder::start(&scratch, &[], "stream.py");
    recorder.post("/chat", &json!({"text": "Hello there."}));
    recorder.finish().exits(3).says("2. refund(order, dollars)").says("--tool and one of `find` and `refund`");
    scratch.sh("record -- false").exits(2).says("the app ended by itself");
    scratch.sh("record --setup false -- sleep 60").exits(2).says("--setup failed");
    scratch.sh("record --service db=false -- sleep 60").exits(2).says("the process `db` ended by itself");
    assert!(FILES.iter().all(|file| !scratch.path(file).exists()));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_page_in_a_browser_is_recorded_and_its_duplicate_found() {
    let (scratch, mut browser) = (apps(), Browser::start());
    let mut recorder = Recorder::start(&scratch, &[], "desk.py");
    browser.call("Page.navigate", json!({"url": recorder.url}));
    browser.until("typeof at === 'function' && document.readyState === 'complete'");
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", real.local_addr().unwrap());
    browser.eval(&format!("void fetch('{origin}/pay', {{method: 'POST'}}).catch(() => 0)"));
    recorder.until(&format!("refused the page's own request to {origin}"));
    real.set_nonblocking(true).unwrap();
    assert!(real.accept().is_err(), "the page reached a server outside the sandbox");
    browser.eval("at('question').value = 'Where is my parcel?'");
    for (button, state) in
        [("login", "ada"), ("ask", "review"), ("approve", "delivered"), ("ask", "review"), ("reject", "rejected")]
    {
        browser.eval(&format!("at('{button}').click()"));
        browser.until(&format!("at('state').textContent === '{state}'"));
    }
    recorder.finish().exits(0).says("status  GET /api/tickets/{started.ticketId}").says("The project works");
    scratch.sh("run --scenario decline --scenario kill-after-acceptance").exits(1);
    let trials = scratch.trials();
    assert_eq!(Vec::from_iter(trials.iter().map(violated)), [vec![], vec!["at_most_once"]]);
    assert_eq!(trials[0]["outcome"], "declined");
}
