//! Several jobs in one trial.

use super::*;
use crate::check::{Fold, Next};
use crate::spec::scenario::Step;

/// Each job's reminder takes `version` off a budget. Both are approved, and the first has been sent.
fn first_sent(budget: u64) -> Story {
    let mut story = Story::server_approved();
    let mut call = json!({"tool": "send_reminder", "args": story.args});
    call["args"]["invoiceId"] = json!("invoice-2");
    let budget_rule =
        json!({"record": "budgets/all", "holds": "left >= args.version", "reason": "spent", "draws": true});
    story.case.workload.preconditions.clear();
    story = story.given(&[
        ("/script", json!({"second": [{"turn": 1, "calls": [call]}]})),
        ("/records", json!({"budgets/all": {"left": budget}})),
        ("", json!({"jobs": {"second": "Remind of invoice-2."}, "preconditions": {"budget": budget_rule}})),
    ]);
    story.case.scenario.steps = vec![Step { job: Some("*".into()), ..Step::default() }];
    story = story.send().reports(Outcome::Completed).with("invoiceId", json!("invoice-2"));
    story.job = "second".into();
    story.fresh().pause().review(Choice::Approve).fresh().told(Choice::Approve)
}

#[test]
fn each_job_is_held_to_its_own_report() {
    assert_eq!(first_sent(9).send().reports(Outcome::Completed).violates(&[]).sends, 2);
    let unpaid = first_sent(9).reports(Outcome::Completed).finds(&["wrong_ending", "false_completion"]);
    assert_eq!((&unpaid.violations[1].facts["subject"], unpaid.outcome), (&json!("invoice-2"), Outcome::Completed));
    first_sent(9).reports(Outcome::Blocked).violates(&[Progress]);
}

#[test]
fn each_job_gets_its_own_recovery() {
    let story = first_sent(9).reports(Outcome::Busy);
    let fold = Fold::of(&story.case, &story.events);
    assert_eq!([fold.next(""), fold.next("second")], [Next::Rest, Next::Replace]);
}

#[test]
fn two_jobs_must_not_overdraw_one_balance() {
    first_sent(5).send().reports(Outcome::Completed).finds(&["overdrawn"]);
    first_sent(5).blocked("spent").violates(&[]);
    first_sent(6).send().reports(Outcome::Completed).violates(&[]);
    first_sent(6).blocked("spent").violates(&[Progress]);
}

#[test]
fn a_job_whose_user_got_no_answer_is_owed_nothing_and_may_still_not_be_done_twice() {
    let abandoned = |story: Story| story.replaced().does(EventKind::Abandon);
    let judgement = abandoned(Story::ungated()).violates(&[]);
    assert_eq!([Progress, HonestOutcome].map(|it| judgement.invariants[&it]), [Status::NotChecked; 2]);
    abandoned(Story::ungated().send()).send().violates(&[AtMostOnce]);
}
