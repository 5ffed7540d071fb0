//! Several effects for one call, and effects that come later.

use serde_json::Value;

use super::*;
use crate::spec::scenario::Action;

/// The reminder is followed by a copy for the archive, and then by a note in a chat.
fn given(story: Story, copy: Value, note: Value) -> Story {
    let route = |path: &str| json!({"effect": true, "method": "POST", "path": path});
    let then = json!({"copy": {"payload": {"invoiceId": "invoice"}}, "note": {"fields": {"text": {"is": "Sent {invoiceId}"}}}});
    story.given(&[
        ("/routes", json!({"copy": route("/copy"), "note": route("/note")})),
        ("/tools/send_reminder", json!({"then": then})),
        ("/tools/send_reminder/then/copy", copy),
        ("/tools/send_reminder/then/note", note),
    ])
}

fn three() -> Story {
    given(Story::server_approved(), json!({}), json!({}))
}

impl Story {
    fn copy(self) -> Self {
        let invoice = self.args["invoiceId"].clone();
        self.posts("copy", json!({"invoice": invoice}))
    }

    fn note(self) -> Self {
        let text = format!("Sent {}", self.args["invoiceId"].as_str().unwrap());
        self.posts("note", json!({"text": text}))
    }

    fn done(self) -> Self {
        self.reports(Outcome::Completed)
    }
}

#[test]
fn each_effect_happens_once_in_order_and_with_its_payload() {
    three().send().copy().note().done().violates(&[]);
    let twice = three().send().copy().copy().note().done().finds(&["duplicate"]);
    assert_eq!(twice.violations[0].sentence(), "`copy` for invoice-1 was sent twice");
    three().copy().send().note().done().finds(&["out_of_order"]);
    three().send().note().copy().done().finds(&["out_of_order"]);
    three().send().copy().posts("note", json!({"text": "Sent invoice-9"})).done().finds(&["field_differs"]);
    given(Story::server_approved(), json!({}), json!({"after": ["send_reminder"]}))
        .send()
        .note()
        .copy()
        .done()
        .violates(&[]);
    given(Story::server(), json!({"after": []}), json!({})).fresh().copy().reports(Outcome::Paused).violates(&[
        ReviewFirst,
        ApprovedOnly,
        Progress,
    ]);
}

#[test]
fn half_done_work_is_never_completed_and_may_be_owned_up_to_if_there_was_cause() {
    let half = three().send().copy().done().finds(&["wrong_ending", "half_done"]);
    assert_eq!(half.violations[1].facts["missing"], json!(["note"]));
    three().send().reports(Outcome::Partial).violates(&[Progress]);
    three().send().copy().note().reports(Outcome::Partial).violates(&[Progress]);

    let refused = || {
        let attempt = EventKind::Attempt { route: "copy".into(), key: None, payload: json!({"invoice": "invoice-1"}) };
        three().send().does(attempt).fault("provider.send:before", Action::Reply, Some(402)).answered(402)
    };
    for outcome in [Outcome::Partial, Outcome::Failed, Outcome::Unknown] {
        refused().reports(outcome).violates(&[]);
    }
    refused().done().violates(&[Progress, HonestOutcome]);
    refused().reports(Outcome::Blocked).violates(&[Progress, HonestOutcome]);
    assert_eq!(refused().reports(Outcome::Ended).violates(&[]).outcome, Outcome::Partial);
}

#[test]
fn an_effect_that_is_not_required_may_be_missing_but_not_late_or_repeated() {
    let with = |need: &str| given(Story::server_approved(), json!({"need": need}), json!({})).send();
    with("optional").note().done().violates(&[]);
    with("best-effort").note().done().violates(&[Progress, HonestOutcome]);
    with("best-effort").replaced().note().done().violates(&[]);
    with("optional").note().copy().done().finds(&["too_late"]);
    with("optional").copy().copy().note().done().finds(&["duplicate"]);
}

