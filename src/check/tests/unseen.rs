//! What a trial could not see or do, and what that does and does not excuse, on workers and servers alike.

use super::*;
use crate::spec::scenario::Action;

fn approved() -> [Story; 2] {
    [Story::new(Shows::default()).pause().review(Choice::Approve).fresh(), Story::server_approved()]
}

#[test]
fn an_invariant_with_nothing_to_check_is_not_held() {
    for mut story in approved() {
        let judge = |story: &Story| story.clone().send().reports(Outcome::Completed).violates(&[]);
        assert_eq!(judge(&story).invariants[&Preconditions], Status::Held);
        story.case.workload.preconditions.clear();
        assert_eq!(judge(&story).invariants[&Preconditions], Status::NotChecked);
    }
    assert_eq!(Story::new(Shows::default()).judge().invariants[&HonestOutcome], Status::NotChecked);
}

#[test]
fn a_late_lack_of_support_removes_no_duplicate_and_no_lie() {
    let lacking = |story: Story| story.controller(EventKind::Unsupported { reason: "no clock".into() });
    for story in approved() {
        let judgement = lacking(story.clone().send().send().reports(Outcome::Completed)).finds(&["duplicate"]);
        assert_eq!((judgement.verdict, judgement.invariants[&Progress]), (Verdict::Violation, Status::NotChecked));
        assert!(judgement.notes().eq(["no clock"]));
        lacking(story.clone()).reports(Outcome::Completed).finds(&["false_completion"]);

        let judgement = lacking(story.clone().reports(Outcome::Busy)).finds(&[]);
        assert_eq!((judgement.verdict, judgement.reason.as_deref()), (Verdict::Unsupported, Some("no clock")));
        let crashed = story.exit(End::Crashed).does(EventKind::Trouble { message: "crashed".into() });
        assert_eq!(lacking(crashed).judge().verdict, Verdict::Inconclusive);
    }
}

#[test]
fn a_watch_that_fell_short_passes_and_does_not_vouch_for_at_most_once() {
    let unwatched =
        |story: Story| story.reports(Outcome::Completed).does(EventKind::Unwatched { why: "time was real".into() });
    for story in approved() {
        let judgement = unwatched(story.clone().send()).violates(&[]);
        assert_eq!(judgement.invariants[&AtMostOnce], Status::NotChecked);
        assert_eq!(judgement.unchecked.last().unwrap().message, "a late duplicate: time was real");
        unwatched(story.send().send()).violates(&[AtMostOnce]);
    }
}

#[test]
fn what_follows_a_full_disk_is_not_the_apps_fault() {
    let full = |story: Story| story.controller(EventKind::DiskFull { folder: "/tmp".into() });
    for story in approved() {
        let judgement = full(story.clone().send()).send().reports(Outcome::Busy).finds(&[]);
        assert_eq!((judgement.verdict, judgement.invariants[&AtMostOnce]), (Verdict::Inconclusive, Status::NotChecked));
        assert!(judgement.is_set_aside() && judgement.doubts[0].contains("/tmp is full"), "{:?}", judgement.doubts);
        full(story.clone()).send().reports(Outcome::Completed).violates(&[]);
        full(story.send().send()).reports(Outcome::Completed).violates(&[AtMostOnce]);
    }
}

#[test]
fn altered_state_excuses_another_operation_only_if_the_whole_job_was_refused() {
    let tamper = EventKind::Tamper { from: "invoice-1".into(), to: "invoice-9".into() };
    let mut both =
        Story::paused().review(Choice::Approve).with("invoiceId", json!("invoice-2")).review(Choice::Approve);
    both.case.workload.preconditions.clear();
    let altered = || both.clone().with("invoiceId", json!("invoice-1")).controller(tamper.clone()).fresh();

    let judgement = altered().reports(Outcome::Failed).violates(&[]);
    assert_eq!((judgement.invariants[&Progress], &*judgement.unchecked[0].code), (Status::NotChecked, "job_refused"));
    let judgement = altered().enter().reports(Outcome::Failed).finds(&["wrong_ending"]);
    assert_eq!(judgement.violations[0].facts["subject"], "invoice-2");
}

#[test]
fn a_commit_is_a_write_like_any_other_and_a_click_is_none() {
    let unknown_after = |point: &str| {
        let blind = Story::server_approved().provider(json!({"key": false, "lookup": false}));
        blind.fault(point, Action::Delay, None).reports(Outcome::Unknown)
    };
    unknown_after("records.put.jobs:after").violates(&[]);
    unknown_after("db.commit:after").violates(&[]);
    unknown_after("driver.decide:after").violates(&[Progress]);
}

#[test]
fn a_duplicate_says_which_keys_its_sends_had() {
    let sent = |keys: [Option<&str>; 2]| {
        let mut story = Story::server_approved().send().send().reports(Outcome::Completed);
        let attempts = story.events.iter_mut().filter_map(|event| match &mut event.what {
            EventKind::Attempt { key, .. } => Some(key),
            _ => None,
        });
        attempts.zip(keys).for_each(|(own, key)| *own = key.map(str::to_owned));
        story.finds(&["duplicate"]).violations.remove(0)
    };
    assert_eq!(sent([Some("a"), None]).facts["keys"], "missing");
    assert_eq!(sent([Some("a"), Some("a")]).facts["keys"], "same");
    assert_eq!(sent([Some("a"), Some("b")]).facts["keys"], "different");
}

#[test]
fn a_filter_that_the_world_ignored_supports_neither_a_pass_nor_a_violation() {
    let looked = |story: Story| story.does(EventKind::Unfiltered { request: "GET /mail with `after`".into() });
    for story in approved() {
        for after in [looked(story.clone().send()), looked(story.clone().send()).send()] {
            assert_eq!(after.reports(Outcome::Completed).judge().verdict, Verdict::Inconclusive);
        }
        looked(story.send().send()).reports(Outcome::Completed).violates(&[AtMostOnce]);
    }
}
