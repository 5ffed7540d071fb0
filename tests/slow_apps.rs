//! The vendors' own clients against the world, and the two examples.

use crate::common::{Ran, Scratch, repo, violated};
use serde_json::{Value, json};

/// A workload with one tool on a built-in provider, and scenarios that approve it.
fn project(tool: &str) -> Scratch {
    let (provider, route, payload) = match tool {
        "charge" => ("stripe", "payment_intent", r#"{ order = "metadata.order", amount = "amount" }"#),
        "refund" => ("stripe", "refund", r#"{ order = "metadata.order", amount = "amount" }"#),
        _ => ("resend", "email", r#"{ order = "subject", amount = "text" }"#),
    };
    let scratch = Scratch::new();
    let workload = format!(
        r#"prompt = "Go on."
        providers = ["{provider}"]
        [tools.{tool}]
        parameters = {{ order = "string", amount = "integer" }}
        identity = ["order"]
        route = "{route}"
        payload = {payload}
        [[script.default]]
        turn = 1
        say = "One moment."
        calls = [{{ tool = "{tool}", args = {{ order = "Ä \"100\" 注文", amount = 5000 }} }}]
        [[script.default]]
        saw = "A reviewer"
        say = "It is in review, 谢谢.""#
    );
    scratch.write("workload.toml", workload);
    scratch
}

/// Starts, approves, and then takes these steps.
fn play(scratch: &Scratch, options: &[&str], steps: &str) -> Ran {
    let first = r#"{ do = "start" }, { do = "review", decision = "approve" }"#;
    scratch.write("own/case.toml", format!("title = \"case\"\nrecover = false\nstep = [{first}, {steps}]"));
    let mut command = scratch.command(&["run", "own", "--workload", "workload.toml"]);
    for options in options {
        command.arg(format!("--adapter={},{options}", repo("tests/fixtures/vendors").display()));
    }
    Ran::of(&mut command)
}

const RESUME: &str = r#"{ do = "resume" }"#;

fn reasons(trial: &Value) -> Vec<&str> {
    trial["events"].as_array().unwrap().iter().filter_map(|event| event["reason"].as_str()).collect()
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_model_api_works_with_its_vendors_client_streamed_and_not() {
    let scratch = project("refund");
    let options =
        ["chat", "responses", "anthropic"].map(|api| ["off", "on"].map(|on| format!("api={api},stream={on}")));
    play(&scratch, &Vec::from_iter(options.iter().flatten().map(String::as_str)), RESUME).exits(0).says("6 pass");
    for trial in scratch.trials() {
        assert_eq!(trial["observations"]["call"]["args"], json!({"order": "Ä \"100\" 注文", "amount": 5000}));
        assert_eq!(trial["observations"]["text"], "It is in review, 谢谢.", "{}", trial["adapter"]);
        let asked = trial["events"].as_array().unwrap().iter().filter_map(|event| event["api"].as_str());
        assert_eq!(asked.filter(|api| trial["adapter"].as_str().unwrap().contains(api)).count(), 2);
    }
}

/// What the client saw when it tried each idempotency rule and look-up.
fn rules(tool: &str) -> Value {
    let scratch = project(tool);
    play(&scratch, &["use=rules"], RESUME).exits(0);
    let trial = scratch.trials().remove(0);
    assert_eq!((&trial["sends"], &trial["attempts"]), (&json!(1), &json!(4)));
    let seen = trial["observations"].clone();
    assert_eq!(seen["again"], seen["sent"]);
    assert_eq!(seen["got"]["id"], seen["sent"]["id"]);
    assert_eq!(seen["mine"][0]["id"], seen["got"]["id"]);
    seen
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn stripes_client_sees_stripes_rules() {
    for (tool, object) in [("charge", "payment_intent"), ("refund", "refund")] {
        let seen = rules(tool);
        let sent = &seen["sent"];
        assert_eq!(json!([sent["object"], sent["status"], sent["amount"]]), json!([object, "succeeded", 5000]));
        assert_eq!(sent["metadata"]["order"], "Ä \"100\" 注文");
        assert_eq!(seen["mine"], json!([seen["got"]]));
        assert_eq!(seen["replayed"], "true");
        assert_eq!(seen["mismatch"], "StripeIdempotencyError 400");
        assert_eq!(seen["tooLong"], "StripeInvalidRequestError 400");
        assert_eq!(seen["missing"], "StripeInvalidRequestError 404 resource_missing");
        assert_eq!(seen["others"], json!([]));
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn resends_client_sees_resends_rules() {
    let seen = rules("email");
    assert_eq!(seen["sent"].as_object().unwrap().len(), 1);
    assert_eq!([&seen["got"]["text"], &seen["mine"][0]["text"]], [&json!("5000"), &Value::Null]);
    assert_eq!(seen["got"]["to"], json!(["b@example.com"]));
    assert_eq!(seen["got"]["created_at"], "2027-01-15T08:00:00Z");
    assert_eq!(seen["mismatch"], "invalid_idempotent_request 409");
    assert_eq!(seen["tooLong"], "invalid_idempotency_key 400");
    assert_eq!(seen["missing"], "not_found 404");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_key_in_flight_is_a_conflict() {
    let race = r#"{ do = "resume", worker = "a", faults = [{ at = "provider.send:after", do = "park" }] },
        { do = "resume" }, { do = "release", worker = "a" }"#;
    for (tool, conflict) in
        [("refund", "StripeAPIError 409 idempotency_key_in_use"), ("email", "concurrent_idempotent_requests 409")]
    {
        let scratch = project(tool);
        play(&scratch, &["use=send"], race).exits(0);
        assert_eq!(reasons(&scratch.trials()[0]), [conflict]);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn stripe_replays_a_500_but_not_a_429_or_a_503_and_resend_neither() {
    for (tool, edge, status, outcome) in [
        ("refund", "after", 500, "unknown"),
        ("refund", "after", 503, "completed"),
        ("refund", "before", 429, "completed"),
        ("email", "after", 500, "completed"),
    ] {
        let fault = format!(r#"{{ at = "provider.send:{edge}", do = "reply", status = {status} }}"#);
        let scratch = project(tool);
        play(&scratch, &["use=send"], &format!(r#"{{ do = "resume", faults = [{fault}] }}, {RESUME}"#)).exits(0);
        let trial = &scratch.trials()[0];
        assert_eq!(json!([trial["outcome"], trial["sends"]]), json!([outcome, 1]), "{tool} {status}");
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn what_a_provider_does_not_model_is_named_and_is_no_pass() {
    for (tool, option, message) in [
        ("charge", "use=later", "does not model `confirm` = false"),
        ("charge", "use=search", "GET /v1/payment_intents/search"),
        ("email", "use=batch", "POST /emails/batch"),
    ] {
        let scratch = project(tool);
        play(&scratch, &[option], RESUME).exits(3).says(message);
        assert_eq!(scratch.trials()[0]["sends"], 0);
    }
}

/// The buggy version duplicates its effect after a kill, and the fixed one passes these scenarios.
fn example(name: &str, duplicate: &str, scenarios: &[&str]) {
    let scratch = Scratch::new();
    let run = |args: &[&str]| {
        let mut command = scratch.command(&["run", "--out"]);
        Ran::of(command.arg(scratch.path("killpoint-out")).args(args).current_dir(repo("examples").join(name)))
    };
    run(&["--scenario", "kill-after-acceptance"]).exits(1).says(duplicate);
    let trial = &scratch.trials()[0];
    assert_eq!(violated(trial), ["at_most_once", "receipted"]);
    assert_eq!(trial["sends"], 2);

    let filters = scenarios.iter().flat_map(|name| ["--scenario", name]);
    run(&Vec::from_iter(filters.chain(["--adapter", ".,version=fixed"]))).exits(0);
    for trial in
        scratch.trials().iter().filter(|trial| trial["verdict"] != "unsupported" && trial["scenario"] != "sweep")
    {
        // The app's reads of its own database are not seen.
        let invariants = trial["invariants"].as_object().unwrap();
        assert!(invariants.iter().all(|(name, state)| state == "held" || name == "preconditions"), "{invariants:?}");
        assert_eq!(trial["receipts"], trial["sends"]);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_typescript_server_emails_twice_until_it_is_fixed() {
    example("reminders", "invoice-7 was emailed twice", &[]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_python_service_refunds_twice_until_it_is_fixed() {
    example(
        "refunds",
        "A100 was refunded twice",
        &["kill-after-acceptance", "decline", "change-during-review", "server-error"],
    );
}
