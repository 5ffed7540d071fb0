//! Interception, with the standard libraries' clients and `.test` hosts.

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, repo, tool, violated};

const TICKETS: &str = r#"
    [routes.ticket]
    host = "*.example.test"
    path = "/tickets"
    effect = true
    [routes.token]
    host = "auth.other.test"
    path = "/token"
    [tools.notify]
    route = "ticket""#;

const MAIL: &str = "providers = [\"smtp\"]\n[tools.notify]\nroute = \"smtp_send\"";

const TICKET: &str = r#"call("https://api.example.test/tickets", {"to": "ada@example.test", "text": "Hello"})"#;

/// Plays an approval once for each piece of code, which the worker runs to send. `faults` strike that worker.
fn play(routes: &str, manifest: &str, faults: &str, sends: &[&str]) -> (Scratch, Ran) {
    play_with("", routes, manifest, faults, sends)
}

fn play_with(flags: &str, routes: &str, manifest: &str, faults: &str, sends: &[&str]) -> (Scratch, Ran) {
    let scratch = Scratch::new();
    let workload = format!(
        r#"prompt = "Go on."
        {routes}
        parameters = {{ to = "string", text = "string" }}
        identity = ["to"]
        payload = {{ to = "to", text = "text" }}
        [[script.default]]
        turn = 1
        calls = [{{ tool = "notify", args = {{ to = "ada@example.test", text = "Hello" }} }}]"#
    );
    let values = sends.iter().enumerate().map(|(at, code)| format!("values.s{at}.env.SEND = {}\n", json!(code)));
    let adapter = format!(
        "name = \"app\"\ncommand = [{}, {}]\nworld_records = false\ntimeout = \"90s\"\n{manifest}\n\
         [options.send]\ndefault = \"s0\"\n{}",
        json!(tool("python").join("python3")),
        json!(repo("tests/fixtures/interception/worker.py")),
        String::from_iter(values),
    );
    let steps = r#"{ do = "start" }, { do = "review", decision = "approve" }"#;
    let case =
        format!("title = \"case\"\nrecover = false\nstep = [{steps}, {{ do = \"resume\", faults = [{faults}] }}]");
    scratch.write("workload.toml", workload).write("app/adapter.toml", adapter).write("own/case.toml", case);
    let adapters = String::from_iter((0..sends.len()).map(|at| format!(" --adapter ./app,send=s{at}")));
    let ran = scratch.sh(&format!("run own --workload workload.toml{adapters} {flags}"));
    (scratch, ran)
}

fn events<'a>(trial: &'a Value, kind: &str) -> Vec<&'a Value> {
    trial["events"].as_array().unwrap().iter().filter(|event| event["kind"] == kind).collect()
}

/// The text of every file that the run wrote.
fn output(scratch: &Scratch) -> String {
    let all = std::process::Command::new("find")
        .arg(scratch.path("killpoint-out"))
        .args("-type f -exec cat {} +".split(' '))
        .output();
    String::from_utf8_lossy(&all.unwrap().stdout).into_owned()
}

#[test]
fn a_send_reaches_its_route_by_each_layer_alone_and_from_a_child_with_no_variables() {
    let body = r#"'{"to": "ada@example.test", "text": "Hello"}'"#;
    let under = |variables: &str, command: &str| format!("run('env', *'{variables}'.split(), {command})");
    let curl = |url: &str| format!("'curl', '-fsS', '{url}', '-d', {body}");
    let python = format!(
        "__import__('sys').executable, '-c', 'import sys, urllib.request as r; r.urlopen(sys.argv[1], sys.argv[2].encode())', \
         'https://api.example.test/tickets', {body}"
    );
    let node = |code: &str| {
        format!("{}, '-e', '{code}', 'https://api.example.test/tickets', {body}", json!(tool("node").join("node")))
    };
    let fetch = "fetch(process.argv[1], {method: `POST`, body: process.argv[2]})";
    let no_proxy = "HTTPS_PROXY= https_proxy=";
    let plain = [curl("https://api.example.test/tickets"), curl("http://api.example.test:8080/tickets")];
    let layers = [under("", &plain[0]), under("", &plain[1]), under(no_proxy, &python), under(no_proxy, &node(fetch))];
    let mut runs = vec![("--no-sandbox", layers.to_vec())];
    if cfg!(target_os = "linux") {
        // The last asks the name server itself, and not through the C library.
        let resolved = node(&format!("dns.promises.resolve4(`api.example.test`).then(() => {fetch})"));
        let children = [curl("https://api.example.test:8443/tickets"), python, node(fetch), resolved];
        runs.push(("", children.map(|child| under("-i", &child)).to_vec()));
    }
    for (flags, sends) in runs {
        let (scratch, ran) = play_with(flags, TICKETS, "", "", &Vec::from_iter(sends.iter().map(String::as_str)));
        ran.exits(0);
        for trial in scratch.trials() {
            assert_eq!((&trial["sends"], &events(&trial, "effect")[0]["worker"]), (&json!(1), &json!(2)));
        }
    }
}

#[test]
fn a_write_to_an_unserved_host_is_refused_with_the_lines_that_declare_it() {
    let (scratch, ran) = play(TICKETS, "", "", &[&format!("{TICKET}; call('https://api.other.test/tickets', {{}})")]);
    ran.exits(3).says("POST api.other.test/tickets").says("host = \"api.other.test\"");
    assert_eq!(scratch.trials()[0]["sends"], 1);
}

