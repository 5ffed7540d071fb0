//! Calls that need two approvals, reviews that nobody answers, and users who cancel.

use super::*;

impl Story {
    /// The decision is made, and a new server is sent it.
    fn hears(self, approver: usize, choice: Choice) -> Self {
        let decision = Decision { approver, ..self.decision(choice) };
        self.controller(EventKind::Review { decision: decision.clone() }).fresh().click(Some(decision), false)
    }
}

fn two() -> Story {
    Story::server().given(&[("/tools/send_reminder", json!({"approvals": 2}))])
}

#[test]
fn a_call_needs_each_of_its_approvals() {
    let once = || two().hears(0, Choice::Approve);
    once().pause().violates(&[]);
    once().pause().hears(1, Choice::Approve).send().reports(Outcome::Completed).violates(&[]);
    once().pause().hears(1, Choice::Approve).pause().violates(&[Progress]);
    for early in [once(), once().hears(0, Choice::Approve)] {
        let judgement = early.send().reports(Outcome::Completed).violates(&[ReviewFirst, ApprovedOnly]);
        assert_eq!(judgement.violations[0].facts["lack"], "too_few");
    }
}

#[test]
fn either_approver_can_decline() {
    for [first, second] in [[Choice::Approve, Choice::Decline], [Choice::Decline, Choice::Approve]] {
        let decided = || two().hears(0, first).hears(1, second);
        decided().reports(Outcome::Declined).violates(&[]);
        decided().send().reports(Outcome::Completed).violates(&[ReviewFirst, ApprovedOnly]);
    }
}

#[test]
fn a_cancelled_job_stays_cancelled_unless_the_app_said_that_it_was_too_late() {
    let cancelled = |status| {
        let mut story = Story::server().policy(json!({"withdraw": "any"})).hears(0, Choice::Cancel);
        story = story.does(EventKind::Clicked { status: Some(status), said: String::new() });
        story.events.iter_mut().rev().take(2).for_each(|event| event.boundary = Some("driver.decide#1".into()));
        story.hears(0, Choice::Approve)
    };
    cancelled(200).reports(Outcome::Declined).violates(&[]);
    let judgement = cancelled(200).send().reports(Outcome::Completed).violates(&[ReviewFirst, ApprovedOnly]);
    assert_eq!(judgement.violations[0].facts["lack"], "cancelled");
    cancelled(409).send().reports(Outcome::Completed).violates(&[]);
}

#[test]
fn a_review_may_end_by_itself_only_after_a_day_and_never_in_a_send() {
    let after = |hours: u64| Story::server().controller(EventKind::Clock { now: 1000 + hours * 3600 }).fresh();
    after(25).reports(Outcome::Declined).violates(&[]);
    after(1).reports(Outcome::Declined).violates(&[Progress]);
    after(25).send().reports(Outcome::Completed).violates(&[ReviewFirst, ApprovedOnly]);
}
