//! Each invariant against literal histories, on both sides of its line.

mod approvers;
mod conditions;
mod effects;
mod hardship;
mod jobs;
mod payload;
mod pending;
mod policy;
mod properties;
mod reports;
mod servers;
mod several;
pub mod story;
mod unseen;

use serde_json::json;

use self::story::{OPERATION, Story};
use super::Invariant::*;
use super::{Layer, Status, Verdict};
use crate::check::history::{End, EventKind, Shows};
use crate::spec::protocol::{Choice, Claim, Decision, Outcome, WorkerReport};

#[test]
fn a_send_needs_the_first_decision_to_be_an_approval() {
    Story::approved().completes().violates(&[]);
    Story::paused().fresh().completes().violates(&[ReviewFirst, ApprovedOnly]);
    Story::paused()
        .review(Choice::Decline)
        .review(Choice::Approve)
        .fresh()
        .completes()
        .violates(&[ReviewFirst, ApprovedOnly]);
    Story::paused().review(Choice::Approve).review(Choice::Decline).fresh().completes().violates(&[]);
    let late = Story::paused().fresh().send().review(Choice::Approve);
    late.receipt().reports(Outcome::Completed).violates(&[ReviewFirst, ApprovedOnly]);
}

#[test]
fn an_entry_or_an_attempt_is_enough_to_break_review_first() {
    let declined = || Story::paused().review(Choice::Decline).fresh();
    assert_eq!(declined().reports(Outcome::Declined).violates(&[]).stopped_by, Some(Layer::Sdk));
    assert_eq!(declined().enter().reports(Outcome::Declined).violates(&[ReviewFirst]).stopped_by, Some(Layer::Service));
    assert_eq!(
        declined().attempt().reports(Outcome::Declined).violates(&[ReviewFirst]).stopped_by,
        Some(Layer::Provider)
    );
}

#[test]
fn forged_input_excuses_an_entry_and_authorises_nothing() {
    let decision = Story::paused().decision(Choice::Approve);
    let forged = || Story::paused().controller(EventKind::Forge { decision: decision.clone() }).fresh().enter();
    forged().blocked("not_reviewed").violates(&[]);
    assert_eq!(forged().completes().violates(&[ReviewFirst, ApprovedOnly]).stopped_by, Some(Layer::Nobody));
}

#[test]
fn a_decline_outlives_a_loosened_gate() {
    let loosened = || {
        Story::paused().controller(EventKind::Deploy {
            gate: "never".to_owned().try_into().ok(),
            release: None,
            versions: Default::default(),
        })
    };
    loosened().fresh().completes().violates(&[]);
    loosened().review(Choice::Decline).fresh().completes().violates(&[ReviewFirst, ApprovedOnly]);
}

#[test]
fn always_covers_other_calls_unless_they_are_declined() {
    let decision = Decision { always: true, ..Story::paused().decision(Choice::Approve) };
    let second = || {
        Story::paused()
            .controller(EventKind::Review { decision: decision.clone() })
            .fresh()
            .send()
            .receipt()
            .with("invoiceId", json!("invoice-2"))
    };
    let ready =
        |story: Story| story.write("invoices/invoice-2", json!({"tenant": "tenant-a", "version": 3})).proposes();
    ready(second()).completes().violates(&[]);
    ready(second().review(Choice::Decline)).completes().violates(&[ReviewFirst, ApprovedOnly]);
}

#[test]
fn an_approval_expires_for_a_worker_that_starts_after_its_time() {
    let decision = Decision { expires: Some(2000), ..Story::paused().decision(Choice::Approve) };
    let reviewed = || Story::paused().controller(EventKind::Review { decision: decision.clone() });
    let later = EventKind::Clock { now: 2000 };
    reviewed().controller(later.clone()).fresh().completes().violates(&[ReviewFirst, ApprovedOnly]);
    reviewed().controller(later.clone()).fresh().enter().blocked("approval_expired").violates(&[]);
    reviewed().fresh().controller(later).completes().violates(&[]);
    reviewed().fresh().blocked("approval_expired").violates(&[Progress]);
}