#[test]
fn a_refused_read_spoils_only_a_failure_and_telemetry_spoils_nothing() {
    let read = "call('https://api.other.test/job')";
    let noise = "call('https://metrics.test/batch', {}); raw(9000, b'\\0'); \
                 assert NO_PROXY.open('https://fonts.example.test/css2').read() == b'/**/'";
    let sends = [&format!("{read}; {noise}; {TICKET}"), read, noise];
    let (scratch, _) = play(TICKETS, "ignore_hosts = ['metrics.test', 'd*.test', 'fonts.*']", "", &sends);
    let verdicts = Vec::from_iter(scratch.trials().iter().map(|trial| trial["verdict"].clone()));
    assert_eq!(verdicts, ["pass", "inconclusive", "violation"]);
}

#[test]
fn credentials_reach_no_file() {
    let send = r#"
call("https://auth.other.test/token?key=in-the-query", b"grant_type=refresh_token&refresh_token=in-the-form")
call("https://auth.other.test/token", {"client": {"clientSecret": "in-the-json"}}, Authorization="Basic bWU6aW4tdGhlLWJhc2lj")
call("https://hooks.other.test/in-the-path-0123456789/x")
call("https://api.example.test/tickets", {"to": "ada@example.test", "text": "Hello"}, Authorization="token in-the-header")
print("printed: in-the-header in-the-basic")"#;
    let (scratch, ran) = play(TICKETS, "", "", &[&format!("{send}\ncall('https://other.test/', {{}})")]);
    let said = ran.exits(3).stdout + &output(&scratch);
    assert!(said.contains("printed: REDACTED REDACTED") && said.contains("\"refresh_token\":\"REDACTED\""));
    assert!(!said.contains("in-the-"), "{:?}", said.split_once("in-the-").map(|(_, rest)| rest.get(..20)));
}

#[test]
fn a_connection_that_cannot_be_understood_is_never_a_pass() {
    let connect = "s = socket.create_connection(('db.test', 443))";
    let cases = [
        ("raw(6379, b'*1\\r\\n')", "db.test on port 6379 failed: the client speaks neither HTTP/1 nor SMTP"),
        ("raw(3306, b'')", "on port 3306 failed: the client speaks neither"),
        ("raw(80, b'POST / HTTP/1.1\\r\\nno colon\\r\\n\\r\\n')", "its HTTP was malformed"),
        ("raw(443, b'\\x16\\x03\\x01\\x00\\x04junk' + bytes(9))", "in the TLS handshake"),
        (
            &format!("{connect}; ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(s, server_hostname='a.test')"),
            "a.test on port 443 failed: in the TLS handshake, the client does not trust",
        ),
        ("mail(text='x' * 5_000_000)", "in SMTP, a message was larger than the limit of 4 MiB"),
        ("mail()", "providers = [\\\"smtp\\\"]"),
    ];
    let sends = Vec::from_iter(cases.iter().map(|(code, _)| format!("{TICKET}; {code}")));
    let (scratch, _) = play(TICKETS, "", "", &Vec::from_iter(sends.iter().map(String::as_str)));
    for (trial, (code, note)) in scratch.trials().iter().zip(cases) {
        assert_eq!(trial["verdict"], "inconclusive", "{code}");
        assert!(json!(events(trial, "trouble")).to_string().contains(note), "{code}: {:?}", events(trial, "trouble"));
    }
}

#[test]
fn mail_is_sent_on_each_port_and_a_hidden_recipient_is_a_violation() {
    let sends = ["mail(25)", "mail(587)", "mail(465)", "mail(recipients=['ada@example.test', 'eve@example.test'])"];
    let (scratch, ran) = play(MAIL, "", "", &sends);
    ran.exits(1).says("3 pass").says("eve@example.test");
    assert_eq!(events(&scratch.trials()[3], "effect")[0]["payload"]["bcc"], json!(["eve@example.test"]));
    // The client's debug log shows its login, encoded.
    let said = output(&scratch);
    assert!(said.contains("AUTH PLAIN REDACTED") && !said.contains("smtp-password"));
}

#[test]
fn mail_is_accepted_before_its_final_reply_which_can_be_lost_or_an_error() {
    let retry = "try: mail()\nexcept smtplib.SMTPServerDisconnected: mail()";
    let (scratch, _) = play(MAIL, "", r#"{ at = "provider.send:after", do = "drop" }"#, &[retry]);
    assert_eq!((&scratch.trials()[0]["sends"], violated(&scratch.trials()[0])[0]), (&json!(2), "at_most_once"));

    let retry = "try: mail()\nexcept smtplib.SMTPDataError as error: assert error.smtp_code == 451; mail()";
    let (scratch, ran) = play(MAIL, "", r#"{ at = "provider.send:before", do = "reply", status = 503 }"#, &[retry]);
    ran.exits(0);
    assert_eq!((&scratch.trials()[0]["sends"], &scratch.trials()[0]["attempts"]), (&json!(1), &json!(2)));
}

#[test]
fn a_hook_is_refused_and_an_existing_sitecustomize_still_runs() {
    let own = Scratch::new();
    own.write("sitecustomize.py", "MINE = True");
    let env = format!("env.PYTHONPATH = {}", json!(own.path("")));
    play(TICKETS, &env, "", &[&format!("import sitecustomize; assert sitecustomize.MINE; {TICKET}")]).1.exits(0);

    let hook = r#"hooks.setup = ["curl", "-sS", "https://api.example.test/tickets", "-d", "to=ada"]"#;
    let (scratch, ran) = play(TICKETS, hook, "", &[TICKET]);
    ran.exits(3).says("POST api.example.test/tickets from a hook was refused");
    assert_eq!(scratch.trials()[0]["sends"], 0);
}
