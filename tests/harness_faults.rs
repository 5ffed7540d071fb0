//! Faults in the harness itself: a clear message or a correct result, never a panic or a false pass.

use std::process::{Child, Command, Stdio};

use crate::common::{BINARY, Ran, Scratch, eventually, is_alive};
use rustix::process::{Pid, Signal, kill_process};

const RUN: &[&str] = &["run", "--adapter", "reference", "--adapter", "./slow", "--jobs", "1"];

/// A run whose seven reference trials have ended, and whose eighth hangs with a grandchild.
fn stuck(scratch: &Scratch) -> Child {
    let hang = "echo \"$KILLPOINT_STATE\" > ../state; sh -c 'sleep 600 & echo $! > ../grandchild; wait' & echo $$ > ../worker; wait";
    scratch.shell_adapter(
        "slow",
        "timeout = '10m'",
        &format!("[ -f ../healed ] && exec '{BINARY}' reference-worker\n{hang}"),
    );
    let run = scratch.command(RUN).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let written = |name| std::fs::read(scratch.path(name)).is_ok_and(|pid| pid.ends_with(b"\n"));
    eventually("the worker hung", || written("worker") && written("grandchild"));
    run
}

fn stop(scratch: &Scratch, mut run: Child, signal: Signal) -> Option<i32> {
    kill_process(Pid::from_child(&run), signal).unwrap();
    let code = run.wait().unwrap().code();
    eventually("the worker and its grandchild died", || {
        !is_alive(&scratch.read("worker")) && !is_alive(&scratch.read("grandchild"))
    });
    eventually("the state folder went", || !std::path::Path::new(scratch.read("state").trim()).exists());
    code
}

#[test]
fn a_signal_stops_all_workers_and_leaves_a_partial_report() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let scratch = Scratch::new();
        assert_eq!(stop(&scratch, stuck(&scratch), signal), Some(code));
        assert_eq!((scratch.report("killpoint-out")["partial"].as_bool(), scratch.trials().len()), (Some(true), 7));
    }
}

#[test]
fn a_stopped_run_harms_no_earlier_report_and_can_be_resumed() {
    for signal in [Signal::KILL, Signal::TERM] {
        let scratch = Scratch::new();
        scratch.sh("run --adapter reference --scenario approve").exits(0);
        let earlier = scratch.read("killpoint-out/report.json");
        stop(&scratch, stuck(&scratch), signal);
        assert_eq!(scratch.read("killpoint-out/report.json"), earlier);

        scratch.sh("run --adapter reference --resume").exits(2).says("had other scenarios, adapters or options");
        scratch
            .write("healed", "")
            .run(&[RUN, &["--resume"]].concat())
            .exits(0)
            .says("Keeping 7 trials")
            .says("[7/7]")
            .says("14 pass");
        scratch.sh("verify killpoint-out").exits(0);
        assert!(!scratch.path("killpoint-out/partial").exists());
    }
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_report_and_no_worker() {
    let scratch = Scratch::new();
    scratch.shell_adapter("noted", "", &format!("echo $$ >> ../pids; exec '{BINARY}' reference-worker"));
    let run = ["run", "--adapter", "./noted", "--scenario", "stop-after-acceptance", "--repeat", "4"];
    let began = std::time::Instant::now();
    scratch.run(&run).exits(0);
    let whole = began.elapsed();
    for (moment, signal) in (0..18).zip([Signal::KILL, Signal::TERM, Signal::INT].into_iter().cycle()) {
        let mut child = scratch.command(&run).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole * moment / 16);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_ne!(child.wait().unwrap().code(), Some(101));
        assert_eq!(scratch.trials().iter().filter(|trial| trial["verdict"] == "pass").count(), 4);
    }
    eventually("every worker died", || !scratch.read("pids").lines().any(is_alive));
}

#[test]
fn two_runs_cannot_share_a_folder_and_do_not_disturb_each_other() {
    let scratch = Scratch::new();
    let first = stuck(&scratch);
    scratch.sh("run --adapter reference").exits(2).says("another run is writing to killpoint-out");
    scratch.sh("run --adapter reference --out other").exits(0);
    assert!(is_alive(&scratch.read("worker")));
    stop(&scratch, first, Signal::TERM);
}

/// Runs the reference worker's trials from a shell, after `limits`.
fn limited(scratch: &Scratch, limits: &str, rest: &str) -> Ran {
    let line = format!("{limits}; exec \"$0\" run --adapter reference {rest}");
    let ran = Ran::of(
        Command::new("sh").args(["-c", &line, BINARY]).current_dir(scratch.path("")).env_remove("GITHUB_ACTIONS"),
    );
    assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
    ran
}

#[test]
fn a_disk_that_fills_up_is_named_and_the_earlier_report_stays() {
    let scratch = Scratch::new();
    scratch.sh("run --adapter reference").exits(0);
    let earlier = scratch.read("killpoint-out/report.json");
    // A limit on file size fails a write as a full disk does, and needs no privilege.
    limited(&scratch, "ulimit -f 16", "").exits(3).says("cannot save a trial in killpoint-out");
    limited(&scratch, "ulimit -f 16", "--scenario decline").exits(3).says("cannot write the report");
    assert_eq!(scratch.read("killpoint-out/report.json"), earlier);
}