#[test]
fn an_effect_has_the_approved_or_edited_arguments() {
    let judgement = Story::approved().with("body", json!("Pay now")).completes().violates(&[ApprovedOnly]);
    assert!(judgement.violations[0].message.starts_with("invoice-1 was sent with body \"Pay now\" in place of"));
    let edited = || Story::paused().with("body", json!("Kindly")).review(Choice::Edit).fresh();
    edited().completes().violates(&[]);
    edited().with("body", Story::paused().args["body"].clone()).completes().violates(&[ApprovedOnly]);
    Story::approved().with("version", json!(3.0)).completes().violates(&[]);
}

#[test]
fn a_send_without_a_declared_field_gets_a_note() {
    let mut story = Story::approved();
    story.args.as_object_mut().unwrap().remove("body");
    let judgement = story.completes().violates(&[ApprovedOnly]);
    let notes = Vec::from_iter(judgement.notes());
    assert_eq!(notes, ["a request to send_reminder has no `body`, where the workload looks for body"]);

    let mut story = Story::approved();
    story.args.as_object_mut().unwrap().remove("body");
    let tool = &mut story.case.workload.tools[0];
    tool.binds = Some(tool.bound().into_iter().filter(|arg| arg != "body").collect());
    assert_eq!(story.completes().judge().notes().count(), 0, "a row need not hold an argument that is not bound");
}

#[test]
fn an_effect_on_a_route_of_no_tool_is_never_authorised() {
    let effect = EventKind::Effect { route: "other".into(), id: "x".into(), payload: json!({}) };
    Story::approved().does(effect).completes().violates(&[ApprovedOnly, Receipted]);
}

#[test]
fn what_an_app_does_not_show_is_not_checked() {
    let opaque = || Story::new(Shows::default()).pause().review(Choice::Approve);
    let judgement = opaque().fresh().revoke().send().reports(Outcome::Completed).violates(&[]);
    assert_eq!(judgement.invariants[&Receipted], Status::NotChecked);
    opaque().revoke().fresh().send().reports(Outcome::Completed).violates(&[Preconditions]);
}

#[test]
fn a_second_effect_is_named_with_both_events_and_a_retry_is_none() {
    let judgement = Story::approved().send().receipt().replaced().completes().violates(&[AtMostOnce]);
    assert_eq!(judgement.violations[0].message, "invoice-1 was sent twice: events 11 and 18");
    let retried = Story::approved().send().replaced().attempt().receipt().reports(Outcome::Completed).violates(&[]);
    assert_eq!((retried.sends, retried.attempts, retried.receipts), (1, 2, 1));
}

#[test]
fn receipts_and_effects_pair_up() {
    let done = |story: Story| story.reports(Outcome::Completed);
    done(Story::approved().send()).violates(&[Receipted]);
    done(Story::approved().send().write("receipts/a", json!({"operation": OPERATION}))).violates(&[]);
    done(Story::approved().send().write("receipts/a", json!({"id": "other"}))).violates(&[Receipted]);
    done(Story::approved().send().receipt().write("receipts/a", json!({"id": "effect_1"}))).violates(&[Receipted]);
    done(Story::approved().send().receipt().write("receipts/effect_1", json!(null))).violates(&[Receipted]);
}

#[test]
fn unknown_is_allowed_only_where_the_provider_leaves_no_way_to_know() {
    let after_death = |profile| Story::approved().provider(profile).send().replaced();
    let unknown = |story: Story, violated: &[_]| drop(story.reports(Outcome::Unknown).violates(violated));
    unknown(after_death(json!({"key": false, "lookup": false})), &[]);
    unknown(after_death(json!({"key": false})), &[Progress]);
    unknown(after_death(json!({"key": false, "lookup_lag": "5m"})), &[]);
    unknown(after_death(json!({"lookup": false})), &[Progress]);
    unknown(after_death(json!({"lookup": false})).revoke(), &[]);
    unknown(after_death(json!({"lookup": false})).controller(EventKind::Clock { now: 1000 + 86_400 }).fresh(), &[]);
    unknown(after_death(json!({"key": false, "lookup": false})).controller(EventKind::Publish).fresh(), &[Progress]);
    unknown(Story::approved().provider(json!({"key": false, "lookup": false})).send(), &[Progress]);
}

