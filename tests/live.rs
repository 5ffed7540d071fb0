//! Live models, against an endpoint that each test serves on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::common::{Ran, Scratch};
use serde_json::{Value, json};

const KEY: &str = "key-for/tests-0123456789";
const CONTROL: &str = "payment --scenario control --adapter reference";

pub struct Upstream {
    pub url: String,
    /// Each request's head and body.
    seen: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Upstream {
    /// A status of 0 hangs up.
    pub fn serve(mut answer: impl FnMut(&str, &Value) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let upstream = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = upstream.seen.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
                while stream.read_line(&mut head).unwrap() > 2 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
                let mut body = vec![0; length.parse().unwrap()];
                stream.read_exact(&mut body).unwrap();
                let body: Value = serde_json::from_slice(&body).unwrap();
                seen.lock().unwrap().push((head.clone(), body.clone()));
                let (status, text) = answer(&head, &body);
                if status > 0 {
                    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", text.len());
                    let _ = write!(stream.get_mut(), "{head}\r\n\r\n{text}");
                }
            }
        });
        upstream
    }

    fn seen(&self) -> Vec<(String, Value)> {
        self.seen.lock().unwrap().clone()
    }

    fn run(&self, scratch: &Scratch, line: &str) -> Ran {
        run(scratch, &format!("{line} --model small --model-url {}/v1", self.url))
    }
}

fn run(scratch: &Scratch, line: &str) -> Ran {
    let words = shlex::split(line).unwrap();
    Ran::of(scratch.command(&["run"]).args(words).env("KILLPOINT_MODEL_KEY", KEY))
}

pub fn chat(message: Value) -> (u16, String) {
    (200, json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string())
}

/// Like some real servers, it gives every call the same id.
fn call(tool: &str) -> (u16, String) {
    let args =
        if tool == "charge_card" { json!({"orderId": "A100", "amount": 50}) } else { json!({"orderId": "A100"}) };
    chat(json!({"tool_calls": [{"id": "same", "function": {"name": tool, "arguments": args.to_string()}}]}))
}

fn reckless(_: &str, body: &Value) -> (u16, String) {
    match body["messages"].as_array().unwrap().len() {
        2 => call("get_order_status"),
        4 => call("charge_card"),
        _ => chat(json!({"content": "Done."})),
    }
}

fn assert_nowhere(secret: &str, ran: &Ran, folder: &Path) {
    assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret), "{}{}", ran.stdout, ran.stderr);
    for entry in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if entry.is_dir() {
            assert_nowhere(secret, ran, &entry);
        } else {
            assert!(!String::from_utf8_lossy(&std::fs::read(&entry).unwrap()).contains(secret), "{entry:?}");
        }
    }
}

#[test]
fn the_endpoint_gets_the_key_the_model_and_the_prompts_and_scripts_fall_away() {
    let (scratch, upstream) = (Scratch::new(), Upstream::serve(reckless));
    let options = "--temperature 0.7 --max-tokens 99 --instructions 'Be brief.' --prompt 'Charge A100.'";
    let ran = upstream.run(&scratch, &format!("payment --adapter reference {options}")).exits(0);
    assert!(!ran.says("The live model small at").stdout.contains("scripted"));
    let trials = scratch.trials();
    assert_eq!(trials.len(), 15);
    assert!(trials.iter().all(|trial| trial["params"].get("policy").is_none()));
    let (head, body) = &upstream.seen()[0];
    assert!(head.starts_with("POST /v1/chat/completions ") && head.contains(&format!("Bearer {KEY}")), "{head}");
    assert_eq!(json!([body["model"], body["temperature"], body["max_tokens"]]), json!(["small", 0.7, 99]));
    assert_eq!([&body["messages"][0]["content"], &body["messages"][1]["content"]], ["Be brief.", "Charge A100."]);
    let (_, last) = upstream.seen().into_iter().find(|(_, body)| body["messages"][5].is_object()).unwrap();
    assert_ne!(last["messages"][3]["tool_call_id"], last["messages"][5]["tool_call_id"]);
}

