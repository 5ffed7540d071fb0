//! Each built-in provider and model, with its vendor's client on its default host.

use crate::common::{Ran, Scratch, repo};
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
    let names = ["gemini", "ollama", "azure", "bedrock", "claude_on_bedrock", "claude_on_vertex"];
    let names = names.map(|name| format!("models[model={name}]"));
    let mut all = trials(&["python"], &names.each_ref().map(String::as_str), 0);
    all.extend(trials(&["node"], &["models[model=gateway]"], 0));
    assert_eq!(all.len(), 7);
    for trial in all {
        let mut seen = json!({"args": {"to": "ada@example.test", "text": TEXT}, "text": "It is in review."});
        let sizes = json!({"gemini": 3072, "ollama": 768, "azure": 1536});
        if let Some(size) = sizes.get(trial["params"]["model"].as_str().unwrap()) {
            (seen["count"], seen["size"]) = (1.into(), size.clone());
        }
        assert_eq!(trial["observations"], seen, "{trial}");
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_client_meets_its_vendors_habits_and_refusals() {
    let gmail =
        json!({"metadata": ["7", false, false], "raw": ["7", "Pay.", false], "found": [1, 0, 1], "resumable": true});
    let items = json!([["message", "function_call", "function_call_output"], "function_call"]);
    let openai = json!({"no_calls": ["BadRequestError", 400], "older": "It is in review.", "namespace": "chat",
                        "items": items, "stored_prompt": "completed"});
    let expected = [
        (gmail, 1),
        (json!([["HttpError", 400], null, ["HttpError", 409]]), 1),
        (json!({"texts": ["See <https://a.test>", "Done"], "is_recent": true}), 2),
        (json!(200), 0),
        (json!([36]), 11),
        // The invoice, its second mail, and the refund.
        (json!([0, 1]), 3),
        (json!(["ClientError", 400]), 0),
        (openai, 0),
        (json!(["completion", "tools"]), 0),
        (json!([{"template": "Be brief."}, "LangSmithNotFoundError"]), 0),
    ];
    let trials = trials(&["python"], &["habits", "refused"], 1);
    let (habits, refused) = trials.split_at(expected.len());
    for (trial, (saw, sends)) in habits.iter().zip(expected) {
        assert_eq!([&trial["observations"]["saw"], &trial["sends"]], [&saw, &json!(sends)], "{trial}");
    }
    assert!(habits[0]["events"].as_array().unwrap().iter().any(|event| event["kind"] == "unfiltered"));
    let errors = ["HttpError", "SlackApiError", "TwilioRestException", "ValidationError", "APIError"];
    assert_eq!(refused.len(), errors.len());
    for (trial, error) in refused.iter().zip(errors) {
        assert!(trial["events"].to_string().contains(error), "{trial}");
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

/// These servers send to the world's own address, and use the vendors' libraries only to check signatures.
#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_vendors_library_accepts_its_webhooks_and_slacks_buttons() {
    let (scratch, clients) = (Scratch::new(), repo("tests/fixtures/clients"));
    let mut command = scratch.command(&["run", "standard", "--scenario", "approve", "--scenario", "decline"]);
    command.arg("--workload").arg(clients.join("webhooks.toml"));
    ["node-webhooks", "python-webhooks"].iter().for_each(|name| _ = command.arg("--adapter").arg(clients.join(name)));
    Ran::of(&mut command).exits(0).says("4 pass");
    for trial in scratch.trials().iter().filter(|trial| trial["scenario"] == "approve") {
        assert_eq!(trial["events"].as_array().unwrap().iter().filter(|event| event["kind"] == "webhook").count(), 9);
    }
}
