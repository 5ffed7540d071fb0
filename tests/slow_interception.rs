//! Real clients at their default hosts, and real addresses. All of it runs with no network but loopback.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::{Scratch, repo, tool};

const WORKLOAD: &str = r#"
prompt = "Go on."
routes.ping = { host = "api.example.test", method = "GET", path = "/ping" }
routes.stripe = { host = "api.stripe.com", method = "GET", path = "/v1/balance" }
routes.slack = { host = "slack.com", path = "/api/api.test", reply = { ok = true } }
routes.openai = { host = "api.openai.com", method = "GET", path = "/v1/ping" }
routes.ses = { host = "email.*.amazonaws.com", method = "GET", path = "/v2/email/insights/{client}" }
routes.mail = { host = "smtp.example.test", method = "SMTP", path = "/" }
tools.unused = { parameters = { id = "string" }, identity = ["id"] }
script.default = [{ say = "Nothing." }]
"#;

/// Runs the clients of one language, and returns what the worker observed once each has been seen by the world.
fn reach(runtime: &str, command: Value, expected: usize) -> Value {
    let scratch = Scratch::new();
    for file in ["clients.cjs", "clients.py"] {
        scratch.write(&format!("app/{file}"), std::fs::read(repo("tests/fixtures/interception").join(file)).unwrap());
    }
    let lock = json!(repo("tests/fixtures/clients").join(runtime));
    let manifest = format!(
        "name = \"app\"\ncommand = {command}\nintercept = true\ntimeout = \"120s\"\n\
         environment = {{ runtime = \"{runtime}\", lockfile = {lock} }}"
    );
    scratch.write("app/adapter.toml", manifest).write("workload.toml", WORKLOAD);
    scratch.write("own/case.toml", "title = \"case\"\nrecover = false\nstep = [{ do = \"start\" }]");
    scratch.install(&scratch.path("app"));
    scratch.isolated("run own --workload workload.toml --adapter ./app").exits(0);

    let trial = scratch.trials().remove(0);
    let queries = trial["events"].as_array().unwrap().iter().filter(|event| event["kind"] == "query");
    let seen = queries.filter_map(|query| query["payload"]["client"].as_str().or(query["payload"]["subject"].as_str()));
    let sent = trial["observations"].as_object().unwrap().iter().filter(|(_, result)| *result == "sent");
    let sent = BTreeSet::from_iter(sent.map(|(client, _)| client.as_str()));
    assert_eq!((sent.len(), BTreeSet::from_iter(seen)), (expected, sent), "{:#}", trial["observations"]);
    assert!(!trial.to_string().contains("secret-0123456789"));
    trial["observations"].clone()
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_node_client_reaches_the_world_on_node_20_and_on_the_current_one() {
    let version = |name| reach("node", json!([tool(name).join("node"), "clients.cjs"]), 11)["version"].clone();
    assert_eq!(version("node20"), "20");
    assert_ne!(version("node"), "20");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_python_client_reaches_the_world() {
    reach("python", json!(["python3", "clients.py"]), 14);
}
