//! After an outage, a failed write, a long wait or an error of the model's, an app may give up if it says so.

use serde_json::{Value, json};

use super::story::Story;
use crate::check::history::EventKind;
use crate::check::{Invariant, Status, Verdict};
use crate::spec::protocol::Outcome::{self, *};
use crate::spec::scenario::Fault;

fn struck(mut story: Story, fault: Value) -> Story {
    let fault: Fault = serde_json::from_value(fault).unwrap();
    story.case.scenario.steps[0].faults = vec![fault.clone()];
    story.fault(&fault.at.to_string(), fault.action, fault.status)
}

/// The last words that pass.
fn allowed(story: &Story) -> Vec<Outcome> {
    let passes = |outcome: &Outcome| story.clone().reports(*outcome).judge().verdict == Verdict::Pass;
    [Completed, Declined, Blocked, Unknown, Paused, Failed, Busy].into_iter().filter(passes).collect()
}

fn failed_write() -> Value {
    json!({"at": "db.commit.jobs:before", "do": "drop"})
}

#[test]
fn an_outage_is_cause_to_give_up_and_one_error_is_not() {
    let error = |fault| allowed(&struck(Story::server_approved().attempt(), fault).answered(503));
    assert_eq!(error(json!({"at": "provider.send:before", "do": "reply", "status": 503})), []);
    let outage = json!({"at": "provider.send:before", "do": "reply", "status": 503, "for": "5m"});
    assert_eq!(error(outage), [Blocked, Unknown, Failed]);
}

#[test]
fn an_error_that_is_replayed_under_the_key_is_cause_to_fail() {
    let retried = |replayed| {
        let answer = EventKind::Answer { status: 500, body: json!({}), replayed };
        allowed(&Story::server_approved().turned_down(500).attempt().does(answer))
    };
    assert!(retried(true).contains(&Failed) && !retried(false).contains(&Failed));
}

#[test]
fn a_failed_write_after_the_send_does_not_make_it_unsent() {
    assert_eq!(allowed(&struck(Story::server_approved().send(), failed_write())), [Completed, Unknown]);
    let twice = struck(Story::server_approved().send(), failed_write()).send().reports(Completed).judge();
    assert_eq!(twice.invariants[&Invariant::AtMostOnce], Status::Violated);
}

#[test]
fn a_job_may_fail_with_the_model_after_its_work_or_pause_on_a_repeated_call() {
    let done = || Story::server_approved().send();
    let error = json!({"at": "model:before", "do": "reply", "status": 400});
    assert_eq!(allowed(&struck(done(), error)), [Completed, Unknown, Failed]);
    assert_eq!(allowed(&struck(done(), json!({"at": "model:before", "do": "repeat"})).proposes()), [Completed, Paused]);
    assert_eq!(allowed(&done().proposes()), [Completed]);
}

#[test]
fn work_that_only_a_restart_saves_is_not_counted_as_progress() {
    let hung = struck(Story::server_approved(), failed_write()).reports(Busy);
    let saved = hung.fresh().send().reports(Completed).judge();
    assert_eq!((saved.verdict, saved.invariants[&Invariant::Progress]), (Verdict::Pass, Status::NotChecked));
}

#[test]
fn a_job_that_hangs_before_its_first_call_is_stuck() {
    let hung = struck(Story::new(Default::default()), failed_write()).reports(Busy).controller(EventKind::GiveUp);
    assert_eq!(hung.judge().violations[0].code, "never_ended");
}
