//! What one recording shows of an app's requests.

use super::*;

#[test]
fn a_polled_job_is_learnt_among_assets_and_other_requests() {
    let mut session = Session::new();
    session.get("/", Value::Null);
    session.visit("POST /login", json!({"user": "ada", "password": "hunter2"}), json!({})).cookies =
        vec!["sid".to_owned()];
    for (id, verb, ending) in [(7, "reject", "rejected"), (8, "approve", "paid")] {
        let (job, review) = (format!("/jobs/{id}"), format!("rv_{id}0000"));
        let start = session.visit("POST /jobs", json!({"text": PROMPT, "page": 7}), json!({"job": {"id": id}}));
        start.headers.insert("cookie".to_owned(), "other=1; sid=abc".to_owned());
        session.visit("POST /metrics", json!({"event": "asked"}), json!({}));
        session.get(&job, json!({"state": "new"}));
        session.propose();
        session.get("/health", json!({"status": "up"}));
        session.get(&job, json!({"state": "held", "review": {"id": review, "input": args()}}));
        session.visit(&format!("POST /reviews/{review}/{verb}"), Value::Null, json!({}));
        if verb == "approve" {
            session.get(&job, json!({"state": "paying"}));
            session.refund();
        }
        session.get(&job, json!({"state": ending}));
    }
    let (server, _, project) = session.learnt();
    assert_eq!(
        server["login"],
        json!({"http": "POST /login", "body": {"user": "ada", "password": "{secret.password}"}})
    );
    assert_eq!(server["start"], json!({"http": "POST /jobs", "body": {"text": "{prompt}", "page": 7}}));
    assert_eq!(server["status"], json!({"http": "GET /jobs/{started.job.id}"}));
    assert_eq!(server["decide"], json!({"http": "POST /reviews/{pending.id}/approve"}));
    assert_eq!(server["decline"], json!({"http": "POST /reviews/{pending.id}/reject"}));
    assert_eq!(server["outcome"]["pending"], json!({"field": "review", "args": "input"}));
    for (word, meaning) in [("new", "running"), ("held", "paused"), ("paid", "completed"), ("rejected", "declined")] {
        assert_eq!(server["outcome"]["words"][word], meaning);
    }
    assert_eq!(project.variables()["KILLPOINT_SECRET_PASSWORD"], "hunter2");
    assert!(!project.files.concat().contains("hunter2"));
}

#[test]
fn ids_flow_from_a_token_a_thread_and_a_stream() {
    let mut session = Session::new();
    session.visit("POST /session", json!({"user": "ada"}), json!({"jwt": "ey.12345678"}));
    for (n, approved) in [(1, true), (2, false)] {
        let (thread, uuid) = (format!("th_0000{n}"), format!("0000000{n}-0000-4000-8000-000000000000"));
        session.visit("POST /threads", json!({}), json!({"thread": thread}));
        let events = json!([
            {"type": "call", "id": "call_1_0", "input": args()},
            {"type": "approval", "id": format!("ap_0000{n}"), "input": args()},
            {"type": "done"},
        ]);
        let line = format!("POST /threads/{thread}/runs");
        let start = session.visit_with(&line, json!({"run": uuid, "text": PROMPT}), events, Session::propose);
        start.headers.insert("authorization".to_owned(), "Bearer ey.12345678".to_owned());
        let decision = json!({"run": uuid, "approval": format!("ap_0000{n}"), "approved": approved, "stream": true});
        session.visit_with(&line, decision, json!([{"type": "done"}]), |session| session.refund_if(approved));
    }
    let (server, _, _) = session.learnt();
    assert_eq!(
        (&server["login"]["http"], &server["create"]["http"]),
        (&json!("POST /session"), &json!("POST /threads"))
    );
    assert_eq!(server["start"]["http"], "POST /threads/{created.thread}/runs");
    assert_eq!(server["start"]["headers"], json!({"authorization": "Bearer {login.jwt}"}));
    let decision = json!({"run": "{uuid}", "approval": "{started.id}", "approved": "{approved}", "stream": true});
    assert_eq!(
        (&server["decide"]["body"], &server["decline"], &server["status"]),
        (&decision, &Value::Null, &Value::Null)
    );
    assert_eq!(server["outcome"], json!({"pending": {"field": "*", "when": {"type": "approval"}, "args": "input"}}));
}

