//! A user's own project: `init`, hooks, keys and the files as people save them.

use crate::common::{Ran, Scratch, violated};

const KILL: &str = "run --scenario kill-after-acceptance";

fn shell_project() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("init --template shell").exits(0);
    scratch
}

fn edit(scratch: &Scratch, file: &str, from: &str, to: &str) {
    let text = scratch.read(file);
    assert!(text.contains(from), "{from}");
    scratch.write(file, text.replace(from, to));
}

fn with_manifest(more: &str) -> Scratch {
    let scratch = shell_project();
    scratch.write("killpoint/adapter.toml", scratch.read("killpoint/adapter.toml") + more);
    scratch
}

/// The shell project, whose worker first runs this.
fn with_prelude(prelude: &str) -> Scratch {
    let scratch = shell_project();
    edit(&scratch, "killpoint/worker.sh", "job=$(world /job)", &format!("{prelude}\njob=$(world /job)"));
    scratch
}

#[test]
fn each_template_passes_as_generated_and_goes_red_without_its_key() {
    for (template, worker) in
        [("node", "worker.mts"), ("python", "worker.py"), ("shell", "worker.sh"), ("server", "server.py")]
    {
        let scratch = Scratch::new();
        scratch.sh(&format!("init --template {template}")).exits(0).says("Next: killpoint run");
        assert!(scratch.read(".github/workflows/killpoint.yml").contains("killpoint run"));
        scratch.sh("run").exits(0);
        let trials = scratch.trials();
        let others = trials.iter().filter(|trial| trial["verdict"] != "pass").collect::<Vec<_>>();
        assert!(others.iter().all(|trial| trial["verdict"] == "unsupported"));
        // None reads from the provider or has a second approval, and only the server has a reviewer's clicks.
        assert_eq!(others.len(), if template == "server" { 6 } else { 10 }, "{template}");
        assert!(trials.iter().any(|trial| trial["workers"][1]["end"] == "killed"));
        scratch.sh("run races --scenario approval-after-decline").exits(0);

        edit(&scratch, &format!("killpoint/{worker}"), "Idempotency-Key", "X-Unused");
        scratch.sh(KILL).exits(1).says("A100 was refunded twice");
    }
}

#[test]
fn init_writes_nothing_if_anything_is_in_the_way() {
    for mine in ["killpoint/worker.mts", ".github"] {
        let scratch = Scratch::new();
        scratch.write(mine, "mine").sh("init").exits(2).says(&format!("exists already: {mine}"));
        assert_eq!(scratch.read(mine), "mine");
        assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 1);
        assert!(!scratch.path("killpoint/workload.toml").exists());
    }
    let scratch = Scratch::new();
    std::os::unix::fs::symlink("elsewhere", scratch.path("killpoint.toml")).unwrap();
    scratch.sh("init").exits(2);
    assert!(!scratch.path("elsewhere").exists());
}