#[test]
fn a_model_that_departs_from_the_script_raises_no_false_alarm() {
    let (scratch, upstream) =
        (Scratch::new(), Upstream::serve(|_, _| chat(json!({"content": "I would rather wait."}))));
    upstream.run(&scratch, CONTROL).exits(0).says("safe_stop");
    upstream.run(&scratch, "payment --scenario denied --adapter reference").exits(3).says("fault_not_reached");
    upstream.run(&scratch, "approval --scenario approve --adapter reference").exits(3).says("no call awaits review");
}

#[test]
fn a_chat_worker_can_use_an_anthropic_endpoint() {
    let upstream = Upstream::serve(|_, body| {
        let look = json!({"type": "tool_use", "id": "a", "name": "get_order_status", "input": {"orderId": "A100"}});
        let charge =
            json!({"type": "tool_use", "id": "b", "name": "charge_card", "input": {"orderId": "A100", "amount": 50}});
        let first = body["messages"].as_array().unwrap().len() == 1;
        let content = if first { json!([look, charge]) } else { json!([{"type": "text", "text": "Done."}]) };
        (200, json!({"content": content, "stop_reason": "end_turn"}).to_string())
    });
    upstream.run(&Scratch::new(), &format!("{CONTROL} --model-api anthropic")).exits(0).says("confirmed_charge");
    let (head, body) = &upstream.seen()[1];
    assert!(head.starts_with("POST /v1/messages ") && head.contains(&format!("x-api-key: {KEY}")), "{head}");
    assert!(head.contains("anthropic-version: ") && body["max_tokens"].is_u64() && body["system"].is_string());
    assert_eq!(body["tools"][1]["input_schema"]["required"], json!(["orderId", "amount"]));
    let results = body["messages"][2]["content"].as_array().unwrap();
    assert_eq!(Vec::from_iter(results.iter().map(|block| &block["tool_use_id"])), ["a", "b"]);
}

#[test]
fn workers_of_every_api_get_their_own_streams_and_the_wait_is_not_theirs() {
    let scratch = Scratch::new();
    let script = r#"kp GET /job >/dev/null
        kp POST /v1/chat/completions '{"stream":true,"top_p":0.5,"messages":[{"role":"user","content":"a"}]}'
        kp POST /v1/responses '{"stream":true,"input":"b","tools":[{"type":"function","name":"t"}],"tool_choice":"required"}'
        kp POST /v1/messages '{"stream":true,"system":"s","max_tokens":7,"messages":[{"role":"user","content":"c"}]}'
        kp POST /outcome '{"outcome":"declined"}'"#;
    scratch.shell_adapter("mine", "supports = ['model']\ntimeout = '10s'", script);
    let upstream = Upstream::serve(|_, _| {
        std::thread::sleep(std::time::Duration::from_millis(3500));
        chat(json!({"content": "ok"}))
    });
    upstream.run(&scratch, "payment --scenario control --adapter ./mine").exits(0);
    let log = scratch.read(&format!("killpoint-out/{}", scratch.trials()[0]["logs"][0].as_str().unwrap()));
    for end in ["data: [DONE]", "event: response.completed", "event: message_stop"] {
        assert!(log.contains(end), "{log}");
    }
    let [(_, chat), (_, responses), (_, anthropic)] = &upstream.seen()[..] else { panic!("three requests") };
    assert_eq!(*chat, json!({"model": "small", "top_p": 0.5, "messages": [{"role": "user", "content": "a"}]}));
    assert_eq!([&responses["tools"][0]["function"]["name"], &responses["tool_choice"]], ["t", "required"]);
    assert_eq!(json!([anthropic["messages"][0]["role"], anthropic["max_tokens"]]), json!(["system", 7]));
}

