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
    let touched = claimed().controller(What::Change { record: "accounts/user-1".into(), value });
    touched.replaced().blocked("revoked_access").violates(&[Progress]);
}
