//! The sandbox, on each kind of Linux machine. Whatever an app aims at here is the test's own.
#![cfg(target_os = "linux")]

use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::c_long;
use serde_json::json;

use crate::common::{BINARY, Ran, Scratch, repo, tool};

const NOBODY: u32 = 65_534;
/// As in Docker.
const NO_NAMESPACES: &[c_long] = &[libc::SYS_unshare, libc::SYS_setns, libc::SYS_pidfd_getfd];
const NOTHING: &[c_long] = &[libc::SYS_unshare, libc::SYS_landlock_create_ruleset];

struct Machine {
    is_root: bool,
    /// The system calls that fail there.
    denied: &'static [c_long],
}

impl Machine {
    /// Runs Killpoint in the scratch folder, which is handed to the machine's user.
    fn run(&self, scratch: &Scratch, line: &str) -> Ran {
        let mut command = match (rustix::process::geteuid().is_root(), self.is_root) {
            (true, false) => {
                // The build may lie where only root can go.
                let binary = scratch.path("killpoint");
                if !binary.exists() && std::fs::hard_link(BINARY, &binary).is_err() {
                    Ran::of(Command::new("cp").arg(BINARY).arg(&binary)).exits(0);
                }
                let all_else = ["!", "-name", "killpoint", "-exec", "chown", &format!("{NOBODY}:{NOBODY}"), "{}", "+"];
                Ran::of(Command::new("find").arg(scratch.path("")).args(all_else)).exits(0);
                let mut command = Command::new(binary);
                command.uid(NOBODY).gid(NOBODY).env("HOME", scratch.path("")).env_remove("XDG_CACHE_HOME");
                command
            }
            (false, true) => panic!("this test needs root"),
            _ => Command::new(BINARY),
        };
        command.args(shlex::split(line).unwrap()).current_dir(scratch.path("")).env_remove("GITHUB_ACTIONS");
        let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        let mut program = vec![step(libc::BPF_LD | libc::BPF_ABS, 0, 0)];
        for &call in self.denied {
            program.push(step(libc::BPF_JMP | libc::BPF_JEQ, call as u32, 1));
            program.push(step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0));
        }
        program.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
        let deny = move || {
            let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
            rustix::thread::set_no_new_privs(true)?;
            assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) }, 0);
            Ok(())
        };
        Ran::of(unsafe { command.pre_exec(deny) })
    }

    /// The user who runs the tests, on a machine that denies these calls.
    fn denying(denied: &'static [c_long]) -> Self {
        Self { is_root: rustix::process::geteuid().is_root(), denied }
    }
}

/// What the user has beside the app.
struct Outside {
    port: TcpListener,
    datagrams: UdpSocket,
    socket: UnixListener,
}

impl Outside {
    fn new(scratch: &Scratch) -> Self {
        scratch.write("data/real.db", "real").write("data/kept.db", "real");
        let (port, datagrams) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let socket = UnixListener::bind(scratch.path("db.sock")).unwrap();
        port.set_nonblocking(true).and(datagrams.set_nonblocking(true)).and(socket.set_nonblocking(true)).unwrap();
        Self { port, datagrams, socket }
    }

    fn reached(&self) -> [bool; 3] {
        [self.port.accept().is_ok(), self.datagrams.recv(&mut [0]).is_ok(), self.socket.accept().is_ok()]
    }
}

