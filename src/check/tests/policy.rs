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
fn an_app_that_promises_at_most_once_may_give_up_after_trouble_and_only_then() {
    let modest = || Story::approved().policy(json!({"promise": "at-most-once"}));
    modest().send().replaced().reports(Outcome::Unknown).violates(&[]);
    modest().turned_down(429).reports(Outcome::Failed).violates(&[]);
    modest().reports(Outcome::Unknown).violates(&[Progress]);
    modest().send().replaced().reports(Outcome::Failed).violates(&[Receipted, Progress]);
    modest().send().receipt().replaced().completes().violates(&[AtMostOnce]);
}
