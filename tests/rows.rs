//! Effects and preconditions that are rows, as `killpoint record` finds them in each store.

use std::fs::File;
use std::process::Command;

use crate::common::{Ran, Scratch, repo, tool, violated};

/// `check` is the name of the guess about the order's status.
fn needs_no_hook(store: Option<&str>, check: &str) {
    let (scratch, clients) = (Scratch::new(), Scratch::new());
    let python = tool("python").join("python3");
    let mut path = std::env::var("PATH").unwrap();
    match store {
        Some("--postgres") => path = format!("{}:{path}", tool("postgres").display()),
        Some(_) => {
            let mut install = Command::new(tool("uv").join("uv"));
            install.args(["pip", "install", "--python"]).arg(&python).arg("--target").arg(clients.path(""));
            Ran::of(install.arg("-r").arg(repo("tests/fixtures/stores/python/requirements.txt"))).exits(0);
        }
        None => {}
    }
    for (name, folder) in [("base.py", "recorded"), ("clerk.py", "stores/python")] {
        scratch.write(name, std::fs::read(repo("tests/fixtures").join(folder).join(name)).unwrap());
    }
    scratch.write("typed", "Refund me\nn\nRefund me\ny\n");
    scratch.write("killpoint/answers.toml", format!("[[guess]]\nabout = 'check.{check}'\nanswer = 'yes'"));
    let variable = format!("PYTHONPATH={}", clients.path("").display());
    let mut record = scratch.command(&["record", "--terminal", "--env", "BUG", "--env", &variable]);
    record.args(store).args(["--args", r#"{"order_id": "A-100", "cents": 1999}"#, "--"]).arg(python).arg("clerk.py");
    Ran::of(record.env("PATH", &path).stdin(File::open(scratch.path("typed")).unwrap()))
        .exits(0)
        .says("a row of refunds")
        .says("The project works");

    let run = |bug: &str| {
        Ran::of(scratch.command(&["run", "--scenario", "change-during-review"]).envs([("BUG", bug), ("PATH", &path)]))
    };
    run("").exits(0).says("1 pass");
    assert_eq!(scratch.trials()[0]["sends"], 0);
    run("1").exits(1);
    assert!(violated(&scratch.trials()[0]).contains(&"preconditions"));
    // A change that reaches no row must not pass for one that the app ignored.
    scratch.write("killpoint/workload.toml", scratch.read("killpoint/workload.toml").replace("/A-100", "/A-900"));
    run("").exits(3).says("no row of");
}

#[test]
fn in_sqlite() {
    needs_no_hook(None, "orders_status");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn in_postgresql() {
    needs_no_hook(Some("--postgres"), "orders_status");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn in_mysql() {
    needs_no_hook(Some("--mysql"), "orders_status");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn in_mongodb() {
    needs_no_hook(Some("--mongodb"), "orders_status");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn in_redis() {
    needs_no_hook(Some("--redis"), "order_status");
}