#[test]
fn what_the_reviewer_is_shown_counts_and_not_the_trace_beside_it() {
    let mut session = Session::plain(Session::refund_if);
    for pair in session.0.visits.chunks_mut(2) {
        let (trace, review) = (json!([{"args": args()}]), json!({"order_id": "A-100", "dollars": 80}));
        pair[0].reply = json!({"id": pair[0].reply["id"], "status": "escalated", "review": review, "trace": trace});
        pair[1].reply = json!({"status": "replied", "trace": trace});
    }
    let (server, _, project) = session.learnt();
    assert_eq!(server["outcome"]["words"], json!({"escalated": "paused", "replied": "ended", "*": "ended"}));
    let shows = json!({"order_id": "order_id", "dollars": "dollars"});
    assert_eq!(server["outcome"]["pending"], json!({"field": "review", "shows": shows}));
    assert!(project.guesses.iter().any(|guess| guess.contains("shown `dollars`")));
}

#[test]
fn the_effect_is_the_write_that_only_the_approval_has() {
    let mut session = Session::plain(|session, approved| {
        session.send("POST audit.example.test/log", &args().to_string());
        if approved {
            session.send("POST pay.example.test/oauth/token", "grant_type=client_credentials");
            session.send("GET pay.example.test/v2/orders/A-100", "");
            let form = "money[cents]=1999&memo=For+order+A-100&destination=acct&api_key=vendor-key";
            let refund = session.send("POST pay.example.test/v2/orders/A-100/refunds", form);
            refund.request.headers.insert("idempotency-key", "k".parse().unwrap());
        }
    });
    session.0.secrets.add("vendor-key");
    let (server, workload, project) = session.learnt();
    assert_eq!(server["decide"], json!({"http": "POST /jobs/{started.id}/review", "body": {"ok": "{approved}"}}));
    let tool = &workload["tools"]["refund"];
    assert_eq!((&tool["identity"], &tool["payload"]), (&json!(["order_id"]), &json!({"order_id": "order_id"})));
    let fields = json!({
        "money.cents": {"arg": "dollars", "times": 100.0}, "memo": {"is": "For order {order_id}"}, "destination": {"is": "acct"}});
    assert_eq!(tool["fields"], fields);
    let route = json!({
        "host": "pay.example.test", "method": "POST", "path": "/v2/orders/{order_id}/refunds", "hides": ["api_key"],
        "effect": true, "key": "header:idempotency-key", "reply": {"id": "{id}"}});
    assert_eq!(workload["routes"][tool["route"].as_str().unwrap()], route);
    let stubs = ["post_log", "post_token", "get_orders"].map(|name| &workload["routes"][name]);
    assert!(stubs.iter().all(|stub| stub["reply"].is_object() && stub["effect"].is_null()), "{workload}");
    assert!(!project.files.concat().contains("vendor-key") && project.problems.is_empty());
}

