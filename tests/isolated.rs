//! Runs a command where loopback is the only network, for tests that name a real vendor's host.

use std::process::Command;

use crate::common::{Ran, Scratch};

/// Brings loopback up, makes sure that there is no other way out, and becomes the command.
const ENTER: &str = r#"
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", UP))
assert os.readlink("/proc/self/ns/net") != sys.argv[1], "this is the machine's own network"
assert len(open("/proc/net/route").readlines()) <= 1, "the namespace has a route to the outside"
os.execvp(sys.argv[2], sys.argv[2:])
"#;

/// The same command in a network namespace of its own. If none can be made, it fails without running.
pub fn isolate(command: &Command) -> Command {
    let outside = std::fs::read_link("/proc/self/ns/net").expect("this test needs Linux's network namespaces");
    let mut isolated = Command::new("unshare");
    // Root needs no user namespace, and inside one it could not become PostgreSQL's user.
    if !rustix::process::geteuid().is_root() {
        isolated.args(["--map-current-user", "--keep-caps"]);
    }
    isolated.arg("--net").arg(crate::common::tool("python").join("python3")).args(["-c", ENTER]).arg(outside);
    isolated.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => isolated.env(name, value),
            None => isolated.env_remove(name),
        };
    }
    isolated.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    isolated
}

impl Scratch {
    /// As [`Scratch::sh`], with no network but loopback. Call [`Scratch::install`] first.
    pub fn isolated(&self, line: &str) -> Ran {
        let words = shlex::split(line).unwrap();
        Ran::of(&mut isolate(&self.command(&Vec::from_iter(words.iter().map(String::as_str)))))
    }

    /// Installs an adapter's packages without starting its app: a copy of the manifest with another
    /// command is run in its place.
    pub fn install(&self, adapter: &std::path::Path) {
        let manifest: toml::Table = std::fs::read_to_string(adapter.join("adapter.toml")).unwrap().parse().unwrap();
        let mut environment = toml::Table::new();
        environment.insert("runtime".into(), manifest["environment"]["runtime"].clone());
        let lock = adapter.join(manifest["environment"]["lockfile"].as_str().unwrap());
        environment.insert("lockfile".into(), lock.to_str().unwrap().into());
        let idle = format!("name = \"idle\"\ncommand = [\"true\"]\n[environment]\n{environment}");
        self.write("installing/adapter.toml", idle);
        self.sh("run standard --scenario approve --adapter ./installing --out installing/out")
            .says("exited without a request");
    }
}

#[test]
fn an_isolated_command_has_loopback_and_cannot_reach_the_tests_own_listener() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let script = "import socket, sys
own = socket.create_server(('127.0.0.2', 0))
print(socket.socket().connect_ex(own.getsockname()), socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1]))) != 0)";
    let mut command = Command::new(crate::common::tool("python").join("python3"));
    command.args(["-c", script, &listener.local_addr().unwrap().port().to_string()]);
    Ran::of(&mut isolate(&command)).exits(0).says("0 True");
}
