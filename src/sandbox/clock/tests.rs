//! Real Python and Node processes on the clock.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use super::*;
use crate::runtime;
use crate::sandbox::process::Group;

const START: u64 = 1_800_000_000;

struct App {
    clock: Clock,
    seat: Seat,
    group: Group,
    output: Receiver,
}

impl App {
    async fn start(language: &str, code: &str) -> Self {
        let (program, flag) = if language == "node" { ("node", "-e") } else { ("python3", "-c") };
        let mut clock = Clock::new(START, true);
        let (seat, page) = clock.seat().unwrap();
        let mut command = Command::new(runtime::tool(language).await.unwrap().join(program));
        command.args([flag, code]).env("LD_PRELOAD", runtime::library().unwrap()).env("KILLPOINT_PAGE", page);
        let (group, output) = Group::spawn_logged(command).unwrap();
        clock.started(seat, group.pid());
        Self { clock, seat, group, output }
    }

    async fn look(&mut self) -> Look {
        tokio::time::timeout(Duration::from_secs(60), self.clock.quiet(true)).await.expect("it never came to rest")
    }

    /// Jumps whenever it is idle, until it has ended. Returns what it printed.
    async fn finish(mut self) -> String {
        let mut pace = Pace::default();
        loop {
            tokio::select! {
                _ = self.group.wait() => break,
                look = self.clock.quiet(true) => match look {
                    Look::Idle(sleepers) if sleepers.is_empty() => panic!("idle with no timer"),
                    Look::Idle(sleepers) => self.clock.skip(pace.jump(&sleepers, self.clock.wall(), Duration::MAX, Care::Resting)),
                    Look::Outside(why) => panic!("{why}"),
                },
            }
        }
        let mut printed = String::new();
        self.output.read_to_string(&mut printed).await.unwrap();
        printed
    }
}

#[tokio::test]
async fn every_wait_of_python_ends_on_the_worlds_clock() {
    let code = r#"
import asyncio, queue, select, selectors, socket, sqlite3, subprocess, threading, time
a, b = socket.socketpair()
a.settimeout(3600)
for wait in [lambda: time.sleep(3600), lambda: threading.Event().wait(3600), lambda: queue.Queue().get(timeout=3600),
             lambda: select.select([a], [], [], 3600), lambda: a.recv(1), lambda: asyncio.run(asyncio.sleep(3600)),
             lambda: subprocess.run(["sleep", "3600"])]:
    began = time.monotonic()
    try: wait()
    except (queue.Empty, TimeoutError): pass
    print(int((time.monotonic() - began) / 600), end=" ")
print(time.strftime("%F %H", time.gmtime()), *sqlite3.connect("").execute("select strftime('%H', 'now')").fetchone())
"#;
    assert_eq!(App::start("python", code).await.finish().await, "6 6 6 6 6 6 6 2027-01-15 15 15\n");
}

#[tokio::test]
async fn every_wait_of_node_ends_on_the_worlds_clock() {
    let code = r#"
const hour = 3600e3, { once } = require("events");
(async () => {
  for (const wait of [
    () => require("timers/promises").setTimeout(hour),
    async () => { const alive = setTimeout(() => {}, 2 * hour); await once(AbortSignal.timeout(hour), "abort"); clearTimeout(alive); },
    () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, hour),
    () => once(new (require("worker_threads").Worker)(`setTimeout(() => {}, ${hour})`, { eval: true }), "exit"),
  ]) {
    const began = performance.now();
    await wait();
    process.stdout.write(`${Math.round((performance.now() - began) / 600e3)} `);
  }
  console.log(new Date().toISOString().slice(0, 13));
})();
"#;
    assert_eq!(App::start("node", code).await.finish().await, "6 6 6 6 2027-01-15T12\n");
}

