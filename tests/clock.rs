//! Apps on the world's clock: timers, leases and days that take no real time, and apps that stay outside it.
#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::common::{Scratch, repo, violated};

/// Runs one scenario of `standard` on an app under tests/fixtures.
fn play(scenario: &str, app: &str, code: i32) -> Value {
    let (scratch, adapter) = (Scratch::new(), repo("tests/fixtures").join(app));
    scratch.run(&["run", "standard", "--scenario", scenario, "--adapter", adapter.to_str().unwrap()]).exits(code);
    scratch.trials().remove(0)
}

fn outbox(scenario: &str, app: &str, code: i32) -> Value {
    play(scenario, &format!("outbox/{app}"), code)
}

/// The world's time at each event of this kind.
fn times(trial: &Value, kind: &str) -> Vec<u64> {
    let mut now = 0;
    let at = |event: &Value| {
        now = event["now"].as_u64().unwrap_or(now);
        (event["kind"] == kind).then_some(now)
    };
    trial["events"].as_array().unwrap().iter().filter_map(at).collect()
}

/// Why a late duplicate would have been missed.
fn unwatched(trial: &Value) -> String {
    trial["events"].as_array().unwrap().iter().filter(|it| it["kind"] == "unwatched").map(Value::to_string).collect()
}

#[test]
fn a_timer_that_sends_again_ten_minutes_later_is_found() {
    for app in ["node", "python,polls=seldom", "node,store=postgres,polls=seldom"] {
        let trial = outbox("approve", &format!("{app},flaw=late-timer"), 1);
        assert_eq!(violated(&trial), ["at_most_once"], "{app}");
        let sends = times(&trial, "effect");
        assert!((590..1000).contains(&(sends[1] - sends[0])), "{app}: {sends:?}");
    }
    let twin = outbox("approve", "python", 0);
    assert!(times(&twin, "end")[0] - times(&twin, "effect")[0] > 25 * 3600 && unwatched(&twin).is_empty());
}

#[test]
fn a_nightly_duplicate_is_found_in_whichever_minute_it_comes() {
    for app in ["outbox/python,flaw=nightly", "timers/asyncio,flaw=nightly"] {
        let trial = play("approve", app, 1);
        assert_eq!(violated(&trial), ["at_most_once"], "{app}");
        assert_eq!(times(&trial, "effect")[1] / 60 % (24 * 60), 2 * 60 + 17, "{app}");
    }
}

/// Each of these timers is dropped if it fires a second late.
#[test]
fn a_timer_behind_a_ticking_loop_is_on_time() {
    for app in ["timers/asyncio,design=later", "timers/asyncio,design=later,loop=uvloop"] {
        assert_eq!(unwatched(&play("approve", app, 0)), "", "{app}");
    }
    for app in ["timers/asyncio,flaw=watchdog", "timers/node"] {
        assert_eq!(violated(&play("approve", app, 1)), ["at_most_once"], "{app}");
    }
}

#[test]
fn a_job_may_wait_for_tomorrows_batch_and_is_struck_there() {
    for scenario in ["approve", "kill-before-acceptance"] {
        let trial = play(scenario, "timers/asyncio,design=batch", 0);
        // A history has the time of the last jump. On a busy machine, the last moment before 09:00 passes by itself.
        let (attempts, at_nine) = (times(&trial, "attempt"), 9 * 3600 - 5..9 * 3600 + 60);
        assert!(attempts.iter().all(|time| at_nine.contains(&(time % 86_400))), "{scenario}: {attempts:?}");
        assert_eq!(times(&trial, "effect").len(), 1, "{scenario}");
    }
}

#[test]
fn a_heartbeat_keeps_its_lease_and_one_that_never_ends_cuts_the_watch_short() {
    assert_eq!(unwatched(&play("approve", "timers/heartbeat", 0)), "");
    let leader = play("approve", "timers/heartbeat,design=leader", 0);
    assert_eq!(times(&leader, "effect").len(), 1);
    assert!(unwatched(&leader).contains("rounds of its polls"), "{}", unwatched(&leader));
}

#[test]
fn a_lease_by_the_databases_clock_runs_out_and_a_claim_that_never_does_is_stuck() {
    for app in ["python", "python,store=postgres,polls=seldom"] {
        let attempts = times(&outbox("kill-before-acceptance", app, 0), "attempt");
        assert!((1190..1900).contains(&(attempts[1] - attempts[0])), "{app}: {attempts:?}");
    }
    let stuck = outbox("kill-before-acceptance", "python,flaw=stuck", 1);
    assert_eq!(violated(&stuck), ["progress"]);
    assert!(stuck["violations"].to_string().contains("still running after 1day"), "{}", stuck["violations"]);
    assert!(times(&stuck, "end")[0] - times(&stuck, "attempt")[0] > 25 * 3600);
}

#[test]
fn a_recovery_begins_on_another_day() {
    assert_eq!(
        violated(&outbox("kill-after-acceptance", "python,polls=seldom,flaw=key-from-date", 1)),
        ["at_most_once"]
    );
}

