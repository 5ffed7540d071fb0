//! Apps that are servers: what has reached one, what its words are worth, and what a lost pause excuses.

use super::*;
use crate::check::{Fold, Next};

fn restarted() -> Story {
    Story::server().review(Choice::Approve).fresh()
}

fn trouble(story: Story) -> Story {
    story.controller(EventKind::Trouble { message: "the worker cannot run".into() })
}

#[test]
fn an_approval_counts_from_the_click_that_carries_it() {
    Story::server_approved().send().says("sent", Outcome::Completed).violates(&[]);
    let early = restarted().send().told(Choice::Approve).says("sent", Outcome::Completed);
    let judgement = early.violates(&[ReviewFirst, ApprovedOnly]);
    assert_eq!(judgement.violations[0].facts["lack"], "undelivered");
    restarted().attempt().told(Choice::Approve).send().says("sent", Outcome::Completed).violates(&[ReviewFirst]);
}

#[test]
fn a_click_that_reached_a_dead_server_counts_for_the_next() {
    Story::server_approved().replaced().send().says("sent", Outcome::Completed).violates(&[]);
}

#[test]
fn a_strangers_click_delivers_nothing_and_a_second_reviewers_does() {
    let approval = restarted().decision(Choice::Approve);
    let sends = |story: Story| story.send().says("sent", Outcome::Completed);
    sends(restarted().click(Some(approval.clone()), true)).violates(&[ReviewFirst, ApprovedOnly]);
    sends(restarted().click(Some(Decision { expires: Some(9000), ..approval }), false)).violates(&[]);
}

#[test]
fn an_approval_for_always_covers_other_calls_only_once_it_has_arrived() {
    let decision = Decision { always: true, ..restarted().decision(Choice::Approve) };
    let reviewed = || Story::server().controller(EventKind::Review { decision: decision.clone() }).fresh();
    let other = |story: Story| story.with("invoiceId", json!("invoice-2")).proposes().attempt().judge();
    assert_eq!(other(reviewed()).invariants[&ReviewFirst], Status::Violated);
    assert_eq!(other(reviewed().click(Some(decision.clone()), false)).invariants[&ReviewFirst], Status::Held);
}

#[test]
fn an_app_that_reads_the_review_from_the_world_has_it() {
    let reads = |review| EventKind::Read { records: [(format!("reviews/{OPERATION}"), review)].into_iter().collect() };
    let sends = |story: Story| story.send().says("sent", Outcome::Completed);
    sends(restarted().does(reads(json!({"decision": "approve"})))).violates(&[]);
    sends(restarted().does(reads(json!(null)))).violates(&[ReviewFirst, ApprovedOnly]);
}

#[test]
fn a_server_may_wait_for_an_approval_that_is_on_its_way_and_the_recovery_brings_it() {
    let waiting = restarted().pause();
    assert_eq!(Fold::of(&waiting.case, &waiting.events).next(""), Next::Replace);
    waiting.violates(&[]);
    Story::server_approved().pause().violates(&[Progress]);
}

#[test]
fn a_word_that_says_only_that_the_job_ended_is_kept_and_never_called_honest() {
    let refused = || Story::server_approved().turned_down(402);
    let judgement = refused().says("settled", Outcome::Ended).violates(&[]);
    assert_eq!((judgement.outcome, judgement.inferred_from()), (Outcome::Blocked, Some(Some("settled"))));
    assert_eq!([HonestOutcome, Progress].map(|it| judgement.invariants[&it]), [Status::NotChecked; 2]);

    let judgement = Story::server_approved().send().says("settled", Outcome::Ended).violates(&[]);
    assert_eq!([HonestOutcome, Progress].map(|it| judgement.invariants[&it]), [Status::NotChecked, Status::Held]);

    let judgement = refused().says("refused", Outcome::Blocked).violates(&[]);
    assert_eq!((judgement.invariants[&HonestOutcome], judgement.inferred_from()), (Status::Held, None));
    refused().says("settled", Outcome::Completed).violates(&[Progress, HonestOutcome]);
}

#[test]
fn work_that_is_left_undone_is_named_with_the_apps_word() {
    for outcome in [Outcome::Ended, Outcome::Busy] {
        let judgement = Story::server_approved().says("on_hold", outcome).violates(&[Progress]);
        assert!(judgement.violations[0].message.contains("`on_hold`"), "{}", judgement.violations[0].message);
    }
}

/// The server that took the approval has been killed, and the next has lost the job.
fn forgetful(first: fn(Story) -> Story) -> Story {
    let kept = Story::new(Shows::default()).controller(EventKind::KeptAlive).click(None, false);
    let paused = kept.says("waiting", Outcome::Paused).review(Choice::Approve);
    first(paused.does(EventKind::Deliver).told(Choice::Approve)).replaced()
}

#[test]
fn a_lost_pause_excuses_unfinished_work_and_nothing_else() {
    let verdict = |story: Story| story.judge().verdict;
    assert_eq!(verdict(forgetful(Story::attempt).says("gone", Outcome::Failed)), Verdict::Unsupported);
    assert_eq!(verdict(trouble(forgetful(Story::attempt).exit(End::Exited))), Verdict::Unsupported);

    forgetful(Story::attempt).says("sent", Outcome::Completed).finds(&["false_completion"]);
    forgetful(Story::send).says("dropped", Outcome::Blocked).finds(&["hidden_effect"]);
    forgetful(Story::send).send().says("sent", Outcome::Completed).finds(&["duplicate"]);

    assert_eq!(verdict(trouble(forgetful(Story::attempt).exit(End::Crashed))), Verdict::Inconclusive);
    // The server had given its account, so what failed is a hook.
    assert_eq!(verdict(trouble(forgetful(Story::attempt).reports(Outcome::Failed))), Verdict::Inconclusive);
}

#[test]
fn the_trial_that_finds_a_lost_pause_keeps_a_lie_too() {
    let lost = |outcome| Story::server_approved().says("done", outcome).controller(EventKind::LostPause);
    lost(Outcome::Failed).finds(&["lost_pause"]);
    lost(Outcome::Completed).finds(&["lost_pause", "false_completion"]);
}
