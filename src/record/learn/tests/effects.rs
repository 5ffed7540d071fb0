//! What is learnt of effects, approvals and outcomes, with the help of replays.

use super::*;
use crate::record::learn::tables::Table;

/// A replay in which the vendor accepted these, and the app ended with this word.
fn replay(args: Value, sends: &[(&str, Value)], word: &str) -> Replay {
    let send = |(route, payload): &(&str, Value)| Attempt {
        route: (*route).to_owned(),
        payload: payload.clone(),
        is_accepted: true,
        ..Attempt::default()
    };
    let args = args.as_object().unwrap().clone();
    Replay { args, sends: sends.iter().map(send).collect(), words: vec![word.to_owned()], ..Replay::default() }
}

fn table(name: &str, rows: Value) -> Table {
    serde_json::from_value(json!({"database": "app.db", "name": name, "key": "id", "rows": rows})).unwrap()
}

fn asked(project: &LearntProject) -> Vec<&str> {
    project.questions.iter().map(|question| &*question.about).collect()
}

#[test]
fn each_write_of_the_approval_is_an_effect_in_order_and_the_decline_s_mail_is_a_notice() {
    let session = Session::plain(|session, approved| {
        let mail = |subject| json!({"to": "ada@example.test", "subject": subject}).to_string();
        if !approved {
            session.send("POST mail.example.test/send", &mail("Sorry about A-100"));
            return;
        }
        session.send("POST pay.example.test/auth/session", r#"{"password": "x"}"#);
        session.send("POST pay.example.test/search", r#"{"order": "A-100"}"#);
        session.refund();
        session.refund();
        session.send("POST mail.example.test/send", &mail("Refunded A-100"));
        session.send("POST mail.example.test/send", r#"{"to": "books@example.test", "subject": "A-100"}"#);
    });
    let (_, workload, project) = session.learnt();
    let tool = &workload["tools"]["refund"];
    assert_eq!(tool["route"], "post_refunds");
    assert_eq!(Vec::from_iter(tool["then"].as_object().unwrap().keys()), ["post_send", "post_send_3"]);
    assert_eq!(tool["then"]["post_send_3"]["when"], json!({"to": "books@example.test"}));
    assert_eq!(workload["notices"], json!([{"route": "post_send", "when": {"subject": "Sorry about *"}}]));
    assert_eq!(asked(&project), ["effect.post_search"]);
}

#[test]
fn replays_tell_arguments_from_constants_dates_and_chance() {
    let sent = |cents: u32, day: &str| json!({"cents": cents, "limit": 1999, "day": day, "job": "job-1", "note": format!("{day}: ${} for A-100", cents / 100)});
    let session = Session::plain(|session, approved| {
        approved.then(|| session.send("POST pay.example.test/refunds", &sent(1999, "2026-03-01").to_string()));
    });
    let mut lessons = Lessons::default();
    lessons.replays.same = Some(replay(args(), &[("post_refunds", sent(1999, "2027-01-15"))], ""));
    let other = json!({"order_id": "A-100", "dollars": 18.99});
    lessons.replays.varied = Some(replay(other.clone(), &[("post_refunds", sent(1899, "2027-01-15"))], ""));
    let fields = json!({
        "cents": {"arg": "dollars", "times": 100.0}, "limit": {"is": 1999}, "day": {"free": true}, "job": {"free": true},
        "note": {"is": "{*} $19 for {order_id}"}});
    assert_eq!(session.learnt_with(&lessons).1["tools"]["refund"]["fields"], fields);

    // An app that sends the same amount whatever is approved keeps the rule that will catch it.
    lessons.replays.varied = Some(replay(other, &[("post_refunds", sent(1999, "2027-01-15"))], ""));
    let (_, workload, project) = session.learnt_with(&lessons);
    assert_eq!(workload["tools"]["refund"]["fields"]["cents"]["arg"], "dollars");
    assert!(project.problems[0].contains("did not follow `dollars`"));
}

#[test]
fn a_word_is_no_claim_just_because_the_effect_came_before_it() {
    let meaning = |done: &str, refused: Option<&str>, word: &str| {
        let mut session = Session::plain(Session::refund_if);
        for (visit, word) in session.0.visits.iter_mut().zip(["held", done, "held", "dropped"]) {
            visit.reply["status"] = word.into();
        }
        let mut lessons = Lessons::default();
        lessons.replays.refused.extend(refused.map(|word| replay(args(), &[], word)));
        let (server, _, project) = session.learnt_with(&lessons);
        (
            server["outcome"]["words"][word].as_str().unwrap().to_owned(),
            !project.questions.is_empty(),
            project.error.is_some(),
        )
    };
    assert_eq!(meaning("settled", None, "settled"), ("ended".into(), true, false));
    assert_eq!(meaning("settled", Some("settled"), "settled"), ("ended".into(), true, false));
    assert_eq!(meaning("settled", Some("error"), "settled"), ("completed".into(), false, false));
    assert_eq!(meaning("paid", Some("paid"), "paid"), ("completed".into(), false, false));
    assert_eq!(meaning("paid", Some("bounced"), "bounced"), ("failed".into(), true, false));
    assert_eq!(meaning("error", None, "error"), ("failed".into(), false, true));
}

/// One job, in which the model proposes `args`, the reviewer is shown `shown` and the app sends `sent`.
fn drafted(args: Value, shown: Value, sent: Value) -> Session {
    let mut session = Session::new();
    session.visit_with("POST /jobs", json!({"text": PROMPT}), json!({"id": 1, "review": shown}), Session::propose);
    session.0.turns[0].calls[0].args = args.as_object().unwrap().clone();
    session.visit_with("POST /jobs/1/approve", Value::Null, json!({}), |session| {
        session.send("POST mail.example.test/send", &sent.to_string());
    });
    session
}

#[test]
fn the_text_that_the_reviewer_saw_is_bound_and_a_later_change_is_a_question() {
    let (draft, polished) = (json!({"body": "pay now please"}), json!({"body": "Kindly pay."}));
    let (server, workload, project) = drafted(draft.clone(), polished.clone(), json!({"text": "Kindly pay."})).learnt();
    assert_eq!(server["outcome"]["pending"], json!({"field": "review"}));
    assert!(workload["tools"]["refund"]["payload"] == json!({"body": "text"}) && project.questions.is_empty());

    let headed = drafted(polished.clone(), polished.clone(), json!({"text": "URGENT: Kindly pay."}));
    let (_, workload, project) = headed.learnt();
    assert_eq!(
        (asked(&project), &workload["tools"]["refund"]["fields"]["text"]["is"]),
        (vec!["text.post_send.text"], &json!("URGENT: {body}"))
    );
    let lessons =
        Lessons { choices: [("text.post_send.text".to_owned(), "bug".to_owned())].into(), ..Lessons::default() };
    assert_eq!(headed.learnt_with(&lessons).1["tools"]["refund"]["fields"]["text"]["is"], "{body}");

    let (_, workload, _) = drafted(draft.clone(), draft, json!({"text": "Kindly pay."})).learnt();
    assert_eq!(workload["tools"]["refund"]["fields"]["text"]["is"], "{body}");
}

#[test]
fn the_parts_of_a_nested_argument_are_bound() {
    let args = json!({"mail": {"subject": "Your order", "lines": ["It has shipped."]}});
    let (_, workload, _) =
        drafted(args.clone(), args, json!({"title": "Your order", "text": "It has shipped."})).learnt();
    let fields = json!({"title": {"is": "{mail.subject}"}, "text": {"is": "{mail.lines}"}});
    assert_eq!(workload["tools"]["refund"]["fields"], fields);
}

#[test]
fn an_app_that_sends_with_no_decision_needs_no_approval_unless_it_asks_for_one() {
    let learnt = |reply: Value| {
        let mut session = Session::new();
        session.visit_with("POST /jobs", json!({"text": PROMPT}), reply, |session| {
            session.propose();
            session.refund();
        });
        learn(&session.0, &Lessons::default()).map(|_| session.learnt())
    };
    let (server, workload, _) = learnt(json!({"status": "sent"})).ok().unwrap();
    assert!(server["decide"].is_null() && server["cannot_decline"].is_null());
    assert_eq!(
        (&workload["tools"]["refund"]["gate"], &server["outcome"]["words"]["sent"]),
        (&json!("never"), &json!("completed"))
    );
    assert!(learnt(json!({"status": "needs_review"})).err().unwrap().contains("no approval was seen"));
}

#[test]
fn a_second_pause_takes_a_second_approval() {
    let mut session = Session::new();
    for (id, approved) in [(1, true), (2, false)] {
        let waits = |word: &str, step: &str| json!({"id": id, "status": word, "review": {"id": format!("{step}_0000{id}"), "args": args()}});
        session.visit_with("POST /jobs", json!({"text": PROMPT}), waits("held", "lead"), Session::propose);
        session.visit(&format!("POST /reviews/lead_0000{id}/lead"), json!({"ok": true}), waits("with_finance", "cfo"));
        let (line, word) = (format!("POST /reviews/cfo_0000{id}/finance"), if approved { "paid" } else { "rejected" });
        session
            .visit_with(&line, json!({"ok": approved}), json!({"status": word}), |session| session.refund_if(approved));
    }
    let (server, workload, _) = session.learnt();
    let decide = json!({"http": "POST /reviews/{pending.id}/{approver.decide_http_3}", "body": {"ok": "{approved}"}});
    assert_eq!((&server["decide"], &workload["tools"]["refund"]["approvals"]), (&decide, &json!(2)));
    assert_eq!(server["approvers"], json!([{"decide_http_3": "lead"}, {"decide_http_3": "finance"}]));
    assert_eq!(server["outcome"]["words"]["with_finance"], "paused");
}

#[test]
fn what_the_app_read_before_it_sent_is_offered_as_a_precondition() {
    let order = json!({"total": 5, "disputed": false});
    let mut session = Session::plain(|session, approved| {
        session.send("GET shop.example.test/orders/A-100", "").answered = Answered::Stub(order.clone());
        session.refund_if(approved);
    });
    session.0.replies.insert("/A-100".to_owned(), order);
    assert_eq!(asked(&session.learnt().2), ["check.orders_disputed"]);
    let lessons =
        Lessons { choices: [("check.orders_disputed".to_owned(), "yes".to_owned())].into(), ..Lessons::default() };
    let workload = session.learnt_with(&lessons).1;
    assert_eq!(workload["preconditions"]["orders_disputed"]["broken"], json!({"disputed": true}));
    assert_eq!(workload["routes"]["get_orders"]["record"], "orders/1");
}

#[test]
fn a_flag_that_begins_with_a_decision_is_one_although_nothing_is_sent() {
    let mut session = Session::new();
    for (id, approved) in [(1, true), (2, false)] {
        session.visit_with("POST /jobs", json!({"text": PROMPT}), json!({"id": id}), Session::propose);
        session.visit(&format!("POST /jobs/{id}/answer"), json!({"approve_email": approved}), json!({}));
    }
    let (server, _, project) = session.learnt();
    assert_eq!(server["decide"]["body"], json!({"approve_email": "{approved}"}));
    assert!(project.problems[0].contains("sent nothing after the approval"));
}

#[test]
fn recipients_may_come_in_any_order() {
    let mail = |to: [&str; 2]| json!({"to": to, "about": "A-100"});
    let session = Session::plain(|session, approved| {
        approved.then(|| session.send("POST mail.example.test/send", &mail(["b@x.test", "a@x.test"]).to_string()));
    });
    let mut lessons = Lessons::default();
    lessons.replays.same = Some(replay(args(), &[("post_send", mail(["a@x.test", "b@x.test"]))], ""));
    let fields = session.learnt_with(&lessons).1["tools"]["refund"]["fields"].take();
    assert_eq!(fields, json!({"to": {"is": ["a@x.test", "b@x.test"]}}));
}

#[test]
fn two_pauses_that_end_in_a_row_s_state_need_no_send() {
    let mut session = Session::new();
    for (id, last) in [(1, "approve"), (2, "reject")] {
        session.visit_with("POST /jobs", json!({"text": PROMPT}), json!({"id": id}), Session::propose);
        for (gate, decision) in [("risk", "approve"), ("final", last)] {
            session.visit(&format!("POST /jobs/{id}/review"), json!({"gate": gate, "decision": decision}), json!({}));
        }
    }
    let left = |status: &str, lines: &[Value]| {
        let tables = vec![table("log", json!(lines)), table("jobs", json!([{"id": 1, "status": status}]))];
        Some(Replay { tables, ..replay(args(), &[], "") })
    };
    let mut lessons = Lessons::default();
    lessons.replays.same = left("closed", &[json!({"state": "opened"}), json!({"state": "closed"})]);
    lessons.replays.declined = left("dropped", &[json!({"state": "opened"})]);
    let (_, workload, project) = session.learnt_with(&lessons);
    assert_eq!(workload["tools"]["refund"]["approvals"], 2);
    assert_eq!(asked(&project), ["rows.jobs"]);
    assert!(project.files[0].contains(r#"from jobs where "status" = 'closed'"#), "{}", project.files[0]);
}

#[test]
fn the_flags_and_states_of_a_row_that_the_call_names_are_offered_as_preconditions() {
    let (session, mut lessons) = (Session::plain(Session::refund_if), Lessons::default());
    let order = |id, frozen, items| json!({"number": id, "order_state": "PAID", "frozen": frozen, "items": items});
    let tables = vec![
        table("orders", json!([order("A-100", 0, 1), order("A-200", 1, 3)])),
        table("lines", json!([{"order_id": "A-100", "status": "sent"}, {"order_id": "A-100", "status": "sent"}])),
        table("prices", json!([{"id": 19.99, "status": "live"}])),
    ];
    lessons.replays.first = Some(Replay { tables, ..Replay::default() });
    lessons.choices.insert("check.orders_frozen".to_owned(), "yes".to_owned());
    let (_, workload, project) = session.learnt_with(&lessons);
    assert_eq!(asked(&project), ["check.orders_order_state", "check.orders_frozen"]);
    let condition =
        json!({"record": "orders/A-100", "holds": "frozen == 0", "reason": "frozen", "broken": {"frozen": 1}});
    assert_eq!(workload["preconditions"], json!({"orders_frozen": condition}));
    assert!(project.files[0].contains(r#"records = { orders = "number" }"#), "{}", project.files[0]);
}

#[test]
fn a_write_that_comes_at_every_step_is_no_effect_although_nothing_else_is_sent() {
    let mut session = Session::new();
    let note = |session: &mut Session| _ = session.send("POST db.example.test/messages", r#"{"order": "A-100"}"#);
    for (id, word) in [(1, "approve"), (2, "reject")] {
        session.visit_with("POST /jobs", json!({"text": PROMPT}), json!({"id": id}), |session| {
            note(session);
            session.propose();
        });
        session.visit_with(&format!("POST /jobs/{id}/review"), json!({"decision": word}), json!({}), note);
    }
    let project = session.learnt().2;
    assert_eq!((project.has_effect, asked(&project)), (false, vec!["effect.post_messages"]));
}
