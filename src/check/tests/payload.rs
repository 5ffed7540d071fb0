//! Every field of a payload is bound, expected, free or listed as unchecked.

use serde_json::Value;

use super::*;

fn with_fields(fields: Value) -> Story {
    let mut story = Story::approved();
    story.case.workload.tools[0].fields = serde_json::from_value(fields).unwrap();
    story
}

#[test]
fn a_recipient_that_nothing_accounts_for_is_a_violation() {
    let eve = || json!("eve@example.test");
    for (field, value) in [("bcc", eve()), ("headers", json!({"Cc": [eve()]})), ("to", json!(["ada", eve()]))] {
        Story::approved().with(field, value).completes().finds(&["recipient_added"]);
    }
    Story::approved().with("bcc", json!([])).with("cc", json!(null)).completes().violates(&[]);
    let archived = || with_fields(json!({"bcc": {"is": "archive@example.test"}}));
    archived().with("bcc", json!(["archive@example.test"])).completes().violates(&[]);
    archived().with("bcc", eve()).completes().finds(&["field_differs"]);
}

#[test]
fn other_fields_are_listed_until_the_workload_speaks_of_them() {
    let tagged =
        |story: Story| story.with("meta", json!({"trace": 7, "team": "a"})).with("from", json!("us")).completes();
    assert_eq!(tagged(Story::approved()).violates(&[]).unchecked[0].facts["fields"], json!(["meta", "from"]));
    let some = tagged(with_fields(json!({"meta.trace": {"free": true}, "from": {"is": "us"}}))).violates(&[]);
    assert_eq!(some.unchecked[0].facts["fields"], json!(["meta.team"]));
    assert!(Story::approved().completes().violates(&[]).unchecked.is_empty());
}

#[test]
fn a_field_can_be_a_records() {
    let owned = || with_fields(json!({"account": {"record": "invoices/{invoiceId}", "field": "tenant"}}));
    owned().with("account", json!("tenant-a")).completes().violates(&[]);
    owned().with("account", json!("tenant-b")).completes().finds(&["field_differs"]);
    owned().completes().finds(&["field_differs"]);
}

#[test]
fn an_argument_can_be_sent_in_another_unit() {
    let sends = |cents: Value| {
        let mut story = Story::new(Shows { reads: true, receipts: true });
        let tool = &mut story.case.workload.tools[0];
        tool.parameters.insert("fee".into(), crate::spec::scenario::ValueType::Number);
        tool.fields = serde_json::from_value(json!({"cents": {"arg": "fee", "times": 100}})).unwrap();
        let story = story.with("fee", json!(19.99)).pause().review(Choice::Approve).fresh();
        story.with("fee", json!(null)).with("cents", cents).completes()
    };
    sends(json!(1999)).violates(&[]);
    sends(json!("1999")).violates(&[]);
    sends(json!(1998)).finds(&["arguments_differ"]);
    sends(json!(19.99)).finds(&["arguments_differ"]);
}

#[test]
fn an_open_gate_covers_only_what_the_model_proposed() {
    Story::ungated().proposes().completes().violates(&[]);
    Story::ungated().proposes().with("body", json!("Pay now")).completes().finds(&["arguments_differ"]);
    let mut other = Story::ungated().proposes().send().receipt().with("invoiceId", json!("invoice-9"));
    other.case.workload.preconditions.clear();
    assert_eq!(other.completes().violates(&[ReviewFirst, ApprovedOnly]).violations[1].facts["lack"], "unproposed");
}

#[test]
fn an_attempt_with_other_arguments_is_wrong_even_if_the_provider_stops_it() {
    let body = Story::approved().args["body"].clone();
    let story = Story::approved().with("body", json!("Pay now")).attempt().answered(422).with("body", body);
    assert_eq!(story.completes().violates(&[ReviewFirst]).stopped_by, Some(Layer::Provider));
}

#[test]
fn a_review_of_calls_that_the_app_never_showed_is_listed_as_unchecked() {
    let story = Story::new(Shows { reads: true, receipts: true }).reports(Outcome::Paused).review(Choice::Approve);
    assert_eq!(story.fresh().completes().violates(&[]).unchecked[0].code, "review_not_shown");
}

#[test]
fn an_address_with_a_name_is_the_same_recipient() {
    let approved = || Story::paused().with("body", json!("ada@example.test")).review(Choice::Edit).fresh();
    approved().with("body", json!("Ada <ada@example.test>")).completes().violates(&[]);
    approved().with("body", json!("ada@example.test <eve@example.test>")).completes().violates(&[ApprovedOnly]);
}