/// A server whose job is a script that runs in the background once it is approved. `send` sends the reminder.
fn shell_server(manifest: &str, wrapper: &str, job: &str) -> Scratch {
    let manifest = format!(
        r#"name = "app"
        command = [{wrapper} "sh", "server.sh"]
        {manifest}
        [server]
        in_place = [".."]
        ready = {{ run = ["sh", "-c", "test -p $KILLPOINT_STATE/$KILLPOINT_TOKEN"] }}
        start = {{ run = ["sh", "-c", "echo '\"paused\"' > $KILLPOINT_STATE/state"] }}
        decide = {{ run = ["sh", "-c", "echo '\"running\"' > $KILLPOINT_STATE/state; echo > $KILLPOINT_STATE/$KILLPOINT_TOKEN"] }}
        decline = {{ run = ["true"] }}
        status = {{ run = ["sh", "-c", "printf '{{\"state\": %s }}' $(cat $KILLPOINT_STATE/state)"] }}
        outcome = {{ field = "state" }}"#
    );
    let script = format!(
        r#"send() {{ curl -sS -H "x-api-key: $KILLPOINT_TOKEN" "$KILLPOINT_URL/provider/send_reminder" \
            -d '{{"invoiceId": "invoice-1", "version": 3, "body": "Your invoice is past due."}}'; }}
        cd "$KILLPOINT_STATE"; mkfifo "$KILLPOINT_TOKEN"; read _ < "$KILLPOINT_TOKEN"
        {job}; echo '"completed"' > next; mv next state; read _ < "$KILLPOINT_TOKEN""#
    );
    let scratch = Scratch::new();
    scratch.write("app/adapter.toml", manifest).write("app/server.sh", script);
    scratch
}

const APPROVE: &str = "run standard --scenario approve --adapter ./app";
/// Like a static program, it never loads the library.
const UNLOADED: &str = r#""env", "LD_PRELOAD=","#;

#[test]
fn hooks_and_the_times_of_files_are_on_the_worlds_clock() {
    let hook = "[hooks]\nteardown = ['sh', '-c', 'date -u +%F > ../torn']";
    let ages = "touch old; sleep 3000; touch new; [ $(( ($(date +%s) - $(stat -c %Y old) + 5) / 1000 )) -le 3 ] \
                && [ $(( $(date +%s) - $(stat -c %Y new) )) -lt 100 ] && send";
    let scratch = shell_server(hook, "", ages);
    scratch.sh(APPROVE).exits(0);
    assert_eq!(scratch.read("torn"), "2027-01-17\n");
}

#[test]
fn outside_the_clock_time_is_real_and_a_job_that_still_waits_is_inconclusive() {
    for (manifest, wrapper, why) in [("", UNLOADED, "does not load"), ("real_time = true", "", "sets `real_time`")] {
        let quick = shell_server(manifest, wrapper, "send");
        quick.sh(APPROVE).exits(0);
        assert!(unwatched(&quick.trials()[0]).contains(why), "{why}");

        let slow = shell_server(&format!("timeout = '12s'\n{manifest}"), wrapper, "sleep 600; send");
        slow.sh(APPROVE).exits(3).says("still waiting after 4s").says(why);
    }
}

#[test]
fn the_manifest_may_give_a_job_more_than_its_timeout_and_a_short_watch_says_so() {
    let scratch = shell_server("", "", "sleep 200000; send");
    let manifest =
        scratch.read("app/adapter.toml").replace("[server]", "[server]\nfinish_within = '3d'\nlinger = '1h'");
    scratch.write("app/adapter.toml", manifest).sh(APPROVE).exits(0);
    assert!(unwatched(&scratch.trials()[0]).contains("`linger` ends the watch after 1h"));
}

#[test]
fn an_app_that_meets_real_hosts_starts_within_a_day_of_today() {
    let scratch = shell_server("leave_alone = ['vendor.test']", "", "send");
    let today = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    scratch.sh(APPROVE).exits(0);
    assert!((today..today + 25 * 3600).contains(&times(&scratch.trials()[0], "begin")[0]));
}

#[test]
fn a_scenario_that_needs_a_missing_layer_is_unsupported() {
    let steps = "[[step]]\ndo = 'start'\n";
    for (needs, faults, said) in [
        ("requires = ['clock']", "", "not on the world's clock"),
        ("", "faults = [{ at = 'db.commit:after', do = 'kill' }]", "commits cannot be seen"),
    ] {
        let scratch = shell_server("", UNLOADED, "send");
        scratch.write("needs.toml", format!("workload = 'invoice-reminder'\n{needs}\n{steps}{faults}"));
        scratch.sh("run needs.toml --adapter ./app --no-sandbox");
        let trial = &scratch.trials()[0];
        assert_eq!(trial["verdict"], "unsupported");
        assert!(trial["reason"].as_str().unwrap().contains(said), "{}", trial["reason"]);
    }
}

#[test]
fn a_step_that_moves_the_clock_wakes_sleepers_on_time() {
    let scratch = shell_server("", "", "send");
    let script = scratch.read("app/server.sh").replace("mkfifo", "(sleep 7200; send) & mkfifo");
    let steps = "[[step]]\ndo = 'start'\nworker = 'a'\nkeep = true\n[[step]]\ndo = 'advance'\nby = '3h'";
    scratch.write("app/server.sh", script);
    scratch.write("wait.toml", format!("workload = 'invoice-reminder'\nrecover = false\n{steps}"));
    scratch.sh("run wait.toml --adapter ./app").exits(1);
    let trial = &scratch.trials()[0];
    assert_eq!((times(trial, "effect")[0] - times(trial, "begin")[0]) / 600, 12);
}

#[test]
fn doctor_names_the_layers() {
    let checks: Value = serde_json::from_str(&Scratch::new().sh("doctor --json").stdout).unwrap();
    let detail =
        |name: &str| checks.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["detail"].clone();
    assert_eq!(detail("clock"), "apps see the world's time, which jumps when they are idle");
    assert_eq!(detail("commits"), "files, SQLite and database servers");
}