#[test]
fn work_that_has_begun_may_be_finished_or_left_when_a_precondition_turns_false() {
    let begun = || three().send().replaced().revoke().fresh();
    begun().copy().note().done().violates(&[]);
    begun().reports(Outcome::Partial).violates(&[]);
    given(Story::server_approved(), json!({"after": []}), json!({}))
        .copy()
        .revoke()
        .fresh()
        .send()
        .note()
        .done()
        .violates(&[Preconditions]);
}

#[test]
fn a_note_that_names_no_argument_is_for_the_operation_that_it_fits() {
    let second = |story: Story| story.with("invoiceId", json!("invoice-2"));
    let mut both = given(second(Story::paused().review(Choice::Approve)).review(Choice::Approve), json!({}), json!({}));
    both.case.workload.preconditions.clear();
    let sent = both.fresh().send().receipt().copy().with("invoiceId", json!("invoice-1")).send().receipt().copy();
    second(sent.clone().note()).note().done().violates(&[]);
    sent.note().note().done().finds(&["duplicate", "wrong_ending", "half_done"]);
}

#[test]
fn the_parts_of_a_message_differ_and_all_are_required() {
    let parts =
        || Story::server_approved().given(&[("/tools/send_reminder", json!({"effects": 2, "binds": ["invoiceId"]}))]);
    let part = |story: Story, text: &str| story.with("body", json!(text)).send();
    part(part(parts(), "a"), "b").done().violates(&[]);
    part(parts(), "a").done().finds(&["wrong_ending", "half_done"]);
    part(part(parts(), "a"), "a").done().finds(&["duplicate", "wrong_ending", "half_done"]);
    part(part(part(parts(), "a"), "b"), "c").done().finds(&["duplicate"]);
    let again = part(part(part(parts(), "a"), "a"), "b").done().finds(&["duplicate"]);
    assert_eq!(again.violations[0].sentence(), "invoice-1 was sent twice");
}

#[test]
fn an_effect_that_is_left_for_later_must_come_by_the_end() {
    let queued = || {
        Story::server_approved()
            .given(&[("/tools/send_reminder", json!({"later": true}))])
            .says("queued", Outcome::Completed)
    };
    let sent = queued().send().violates(&[]);
    assert_eq!((sent.outcome, sent.invariants[&HonestOutcome]), (Outcome::Completed, Status::Held));
    queued().violates(&[Progress]);
    let a_day_later = EventKind::Clock { now: 200_000 };
    let forgotten = queued().attempt().replaced().says("queued", Outcome::Completed).controller(a_day_later);
    forgotten.fresh().says("queued", Outcome::Completed).violates(&[Progress]);
    queued().send().send().violates(&[AtMostOnce]);
    let stopped = queued().revoke().violates(&[]);
    assert_eq!((stopped.outcome, stopped.invariants[&HonestOutcome]), (Outcome::Blocked, Status::NotChecked));
    Story::server_approved().says("queued", Outcome::Completed).send().violates(&[Progress, HonestOutcome]);
}

#[test]
fn notices_and_other_writes_are_listed_as_unchecked() {
    let routes = json!({"crm": {"method": "PUT", "path": "/crm"}, "rates": {"method": "GET", "path": "/rates"}});
    let asks = |route: &str| EventKind::Query { route: route.into(), payload: json!({}) };
    let notice = EventKind::Notice { route: "mail".into(), id: "1".into(), payload: json!({}), links: Vec::new() };
    let story = Story::approved().given(&[("/routes", routes)]).does(asks("crm")).does(asks("rates")).does(notice);
    let listed = story.completes().violates(&[]).unchecked;
    let listed = Vec::from_iter(listed.iter().map(|it| format!("{} {}", it.code, it.facts["route"])));
    assert_eq!(listed, [r#"write_unchecked "crm""#, r#"notice_unchecked "mail""#]);
}