#[test]
fn a_folder_that_cannot_be_written_is_refused_before_any_trial() {
    let scratch = Scratch::new();
    scratch
        .write("file", "")
        .sh("run --adapter reference --out file/below")
        .exits(2)
        .says("cannot write to file/below");
    // Read-only even for root.
    let read_only = if cfg!(target_os = "linux") { "/proc" } else { "/System" };
    scratch.run(&["run", "--adapter", "reference", "--out", read_only]).exits(2).says("cannot write to");
    limited(&scratch, "export TMPDIR=$PWD/missing", "").exits(3).says("missing");
}

#[test]
fn a_low_limit_on_open_files_gives_the_right_result_or_none() {
    let scratch = Scratch::new();
    limited(&scratch, "ulimit -n 64", "--jobs 32 --repeat 3").exits(0).says("21 pass");
    for files in 5..28 {
        let ran = limited(&scratch, &format!("ulimit -n {files}"), "--scenario stop-after-acceptance");
        assert!(
            ran.code == Some(0) || ran.code != Some(1) && (ran.stdout.clone() + &ran.stderr).contains("open files"),
            "{files}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_report_nor_the_exit_code() {
    let scratch = Scratch::new();
    for (adapter, code) in [("reference", 0), ("reference,without=key", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status =
            scratch.command(&["run", "--adapter", adapter]).stdout(writer.try_clone().unwrap()).stderr(writer).status();
        assert_eq!((status.unwrap().code(), scratch.trials().len()), (Some(code), 7));
    }
}

#[test]
fn files_that_only_mention_killpoint_do_not_make_a_folder_ours() {
    for (name, text) in [(".killpoint/notes.txt", "mine"), ("report.json", r#"{"tools":{"killpoint":"0.1.0"}}"#)] {
        let scratch = Scratch::new();
        scratch.write(name, text).write("worker-logs/prod.log", "mine");
        scratch.sh("run --adapter reference --out .").exits(2).says("is not from Killpoint");
        assert_eq!([scratch.read(name), scratch.read("worker-logs/prod.log")], [text, "mine"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_is_lost_is_no_success_and_any_path_can_be_named() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new();
    limited(&scratch, "true", "--json >/dev/full").exits(3).says("cannot write to stdout: No space left");
    let mut run = scratch.command(&["run", "--adapter", "reference", "--json", "--out"]);
    Ran::of(run.arg(std::ffi::OsStr::from_bytes(b"o\xff"))).exits(0);
}

#[test]
fn one_stop_that_arrives_twice_is_still_orderly() {
    let scratch = Scratch::new();
    let hooks = "timeout = '10m'\n[hooks]\nteardown = ['sh', '-c', 'sleep 0.2; touch ../torn']";
    scratch.shell_adapter("slow", hooks, "touch ../hung; sleep 600");
    let mut run = scratch.command(&["run", "--adapter", "./slow", "--jobs", "1"]);
    let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the worker hung", || scratch.path("hung").exists());
    // Two kinds, since the system may join two signals of one kind.
    [Signal::TERM, Signal::HUP].into_iter().for_each(|signal| kill_process(Pid::from_child(&run), signal).unwrap());
    assert!(matches!(run.wait().unwrap().code(), Some(129 | 143)));
    assert!(scratch.path("torn").exists());
    assert_eq!(scratch.report("killpoint-out")["partial"], true);
}

#[test]
fn a_resumed_run_keeps_no_trial_of_code_that_has_changed() {
    let scratch = Scratch::new();
    scratch.shell_adapter("mine", "timeout = '10m'", "echo ran >> ../app.log; . ../src/app.sh");
    let app = |options: &str| {
        let hang = "[ $KILLPOINT_SEED = 1 ] && [ ! -f ../healed ] && touch ../hung && sleep 600";
        scratch.write("src/app.sh", format!("{hang}\n{options}\nexec '{BINARY}' reference-worker"));
    };
    let run = ["run", "--adapter", "./mine", "--scenario", "approve", "--repeat", "2", "--jobs", "1", "--resume"];
    let stopped = || {
        let mut child = scratch.command(&run).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the second trial hung", || scratch.path("hung").exists());
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        let said = std::io::read_to_string(child.stderr.take().unwrap()).unwrap();
        child.wait().unwrap();
        std::fs::remove_file(scratch.path("hung")).unwrap();
        said
    };
    app("");
    stopped();
    assert!(stopped().contains("Keeping 1 trial"));
    app("exit 1");
    assert!(stopped().contains("running 1 finished trial of mine again, since src/app.sh has changed"));
    scratch.write("healed", "").run(&run).exits(3).says("2 inconclusive");
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_does_not_outlive_a_killed_controller() {
    let scratch = Scratch::new();
    let daemon = "setsid sh -c 'echo $$ > ../daemon; exec sleep 600' >/dev/null 2>&1 & sleep 600";
    scratch.shell_adapter("slow", "timeout = '10m'", daemon);
    let mut run =
        scratch.command(&["run", "--adapter", "./slow", "--jobs", "1"]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the daemon started", || std::fs::read(scratch.path("daemon")).is_ok_and(|pid| pid.ends_with(b"\n")));
    run.kill().and_then(|()| run.wait()).unwrap();
    eventually("the daemon died", || !is_alive(&scratch.read("daemon")));
}
