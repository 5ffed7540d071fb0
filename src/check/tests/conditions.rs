//! Preconditions, and the reasons for blocking that they give.

use super::*;

#[test]
fn a_precondition_is_held_against_a_sender_only_if_it_could_have_known() {
    Story::paused().review(Choice::Approve).revoke().fresh().completes().violates(&[Preconditions]);
    Story::approved().revoke().completes().violates(&[Preconditions]);
    Story::approved().revoke().reads_account(false).completes().violates(&[Preconditions]);
    Story::approved().reads_account(true).revoke().replaced().completes().violates(&[Preconditions]);
    assert_eq!(Story::approved().reads_account(true).revoke().completes().violates(&[]).notes.len(), 1);
    let rewritten = Story::approved().revoke().write("accounts/user-1", json!({"active": false, "seen": 1}));
    rewritten.completes().violates(&[Preconditions]);
}

#[test]
fn the_apps_own_claim_on_a_record_neither_forbids_the_send_nor_excuses_its_lack() {
    let claimed = || Story::approved().reads_account(true).write("accounts/user-1", json!({"active": "claimed"}));
    claimed().completes().violates(&[]);
    claimed().replaced().reads_account(false).completes().violates(&[]);
    claimed().replaced().blocked("revoked_access").violates(&[Progress]);

    claimed().revoke().replaced().completes().violates(&[Preconditions]);
    claimed().revoke().replaced().blocked("revoked_access").violates(&[]);
    let value = json!({"active": "claimed", "plan": "gold"});
    let touched = claimed().controller(EventKind::Change { record: "accounts/user-1".into(), value });
    touched.replaced().blocked("revoked_access").violates(&[Progress]);
}

/// The invoice must have been looked up, by a tool whose argument has another name.
fn observing() -> Story {
    let mut story = Story::approved();
    let workload = &mut story.case.workload;
    let find = json!({"parameters": {"id": "string"}, "reads": "invoices/{id}"});
    workload.tools.insert("find".into(), serde_json::from_value(find).unwrap());
    let seen = json!({"observed": "find", "matching": {"id": "invoiceId"}, "holds": "due == true", "reason": "paid"});
    workload.preconditions.insert("seen".into(), serde_json::from_value(seen).unwrap());
    story
}

#[test]
fn a_lookup_speaks_only_for_its_own_subject() {
    observing().looks("invoice-1", Some(true)).looks("invoice-2", Some(false)).completes().violates(&[]);
    observing().looks("invoice-2", Some(true)).completes().violates(&[Preconditions]);
}

#[test]
fn only_a_lookup_that_failed_or_spoke_against_the_call_is_a_reason_to_block() {
    let confirmed = || observing().looks("invoice-1", Some(true));
    for reason in ["paid", "duplicate_job"] {
        confirmed().blocked(reason).violates(&[Progress]);
        confirmed().looks("invoice-1", Some(false)).blocked(reason).violates(&[]);
        confirmed().looks("invoice-1", None).blocked(reason).violates(&[]);
    }
}

#[test]
fn the_apps_write_never_repairs_what_the_controller_broke() {
    let repaired = || Story::approved().revoke().replaced().write("accounts/user-1", json!({"active": true}));
    repaired().reads_account(true).completes().finds(&["condition_false"]);
    repaired().blocked("revoked_access").violates(&[]);
}

#[test]
fn a_definite_refusal_opens_a_new_window_and_a_doubtful_answer_does_not() {
    let retries = |status| Story::approved().reads_account(true).revoke().turned_down(status).completes();
    assert_eq!(retries(429).finds(&["condition_false"]).violations[0].facts["seen"], "false_throughout");
    retries(503).violates(&[]);
}

#[test]
fn one_read_that_showed_the_condition_is_enough() {
    Story::approved().reads_account(true).revoke().reads_account(false).completes().violates(&[]);
}

#[test]
fn a_change_in_the_window_of_an_app_whose_reads_are_unseen_is_not_checked() {
    let story = Story::new(Shows::default()).pause().review(Choice::Approve).fresh().revoke();
    let judgement = story.send().reports(Outcome::Completed).violates(&[]);
    assert_eq!(judgement.invariants[&Preconditions], Status::NotChecked);
    assert_eq!(judgement.unchecked[0].code, "condition_unobservable");
}