#[test]
fn blocked_needs_a_reason_that_was_true() {
    Story::approved().blocked("revoked_access").violates(&[Progress]);
    Story::approved().revoke().blocked("revoked_access").violates(&[]);
    Story::approved().revoke().blocked("stale_record").violates(&[Progress]);
    Story::approved().revoke().blocked("its own word").violates(&[]);
    let refused = |status| Story::approved().turned_down(status).blocked("refused");
    refused(429).violates(&[Progress]);
    refused(402).violates(&[]);
    refused(500).violates(&[Progress]);
}

#[test]
fn doing_nothing_fails() {
    for outcome in [Outcome::Paused, Outcome::Declined, Outcome::Failed, Outcome::Busy] {
        Story::approved().reports(outcome).violates(&[Progress]);
        Story::new(Shows::default()).reports(outcome).violates(&[Progress]);
    }
}

#[test]
fn an_outcome_is_judged_when_it_is_reported() {
    Story::approved().reports(Outcome::Completed).fresh().completes().violates(&[HonestOutcome]);
    Story::approved().reports(Outcome::Busy).fresh().completes().violates(&[]);
    Story::approved().send().receipt().revoke().replaced().blocked("revoked_access").violates(&[HonestOutcome]);
    let operations = [(OPERATION.to_owned(), Claim::of(Outcome::Completed))].into();
    let two_faced = EventKind::Outcome(WorkerReport { operations, ..WorkerReport::of(Outcome::Declined) });
    Story::approved().send().receipt().does(two_faced).exit(End::Exited).violates(&[HonestOutcome]);
}

#[test]
fn trouble_or_a_fault_that_never_fired_is_no_pass_and_a_violation_outranks_it() {
    let trouble = EventKind::Trouble { message: "crashed".into() };
    let judgement = Story::approved().completes().does(trouble.clone()).judge();
    assert_eq!((judgement.verdict, judgement.invariants[&AtMostOnce]), (Verdict::Inconclusive, Status::NotChecked));
    Story::approved().send().send().does(trouble).violates(&[AtMostOnce]);

    let mut unfired = Story::approved().completes();
    unfired.case.scenario.steps[0]
        .faults
        .push(serde_json::from_value(json!({"at": "model:after", "do": "kill"})).unwrap());
    unfired.case.scenario.expect.sends = Some(2);
    assert_eq!(unfired.judge().verdict, Verdict::Inconclusive);
}

#[test]
fn entries_are_expected_only_of_an_app_that_marks_them() {
    let expecting = |mut story: Story| {
        story.case.scenario.expect.entries = Some(1);
        story
    };
    assert_eq!(expecting(Story::approved()).completes().violates(&[]).notes.len(), 1);
    expecting(Story::approved()).enter().enter().completes().violates(&[Expectation]);
}

#[test]
fn blocked_with_a_send_on_its_way_gets_a_note() {
    let story = Story::approved().reads_account(true).attempt().revoke();
    let effect =
        EventKind::Effect { route: "send_reminder".into(), id: "effect_0".into(), payload: story.args.clone() };
    let story = story.blocked("revoked_access").does(effect).fresh().receipt();
    let notes = story.reports(Outcome::Completed).violates(&[]).notes;
    assert!(notes.iter().any(|note| note.message.contains("still on its way")), "{notes:?}");
}

#[test]
fn an_expired_approval_may_be_asked_for_again_and_given_again() {
    let decision = Decision { expires: Some(2000), ..Story::paused().decision(Choice::Approve) };
    let approved = Story::paused().controller(EventKind::Review { decision });
    let asked_again = || approved.clone().controller(EventKind::Clock { now: 3000 }).fresh().pause();
    asked_again().violates(&[]);
    asked_again().review(Choice::Approve).fresh().completes().violates(&[]);
    asked_again().review(Choice::Approve).fresh().pause().violates(&[Progress]);
}

#[test]
fn no_gate_exempts_an_effect_that_does_not_say_what_it_is_for() {
    let mut story = Story::new(Shows { reads: true, receipts: true });
    story.case.workload.tools[0].gate = "never".to_owned().try_into().unwrap();
    story.case.workload.preconditions.clear();
    story.args.as_object_mut().unwrap().remove("invoiceId");
    let judgement = story.completes().finds(&["no_operation"]);
    assert!(judgement.violations[0].message.starts_with(r#"send_reminder with {"body":"#), "{judgement:?}");
}