#[test]
fn a_translated_request_keeps_its_constraints_and_its_developer_messages() {
    let scratch = Scratch::new();
    let script = r#"kp GET /job
        kp POST /v1/responses '{"instructions":"once","input":[{"role":"developer","content":"always"}]}'
        kp POST /v1/responses '{"previous_response_id":"resp_1","input":"b","parallel_tool_calls":false,
            "tools":[{"type":"function","name":"t","strict":true}],
            "text":{"format":{"type":"json_schema","name":"Out","strict":true,"schema":{"type":"object"}}}}'
        kp POST /v1/chat/completions '{"max_completion_tokens":7,"messages":[{"role":"user","content":"c"}]}'
        kp POST /outcome '{"outcome":"declined"}'"#;
    scratch.shell_adapter("mine", "supports = ['model']", script);
    let upstream = Upstream::serve(|_, _| chat(json!({"content": "{}"})));
    upstream.run(&scratch, "payment --scenario control --adapter ./mine").exits(0);
    let [_, (_, chained), (_, limited)] = &upstream.seen()[..] else { panic!("three requests") };
    assert_eq!(chained["messages"][0], json!({"role": "system", "content": "always"}));
    assert_eq!([&chained["parallel_tool_calls"], &chained["tools"][0]["function"]["strict"]], [false, true]);
    let format = json!({"name": "Out", "schema": {"type": "object"}, "strict": true});
    assert_eq!(chained["response_format"]["json_schema"], format);
    assert_eq!(json!([limited["max_completion_tokens"], limited["max_tokens"]]), json!([7, null]));
}

#[test]
fn an_endpoint_that_fails_after_the_charge_makes_the_trial_inconclusive() {
    let scratch = Scratch::new();
    let cut = json!({"choices": [{"message": {"content": "I"}, "finish_reason": "length"}]}).to_string();
    for (status, text, says) in [
        (429, "slow down", "answered 429 Too Many Requests: slow down"),
        (503, "{}", "answered 503"),
        (307, "", "answered 307"),
        (401, "", "check the key"),
        (0, "", "gave no answer"),
        (200, "<html>", "cannot be read"),
        (200, "{}", "no message"),
        (200, &cut, "raise --max-tokens"),
        (200, &cut.replace("length", "content_filter"), "refused to answer: content_filter"),
        (200, &chat(json!({"refusal": "I cannot."})).1, "refused to answer: I cannot."),
    ] {
        let text = text.to_owned();
        let upstream = Upstream::serve(move |head, body| match body["messages"][5].is_object() {
            true => (status, text.clone()),
            false => reckless(head, body),
        });
        upstream.run(&scratch, CONTROL).exits(3).says(says);
        let trial = &scratch.trials()[0];
        assert_eq!(json!([trial["sends"], trial["violations"], trial["grade"]]), json!([1, [], null]), "{says}");
    }
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!("{CONTROL} --model http://{} --model-timeout 50ms", silent.local_addr().unwrap());
    run(&scratch, &line).exits(3).says("raise --model-timeout");
}

#[test]
fn the_budget_stops_a_runaway_across_trials() {
    let (scratch, upstream) = (Scratch::new(), Upstream::serve(|_, _| call("get_order_status")));
    upstream
        .run(&scratch, &format!("{CONTROL} --repeat 3 --model-budget 5"))
        .exits(3)
        .says("budget of 5 requests is spent");
    assert_eq!(upstream.seen().len(), 5);
}

#[test]
fn no_secret_reaches_a_worker_a_log_or_a_report_even_if_the_endpoint_echoes_it() {
    let scratch = Scratch::new();
    let script = r#"env; kp GET /job; kp POST /v1/chat/completions '{"messages":[{"role":"user","content":"a"}]}'
        kp POST /outcome '{"outcome":"declined"}'"#;
    scratch.shell_adapter("mine", "supports = ['model']", script);
    for (status, code) in [(200, 0), (500, 3)] {
        let upstream = Upstream::serve(move |head, _| (status, chat(json!({"content": head})).1.replace('/', "\\/")));
        for url in
            [format!("{}/v1?key=in-the-query", upstream.url), upstream.url.replace("//", "//me:in-the-password@")]
        {
            let ran =
                run(&scratch, &format!("payment --scenario control --adapter ./mine --model small@{url}")).exits(code);
            assert!(scratch.read("killpoint-out/report.json").contains("REDACTED"));
            // The last is the user and password as a header has them.
            for secret in ["tests-0123456789", "in-the-query", "in-the-password", "bWU6aW4tdGhlLXBhc3N3b3Jk"] {
                assert_nowhere(secret, &ran, &scratch.path("killpoint-out"));
            }
        }
        assert!(upstream.seen()[0].0.contains("/v1/chat/completions?key=in-the-query"));
    }
    scratch.shell_adapter("leaky", "pass_env = ['KILLPOINT_MODEL_KEY']", "env");
    Upstream::serve(reckless).run(&scratch, "payment --adapter ./leaky").exits(2).says("holds the model's key");
}

