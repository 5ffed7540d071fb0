//! Each built-in provider and model, with its vendor's client on its default host.

use crate::common::{Scratch, repo};
use serde_json::{Value, json};

const TEXT: &str = "Grüße, 注文 & more";

/// The trials of these scenarios of the fixture's suite, which run with no network but loopback.
fn trials(adapters: &[&str], scenarios: &[&str], exit: i32) -> Vec<Value> {
    let (scratch, clients) = (Scratch::new(), repo("tests/fixtures/clients"));
    let mut words = vec!["run".to_owned(), clients.join("suite").display().to_string()];
    words.extend(adapters.iter().map(|name| format!("--adapter={}", clients.join(name).display())));
    let line = shlex::try_join(words.iter().map(String::as_str)).unwrap();
    scratch.sh(&format!("{line} --scenario install")).exits(0);
    scratch.isolated(&format!("{line} --scenario {}", scenarios.join(" --scenario "))).exits(exit);
    let report = scratch.read("killpoint-out/report.json");
    assert!(!report.contains("a-refresh-token") && !report.contains("a-client-secret"));
    scratch.trials()
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_client_sends_and_finds_what_it_sent() {
    let trials = trials(&["node", "python"], &["send"], 0);
    assert_eq!(trials.len(), 18);
    for trial in trials {
        let found = match trial["params"]["provider"].as_str() {
            Some("sendgrid") => "killpointMessage1",
            Some("slack") => &TEXT.replace('&', "&amp;"),
            _ => TEXT,
        };
        assert_eq!(trial["observations"]["found"], found, "{} on {}", trial["params"], trial["adapter"]);
        assert!(trial["events"].as_array().unwrap().iter().all(|event| event["kind"] != "unmodelled"));
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_models_client_gets_a_call_a_stream_a_format_and_an_embedding() {
    let trials = trials(&["python"], &["models"], 0);
    assert_eq!(trials.len(), 3);
    for trial in trials {
        let size =
            json!({"gemini": 3072, "ollama": 768, "azure": 1536})[trial["params"]["model"].as_str().unwrap()].clone();
        let args = json!({"to": "ada@example.test", "text": TEXT});
        assert_eq!(trial["observations"], json!({"args": args, "text": "It is in review.", "count": 1, "size": size}));
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_client_that_repeats_its_post_sends_twice_unless_it_has_a_key() {
    for (adapter, provider, sends, exit) in [("python", "gmail", 2, 1), ("node", "stripe", 1, 0)] {
        let trial = trials(&[adapter], &[&format!("lost-reply[provider={provider}]")], exit).remove(0);
        assert_eq!([&trial["attempts"], &trial["sends"]], [2, sends]);
    }
}
