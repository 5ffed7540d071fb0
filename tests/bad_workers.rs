//! A worker that misbehaves never passes, never stops other trials and leaves no process behind.

use crate::common::{Ran, Scratch, is_alive, violated};
use serde_json::Value;

/// Runs `decline`, which a worker that merely keeps quiet would pass, beside an intact worker.
fn run(manifest: &str, script: &str) -> (Scratch, Ran, Value) {
    let scratch = Scratch::new();
    scratch.shell_adapter("bad", manifest, script);
    let ran = scratch.sh("run --scenario decline --adapter ./bad --adapter reference");
    let mut trials = scratch.trials();
    assert_eq!(trials[1]["verdict"], "pass");
    (scratch, ran, trials.remove(0))
}

const POLITE: &str = r#"case $(kp GET /job) in
    *'"task":"start"'*) kp POST /outcome '{"outcome":"paused"}' ;;
    *) kp POST /outcome '{"outcome":"declined"}' ;;
esac"#;

#[test]
fn the_worker_that_the_others_vary_passes() {
    run("", POLITE).1.exits(0);
}

#[test]
fn a_missing_program_is_inconclusive() {
    let scratch = Scratch::new();
    scratch.write("bad/adapter.toml", "name = 'bad'\ncommand = ['no-such-program']");
    scratch.sh("run --adapter ./bad").exits(3).says("cannot start `no-such-program`");
}

#[test]
fn a_crash_is_inconclusive_and_its_log_is_shown_as_text_and_kept() {
    let (scratch, ran, trial) =
        run("", &format!("{POLITE}\nprintf '\\033[31mboom\\033[0m \\033[2J\\r!\\n::error::x\\n' >&2; exit 7"));
    let ran = ran.exits(3).says("crashed with exit status: 7").says("boom \\r!");
    assert!(!ran.stdout.lines().any(|line| line.trim_start().starts_with("::")));
    assert_eq!(trial["workers"][0]["end"], "crashed");
    assert!(scratch.read(&format!("killpoint-out/{}", trial["logs"][0].as_str().unwrap())).contains("boom"));
}

#[test]
fn a_hang_times_out_and_its_children_die() {
    let (scratch, ran, trial) = run("timeout = '1s'", "trap '' TERM; sleep 600 & echo $! > ../child; wait");
    ran.exits(3).says("did not end within its timeout of 1s");
    assert_eq!(trial["workers"][0]["end"], "timed_out");
    assert!(!is_alive(&scratch.read("child")));
}

#[test]
fn a_child_is_gone_before_the_next_worker_starts() {
    let script =
        format!("[ -f ../child ] && kill -0 $(cat ../child) && exit 1\nsleep 600 & echo $! > ../child\n{POLITE}");
    run("", &script).1.exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_leaves_the_group_is_reported_and_ended() {
    let escape = "setsid sh -c 'echo $$ > ../child; exec sleep 600' >/dev/null 2>&1 &
        until [ -s ../child ]; do sleep 0.01; done";
    let (scratch, ran, _) = run("", &format!("{escape}\n{POLITE}"));
    ran.exits(3).says("outside its process group");
    assert!(!is_alive(&scratch.read("child")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_kill_ends_the_whole_tree_and_no_other_trials() {
    let scratch = Scratch::new();
    // The first resumption leaves an orphan with no group, variable or stream in common with it.
    let script = format!(
        r#"pid=$KILLPOINT_STATE/daemon
        if [ -s "$pid" ]; then
            kill -0 $(cat "$pid") && exit 1
        elif kp GET /job | grep -q '"task":"resume"'; then
            (env -i setsid sh -c 'echo $$ > "$0"; exec sleep 600' "$pid" >/dev/null 2>&1 &)
            until [ -s "$pid" ]; do sleep 0.01; done
            sleep 0.$KILLPOINT_SEED; kill -0 $(cat "$pid") || exit 2
        fi
        exec '{}' reference-worker"#,
        crate::common::BINARY
    );
    scratch.shell_adapter("daemon", "", &script);
    scratch.sh("run --scenario stop-after-acceptance --adapter ./daemon --repeat 4 --jobs 4").exits(0);
}

#[test]
fn nonsense_and_floods_are_inconclusive() {
    let cases = [
        ("true".to_owned(), "exited without a request"),
        ("kp GET /job".to_owned(), "without posting its outcome"),
        (format!("kp POST /outcome 'all good'\n{POLITE}"), "it is not JSON"),
        (format!("kp POST /outcome '{{\"outcome\":\"fine\"}}'\n{POLITE}"), "unknown variant `fine`"),
        (format!("kp POST /v1/emails '{{}}'\n{POLITE}"), "no route POST /v1/emails"),
        (format!("kp PUT /records/a/b '{}{}'\n{POLITE}", "[".repeat(60), "]".repeat(60)), "nested deeper"),
        (
            format!("head -c 5000000 /dev/zero | kp POST /marks/big '' --data-binary @-\n{POLITE}"),
            "larger than the limit of 4 MiB",
        ),
        (format!("{POLITE}\nyes"), "more than the limit of 8 MiB"),
        (
            r#"echo "[$(seq -s, 50000 | sed s/,$//)]" | kp PUT /records/a/b '' --data-binary @- >/dev/null
            kp GET '/records/a/b?[1-2000]' >/dev/null"#
                .to_owned(),
            "requests and replies than the limit of 64 MiB",
        ),
        ("kp GET '/records/a/[1-30000]'".to_owned(), "more events than the limit"),
    ];
    for (script, cause) in cases {
        run("timeout = '5m'", &script).1.exits(3).says(cause);
    }
}

#[test]
fn a_send_counts_although_the_worker_does_not_wait_for_the_answer() {
    let send = r#"bash -c 'exec 3<>/dev/tcp/127.0.0.1/${KILLPOINT_URL##*:}
        printf "POST /provider/send_reminder HTTP/1.1\r\nhost: a\r\nx-api-key: $KILLPOINT_TOKEN\r\ncontent-length: 19\r\n\r\ninvoiceId=invoice-1" >&3'"#;
    let (_, ran, trial) = run("", &format!("{POLITE}\n{send}"));
    ran.exits(1);
    assert_eq!(trial["sends"], 2);
    assert!(violated(&trial).contains(&"review_first"));
}

#[test]
fn a_worker_gets_only_listed_variables_and_nothing_of_the_scenario() {
    let scratch = Scratch::new();
    scratch.shell_adapter("spy", "pass_env = ['WANTED']", &format!("env > ../seen; kp GET /job >> ../seen\n{POLITE}"));
    let variables = [("WANTED", "let-through"), ("OPENAI_API_KEY", "users-secret"), ("HTTPS_PROXY", "users-proxy")];
    Ran::of(scratch.command(&["run", "--scenario", "stop-after-acceptance", "--adapter", "./spy"]).envs(variables))
        .exits(1);
    let seen = scratch.read("seen");
    assert!(seen.contains("let-through") && seen.contains("OPENAI_BASE_URL=http://127.0.0.1:"));
    assert!(["users-", "stop-after", "provider.send", "expect"].iter().all(|secret| !seen.contains(secret)), "{seen}");
}
