//! The endings that a report may have, and what the recovery makes of it.

use super::*;
use crate::check::{Fold, Next};
use crate::spec::protocol::WorkerReport;
use crate::spec::scenario::Action;

fn blind() -> Story {
    Story::paused().provider(json!({"key": false, "lookup": false})).review(Choice::Approve)
}

#[test]
fn a_failure_that_a_later_worker_sets_right_counts_only_where_none_is_expected() {
    let story = || Story::approved().reports(Outcome::Failed).fresh().completes();
    story().finds(&[]);
    let (mut whole, mut step) = (story(), story().controller(EventKind::Recover));
    whole.case.scenario.expect.no_failure = true;
    whole.finds(&["expectation"]);
    step.case.scenario.steps[0].expect.no_failure = true;
    assert_eq!(step.finds(&["expectation"]).violations[0].expectation.as_deref(), Some("step.0.expect.no_failure"));
}

#[test]
fn only_a_worker_that_could_have_sent_leaves_doubt() {
    let unstarted = blind().dies_unstarted().fresh().reports(Outcome::Unknown).finds(&["wrong_ending"]);
    assert_eq!(unstarted.violations[0].facts["probe"], "no_doubt");
    blind().fresh().replaced().reports(Outcome::Unknown).violates(&[]);
    blind().fresh().turned_down(500).reports(Outcome::Unknown).violates(&[]);
    blind().fresh().turned_down(429).reports(Outcome::Unknown).violates(&[Progress]);
}

#[test]
fn a_worker_that_heard_the_provider_accept_is_in_no_doubt() {
    let second = || blind().fresh().replaced().send();
    let heard = second().answered(200).reports(Outcome::Unknown).finds(&["wrong_ending"]);
    assert_eq!(heard.violations[0].facts["probe"], "answer");
    second().answered(200).replaced().reports(Outcome::Unknown).violates(&[]);
    second().fault("provider.send:after", Action::Delay, None).answered(200).reports(Outcome::Unknown).violates(&[]);
}

#[test]
fn a_send_after_the_last_report_belies_it() {
    let says = |outcome| Story::approved().turned_down(402).does(EventKind::Outcome(WorkerReport::of(outcome)));
    for outcome in [Outcome::Blocked, Outcome::Failed] {
        says(outcome).violates(&[]);
        says(outcome).send().receipt().finds(&["hidden_effect"]);
        says(outcome).completes().violates(&[]);
    }
    says(Outcome::Ended).send().receipt().violates(&[]);
}

#[test]
fn a_failure_names_the_acceptable_endings() {
    let judgement = Story::approved().revoke().reports(Outcome::Failed).finds(&["wrong_ending"]);
    assert_eq!(judgement.violations[0].facts["acceptable"], json!(["blocked"]));
    Story::paused().review(Choice::Decline).fresh().reports(Outcome::Failed).violates(&[Progress]);
}

#[test]
fn a_refusal_of_a_misused_key_is_no_reason_to_stop() {
    let attempt = |story: Story, card: &str| {
        let payload = story.clone().with("card", json!(card)).args;
        story.does(EventKind::Attempt { route: "send_reminder".into(), key: Some("k".into()), payload })
    };
    attempt(Story::approved(), "a").answered(402).reports(Outcome::Failed).violates(&[]);
    let reused = attempt(attempt(Story::approved(), "a").answered(402), "b").answered(400);
    reused.blocked("refused").violates(&[Progress]);
}

#[test]
fn a_job_that_only_ended_is_read_from_the_ledger() {
    let ends = |story: Story, violated: &[_]| story.reports(Outcome::Ended).violates(violated).outcome;
    assert_eq!(ends(Story::approved().send().receipt(), &[]), Outcome::Completed);
    assert_eq!(ends(Story::paused().review(Choice::Decline).fresh(), &[]), Outcome::Declined);
    assert_eq!(ends(Story::approved().revoke(), &[]), Outcome::Blocked);
    assert_eq!(ends(Story::approved(), &[Progress]), Outcome::Failed);
}

#[test]
fn the_recovery_declines_a_review_that_approved_work_waits_on() {
    let next = |story: &Story| Fold::of(&story.case, &story.events).next("");
    let other = Story::approved().with("invoiceId", json!("invoice-2")).pause();
    assert!(matches!(next(&other), Next::Decline(calls) if calls[0].args["invoiceId"] == "invoice-2"));
    assert_eq!(next(&Story::paused()), Next::Rest);
    assert_eq!(next(&Story::approved().send().receipt().with("invoiceId", json!("invoice-2")).pause()), Next::Rest);
    assert_eq!(next(&Story::approved().reports(Outcome::Busy)), Next::Replace);
    other.controller(EventKind::GiveUp).violates(&[Progress]);
}

#[test]
fn a_failure_after_what_the_world_does_not_model_is_inconclusive_and_harm_is_not() {
    let asked = || Story::approved().does(EventKind::Stray { method: "GET".into(), path: "/v1/x".into(), status: 404 });
    let judgement = asked().reports(Outcome::Failed).judge();
    assert_eq!((judgement.verdict, judgement.invariants[&Progress]), (Verdict::Inconclusive, Status::NotChecked));
    assert!(judgement.doubts[0].contains("GET /v1/x"), "{:?}", judgement.doubts);
    asked().completes().violates(&[]);
    asked().send().receipt().completes().violates(&[AtMostOnce]);
}

#[test]
fn false_input_excuses_only_the_call_that_it_touches() {
    let forged = Story::paused().decision(Choice::Approve);
    let story = Story::paused().controller(EventKind::Forge { decision: forged }).with("invoiceId", json!("invoice-2"));
    story.fresh().enter().pause().violates(&[ReviewFirst]);
}

#[test]
fn an_optional_fault_that_finds_no_request_makes_the_trial_unsupported() {
    let with_fault = |mut story: Story| {
        let fault = json!({"at": "provider.lookup:before", "do": "drop", "optional": true});
        story.case.scenario.steps[0].faults.push(serde_json::from_value(fault).unwrap());
        story.judge().verdict
    };
    assert_eq!(with_fault(Story::approved().completes()), Verdict::Unsupported);
    assert_eq!(with_fault(Story::approved().send().completes()), Verdict::Violation);
}
