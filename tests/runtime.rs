//! First use, the cache, `--with`, `--fork` and PostgreSQL, on two tiny adapters with real packages.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::common::{Ran, Scratch, eventually, is_alive, repo, tool};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(60);

/// A copy of a fixture adapter, with an empty cache of its own.
struct Site {
    root: Scratch,
    tools: Vec<(String, PathBuf)>,
}

impl Site {
    fn new(runtime: &str) -> Self {
        let root = Scratch::new();
        fs::create_dir(root.path("adapter")).unwrap();
        for file in fs::read_dir(repo("tests/fixtures/runtime").join(runtime)).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), root.path("adapter").join(file.file_name())).unwrap();
        }
        let names: &[&str] = if runtime == "node" { &["node"] } else { &["python", "uv"] };
        Self {
            root,
            tools: names.iter().map(|name| (format!("KILLPOINT_{}", name.to_uppercase()), tool(name))).collect(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path(name)
    }

    fn edit(&self, file: &str, change: impl Fn(String) -> String) {
        let file = self.path("adapter").join(file);
        fs::write(&file, change(fs::read_to_string(&file).unwrap())).unwrap();
    }

    fn killpoint(&self) -> Command {
        let mut command = self.root.command(&[]);
        command.env("KILLPOINT_CACHE", self.path("cache")).envs(self.tools.clone());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, out: &str, args: &[&str]) -> Command {
        let mut command = self.killpoint();
        command.args(["run", "--adapter", "./adapter", "--scenario", "decline", "--out", out]).args(args);
        command
    }

    /// A run whose installers have only this loopback port for a registry, and nothing cached.
    fn run_against(&self, port: u16, args: &[&str]) -> Command {
        let mut command = self.run("out", args);
        let registry = format!("http://127.0.0.1:{port}/");
        command.env("npm_config_registry", &registry).env("npm_config_cache", self.path("npm"));
        command.env("UV_DEFAULT_INDEX", &registry).env("UV_CACHE_DIR", self.path("uv")).env("UV_HTTP_RETRIES", "0");
        command.env("KILLPOINT_CONDA_CHANNEL", &registry).env("NO_PROXY", "127.0.0.1");
        command
    }

    fn trial(&self, out: &str) -> Value {
        self.root.report(out)["trials"][0].clone()
    }

    fn installed(&self) -> PathBuf {
        let mut all: Vec<_> = fs::read_dir(self.path("cache/packages")).unwrap().map(|e| e.unwrap().path()).collect();
        assert_eq!(all.len(), 1);
        all.remove(0)
    }

    /// Makes the Python worker call the returned listener.
    fn listen(&self) -> TcpListener {
        let listener = listener();
        self.edit("adapter.toml", |text| {
            format!("leave_alone = [\"localhost:{0}\"]\n{text}\n[env]\nTEST_PORT = \"{0}\"\n", port(&listener))
        });
        listener
    }
}

/// The run's stderr, where installs are announced.
#[track_caller]
fn passes(command: &mut Command) -> String {
    Ran::of(command).exits(0).stderr
}

#[track_caller]
fn fails_with(command: &mut Command, words: &str) {
    assert!(matches!(Ran::of(command).says(words).code, Some(2 | 3)));
}

/// Starts a run, and lets `meanwhile` play the other end of what it calls.
fn beside<T: Send>(command: &mut Command, meanwhile: impl FnOnce() -> T + Send) -> (Ran, T) {
    std::thread::scope(|scope| {
        let other = scope.spawn(meanwhile);
        (Ran::of(command), other.join().unwrap())
    })
}

fn listener() -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

fn port(listener: &TcpListener) -> u16 {
    listener.local_addr().unwrap().port()
}

/// A port that refuses connections for as long as the sockets live: the client's end of a connection.
fn closed_port() -> (u16, impl Sized) {
    let listener = listener();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (client.local_addr().unwrap().port(), (listener, client))
}

fn accept(listener: &TcpListener) -> TcpStream {
    let mut accepted = None;
    eventually("a process called", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let (stream, _) = accepted.unwrap();
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(PATIENCE))).unwrap();
    stream
}

/// The next Python worker, which waits for a byte, and what it says about itself.
fn meet(listener: &TcpListener) -> (TcpStream, Value) {
    let (stream, mut line) = (accept(listener), String::new());
    BufReader::new(&stream).read_line(&mut line).unwrap();
    (stream, serde_json::from_str(&line).unwrap())
}

