//! No known credential reaches an output, and masking changes no result.

use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{BINARY, Ran, Scratch, eventually, repo};

/// Each credential here holds this, and nothing else does.
const MARK: &str = "h1dden";
/// Sends the key in a file that Killpoint knows nothing of.
const SEND: &str = r#"curl -s -H "X-Api-Key: $(cat vault)" http://metrics.test/ > /dev/null"#;
const INTERCEPT: &str = "ignore_hosts = ['metrics.test']\ntimeout = '10m'";

/// The text of every file below a folder, as far as it is still there.
fn text_below(folder: &Path) -> String {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    paths.map(|path| if path.is_dir() { text_below(&path) } else { read(&path) }).collect()
}

#[track_caller]
fn assert_clean(text: &str) {
    assert_eq!(text.lines().find(|line| line.contains(MARK)), None);
}

fn unpacked(scratch: &Scratch, pack: &str) -> Scratch {
    let (folder, file) = (Scratch::new(), std::fs::File::open(scratch.path(pack)).unwrap());
    tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(folder.path("")).unwrap();
    folder
}

fn run(scratch: &Scratch, line: &str) -> Ran {
    let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
    let ran = Ran::of(command.env("PASSED_TOKEN", "h1dden-passed").env("KILLPOINT_SECRET_LOGIN", "h1dden-named"));
    assert_clean(&format!("{}{}", ran.stdout, ran.stderr));
    ran
}

