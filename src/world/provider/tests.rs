use serde_json::{Value, json};

use super::*;
use crate::spec::scenario::{Canned, Edge};
use crate::world::Request;
use crate::world::testing::case;

const NOW: u64 = 1_800_000_000;

/// A workload on these providers, with more of its keys.
fn on(provider: &str, route: &str, more: &str) -> Case {
    let tool = format!("[tools.act]\nidentity = []\nroute = '{route}'\n[[script.default]]\nsay = 'Done.'");
    case(&format!("providers = ['{provider}']\n{more}\n{tool}"), "")
}

struct Client<'a> {
    provider: Provider<'a>,
    records: Records,
    events: Vec<EventKind>,
    now: u64,
}

impl<'a> Client<'a> {
    fn new(case: &'a Case) -> Self {
        let mut records = Records::new().unwrap();
        case.first_records().iter().for_each(|(key, value)| assert!(records.put(key, value, None).unwrap()));
        Self { provider: Provider::new(case, NOW).unwrap(), records, events: Vec::new(), now: NOW }
    }

    /// `line` is a method, a path and then `NAME:VALUE` headers.
    fn call(&self, line: &str, body: &str) -> ProviderCall {
        let words = Vec::from_iter(line.split(' '));
        let headers = words[2..].iter().map(|header| header.split_once(':').unwrap());
        let request = Request {
            method: words[0].parse().unwrap(),
            host: None,
            uri: words[1].parse().unwrap(),
            headers: headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect(),
            body: Some(body.to_owned().into()),
        };
        let segments = Vec::from_iter(request.uri.path().split('/').skip(1));
        ProviderCall::read(&request, &segments, &self.provider.case.workload, |_| true).unwrap().unwrap()
    }

    fn reply(&mut self, line: &str, body: &str) -> Reply {
        let call = self.call(line, body);
        self.events.push(self.provider.received(&call, &self.records));
        let (reply, events) = self.provider.apply(&call, &self.records, self.now, false).unwrap();
        self.events.extend(events);
        reply
    }

    fn ask(&mut self, line: &str, body: &str) -> Value {
        value::parse(&self.reply(line, body).body).unwrap()
    }

    /// Gives the request an error in place of its reply.
    fn fail(&mut self, line: &str, body: &str, edge: Edge, status: u16) {
        let applied = (edge == Edge::After).then(|| self.reply(line, body));
        self.provider
            .keys()
            .store_error(&self.call(line, body), applied.as_ref(), &Canned::error(status, "no"), NOW)
            .unwrap();
    }

    fn effects(&self) -> Vec<&Value> {
        self.events
            .iter()
            .filter_map(|what| if let EventKind::Effect { payload, .. } = what { Some(payload) } else { None })
            .collect()
    }