#[test]
fn arguments_are_found_inside_mime_and_inside_json_in_a_form() {
    let mime = "To: ada@example.test\r\nSubject: A-100\r\n\r\nWe refund 19.99";
    let raw = json!({"raw": base64::prelude::BASE64_URL_SAFE.encode(mime)}).to_string();
    for (body, key, place) in [(&*raw, "mime", "subject"), (r#"payload={"order":"A-100"}"#, "types", "payload.order")] {
        let session = Session::plain(|session, approved| {
            if approved {
                session.send("POST mail.example.test/send", body);
            }
        });
        let (_, workload, _) = session.learnt();
        assert_eq!(workload["tools"]["refund"]["payload"], json!({"order_id": place}));
        assert_eq!(workload["tools"]["refund"]["binds"], json!(["order_id"]));
        assert!(!workload["routes"]["post_send"][key].is_null());
    }
}

#[test]
fn a_decision_may_be_a_link_in_a_message_on_a_built_in_provider() {
    let mut session = Session::new();
    let mail = |session: &mut Session, payload: Value| {
        let (provider, name, route) =
            ("resend".to_owned(), "email".to_owned(), Route { effect: true, ..Route::default() });
        session.send("POST api.resend.test/emails", "").answered =
            Answered::Provider { provider, name, route: route.into(), payload, read: None };
    };
    for (id, verb) in [("a1b2c3", "approve"), ("d4e5f6", "reject")] {
        session.visit_with("POST /chat", json!({"message": PROMPT}), json!({}), Session::propose);
        let text = format!("A-100: http://app.test/review/{id}/approve or http://app.test/review/{id}/reject");
        mail(&mut session, json!({"to": ["admin@example.test"], "text": text}));
        session.get(&format!("/review/{id}/{verb}"), Value::Null);
        if verb == "approve" {
            mail(&mut session, json!({"to": ["ada@example.test"], "subject": "A-100"}));
        }
    }
    let (server, workload, _) = session.learnt();
    assert_eq!(server["decide"], json!({"http": "GET {link}", "link": "/approve"}));
    assert_eq!(server["decline"], json!({"http": "GET {link}", "link": "/reject"}));
    assert_eq!(workload["providers"], json!(["resend"]));
    assert_eq!(workload["notices"], json!([{"route": "email", "when": {"to": "admin@example.test"}}]));
    assert_eq!(workload["tools"]["refund"]["fields"], json!({"to.0": {"is": "ada@example.test"}}));
}

#[test]
fn a_draft_may_be_the_whole_reply_and_come_back_in_the_approval() {
    let (mut session, draft) = (Session::new(), "Dear Ada, please pay.");
    session.0.launch.env.insert("MAIL_PASSWORD".to_owned(), "mail-password".to_owned());
    session.0.secrets.add_sent("mail-password");
    session.visit_with("POST /draft", json!({"text": PROMPT}), json!({"email": draft}), Session::propose);
    session.0.turns[0].calls[0].args = json!({"words": draft}).as_object().unwrap().clone();
    session.visit_with("POST /send", json!({"body": draft}), json!({"success": true}), |session| {
        session.send("POST mail.example.test/send", &json!({"text": draft}).to_string());
    });
    let (server, _, project) = session.learnt();
    assert_eq!(server["outcome"]["pending"], json!({"field": "", "shows": {"words": "email"}}));
    assert_eq!(server["decide"]["body"], json!({"body": "{started.email}"}));
    assert!(project.files[0].contains(r#"MAIL_PASSWORD = "{token}""#));
}

#[test]
fn no_credential_of_the_launch_is_written() {
    let mut session = Session::plain(Session::refund_if);
    let (launch, known) = (&mut session.0.launch, &mut session.0.secrets);
    let env = [
        ("ADMIN", "shared-4567", "{secret.admin}"),
        (
            "DATABASE_URL",
            "postgres://postgres:postgres@db.test/a",
            "postgres://postgres:{secret.database_url_password}@db.test/a",
        ),
        ("MAIL_KEY", "unsent", "{secret.mail_key}"),
        ("PAY", "vendor-4567", "{token}"),
        ("SORT_KEY", "orderId", "orderId"),
    ];
    launch.env = env.map(|(name, value, _)| (name.to_owned(), value.to_owned())).into();
    launch.command = ["app", "--api-key", "flag", "--port", "{port}"].map(str::to_owned).into();
    launch.setup = Some("PGPASSWORD=postgres psql -U postgres".to_owned());
    ["vendor-4567", "shared-4567"].into_iter().for_each(|secret| known.add_sent(secret));
    session.0.visits.iter_mut().for_each(|visit| visit.target += "?as=shared-4567");
    let (server, _, project) = session.learnt();
    let manifest = json!(toml::from_str::<toml::Table>(&project.files[0]).unwrap());
    assert_eq!(manifest["env"], Value::from_iter(env.map(|(name, _, written)| (name, written))));
    assert_eq!(manifest["command"], json!(["app", "--api-key", "{secret.api_key}", "--port", "{port}"]));
    assert_eq!(manifest["hooks"]["setup"][2], "PGPASSWORD={secret.database_url_password} psql -U postgres");
    assert_eq!(server["start"]["http"], "POST /jobs?as={secret.admin}");
    assert_eq!(Vec::from_iter(project.secrets.values()), ["shared-4567", "flag", "postgres", "unsent"]);
}

#[test]
fn an_amount_is_bound_to_the_total_and_not_to_one_of_its_parts() {
    let session = Session::plain(|session, approved| {
        if approved {
            session.send("POST pay.example.test/invoices", r#"{"parts": [{"amount": 1999}], "amount": 1999}"#);
        }
    });
    assert_eq!(session.learnt().1["tools"]["refund"]["fields"], json!({"amount": {"arg": "dollars", "times": 100.0}}));
}

#[test]
fn what_cannot_be_told_is_said() {
    let (_, workload, project) = Session::plain(|session, _| session.refund()).learnt();
    assert!(project.problems[0].contains("also sent POST pay.example.test/refunds after the decline"));
    assert!(workload["notices"].is_null(), "a send after a decline was excused");
    assert!(Session::plain(|_, _| {}).learnt().2.problems[0].contains("sent nothing after the approval"));

    let mut session = Session::plain(Session::refund_if);
    session.0.visits.truncate(3);
    let (server, _, project) = session.learnt();
    assert!(server["cannot_decline"] == true && project.guesses[0].contains("no way to decline"));
    session.0.outgoing.clear();
    for (kept, lack) in [(1, "no approval was seen"), (0, "has had no request")] {
        session.0.visits.truncate(kept);
        assert!(learn(&session.0, &Lessons::default()).err().unwrap().contains(lack), "{lack}");
    }
}

#[test]
fn a_name_that_the_user_gave_the_conversation_is_the_same_in_each_request() {
    for names in [["first", "second"], ["t1", "t2"]] {
        let mut session = Session::new();
        for (name, word, ending) in [(names[0], "approve", "done"), (names[1], "reject", "rejected")] {
            let (ask, wait) = (json!({"thread": name, "text": PROMPT}), json!({"status": "waiting"}));
            session.visit_with("POST /chat", ask, wait, Session::propose);
            let line = format!("POST /chat/{name}/{word}");
            session.visit_with(&line, json!({}), json!({"status": ending}), |it| it.refund_if(word == "approve"));
        }
        let server = session.learnt().0;
        assert_eq!(server["start"]["body"]["thread"], names[0]);
        assert_eq!(server["decide"]["http"], format!("POST /chat/{}/approve", names[0]));
        assert_eq!(server["decline"]["http"], format!("POST /chat/{}/reject", names[0]));
    }
}

#[test]
fn an_app_of_gets_that_asks_for_its_call_without_the_users_words_is_learnt() {
    let mut session = Session::new();
    let plan = |word: &str| json!({"state": word, "steps": [{"status": word}, {"status": word}]});
    for (digit, word, ending) in [(1, "confirm", "done"), (2, "cancel", "draft")] {
        let chat = format!("chat={digit}b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed");
        session.get(&format!("/open?{chat}"), json!({"state": "new"}));
        let line = format!("GET /say?{chat}&text=Refund+my+order.");
        session.visit_with(&line, Value::Null, plan("draft"), |session| {
            session.propose();
            session.0.turns.last_mut().unwrap().calls.clear();
            session.propose();
            session.0.turns.last_mut().unwrap().heard = "Make a plan from this summary.".to_owned();
        });
        let line = format!("GET /say?{chat}&text={word}");
        session.visit_with(&line, Value::Null, plan(ending), |session| session.refund_if(digit == 1));
    }
    let server = session.learnt().0;
    assert_eq!(
        ["create", "start", "decide"].map(|key| server[key]["http"].as_str().unwrap()),
        ["GET /open?chat={uuid}", "GET /say?chat={uuid}&text={prompt}", "GET /say?chat={uuid}&text=confirm"]
    );
    assert!(server["status"].is_null());
    assert!(server["outcome"]["words"].is_null(), "a declined job would seem to wait for ever");
}

#[test]
fn a_decline_in_the_chat_begins_no_job_although_the_model_is_asked_again() {
    let mut session = Session::new();
    for (chat, word) in [(1, "yes"), (2, "no")] {
        session.visit_with("POST /chat", json!({"text": PROMPT, "chat": chat}), json!({}), Session::propose);
        let then = if word == "yes" { Session::refund } else { Session::propose };
        session.visit_with("POST /chat", json!({"text": word, "chat": chat}), json!({}), then);
    }
    assert_eq!(session.learnt().0["decline"]["body"]["text"], "no");
}
