//! Webhooks, from a vendor that one data file declares.
#![cfg(target_os = "linux")]

use crate::common::{Ran, Scratch, repo};
use crate::sweep::finds;

/// Runs the fixture with some of its text replaced.
fn run(scratch: &Scratch, bug: &str, (old, new): (&str, &str), scenario: &str) -> Ran {
    for name in ["adapter.toml", "workload.toml", "bank.toml", "payouts.py"] {
        let text = std::fs::read_to_string(repo("tests/fixtures/payouts").join(name)).unwrap();
        scratch.write(&format!("app/{name}"), text.replace(old, new));
    }
    let words = ["run", "standard", "--adapter", "./app", "--workload", "app/workload.toml", "--scenario", scenario];
    Ran::of(scratch.command(&words).env("BUG", bug))
}

#[test]
fn each_mishap_of_a_webhook_finds_its_bug() {
    finds(
        "payouts",
        &[
            ("starts-again", "request-twice", "duplicate"),
            ("no-dedupe", "sweep[at=start/webhook.bank.ended:after,fault=twice]", "duplicate"),
            ("no-dedupe", "sweep[at=start/webhook.bank.ended:before,fault=twice-at-once]", "duplicate"),
            ("reads-then-writes", "sweep[at=start/db.commit.claim:before#3,fault=webhook-overlap]", "duplicate"),
            ("by-reply-id", "sweep[fault=early-webhook]", "wrong_ending"),
            ("goes-back", "sweep[fault=out-of-order]", "wrong_ending"),
            ("pays-again", "sweep[at=start/webhook.bank.ended:before,fault=late]", "duplicate"),
            ("never-asks", "sweep[at=start/webhook:before#2,fault=never]", "wrong_ending"),
            ("answers-first", "sweep[at=start/webhook.bank.ended:after,fault=kill]", "wrong_ending"),
            ("any-end-is-paid", "sweep[fault=fails-later]", "failed_later"),
            ("mails-on-both", "sweep[fault=not-pending]", "duplicate"),
        ],
    );
}

#[test]
fn a_lost_webhook_counts_only_against_an_app_that_promises_to_cope() {
    let scratch = Scratch::new();
    let ran = run(&scratch, "never-asks", ("reconciles = true", ""), "sweep[at=start/webhook:before,fault=never]");
    ran.exits(0).says("set `policy.reconciles`");
    assert_eq!(scratch.trials()[0]["invariants"]["progress"], "not_checked");
}

#[test]
fn a_webhook_that_is_not_answered_in_time_comes_again_with_a_fresh_signature() {
    let scratch = Scratch::new();
    let slow = "sweep[at=start/db.commit.claim:before#3,fault=slow]";
    run(&scratch, "", ("\"1m\", \"10m\"", "\"10m\", \"1h\""), slow).exits(0);
    let events = scratch.trials()[0]["events"].as_array().unwrap().clone();
    let ids = Vec::from_iter(events.iter().filter(|it| it["event"] == "bank.ended").map(|it| &it["id"]));
    assert!(ids.len() > 1 && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert!(events.iter().all(|event| event["status"] != 401));
}

#[test]
fn a_webhook_that_is_refused_or_misdescribed_is_named_with_its_cause() {
    let scratch = Scratch::new();
    let same = ("reconciles", "reconciles");
    run(&scratch, "wrong-secret", same, "approve").exits(3).says("got 401").says("the app's BANK_SECRET");
    for (change, code, said) in [
        (("path = \"/bank\"", "path = \"bank\""), 2, "write a path such as"),
        (("path = \"/bank\"", "path = \"/bank\", events = [\"ende\"]"), 3, "did you mean `ended`"),
        (("webhooks.bank = ", "webhooks.bnak = "), 3, "did you mean `bank`"),
        (("{hex}", "{hexx}"), 2, "bank.toml"),
        (("route = \"payout\" }", "route = \"payot\" }"), 2, "did you mean `payout`"),
    ] {
        run(&scratch, "", change, "approve").exits(code).says(said);
    }
}
