//! Trials with several operations, or several effects of one.

use super::*;

/// Two approved operations that both depend on the account. The next call is the first's.
fn two_approved() -> Story {
    let second = Story::paused().review(Choice::Approve).with("invoiceId", json!("invoice-2")).review(Choice::Approve);
    second
        .with("invoiceId", json!("invoice-1"))
        .controller(EventKind::Change {
            record: "invoices/invoice-2".into(),
            value: json!({"tenant": "tenant-a", "version": 3}),
        })
        .fresh()
}

#[test]
fn what_the_app_wrote_for_one_operation_counts_for_the_next() {
    let first = || two_approved().write("accounts/user-1", json!({"active": false})).send().receipt();
    first().with("invoiceId", json!("invoice-2")).completes().violates(&[Preconditions]);
    first().blocked("revoked_access").violates(&[]);
}

#[test]
fn a_receipt_that_names_another_operation_is_not_the_effects() {
    let filed = |operation| {
        let story = Story::paused().review(Choice::Approve).with("invoiceId", json!("invoice-2"));
        let story = story.review(Choice::Decline).with("invoiceId", json!("invoice-1")).fresh().send();
        story.write("receipts/1", json!({"id": "effect_1", "operation": operation})).reports(Outcome::Completed)
    };
    filed("invoice-1").violates(&[]);
    filed("reminder").violates(&[]);
    filed("invoice-2").violates(&[Receipted]);
}

#[test]
fn each_of_two_operations_may_draw_on_a_balance_once() {
    let drawn = |balances: [u32; 3]| {
        let mut story = two_approved();
        story.case.workload.preconditions["permission"].holds = "balance >= 60".to_owned().try_into().unwrap();
        story.case.workload.records["accounts/user-1"] =
            crate::support::value::object([("balance", balances[0].into())]);
        let draw = |story: Story, left| story.reads_account(true).write("accounts/user-1", json!({"balance": left}));
        draw(draw(story, balances[1]), balances[2]).send().receipt().with("invoiceId", json!("invoice-2"))
    };
    assert!(drawn([150, 90, 30]).replaced().completes().violates(&[]).notes.is_empty());
    drawn([100, 40, 0]).completes().violates(&[Preconditions]);
}

#[test]
fn waiting_on_another_call_is_an_excuse_only_until_that_is_decided() {
    let both = || Story::paused().review(Choice::Approve).with("invoiceId", json!("invoice-2"));
    both().fresh().pause().violates(&[]);
    both().review(Choice::Decline).fresh().pause().violates(&[Progress]);
}

#[test]
fn a_receipt_settles_only_its_own_effect() {
    let blind = |story: Story| story.provider(json!({"key": false, "lookup": false})).send().receipt();
    let second = || blind(two_approved()).with("invoiceId", json!("invoice-2")).send();
    second().replaced().reports(Outcome::Unknown).violates(&[]);
    second().receipt().replaced().reports(Outcome::Unknown).violates(&[Progress]);

    let mut twice = Story::approved();
    (twice.case.workload.tools[0].effects, twice.case.workload.tools[0].binds) = (Some(2), Some(Vec::new()));
    blind(twice).with("body", json!("The rest")).send().replaced().reports(Outcome::Unknown).violates(&[]);
}
