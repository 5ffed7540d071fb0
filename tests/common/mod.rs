//! What the integration tests share: a scratch folder in which to run the real binary.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_killpoint");

/// A file of the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The bin folder of a program, which Killpoint installs if it is missing.
pub fn tool(name: &str) -> PathBuf {
    PathBuf::from(Scratch::new().run(&["which", name]).exits(0).stdout.trim())
}

/// Polls until something is true. The bound only keeps a failure from hanging.
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !happened() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

pub struct Scratch(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// An adapter whose worker is a shell script. `kp METHOD PATH [BODY] [CURL ARGS...]` asks the world.
    /// What it writes to the scratch folder stays there, for the test to read.
    pub fn shell_adapter(&self, name: &str, manifest: &str, script: &str) -> &Self {
        let kp = r#"kp() { m=$1 p=$2 b=${3:-}; shift 2; [ $# = 0 ] || shift
            curl -sS -X "$m" -H "x-api-key: $KILLPOINT_TOKEN" ${b:+-d "$b"} "$@" "$KILLPOINT_URL$p"; }"#;
        let manifest = format!("name = \"{name}\"\ncommand = [\"sh\", \"worker.sh\"]\nin_place = [\"..\"]\n{manifest}");
        self.write(&format!("{name}/adapter.toml"), manifest)
            .write(&format!("{name}/worker.sh"), format!("{kp}\n{script}\n"))
    }

    /// The binary, to be run in this folder.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(self.0.path()).env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs a command line, which is split as a shell would.
    pub fn sh(&self, line: &str) -> Ran {
        let words = shlex::split(line).unwrap();
        self.run(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    /// The report in a folder.
    pub fn report(&self, out: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{out}/report.json"))).unwrap()
    }

    /// The trials in the default folder.
    pub fn trials(&self) -> Vec<Value> {
        self.report("killpoint-out")["trials"].as_array().unwrap().clone()
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

/// The invariants that a trial violates, each once, without its scenario's expectations.
pub fn violated(trial: &Value) -> Vec<&str> {
    let names =
        trial["violations"].as_array().unwrap().iter().map(|violation| violation["invariant"].as_str().unwrap());
    let mut names: Vec<&str> = names.filter(|name| *name != "expectation").collect();
    names.dedup();
    names
}