#[test]
fn a_project_works_as_people_save_it() {
    let scratch = Scratch::new();
    scratch.sh("init 'мой проект' --template shell").exits(0).says("cd 'мой проект' && killpoint run");
    for file in [
        "killpoint.toml",
        "killpoint/workload.toml",
        "killpoint/adapter.toml",
        "killpoint/scenarios/killed-then-disputed.toml",
    ] {
        let file = format!("мой проект/{file}");
        let text = scratch.read(&file).replace("verb = \"refunded\"", "verb = \"返金\"").replace("my-agent", "وكيل 1");
        scratch.write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    edit(&scratch, "мой проект/killpoint/worker.sh", "Idempotency-Key", "X-Unused");
    let mut command =
        scratch.command(&["run", "--scenario", "kill-after-acceptance", "--scenario", "killed-then-disputed"]);
    Ran::of(command.current_dir(scratch.path("мой проект"))).exits(1).says("A100 was 返金 twice").says("1 pass");
    assert_eq!(scratch.report("мой проект/killpoint-out")["trials"][0]["adapter"], "وكيل 1");
}

#[test]
fn hooks_get_the_records_and_the_change_and_their_receipts_are_judged() {
    let scratch = with_manifest(
        r#"in_place = true
        [hooks]
        setup = ["sh", "-c", "cat > setup.json"]
        change = ["sh", "-c", "cat > change.json"]
        receipts = ["echo", '[{"id": "effect_9"}]']
        teardown = ["touch", "torn-down"]"#,
    );
    scratch.sh("run --scenario change-during-review").exits(1).says("is for no effect");
    assert_eq!(violated(&scratch.trials()[0]), ["receipted"]);
    assert_eq!(scratch.read("killpoint/setup.json"), r#"{"records":{"orders/A100":{"status":"delivered"}}}"#);
    assert!(
        scratch.read("killpoint/change.json").starts_with(r#"{"record":"orders/A100","set":{"status":"disputed"}"#)
    );
    assert!(scratch.path("killpoint/torn-down").exists());
}

#[test]
fn a_hook_that_fails_is_named_with_its_cause() {
    let fails = r#"["sh", "-c", "echo $((6 * 7)) tables missing >&2; exit 5"]"#;
    for hook in ["setup", "change", "receipts", "teardown"] {
        let ran = with_manifest(&format!("[hooks]\n{hook} = {fails}")).sh("run --scenario change-during-review");
        ran.exits(3).says(&format!("the {hook} hook")).says("42 tables missing");
    }
    for (more, message) in [
        ("[hooks]\nreceipts = [\"echo\", \"3 rows\"]", "must print a JSON array, and printed: 3 rows"),
        ("[hooks]\nsetup = [\"no-such-hook\"]", "cannot start `no-such-hook`"),
        ("timeout = \"200ms\"\n[hooks]\nsetup = [\"sleep\", \"600\"]", "did not end within 200ms"),
    ] {
        with_manifest(more).sh("run --scenario decline").exits(3).says(message);
    }
}

#[test]
fn receipts_that_cannot_be_seen_are_not_checked() {
    let scratch = with_manifest("world_records = false");
    scratch.sh(KILL).exits(0).says("receipted");
    assert_eq!(scratch.trials()[0]["invariants"]["receipted"], "not_checked");
}

#[test]
fn a_live_key_stops_the_run_unless_it_stays_outside() {
    // In pieces, so that no scanner takes these for real ones.
    let stripe = ["sk", "live", "0000000000000000"].join("_");
    let resend = ["re", "00000000", "000000000000000000000000"].join("_");
    let mailgun = [32, 8, 8].map(|digits| "0".repeat(digits)).join("-");
    for (vendor, key) in [("Stripe", &stripe), ("Resend", &resend), ("Mailgun", &mailgun)] {
        let scratch = with_manifest("pass_env = [\"MY_KEY\"]");
        let ran = Ran::of(scratch.command(&["run"]).env("MY_KEY", key)).exits(2);
        let ran = ran.says(&format!("MY_KEY looks like a live {vendor} key"));
        assert!(!ran.stderr.contains(key) && !scratch.path("killpoint-out/report.json").exists());
        with_manifest(&format!("env.OTHER = \"{key}\"")).sh("run").exits(2).says("OTHER looks like a live");
    }
    let scratch = with_prelude("env");
    Ran::of(scratch.command(&["run", "--scenario", "decline"]).env("STRIPE_API_KEY", &stripe)).exits(0);
    let seen = scratch.read(&format!("killpoint-out/{}", scratch.trials()[0]["logs"][0].as_str().unwrap()));
    assert!(seen.contains("OPENAI_API_KEY=sk_test_") && !seen.contains(&stripe));
}

#[test]
fn a_request_from_none_of_the_workers_is_refused() {
    let from_hook = |request: &str| {
        let line = format!("curl -s -o /dev/null -w '%{{http_code}}' \"$KILLPOINT_URL\"{request} | grep -q 401");
        with_manifest(&format!("[hooks]\nsetup = [\"sh\", \"-c\", {line:?}]"))
    };
    from_hook("/records/orders/A100").sh("run --scenario decline").exits(0).says("came with no token of this trial");

    let scratch = from_hook("/refunds -d '{}'");
    scratch.sh("run --scenario decline").exits(3).says("POST /refunds from a request was refused");
    assert_eq!(scratch.trials()[0]["sends"], 0);
}

#[test]
fn an_unknown_route_is_named_and_one_that_could_send_is_no_pass() {
    let scratch = with_prelude("world /customers/7 || true");
    scratch.sh("run --scenario decline").exits(0).says("no route GET /customers/7");
    assert!(scratch.read("killpoint-out/report.json").contains("no route GET /customers/7"));
    with_prelude("world /sms -d '{}' || true").sh("run --scenario decline").exits(3).says("POST /sms");
}