/// Sends SIGKILL to the controller, and waits until the process at the other end of `stream` has died too.
fn kill(mut controller: Child, mut stream: TcpStream) {
    controller.kill().and_then(|()| controller.wait()).unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn two_first_uses_at_once_install_once_and_later_runs_need_no_network() {
    let site = Site::new("node");
    let (one, two) = beside(&mut site.run("one", &["--no-bundle"]), || passes(&mut site.run("two", &["--no-bundle"])));
    assert_eq!((one.exits(0).stderr + &two).matches("Installing the node packages").count(), 1);
    assert_eq!(site.trial("one")["versions"]["is-odd"], "2.0.0");
    let (port, _closed) = closed_port();
    assert!(!passes(&mut site.run_against(port, &["--no-bundle"])).contains("Installing"));
}

#[test]
fn an_installer_dies_with_the_controller_and_the_next_run_starts_over() {
    let (site, silent_registry) = (Site::new("node"), listener());
    let controller = site.run_against(port(&silent_registry), &["--no-bundle"]).spawn().unwrap();
    kill(controller, accept(&silent_registry));
    assert!(site.installed().join("package-lock.json").exists());
    assert!(passes(&mut site.run("out", &["--no-bundle"])).contains("Installing"));
}

#[test]
fn a_damaged_cache_is_repaired() {
    let site = Site::new("node");
    let run = || passes(&mut site.run("out", &["--no-bundle"]));
    run();
    fs::write(site.installed().join("node_modules/is-odd/index.js"), "").unwrap();
    assert!(run().contains("Repairing"));
    let stage = fs::read_dir(site.installed().join("stages")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(stage.join("sources/worker.js")).unwrap();
    assert!(run().contains("Repairing"));
    assert!(!run().contains("Repairing"));
}

#[test]
fn a_first_use_with_no_network_says_so() {
    let (port, _closed) = closed_port();
    for runtime in ["node", "python"] {
        fails_with(&mut Site::new(runtime).run_against(port, &[]), "the first use needs the network");
    }
    let site = Site::new("node");
    let words = if cfg!(feature = "provision") { "the first use needs the network" } else { "`provision`" };
    fails_with(site.run_against(port, &[]).env_remove("KILLPOINT_NODE").env("PATH", site.path("none")), words);
}

#[test]
fn a_wrong_setting_is_named() {
    let site = Site::new("node");
    fails_with(site.run("out", &[]).env("KILLPOINT_CACHE", site.path("adapter/worker.js/x")), "KILLPOINT_CACHE");
    fails_with(site.run("out", &[]).env("KILLPOINT_NODE", site.path("none")), "KILLPOINT_NODE");
    site.edit("adapter.toml", |text| text.replace(r#"lockfile = ".""#, r#"lockfile = "nod""#));
    fails_with(&mut site.run("out", &[]), "lockfile `nod`");
}

#[test]
fn doctor_installs_nothing() {
    let site = Site::new("node");
    let ran = Ran::of(site.killpoint().arg("doctor").env_remove("KILLPOINT_NODE").env("PATH", site.path("none")));
    ran.says(if cfg!(feature = "provision") { "will be installed" } else { "found no" });
    assert!(!site.path("cache/tools").exists());
}

#[test]
fn each_way_to_start_sooner_has_its_switch_and_an_edit_is_never_missed() {
    let site = Site::new("node");
    let observe = |args: &[&str]| {
        passes(&mut site.run("out", args));
        let seen = &site.trial("out")["observations"];
        ["bundled", "compiled", "snapshot", "class"].map(|key| seen[key].as_str().unwrap().to_owned())
    };
    assert_eq!(observe(&[]), ["true", "true", "true", "Refusal"]);
    assert_eq!(observe(&["--no-bundle"]), ["false", "true", "false", "Refusal"]);
    assert_eq!(observe(&["--no-compile-cache"]), ["true", "false", "false", "Refusal"]);
    site.edit("worker.js", |text| text.replace("Refusal", "Renamed"));
    assert_eq!(observe(&[])[3], "Renamed");
}

#[test]
fn a_pin_loads_one_copy_and_moves_a_companion_only_when_it_must() {
    let site = Site::new("node");
    let loaded = |pin: &str| {
        passes(&mut site.run("out", &["--no-bundle", "--with", pin]));
        let trial = site.trial("out");
        [&trial["versions"]["is-odd"], &trial["versions"]["is-number"], &trial["observations"]["inner"]]
            .map(Value::clone)
    };
    assert_eq!(loaded("is-odd@3.0.1"), ["3.0.1", "6.0.0", "6.0.0"]);
    assert_eq!(loaded("is-number@7.0.0"), ["2.0.0", "7.0.0", "7.0.0"]);
    let (port, _closed) = closed_port();
    passes(&mut site.run_against(port, &["--no-bundle", "--with", "is-odd@3.0.1"]));
    fails_with(&mut site.run("out", &["--with", "is-odd@99.0.0"]), "cannot resolve is-odd@99.0.0");
}

#[test]
fn python_packages_are_pinned_and_held_to_their_hashes() {
    let site = Site::new("python");
    passes(&mut site.run("out", &["--with", "pypi:Six@1.17.0"]));
    let trial = site.trial("out");
    assert_eq!([&trial["versions"]["six"], &trial["observations"]["six"]], ["1.17.0"; 2]);
    site.edit("requirements.txt", |_| format!("six==1.16.0 --hash=sha256:{}\n", "0".repeat(64)));
    fails_with(&mut site.run("out", &[]), "Hash mismatch");
}

/// With `--fork`, the first trial runs fresh and the second is forked.
const TWICE: [&str; 5] = ["--fork", "--repeat", "2", "--jobs", "1"];

/// Lets the two workers of the first trial through, and meets the next.
fn meet_forked(listener: &TcpListener) -> (TcpStream, Value) {
    (0..2).for_each(|_| meet(listener).0.write_all(b"g").unwrap());
    let (stream, facts) = meet(listener);
    assert_ne!(facts["importer"], facts["pid"]);
    (stream, facts)
}

#[test]
fn a_forked_workers_crash_is_seen_and_played_again() {
    let site = Site::new("python");
    let listener = site.listen();
    let (ran, ()) = beside(&mut site.run("out", &TWICE), || {
        meet_forked(&listener).0.write_all(b"x").unwrap();
        (0..2).for_each(|_| meet(&listener).0.write_all(b"g").unwrap());
    });
    ran.exits(0).says("ended as `inconclusive` with a shortcut");
}

#[test]
fn no_forked_worker_parent_or_database_survives_a_killed_controller() {
    let (site, postgres) = (Site::new("python"), tool("postgres"));
    let listener = site.listen();
    let store = "[options.store]\ndefault = \"real\"\nvalues.real = { postgres = true }\n";
    site.edit("adapter.toml", |text| format!("{text}PSQL = {:?}\n{store}", postgres.join("psql")));
    let controller = site.run("out", &TWICE).env("KILLPOINT_POSTGRES", &postgres).spawn().unwrap();
    let (stream, facts) = meet_forked(&listener);
    let data = PathBuf::from(facts["database"][0].as_str().unwrap());
    let server = fs::read_to_string(data.join("postmaster.pid")).unwrap().lines().next().unwrap().to_owned();
    assert!(is_alive(&server) && facts["database"][1] == "", "a wrong password must not open it");
    kill(controller, stream);
    eventually("all is gone", || !is_alive(&server) && !data.exists() && !is_alive(&facts["importer"].to_string()));
}

#[test]
fn a_node_process_that_is_killed_leaves_its_compiled_code_to_the_next() {
    let scratch = Scratch::new();
    let worker = r#"
        const found = require("node:fs").readdirSync(require("node:module").getCompileCacheDir()).length > 0;
        const { KILLPOINT_URL, KILLPOINT_TOKEN } = process.env;
        const body = JSON.stringify({ outcome: "paused", observations: { found } });
        fetch(`${KILLPOINT_URL}/outcome`, { method: "POST", headers: { "x-api-key": KILLPOINT_TOKEN }, body });"#;
    scratch.write("app/worker.cjs", worker);
    scratch.write("app/adapter.toml", "name = 'app'\ncommand = ['node', 'worker.cjs']\nenvironment.runtime = 'node'");
    let steps = "{ do = 'start', faults = [{ at = 'outcome:before', do = 'kill' }] }, { do = 'start' }";
    scratch.write("suite/kill.toml", format!("workload = 'invoice-reminder'\nrecover = false\nstep = [{steps}]"));
    scratch.run(&["run", "suite", "--adapter", "./app"]).exits(0);
    assert_eq!(scratch.trials()[0]["observations"]["found"], true);
}