/// Any jump would end the wait of an hour, which no real run reaches.
#[tokio::test]
async fn work_that_passes_between_threads_and_processes_is_never_taken_for_idleness() {
    let code = r#"
import os, socket, threading, time
threading.Thread(target=time.sleep, args=(3600,), daemon=True).start()
listener = socket.create_server(("127.0.0.1", 0))
if os.fork() == 0:
    peer = socket.create_connection(listener.getsockname())
    while peer.recv(2, socket.MSG_WAITALL): peer.send(b"x")
    os._exit(0)
peer, began = listener.accept()[0], time.time()
for turn in range(400):
    # Now and then the kernel keeps the second byte until the first is acknowledged.
    parts = [b"a", b"b"] if turn % 40 == 39 else [b"ab"]
    helper = threading.Thread(target=lambda: [peer.send(part) for part in parts])
    helper.start(), helper.join(), peer.recv(1)
print(time.time() - began < 3000, flush=True)
peer.shutdown(socket.SHUT_RDWR)
"#;
    assert_eq!(App::start("python", code).await.finish().await, "True\n");
}

#[tokio::test]
async fn threads_that_wake_more_often_than_a_scan_takes_do_not_hold_up_the_clock() {
    let code = r#"
import threading, time
def tick():
    while True: time.sleep(0.0005)
for _ in range(16): threading.Thread(target=tick, daemon=True).start()
time.sleep(2 * 3600)
print(time.strftime("%H", time.gmtime()))
"#;
    let finished = tokio::time::timeout(Duration::from_secs(120), App::start("python", code).await.finish());
    assert_eq!(finished.await.expect("time never jumped"), "10\n");
}

#[tokio::test]
async fn what_does_not_follow_the_clock_is_named() {
    let mut stranger = App::start("python", "import socket, signal; s = socket.create_server(('127.0.0.1', 0)); print('%5d' % s.getsockname()[1], flush=True); c = s.accept(); signal.pause()").await;
    let mut port = [0; 5];
    stranger.output.read_exact(&mut port).await.unwrap();
    let port = String::from_utf8_lossy(&port).trim().to_owned();
    for (code, said) in [
        (
            format!("import socket; socket.create_connection(('127.0.0.1', {port}), 3600).recv(1)"),
            format!("connected to 127.0.0.1:{port}"),
        ),
        ("import os; os.execve('/bin/sleep', ['sleep', '3600'], {})".to_owned(), "`sleep` does not load".to_owned()),
        (
            "import os; os.execvp('timeout', ['timeout', '3600', 'sleep', '7200'])".to_owned(),
            "`timeout` uses a timer".to_owned(),
        ),
        ("import signal, time; signal.alarm(3600); time.sleep(7200)".to_owned(), "does not cover".to_owned()),
        (
            "import socket as s, struct; a, b = s.socketpair(); \
             a.setsockopt(s.SOL_SOCKET, s.SO_RCVTIMEO, struct.pack('ll', 3600, 0)); a.recv(1)"
                .to_owned(),
            "does not cover".to_owned(),
        ),
        (
            "import signal; signal.sigtimedwait([signal.SIGUSR1], 3600)".to_owned(),
            "a timer that the clock does not cover".to_owned(),
        ),
    ] {
        match App::start("python", &code).await.look().await {
            Look::Outside(why) => assert!(why.contains(&said), "{why}"),
            Look::Idle(_) => panic!("{code} counts as idle"),
        }
    }
}

#[tokio::test]
async fn a_program_without_the_library_is_remembered_only_from_a_scan_that_holds() {
    let child = "import subprocess; subprocess.run(['sleep', '7200'], env={'PATH': '/usr/bin:/bin'})";
    let mut app = App::start("python", child).await;
    app.look().await;
    let member = app.clock.members.get_mut(&app.seat).unwrap();
    let (process, why) = member.strangers.pop_first().unwrap();
    assert!(why.starts_with("`sleep` does not load"), "{why}");
    // So does any program look until its loader is done.
    assert!(member.standing(process) == Some(super::member::Standing::Outside(why)));
    assert_eq!(app.clock.leave(app.seat), None);
}

#[tokio::test]
async fn a_suspended_process_keeps_what_is_left_of_its_wait() {
    let mut app =
        App::start("python", "import time; time.sleep(3600); print(time.strftime('%d %H', time.gmtime()))").await;
    app.look().await;
    app.clock.suspend(app.seat, true);
    app.clock.skip(Duration::from_hours(24));
    app.clock.suspend(app.seat, false);
    assert_eq!(app.finish().await, "16 09\n");
}
