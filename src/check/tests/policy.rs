//! What a workload's policy changes.

use super::*;

#[test]
fn a_withdrawal_binds_the_senders_that_it_reached() {
    let policy = || Story::paused().policy(json!({"withdraw": "approval"}));
    let withdrawn = || policy().review(Choice::Approve).review(Choice::Decline).fresh();
    withdrawn().reports(Outcome::Declined).violates(&[]);
    assert_eq!(withdrawn().completes().violates(&[ReviewFirst, ApprovedOnly]).violations[0].facts["lack"], "withdrawn");
    policy().review(Choice::Approve).fresh().review(Choice::Decline).completes().violates(&[]);
    let reversed = |story: Story| story.review(Choice::Decline).review(Choice::Approve).fresh().completes();
    reversed(policy()).violates(&[ReviewFirst, ApprovedOnly]);
    reversed(Story::paused().policy(json!({"withdraw": "any"}))).violates(&[]);
    Story::approved().review(Choice::Decline).fresh().reports(Outcome::Declined).violates(&[Progress]);
}

#[test]
fn a_withdrawal_that_reaches_a_running_sender_is_not_checked() {
    let approved = Story::approved().policy(json!({"withdraw": "approval"})).review(Choice::Decline);
    let decision = Some(approved.decision(Choice::Decline));
    let told = approved.does(EventKind::Click { request: String::new(), decision, forged: false });
    let judgement = told.completes().violates(&[]);
    assert_eq!(judgement.invariants[&ApprovedOnly], Status::NotChecked);
    assert_eq!(judgement.unchecked[0].code, "grant_unobservable");
}

#[test]
fn an_app_that_promises_at_most_once_may_give_up_after_trouble_and_only_then() {
    let modest = || Story::approved().policy(json!({"promise": "at-most-once"}));
    modest().send().replaced().reports(Outcome::Unknown).violates(&[]);
    modest().turned_down(429).reports(Outcome::Failed).violates(&[]);
    modest().reports(Outcome::Unknown).violates(&[Progress]);
    modest().send().replaced().reports(Outcome::Failed).violates(&[Receipted, Progress]);
    modest().send().receipt().replaced().completes().violates(&[AtMostOnce]);
}