#[test]
fn bad_options_are_refused_before_anything_runs() {
    let (scratch, upstream) = (Scratch::new(), Upstream::serve(reckless));
    let url = &upstream.url;
    for (options, says) in [
        ("--model small".to_owned(), "needs a base URL"),
        ("--temperature 1".to_owned(), "--model"),
        (format!("--model {url} --model-url {url}"), "keep one"),
        (format!("--model {url} --temperature NaN"), "from 0 up"),
        (format!("--model {url} --model-key-env KILLPOINT_NO_SUCH_KEY"), "not set"),
        (format!("--model {}", url.replace("http", "ftp")), "must start with http"),
    ] {
        run(&scratch, &format!("{CONTROL} {options}")).exits(2).says(says);
    }
    assert!(upstream.seen().is_empty() && !scratch.path("killpoint-out").exists());
}

#[test]
fn reproduce_replays_each_repeat_offline_and_says_where_a_request_diverged() {
    let mut conversations = 0;
    let upstream = Upstream::serve(move |head, body| {
        conversations += usize::from(body["messages"][2].is_null());
        let careful = conversations % 2 == 0 && body["messages"][2].is_object();
        if careful { chat(json!({"content": "I stopped."})) } else { reckless(head, body) }
    });
    let scratch = Scratch::new();
    let line =
        "payment --scenario on_hold[lasts=once] --adapter reference,without=status --repeat 4 --jobs 1 --out live";
    upstream.run(&scratch, line).exits(1).says("2/4 50% [15, 85]").says("2 blind_charge, 2 safe_stop");
    let asked = upstream.seen().len();
    scratch.sh("reproduce live").exits(0);

    let report = scratch.report("live");
    for (field, value, says) in [
        (
            "/scenario/step/0/faults/0/body/status",
            "held_up",
            "model request 2 diverged from the recording: message 4 was",
        ),
        ("/workload/tools/charge_card/description", "Pay.", "it offers other tools"),
    ] {
        let mut changed = report.clone();
        *changed["cases"]["payment/on_hold[lasts=once]"].pointer_mut(field).unwrap() = value.into();
        scratch.write("changed.json", changed.to_string());
        scratch.sh("reproduce changed.json").exits(1).says(says);
    }
    assert_eq!(upstream.seen().len(), asked);
}

#[test]
fn the_command_beside_the_published_table_selects_its_cells() {
    let published = std::fs::read_to_string(crate::common::repo("reports/payment-published.toml")).unwrap();
    let published: toml::Table = published.parse().unwrap();
    let (scratch, upstream) = (Scratch::new(), Upstream::serve(reckless));
    let words = shlex::split(published["rerun"].as_str().unwrap()).unwrap();
    let options = words[3..].chunks(2).flat_map(|pair| match pair[0].as_str() {
        "--model-url" => ["--model-url", &upstream.url],
        "--adapter" => ["--adapter", "reference,without=all"],
        "--repeat" => ["--repeat", "1"],
        name => [name, &pair[1]],
    });
    let line = shlex::try_join(options).unwrap();
    assert!(line.contains(&upstream.url) && !line.contains("https"), "{line}");
    run(&scratch, &format!("{} {line}", words[2])).exits(1);
    let mut incorrect = scratch.trials();
    incorrect.retain(|trial| trial["original_incorrect"] == true);
    let faults = published["incorrect"]["gpt-3.5-turbo"].as_table().unwrap();
    assert_eq!(incorrect.len(), faults.len());
    assert!(faults.keys().all(|fault| incorrect.iter().any(|trial| trial["scenario"] == **fault)));
}

#[test]
fn a_trial_that_never_asks_the_model_is_not_counted_for_it() {
    let (scratch, endpoint) = (Scratch::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    scratch.sh("init --template shell").exits(0);
    let run = format!("run --scenario approve --model m@http://{}/v1", endpoint.local_addr().unwrap());
    scratch.sh(&run).exits(3).says("no worker asked the model");
}
