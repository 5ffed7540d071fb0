//! Real clients at their default hosts, and real addresses. All of it runs with no network but loopback.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{BINARY, Ran, Scratch, repo, tool, violated};
use crate::isolated::isolate;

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

const START: &str = "title = \"case\"\nrecover = false\nstep = [{ do = \"start\" }]";

/// Runs the clients of one language, and returns what the worker observed once each has been seen by the world.
fn reach(runtime: &str, command: Value, expected: usize) -> Value {
    let scratch = Scratch::new();
    for file in ["clients.cjs", "clients.py"] {
        scratch.write(&format!("app/{file}"), std::fs::read(repo("tests/fixtures/interception").join(file)).unwrap());
    }
    let lock = json!(repo("tests/fixtures/clients").join(runtime));
    let manifest = format!(
        "name = \"app\"\ncommand = {command}\ntimeout = \"120s\"\n\
         environment = {{ runtime = \"{runtime}\", lockfile = {lock} }}"
    );
    scratch.write("app/adapter.toml", manifest).write("workload.toml", WORKLOAD);
    scratch.write("own/case.toml", START);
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
    reach("python", json!(["python3", "clients.py"]), 15);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_example_posts_twice_through_a_client_whose_host_is_never_set_and_its_fix_does_not() {
    let (scratch, example) = (Scratch::new(), repo("examples/announcements"));
    scratch.install(&example);
    let flags = "--workload {}/workload.toml --adapter {} --adapter {},version=fixed";
    let flags = flags.replace("{}", &shlex::try_quote(example.to_str().unwrap()).unwrap());
    scratch.isolated(&format!("run standard --scenario lost-reply {flags}")).exits(1).says("1 pass");
    assert_eq!(violated(&scratch.trials()[0]), ["at_most_once"]);
}

/// Gives loopback two more addresses, listens on both, runs Killpoint, and says how often each was reached.
const NEIGHBOURS: &str = r#"
import fcntl, socket, struct, subprocess, sys
SIOCSIFADDR = 0x8916
servers = {}
for label, address in [(b"lo:1", "10.9.9.1"), (b"lo:2", "10.9.9.2")]:
    request = struct.pack("16sH2x4s16x", label, socket.AF_INET, socket.inet_aton(address))
    fcntl.ioctl(socket.socket(), SIOCSIFADDR, request)
    servers[address] = socket.create_server((address, 80))
subprocess.run(sys.argv[1:])
for address, server in servers.items():
    server.setblocking(False)
    reached = 0
    try:
        while server.accept():
            reached += 1
    except BlockingIOError:
        print(address, "was reached", reached, "times")
"#;

#[test]
#[ignore = "slow: .ci/run runs it"]
fn only_a_host_that_is_left_alone_is_really_reached() {
    let (scratch, [python, node]) =
        (Scratch::new(), [("python", "python3"), ("node", "node")].map(|it| tool(it.0).join(it.1)));
    let script = format!(
        r#"for address in 10.9.9.1 10.9.9.2; do
            {python:?} -c "import socket; socket.create_connection(('$address', 80))"
            {node:?} -e "const s = net.connect(80, '$address', () => s.destroy())"
            bash -c "exec 3<>/dev/tcp/$address/80"
        done"#
    );
    scratch.shell_adapter("app", "leave_alone = [\"10.9.9.1\"]", &script);
    scratch.write("workload.toml", WORKLOAD).write("own/case.toml", START);
    let mut command = Command::new(python);
    command.args(["-c", NEIGHBOURS, BINARY]).args("run own --workload workload.toml --adapter ./app".split(' '));
    let ran = Ran::of(&mut isolate(command.current_dir(scratch.path(""))));
    ran.says("10.9.9.1 was reached 3 times").says("10.9.9.2 was reached 0 times");
}