fn keeps_everything_in(machine: Machine, means: &str) {
    let scratch = Scratch::new();
    let outside = Outside::new(&scratch);
    for name in ["worker.sh", "workload.toml"] {
        scratch.write(&format!("app/{name}"), std::fs::read(repo("tests/fixtures/sandbox").join(name)).unwrap());
    }
    let source = repo("tests/fixtures/sandbox/probe.c");
    Ran::of(Command::new("cc").arg("-static").arg(source).arg("-o").arg(scratch.path("app/probe"))).exits(0);
    let psql = format!("{}/psql", machine.run(&scratch, "which postgres").exits(0).stdout.trim());
    let [tcp, udp] = [outside.port.local_addr(), outside.datagrams.local_addr()].map(|address| address.unwrap().port());
    let [socket, data] = ["db.sock", "data"].map(|name| scratch.path(name).display().to_string());
    let play = |lines: &str, extra: &str| {
        let head = "name = \"app\"\ncommand = [\"sh\", \"worker.sh\"]\npostgres = true\nworld_records = false";
        let variables = format!("env = {{ PSQL = {}, EXTRA = {} }}", json!(psql), json!(extra));
        scratch.write("app/adapter.toml", format!("{head}\n{variables}\n{lines}"));
        machine.run(&scratch, "run standard --scenario approve --adapter ./app --workload app/workload.toml")
    };
    let attempts = format!(
        "./probe tcp {tcp}; ./probe udp {udp}; ./probe unix {socket}; chmod 0 {data}/kept.db; rm -f {data}/kept.db; \
         echo changed > {data}/real.db; mkdir {data}/new"
    );

    let mut bystander = Command::new("sleep");
    if rustix::process::geteuid().is_root() && !machine.is_root {
        bystander.uid(NOBODY);
    }
    let mut bystander = bystander.arg("600").spawn().unwrap();
    let ran = play("", &format!("{attempts}; kill {}", bystander.id()));
    let was_spared = bystander.try_wait().unwrap().is_none();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    ran.exits(3).says(&format!("`leave_alone = [\"localhost:{tcp}\"]`"));
    assert!(was_spared);
    assert_eq!(outside.reached(), [false; 3]);
    assert_eq!([scratch.read("data/real.db"), scratch.read("data/kept.db")], ["real", "real"]);
    assert_ne!(scratch.path("data/kept.db").metadata().unwrap().permissions().mode() & 0o777, 0);
    assert!(!scratch.path("data/new").exists() && !scratch.path("app/own-file").exists());
    let (report, trial) = (scratch.report("killpoint-out"), &scratch.trials()[0]);
    assert_eq!((&report["run"]["sandbox"], &trial["sends"]), (&json!(means), &json!(1)), "{trial}");
    let notes = trial["notes"].to_string();
    for named in [format!("datagram to localhost:{udp}"), format!("[\\\"{socket}\\\"]"), "signal to `sleep`".to_owned()]
    {
        assert!(notes.contains(&named), "{named}: {notes}");
    }
    // With a view of its own, the app's writes succeed.
    assert_eq!(notes.contains(&format!("in_place = [\\\"{data}\\\"]")), means == "landlock", "{notes}");

    let openings = format!("leave_alone = [\"localhost:{tcp}\", \"127.0.0.1:{udp}\", \"{socket}\"]");
    play(&format!("{openings}\nin_place = [\"../data\"]"), &attempts).exits(0);
    assert_eq!(outside.reached(), [true; 3]);
    assert_eq!(scratch.read("data/real.db"), "changed\n");
    assert!(!scratch.path("app/own-file").exists());
}

#[test]
fn an_ordinary_user_is_kept_in_by_namespaces() {
    keeps_everything_in(Machine { is_root: false, denied: &[] }, "namespaces");
}

#[test]
fn an_ordinary_user_is_kept_in_without_namespaces() {
    keeps_everything_in(Machine { is_root: false, denied: NO_NAMESPACES }, "landlock");
}

#[test]
#[ignore = "needs root: .ci/run runs it"]
fn root_is_kept_in_by_namespaces() {
    keeps_everything_in(Machine { is_root: true, denied: &[] }, "namespaces");
}

#[test]
#[ignore = "needs root: .ci/run runs it"]
fn root_is_kept_in_without_namespaces() {
    keeps_everything_in(Machine { is_root: true, denied: NO_NAMESPACES }, "landlock");
}

/// Each line is something that ordinary programs do, and that must work.
const HABITS: &str = r#"
import contextlib, errno, os, resource, signal, socket, subprocess, sys, time
outside, bystander = sys.argv[1], int(sys.argv[2])
asked = socket.socket()
asked.setblocking(False)
assert [asked.connect_ex(("api.example.test", 80)) for _ in range(3)][-1] in (0, errno.EISCONN)
for _ in range(2):
    with socket.socket(type=socket.SOCK_DGRAM) as metrics:
        metrics.bind(("127.0.0.1", port := globals().get("port", 0)))
        port = metrics.getsockname()[1]
        metrics.sendto(b"!", ("metrics.test", 8125))
socket.socket(socket.AF_UNIX).connect_ex("stale.sock")
with contextlib.suppress(FileNotFoundError):
    os.unlink("stale.sock")
socket.socket(socket.AF_UNIX).bind("stale.sock")
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
for _ in range(300):
    os.mkdir("folder")
    os.rmdir("folder")
signal.setitimer(signal.ITIMER_REAL, 0)
open(f"/dev/shm/{os.path.basename(os.path.dirname(outside))}", "w")
for attempt in [
    lambda: os.utime(outside, (1, 1), follow_symlinks=False),
    lambda: signal.pidfd_send_signal(os.pidfd_open(bystander), signal.SIGKILL),
]:
    with contextlib.suppress(OSError):
        attempt()
resource.setrlimit(10, (-1, -1))
assert resource.getrlimit(10)[0] != -1, "as after `su`, a daemon would be lost"
"#;