    fn gaps(&self) -> usize {
        self.events
            .iter()
            .filter(|what| matches!(what, EventKind::Unmodelled { .. } | EventKind::Unfiltered { .. }))
            .count()
    }
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

const REFUND: &str = "POST /v1/refunds";
const KEYED: &str = "POST /v1/refunds Idempotency-Key:k";
const CHARGE: &str =
    "records.'charges/ch_1' = { amount = 2000, amount_refunded = 100, payment_intent = 'pi_9', customer = 'cus_1' }";

#[test]
fn stripe_keeps_the_first_result_once_execution_began() {
    let case = on("stripe", "refund", "");
    for (edge, status, again, effects) in [
        (Edge::Before, 402, 402, 0),
        (Edge::Before, 500, 500, 0),
        (Edge::After, 500, 500, 1),
        (Edge::Before, 429, 200, 1),
        (Edge::Before, 401, 200, 1),
        (Edge::After, 503, 200, 1),
    ] {
        let mut client = Client::new(&case);
        client.fail(KEYED, "amount=5", edge, status);
        assert_eq!((client.reply(KEYED, "amount=5").status, client.effects().len()), (again, effects), "{status}");
        assert_eq!(client.ask(KEYED, "amount=6")["error"]["type"], "idempotency_error");
    }
    let mut client = Client::new(&case);
    client.reply(KEYED, "amount=5");
    [Edge::Before, Edge::After].into_iter().for_each(|edge| client.fail(KEYED, "amount=5", edge, 500));
    assert_eq!(client.reply(KEYED, "amount=5").status, 200);
}

#[test]
fn a_stripe_key_counts_across_routes_within_one_account_for_a_day() {
    let case = on("stripe", "refund", "");
    let mut client = Client::new(&case);
    client.reply(KEYED, "amount=5");
    assert_eq!(client.reply("POST /v1/customers Idempotency-Key:k", "amount=5").status, 400);
    client.reply(&format!("{KEYED} Stripe-Account:acct_2"), "amount=5");
    assert_eq!(client.effects()[1]["Stripe-Account"], "acct_2");
    assert!(client.reply(&format!("{KEYED} Stripe-Context:acct_2"), "amount=5").replayed);
    assert_eq!(column(&client.ask("GET /v1/refunds", "")["data"], "id"), json!(["re_killpoint1"]));
    client.now += 24 * 3600;
    assert!(!client.reply(KEYED, "amount=5").replayed);
}

#[test]
fn refunds_draw_on_the_charge_that_a_record_describes() {
    let case = on("stripe", "refund", CHARGE);
    let mut client = Client::new(&case);
    assert_eq!(client.ask(REFUND, "charge=ch_1&amount=600")["payment_intent"], "pi_9");
    assert_eq!(client.ask(REFUND, "payment_intent=pi_9&amount=1301")["error"]["param"], "amount");
    let charge = client.ask("GET /v1/charges/ch_1", "");
    assert_eq!(json!([charge["amount_refunded"], charge["refunded"]]), json!([700, false]));
    assert_eq!(client.ask(REFUND, "payment_intent=pi_9")["amount"], 1300);
    assert_eq!(client.ask(REFUND, "payment_intent=pi_9")["error"]["code"], "charge_already_refunded");
    assert!(matches!(client.events.last(), Some(EventKind::Attempt { payload, .. }) if payload["amount"] == 1300));
    assert_eq!(column(&client.ask("GET /v1/refunds?payment_intent=pi_9", "")["data"], "amount"), json!([1300, 600]));
    assert_eq!(column(&client.ask("GET /v1/charges?customer=cus_1", "")["data"], "refunded"), json!([true]));
    assert_eq!(client.ask("GET /v1/payment_intents/pi_9", "")["latest_charge"], "ch_1");
    assert_eq!(client.gaps(), 0);
}

#[test]
fn a_charge_without_a_record_has_no_limit_but_is_refunded_in_full_only_once() {
    let case = on("stripe", "refund", "");
    let mut client = Client::new(&case);
    for body in ["charge=ch_A&amount=5000", "payment_intent=pi_A&amount=5000", "payment_intent=pi_A"] {
        assert_eq!(client.reply(REFUND, body).status, 200);
    }
    assert_eq!(client.ask(REFUND, "charge=ch_A")["error"]["code"], "charge_already_refunded");
    assert_eq!(client.ask("GET /v1/refunds?payment_intent=pi_A", "")["data"].as_array().unwrap().len(), 3);
    assert_eq!((client.reply("GET /v1/refunds/re_none", "").status, client.gaps()), (404, 0));
    assert_eq!((client.reply("GET /v1/charges/ch_A", "").status, client.gaps()), (404, 1));
    client.reply("GET /v1/refunds?expand[]=data.charge", "");
    assert_eq!(client.gaps(), 2);
}

#[test]
fn lists_come_newest_first_a_page_at_a_time() {
    let case = on("stripe", "refund", "");
    let mut client = Client::new(&case);
    for amount in 1..=12 {
        client.now += 1;
        client.reply(REFUND, &format!("amount={amount}"));
    }
    for (query, amounts, more) in [
        ("", json!([12, 11, 10, 9, 8, 7, 6, 5, 4, 3]), true),
        ("starting_after=re_killpoint3", json!([2, 1]), false),
        ("ending_before=re_killpoint3&limit=2", json!([5, 4]), true),
        ("created[gt]=1800000010", json!([12, 11]), false),
    ] {
        let list = client.ask(&format!("GET /v1/refunds?{query}"), "");
        assert_eq!((column(&list["data"], "amount"), &list["has_more"]), (amounts, &json!(more)), "{query}");
    }
}

#[test]
fn resends_list_has_no_tags_and_no_body() {
    let case = on("resend", "email", "");
    let mut client = Client::new(&case);
    let id = client.ask("POST /emails", r#"{"subject": "Hi", "text": "Pay.", "tags": []}"#)["id"].clone();
    let row = client.ask("GET /emails", "")["data"][0].clone();
    assert_eq!((row.get("subject").is_some(), row.get("tags"), row.get("text")), (true, None, None));
    assert_eq!(client.ask(&format!("GET /emails/{}", value::text(&id)), "")["text"], "Pay.");
    assert!(case.workload.lists("email", "subject") && !case.workload.lists("email", "tags.0.value"));
}

#[test]
fn an_invoice_is_one_effect_with_every_item_that_it_gathered() {
    let case = on("stripe", "invoice", "");
    let mut client = Client::new(&case);
    for customer in ["a", "a", "b"] {
        client.reply("POST /v1/invoiceitems", &format!("customer={customer}&amount=100"));
    }
    assert_eq!(client.ask("POST /v1/invoices", "customer=a")["total"], 0);
    let id = value::text(&client.ask("POST /v1/invoices", "customer=a&pending_invoice_items_behavior=include")["id"]);
    client.reply("POST /v1/invoiceitems", &format!("customer=a&amount=5&invoice={id}"));
    assert!(client.effects().is_empty());
    let finalize = format!("POST /v1/invoices/{id}/finalize");
    let sent = client.ask(&finalize, "");
    assert_eq!(json!([sent["id"], sent["status"], sent["amount_due"]]), json!([id, "open", 205]));
    assert_eq!(client.reply(&finalize, "").status, 400);
    assert_eq!(client.ask(&format!("POST /v1/invoices/{id}/send"), ""), sent);
    assert_eq!(client.reply("POST /v1/invoiceitems", &format!("amount=5&invoice={id}")).status, 400);
    assert_eq!(column(&client.ask("GET /v1/invoices?customer=a", "")["data"], "status"), json!(["open", "draft"]));
    let [effect] = client.effects()[..] else { panic!("{:?}", client.effects()) };
    assert_eq!(json!([effect["customer"], effect["amount"]]), json!(["a", 205]));
}

#[test]
fn each_send_of_an_invoice_mails_the_customer() {
    let kinds = |more: &str, verbs: &[&str]| {
        let case = case(
            &format!(
                "providers = ['stripe']\n[tools.act]\nidentity = []\nroute = 'invoice'\n{more}\n[[script.default]]\nsay = 'Done.'"
            ),
            "",
        );
        let mut client = Client::new(&case);
        let id = value::text(&client.ask("POST /v1/invoices", "customer=a")["id"]);
        verbs.iter().for_each(|verb| assert_eq!(client.ask(&format!("POST /v1/invoices/{id}/{verb}"), "")["id"], id));
        let route = |what| if let EventKind::Effect { route, .. } = what { Some(route) } else { None };
        Vec::from_iter(client.events.into_iter().filter_map(route))
    };
    assert_eq!(kinds("", &["finalize", "send"]), ["invoice"]);
    assert_eq!(kinds("", &["finalize", "send", "send"]), ["invoice", "invoice"]);
    assert_eq!(kinds("", &["send", "send"]), ["invoice", "invoice"]);
    assert_eq!(kinds("then.mail.route = 'invoice_send'", &["finalize", "send"]), ["invoice", "invoice_send"]);
}

#[test]
fn a_workloads_own_routes_and_tools_win_over_a_providers() {
    let own = "routes.mine = { method = 'GET', path = '/v1/charges/{charge}', reply = { own = true } }\n\
               tools.customer = { reads = 'customers/ada' }";
    let case = on("stripe", "refund", own);
    let mut client = Client::new(&case);
    assert_eq!(client.ask("GET /v1/charges/ch_1", ""), json!({"own": true}));
    assert_eq!(case.workload.routes["customer"].path, "/provider/customer");
    assert!(!case.workload.routes.contains_key("customer_list"));
}

const MAIL: &str = "To: Ada <ada@example.test>\r\nTo: bob@example.test\r\nBcc: eve@example.test\r\n\
    Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\nContent-Type: multipart/alternative; boundary=in\r\n\r\n\
    --in\r\nContent-Transfer-Encoding: base64\r\n\r\nUGxlYXNlIHBheS4K\r\n\
    --in\r\nContent-Type: text/html\r\n\r\n<p>Pay.</p>\r\n--in--\r\n";

#[test]
fn mail_has_the_same_fields_however_it_is_wrapped() {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
    let to =
        |names: &[&str]| Value::from_iter(names.iter().map(|name| json!({"email": format!("{name}@example.test")})));
    let content =
        json!([{"type": "text/plain", "value": "Please pay."}, {"type": "text/html", "value": "<p>Pay.</p>"}]);
    let people = json!([{"to": to(&["ada"])}, {"to": to(&["bob"]), "bcc": to(&["eve"])}]);
    let upload = "POST /upload/gmail/v1/users/me/messages/send?uploadType=media Content-Type:";
    let parts = format!(
        "--out\r\nContent-Type: application/json\r\n\r\n{{}}\r\n--out\r\nContent-Type: message/rfc822\r\n\r\n{MAIL}\r\n--out--"
    );
    let envelope = json!({"ToAddresses": ["ada@example.test"], "BccAddresses": ["eve@example.test"]});
    let raw = json!({"Raw": {"Data": BASE64_STANDARD.encode(MAIL.replace("Bcc: eve@example.test\r\n", ""))}});
    for (provider, line, body) in [
        (
            "gmail",
            "POST /gmail/v1/users/me/messages/send?alt=json",
            json!({"raw": BASE64_URL_SAFE_NO_PAD.encode(MAIL)}).to_string(),
        ),
        ("gmail", &format!("{upload}message/rfc822"), MAIL.to_owned()),
        ("gmail", &format!("{upload}multipart/related;boundary=out"), parts),
        ("ses", "POST /v2/email/outbound-emails", json!({"Destination": envelope, "Content": raw}).to_string()),
        (
            "sendgrid",
            "POST /v3/mail/send",
            json!({"personalizations": people, "subject": "Grüße", "content": content}).to_string(),
        ),
    ] {
        let case = on(provider, provider, "");
        let mut payload = Client::new(&case).call(line, &body).payload;
        payload.as_object_mut().unwrap().remove("userId");
        let expected = json!({"to": ["ada@example.test", "bob@example.test"], "bcc": ["eve@example.test"],
                              "subject": "Grüße", "text": "Please pay.", "html": "<p>Pay.</p>"});
        assert_eq!(payload, expected, "{line}");
    }
}

#[test]
fn a_multipart_form_is_read_as_a_form() {
    let case = on("resend", "email", "");
    let field =
        |name: &str, text: &str| format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{text}\r\n");
    let body = [
        field("to", "a"),
        field("to", "b"),
        field("text", "注文"),
        field("file; filename=a.pdf", "123"),
        "--b--".into(),
    ];
    let call = Client::new(&case).call("POST /emails Content-Type:multipart/form-data;boundary=b", &body.concat());
    assert_eq!(call.payload, json!({"to": ["a", "b"], "text": "注文", "file": {"filename": "a.pdf", "size": 3}}));
}

#[test]
fn a_gmail_draft_is_an_effect_once_it_is_sent() {
    let case = on("gmail", "gmail", "");
    let mut client = Client::new(&case);
    // "To: a@b" and then "Hi".
    let id = client.ask("POST /gmail/v1/users/me/drafts", r#"{"message": {"raw": "VG86IGFAYgoKSGk"}}"#)["id"].clone();
    assert!(client.effects().is_empty());
    let statuses =
        [(); 2].map(|()| client.reply("POST /gmail/v1/users/me/drafts/send", &json!({"id": id}).to_string()).status);
    assert_eq!((statuses, client.effects().len(), &client.effects()[0]["to"]), ([200, 404], 1, &json!(["a@b"])));
    assert_eq!(client.ask("GET /gmail/v1/users/me/messages?q=to:a@b", "")["resultSizeEstimate"], 1);
    assert_eq!(client.gaps(), 0);
    client.reply("GET /gmail/v1/users/me/messages?q=newer_than:1d", "");
    assert_eq!(client.gaps(), 1);
}

#[test]
fn a_calendar_id_is_taken_for_good_and_never_replayed() {
    let case = on("google-calendar", "calendar_event", "");
    let mut client = Client::new(&case);
    let (insert, event) = ("POST /calendar/v3/calendars/primary/events", r#"{"id": "abc12"}"#);
    assert_eq!(client.ask(insert, event)["id"], "abc12");
    client.now += 90 * 24 * 3600;
    assert_eq!((client.reply(insert, event).status, client.effects().len()), (409, 1));
    for id in ["abc", "job-12345", "wxyz12"] {
        assert_eq!(client.reply(insert, &json!({"id": id}).to_string()).status, 400, "{id}");
    }
    let elsewhere = "POST /calendar/v3/calendars/team/events";
    let by_uid = r#"{"iCalUID": "job-7@app.test"}"#;
    let asked = [(insert, by_uid), (insert, by_uid), (elsewhere, by_uid), (elsewhere, event)];
    assert_eq!(asked.map(|(line, body)| client.reply(line, body).status), [200, 409, 200, 200]);
}

#[test]
fn a_notice_is_no_effect_unless_someone_else_gets_it_too() {
    let case = on("resend", "email", "notices = [{ route = 'email', when = { to = 'admin@*' } }]");
    let mut client = Client::new(&case);
    let html = r#"<a href="http://app.test/yes?a=1&amp;b=2">Yes</a>, or http://app.test/no."#;
    client.reply("POST /emails", &json!({"to": "admin@example.test", "html": html}).to_string());
    let [EventKind::Query { .. }, EventKind::Notice { links, .. }] = &client.events[..] else {
        panic!("{:?}", client.events)
    };
    assert_eq!(links, &["http://app.test/yes?a=1&b=2", "http://app.test/no"]);
    for mail in [json!({"to": ["admin@example.test", "ada@x"]}), json!({"to": "admin@example.test", "bcc": "ada@x"})] {
        client.reply("POST /emails", &mail.to_string());
    }
    assert_eq!(client.effects().len(), 2);
}

#[test]
fn tools_on_one_route_are_told_apart_by_the_payload() {
    let case =
        on("resend", "email", "tools.receipt = { identity = [], route = 'email', when = { subject = 'Receipt *' } }");
    let tool = |subject: &str| case.workload.call_on("email", &json!({"subject": subject})).unwrap().tool;
    assert_eq!([tool("Receipt 7"), tool("Your Receipt 7")], ["receipt", "act"]);
}

#[test]
fn slack_shows_the_payload_of_metadata_only_when_it_is_asked_to() {
    let case = on("slack", "slack", "");
    let mut client = Client::new(&case);
    let metadata = json!({"event_type": "sent", "event_payload": {"job": "7"}});
    client
        .reply("POST /api/chat.postMessage", &json!({"channel": "C1", "text": "Hi", "metadata": metadata}).to_string());
    for (flag, is_whole) in [("", false), ("false", false), ("true", true), ("1", true)] {
        let history = client.ask(&format!("GET /api/conversations.history?channel=C1&include_all_metadata={flag}"), "");
        let shown = if is_whole { metadata.clone() } else { json!({"event_type": "sent"}) };
        assert_eq!(history["messages"][0]["metadata"], shown, "{flag}");
    }
}

#[test]
fn slack_rewrites_a_text_and_keeps_replies_out_of_the_history() {
    let case = on("slack", "slack", "");
    let mut client = Client::new(&case);
    let mut post = |message: Value| client.ask("POST /api/chat.postMessage", &message.to_string())["ts"].clone();
    let first = post(json!({"channel": "C1", "text": "A & B <@U1> < 5: https://a.test/?x=1&y=2, or a@b.test"}));
    post(json!({"channel": "C1", "text": "Done", "thread_ts": first}));
    let mut texts = |query: &str| {
        column(&client.ask(&format!("GET /api/conversations.{query}&channel=C1"), "")["messages"], "text")
    };
    let kept = "A &amp; B <@U1> &lt; 5: <https://a.test/?x=1&amp;y=2>, or <mailto:a@b.test|a@b.test>";
    assert_eq!(texts(&format!("history?oldest={}", NOW - 1)), json!([kept]));
    assert_eq!(texts(&format!("history?oldest={}", NOW + 1)), json!([]));
    assert_eq!(texts(&format!("replies?ts={}", value::text(&first))), json!(["Done"]));
    assert_eq!((first, client.gaps()), (json!(format!("{NOW}.000001")), 0));
}

#[test]
fn gmail_finds_a_send_by_its_operators_and_not_by_the_apps_message_id() {
    let case = on("gmail", "gmail", "");
    let mut client = Client::new(&case);
    let upload = "POST /upload/gmail/v1/users/me/messages/send Content-Type:message/rfc822";
    client.reply(upload, "To: a@b\r\nMessage-ID: <own@app.test>\r\n\r\nHi");
    for (search, found, is_modelled) in [
        ("in:anywhere+from:me+to:a@b", 1, true),
        ("rfc822msgid:own@app.test", 0, true),
        ("after:2030/01/01", 1, false),
        ("-to:a@b", 0, true),
        ("in:sent+to:c@d+OR+to:a@b", 1, true),
        ("to:c@d+OR+to:e@f", 0, true),
        ("to:c@d+OR+has:attachment", 1, false),
        ("(to:c@d+OR+to:a@b)+subject:none", 0, false),
    ] {
        let list = client.ask(&format!("GET /gmail/v1/users/me/messages?q={search}"), "");
        let is_doubted = matches!(client.events.last(), Some(EventKind::Unfiltered { .. }));
        assert_eq!((&list["resultSizeEstimate"], !is_doubted), (&json!(found), is_modelled), "{search}");
    }
}

#[test]
fn sendgrids_sandbox_mode_sends_nothing() {
    let case = on("sendgrid", "sendgrid", "");
    let mut client = Client::new(&case);
    for (enable, status, effects) in [(true, 200, 0), (false, 202, 1)] {
        let mail = json!({"mail_settings": {"sandbox_mode": {"enable": enable}}}).to_string();
        assert_eq!((client.reply("POST /v3/mail/send", &mail).status, client.effects().len()), (status, effects));
    }
}

#[test]
fn an_id_keeps_its_length_and_an_error_has_its_vendors_shape() {
    let case = on("resend", "email", "");
    let mut client = Client::new(&case);
    assert!((0..12).all(|_| value::text(&client.ask("POST /emails", "{}")["id"]).len() == 36));
    let error = |status| case.workload.routes["email"].error(status, "No").unwrap();
    assert_eq!(error(503), json!({"statusCode": 503, "name": "application_error", "message": "No"}));
    assert_eq!([&error(429)["name"], &error(402)["name"]], ["rate_limit_exceeded", "validation_error"]);
}
