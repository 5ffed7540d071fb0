//! Jobs as real apps have them. For each thing that a workload can say, the shop passes, and a bug of that kind is caught.

use crate::common::{Ran, Scratch, repo};

const UNGATED: (&str, &str) = ("APPROVALS = \"0\"", "gate = \"never\"");
const TWO_APPROVERS: (&str, &str) = ("APPROVALS = \"2\"", "approvals = 2");
const NIGHTLY: (&str, &str) = ("NIGHTLY = \"1\"", "later = true");
const USUAL: (&str, &str) = ("", "");

/// The shop's workload with a variable for the app, and a line for its tool.
fn shop((variable, line): (&str, &str)) -> Scratch {
    let workload = std::fs::read_to_string(repo("tests/fixtures/shop/workload.toml")).unwrap();
    let workload = workload.replace("\nnotices", &format!("\nenv = {{ {variable} }}\nnotices"));
    let scratch = Scratch::new();
    scratch.write("workload.toml", workload.replace("\nverb", &format!("\n{line}\nverb")));
    for (name, fault) in [
        ("mail-is-lost", r#"at = "provider.mail:after", do = "drop""#),
        ("mail-is-refused", r#"at = "provider.mail:before", do = "reply", status = 422"#),
        ("dies-before-mail", r#"at = "provider.mail:before", do = "kill""#),
    ] {
        let steps = r#"{ do = "start" }, { do = "review", decision = "approve" }"#;
        scratch.write(
            &format!("own/{name}.toml"),
            format!("step = [{steps}, {{ do = 'resume', faults = [{{ {fault} }}] }}]"),
        );
    }
    scratch
}

fn run(scratch: &Scratch, bug: &str, scenario: &str) -> Ran {
    let mut command =
        scratch.command(&["run", "standard", "own", "--workload", "workload.toml", "--scenario", scenario]);
    Ran::of(command.arg("--adapter").arg(repo("tests/fixtures/shop")).env("BUG", bug))
}

/// Each scenario passes on the shop as it is, and shows its code with the bug.
fn tells_apart(kind: (&str, &str), rows: &[(&str, &str, &str)]) {
    let scratch = shop(kind);
    for (bug, scenario, code) in rows {
        run(&scratch, "", scenario).exits(0);
        assert!(scratch.trials().iter().all(|trial| trial["verdict"] == "pass"), "{scenario}");
        run(&scratch, bug, scenario).exits(1);
        let violations = scratch.trials()[0]["violations"].to_string();
        assert!(violations.contains(&format!("\"{code}\"")), "{bug}: {violations}");
    }
}

#[test]
fn one_call_has_several_effects() {
    tells_apart(
        USUAL,
        &[
            ("never-mails", "approve", "half_done"),
            ("mails-first", "approve", "out_of_order"),
            ("mail-has-no-key", "mail-is-lost", "duplicate"),
            ("done-after-refund", "dies-before-mail", "half_done"),
            ("ignores-a-refusal", "mail-is-refused", "half_done"),
        ],
    );
}

#[test]
fn an_app_asks_for_no_approval() {
    tells_apart(
        UNGATED,
        &[("every-delivery-is-new", "request-twice", "duplicate"), ("never-mails", "lost-reply", "half_done")],
    );
}

#[test]
fn a_call_needs_two_approvers() {
    tells_apart(
        TWO_APPROVERS,
        &[("one-is-enough", "approve", "too_few"), ("counts-clicks", "one-approval-twice", "too_few")],
    );
}

#[test]
fn a_trial_has_several_jobs() {
    tells_apart(
        USUAL,
        &[
            ("key-is-the-order", "jobs-in-turn[job=small]", "wrong_ending"),
            ("debits-afterwards", "jobs-at-once", "overdrawn"),
        ],
    );
}

#[test]
fn work_is_left_to_a_nightly_batch() {
    tells_apart(NIGHTLY, &[("forgets-the-batch", "kill-before-acceptance", "wrong_ending")]);
}

#[test]
fn people_do_the_unexpected() {
    tells_apart(
        USUAL,
        &[
            ("ignores-cancel", "cancel", "cancelled"),
            ("message-replays", "write-again", "duplicate"),
            ("silence-approves", "nobody-answers", "unreviewed"),
            ("link-approves", "mail-scanner", "unreviewed"),
            ("every-delivery-is-new", "request-twice-at-once", "duplicate"),
            ("every-delivery-is-new", "request-again-afterwards", "duplicate"),
        ],
    );
}

#[test]
fn a_workload_that_contradicts_itself_is_refused_at_its_line() {
    for (old, new, message) in [
        ("then.mail]", "then.mail]\nafter = [\"note\"]", "circle, in which none of `note` and `mail`"),
        ("then.note]", "then.note]\nafter = [\"email\"]", "unknown effect `email`"),
        ("then.note]", "then.note]\nroute = \"mail\"", "`mail` and `note` call `mail`"),
        ("verb = \"refunded\"", "gate = \"never\"\napprovals = 2", "no call needs an approval"),
        ("holds = \"left >= args.amount\"\ndraws = true", "holds = \"left > 0\"\ndraws = true", "`draws` needs"),
        ("[jobs]", "[jobs]\nlost = \"Ticket T4\"", "unknown script `lost`"),
    ] {
        let scratch = shop(USUAL);
        scratch.write("workload.toml", scratch.read("workload.toml").replace(old, new));
        run(&scratch, "", "approve").exits(2).says(message).says(new.lines().last().unwrap());
    }
    let scratch = shop(USUAL);
    scratch.write("workload.toml", scratch.read("workload.toml").replace("ticket = \"T2\"", "ticket = \"T1\""));
    run(&scratch, "", "approve").exits(2).says("has the operation refund:T1 too").says("small = ");
}