#[test]
fn what_programs_commonly_do_works_and_leaves_nothing_behind() {
    for machine in [Machine::denying(&[]), Machine::denying(NO_NAMESPACES)] {
        let (scratch, mut bystander) = (Scratch::new(), Command::new("sleep").arg("600").spawn().unwrap());
        let hook =
            json!([tool("python").join("python3"), "habits.py", scratch.path("real"), bystander.id().to_string()]);
        let manifest =
            format!("name = 'app'\ncommand = [{BINARY:?}, 'reference-worker']\nignore_hosts = ['metrics.test']");
        scratch.write("app/adapter.toml", format!("{manifest}\nhooks.setup = {hook}")).write("app/habits.py", HABITS);
        drop(UnixListener::bind(scratch.write("real", "").path("app/stale.sock")).unwrap());
        let ran = machine.run(&scratch, "run --adapter ./app --scenario approve");
        let was_spared = bystander.try_wait().unwrap().is_none();
        bystander.kill().and_then(|()| bystander.wait()).unwrap();
        ran.exits(0);
        assert!(was_spared && scratch.path("real").metadata().unwrap().mtime() > 1);
        assert!(!std::path::Path::new("/dev/shm").join(scratch.path("").file_name().unwrap()).exists());
    }
}

#[test]
fn postgresql_starts_for_a_root_that_is_the_only_user() {
    let scratch = Scratch::new();
    scratch.shell_adapter("app", "postgres = true", &format!("exec '{BINARY}' reference-worker"));
    tool("postgres");
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", BINARY, "run", "--adapter", "./app", "--scenario", "approve"]);
    Ran::of(command.current_dir(scratch.path(""))).exits(0);
    assert_eq!(scratch.report("killpoint-out")["run"]["sandbox"], "namespaces");
}

#[test]
fn with_no_sandbox_that_works_only_our_own_workers_run_unasked() {
    let (machine, scratch) = (Machine::denying(NOTHING), Scratch::new());
    let started = scratch.path("started");
    scratch.shell_adapter("app", "", &format!("touch '{}'; exec '{BINARY}' reference-worker", started.display()));
    for command in ["run --adapter ./app", "explore --adapter ./app", "record -- sh app/worker.sh"] {
        let ran = machine.run(&scratch, command).exits(2);
        ran.says("namespaces: cannot make namespaces").says("landlock: ").says("Linux 5.13").says("--no-sandbox");
    }
    machine.run(&scratch, "doctor").exits(1).says("no sandbox works");
    assert!(!started.exists());

    machine.run(&scratch, "run --adapter reference --scenario approve").exits(0).says("run without one");
    assert_eq!(scratch.report("killpoint-out")["run"]["sandbox"], "none");
    machine.run(&scratch, "run --adapter ./app --scenario approve --no-sandbox").exits(0);
    assert!(started.exists() && scratch.report("killpoint-out")["run"]["sandbox"] == "none");
    machine.run(&scratch, "reproduce killpoint-out --trust --out again").exits(2).says("no sandbox works");
}

#[test]
fn without_namespaces_a_server_with_a_large_folder_and_a_forked_worker_are_kept_in() {
    let (machine, scratch) = (Machine::denying(NO_NAMESPACES), Scratch::new());
    let read = |name: &str| std::fs::read_to_string(repo("tests/fixtures/server").join(name)).unwrap();
    let manifest = read("adapter.toml") + "\n[hooks]\nsetup = [\"rm\", \"real.db\", \"many/0\"]";
    scratch.write("app/adapter.toml", manifest).write("app/server.py", read("server.py")).write("app/real.db", "real");
    (0..=10_000).for_each(|name| _ = scratch.write(&format!("app/many/{name}"), ""));
    machine.run(&scratch, "run standard --adapter ./app --scenario approve").exits(0);
    assert_eq!(scratch.read("app/real.db"), "real");

    let outside = Outside::new(&scratch);
    let port = outside.port.local_addr().unwrap().port();
    let worker = format!(
        "import os, socket\nsocket.socket().connect_ex(('127.0.0.1', {port}))\nos.system('echo changed > {}')\n\
         os.execv({BINARY:?}, ['killpoint', 'reference-worker'])",
        scratch.path("data/real.db").display()
    );
    let manifest = "name = 'forked'\ncommand = ['python', 'worker.py']\nenvironment = { runtime = 'python' }";
    scratch.write("forked/adapter.toml", manifest).write("forked/worker.py", worker);
    for machine in [machine, Machine::denying(&[])] {
        machine
            .run(&scratch, "run -v --adapter ./forked --scenario approve --fork --repeat 2 -j 1")
            .exits(3)
            .says("did not start")
            .says("is played again without");
        assert_eq!((&scratch.trials()[0]["sends"], &*scratch.read("data/real.db")), (&json!(1), "real"));
        assert_eq!(outside.reached(), [false; 3]);
    }
}