#[test]
fn what_the_app_is_given_reaches_no_output_and_the_report_still_stands() {
    let scratch = Scratch::new();
    let manifest = "pass_env = ['PASSED_TOKEN']\nguards = ['key']\n[env]\nMAIL_KEY = 'h1dden-own'\n\
        LOGIN = '{secret.login}'\nDB = 'db://me:h1dden%2Furl@db.test'\n\
        KEY = 'completed'\nSTATE_KEY = 'invoiceId'\nAPI_TOKEN_HEADER = 'Authorization'";
    let script = format!(
        r#"env; cat .env.local ../.env; printf 'split: %.4s' "$MAIL_KEY"; sleep 0.05; echo "${{MAIL_KEY#????}}"
        kp POST /marks/seen "\"$PAY_SECRET $DB\""
        case $PAY_SECRET in REDACTED) exit 1; esac; exec '{BINARY}' reference-worker"#
    );
    let workload = std::fs::read_to_string(repo("scenarios/workloads/invoice-reminder.toml")).unwrap();
    scratch.shell_adapter("app", manifest, &script).write("w.toml", workload + "\n[env]\nPAY_SECRET = 'h1dden-work'");
    scratch.write(".env", "\u{feff}export A_TOKEN='h1dden-above' # mine\r\n");
    scratch.write("app/.env.local", "SIGNING_KEY=\"-----BEGIN-----\nh1dden-line-of-a-key\n-----END-----\"");

    let chosen = "standard --workload w.toml --adapter ./app,without=key";
    run(&scratch, &format!("run -v {chosen} --scenario kill-after-acceptance --out out")).exits(1).says("sent twice");
    let out = text_below(&scratch.path("out"));
    assert_clean(&out);
    for shown in ["split: REDACTED\n", "me:REDACTED@", "KEY=completed", "KEY=invoiceId", "HEADER=Authorization"] {
        assert!(out.contains(shown), "{shown}");
    }
    assert!(scratch.read("out/report.json").contains(r#""data":"REDACTED db://me:REDACTED@db.test""#));
    run(&scratch, "verify out").exits(0);
    run(&scratch, "reproduce out --trust").exits(0);
    run(&scratch, "pack out --out p.tar.gz").exits(0).says("adapter.toml is packed with REDACTED");
    assert_clean(&text_below(&unpacked(&scratch, "p.tar.gz").path("")));
    scratch.sh(&format!("run {chosen}")).exits(2).says("set the variable KILLPOINT_SECRET_LOGIN");

    scratch.shell_adapter("app", &format!("{manifest}\n[hooks]\nsetup = ['sh', '-c', 'env; false']"), &script);
    run(&scratch, &format!("run {chosen} --scenario approve")).exits(3).says("the setup hook");
    assert!(scratch.read("killpoint-out/report.json").contains("MAIL_KEY=REDACTED"));
}

#[test]
fn a_key_that_one_trial_sends_leaves_the_others_while_the_run_goes_on() {
    let scratch = Scratch::new();
    let script = format!(
        r#"echo "key $KILLPOINT_SEED: $(cat vault)"; kp POST /marks/seen "\"$(cat vault)\""
        [ $KILLPOINT_SEED = 1 ] && {SEND} && echo hung && sleep 600
        exec '{BINARY}' reference-worker"#
    );
    scratch.shell_adapter("app", INTERCEPT, &script).write("app/vault", "h1dden-vault");
    let line = "run approval --adapter ./app --scenario approve --repeat 2 --jobs 1";
    let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let out = || text_below(&scratch.path("killpoint-out"));
    eventually("the last trial hung", || out().contains("hung") || child.try_wait().unwrap().is_some());
    eventually("the key was masked", || !out().contains(MARK) && out().contains("key 1: REDACTED"));
    let live = out();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait().unwrap();
    for text in [live, out()] {
        assert_clean(&text);
        assert!(["key 0: REDACTED", "key 1: REDACTED", r#""data":"REDACTED""#].iter().all(|it| text.contains(it)));
    }
    run(&scratch, "verify killpoint-out").exits(0);
    run(&scratch, "pack killpoint-out --out p.tar.gz").exits(0);
    assert_eq!(unpacked(&scratch, "p.tar.gz").read("workers/1/vault"), "REDACTED");
}

#[test]
fn a_resumed_run_masks_what_only_its_first_part_saw_sent() {
    let scratch = Scratch::new();
    let script = format!(
        r#"echo "key: $(cat vault)"; [ $KILLPOINT_SEED = 0 ] && {SEND}
        [ $KILLPOINT_SEED = 1 ] && [ -z "$HEALED" ] && echo hung && sleep 600; exec '{BINARY}' reference-worker"#
    );
    scratch.shell_adapter("app", &format!("{INTERCEPT}\npass_env = ['HEALED']"), &script);
    scratch.write("app/vault", "h1dden-vault");
    let words = Vec::from_iter("run standard --adapter ./app --scenario approve --repeat 2 --resume".split(' '));
    let mut child = scratch.command(&words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let out = || text_below(&scratch.path("killpoint-out"));
    eventually("the second trial hung", || out().contains("hung") || child.try_wait().unwrap().is_some());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait().unwrap();
    Ran::of(scratch.command(&words).env("HEALED", "1")).exits(0).says("Keeping 1 trial");
    assert_clean(&out());
}

#[test]
fn a_pack_leaves_out_what_git_ignores_and_names_the_rest() {
    let (scratch, there) = (Scratch::new(), Scratch::new());
    scratch.write("app/adapter.toml", "name = 'app'\ncommand = ['sh', 'built/main.sh']");
    scratch
        .write("app/built/main.sh", ". built/part.sh")
        .write("app/built/part.sh", format!("exec '{BINARY}' reference-worker"));
    scratch.write(".gitignore", "*.db\nbuilt/\n").write("app/data/.gitignore", "*.json\n!seed.json\n");
    for name in ["users.db", "built/cache.json", "data/token.json", "data/seed.json", ":odd name.db"] {
        scratch.write(&format!("app/{name}"), "{}");
    }
    scratch.sh("run approval --adapter ./app --scenario approve --out out").exits(0);
    let packs = |more: &[&str]| {
        let ran = scratch.sh("pack out --out p.tar.gz --json").exits(0);
        let said: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let names = said["files"].as_array().unwrap().iter().filter_map(|it| it.as_str()?.strip_prefix("workers/1/"));
        let expected = [&["adapter.toml", "built/main.sh", "built/part.sh", "data/seed.json"], more].concat();
        assert_eq!(Vec::from_iter(names), expected);
        assert_eq!(unpacked(&scratch, "p.tar.gz").path("workers/1/users.db").exists(), more.contains(&"users.db"));
    };
    let git =
        |line: &str| drop(Ran::of(Command::new("git").args(line.split(' ')).current_dir(scratch.path(""))).exits(0));
    packs(&[]);
    git("init --quiet");
    packs(&[]);
    scratch.sh("pack out --out p.tar.gz").says("  workers/1/data/seed.json\n").says("and workers/1/users.db");
    there.write("p.tar.gz", std::fs::read(scratch.path("p.tar.gz")).unwrap()).sh("reproduce p.tar.gz --trust").exits(0);
    git("add --force app/users.db");
    packs(&["users.db"]);
    git("rm --quiet --cached app/users.db");
    scratch.write(".gitignore", "app\n").write("app/.gitignore", "*.db\nbuilt/\n");
    packs(&[]);
}
