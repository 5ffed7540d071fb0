use serde_json::{Value, json};

use super::*;

fn verdict(api: Api, body: &Value, stored: &Stored) -> Result<Conversation, Rejection> {
    let conversation = api.read(body, stored)?;
    api.validate(body, &conversation)?;
    Ok(conversation)
}

#[track_caller]
fn refuses(api: Api, body: Value, stored: &Stored, why: &str) {
    match verdict(api, &body, stored) {
        Err(Rejection::Invalid(said)) => assert!(said.contains(why), "{said}"),
        _ => panic!("not refused: {body}"),
    }
}

/// Answers a request with one call, and gives what the client would read.
fn answer(api: Api, body: Value, serial: usize, stored: &mut Stored) -> String {
    let reply = Message::calling(ToolCall { id: format!("call_{serial}"), name: "pay".to_owned(), args: json!({}) });
    match api.write(&body, &verdict(api, &body, stored).unwrap(), &reply, serial, stored) {
        Rendered::Json(body) => body.to_string(),
        Rendered::Stream(text) | Rendered::Lines(text) => text,
        Rendered::Frames(frames) => String::from_utf8_lossy(&frames).into_owned(),
    }
}

fn user() -> Value {
    json!({"role": "user", "content": "Pay."})
}

#[test]
fn chat_refuses_mangled_calls_and_takes_a_lone_system_message() {
    let call = |id: Value, arguments: Value| json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "pay", "arguments": arguments}}]});
    let result = |id: Value, content: Value| json!({"role": "tool", "tool_call_id": id, "content": content});
    let (good, ok) = (call(json!("a"), json!("{}")), result(json!("a"), json!("ok")));
    let stored = Stored::default();
    for (messages, why) in [
        (json!([user(), good, {"role": "assistant", "content": "Wait."}, ok]), "has no result"),
        (json!([user(), call(Value::Null, json!("{}")), result(Value::Null, json!("ok"))]), "needs an `id`"),
        (json!([user(), {"role": "assistant", "content": "Hi", "tool_calls": []}]), "empty list"),
        (json!([user(), call(json!("a"), json!({})), ok]), "`arguments` must be a string"),
        (json!([user(), good, result(json!("a"), json!({"ok": true}))]), "`content` must be a string"),
        (json!([]), "empty"),
    ] {
        refuses(Api::Chat, json!({"messages": messages}), &stored, why);
    }
    refuses(Api::Chat, json!({"messages": [user()], "tool_choice": {"function": {"name": "x"}}}), &stored, "no tool");
    for messages in [json!([user(), good, ok]), json!([{"role": "system", "content": "Pay."}])] {
        assert!(verdict(Api::Chat, &json!({"messages": messages}), &stored).is_ok());
    }
}

#[test]
fn chat_streams_its_usage_last_and_only_on_request() {
    let chunks = |options: Value| {
        let body = json!({"messages": [user()], "stream": true, "stream_options": options});
        let stream = answer(Api::Chat, body, 1, &mut Stored::default());
        Vec::from_iter(
            stream.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok()),
        )
    };
    assert!(chunks(Value::Null).iter().all(|chunk| chunk["usage"].is_null()));
    let last = chunks(json!({"include_usage": true})).pop().unwrap();
    assert_eq!([&last["choices"], &last["usage"]["total_tokens"]], [&json!([]), &json!(2)]);
}

#[test]
fn anthropic_refuses_a_repeated_id_text_before_a_result_and_no_limit() {
    let call = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "pay", "input": {}}]});
    let (result, text) = (json!({"type": "tool_result", "tool_use_id": "a"}), json!({"type": "text", "text": "So?"}));
    let turn = |blocks: Value| json!({"role": "user", "content": blocks});
    let request = |messages: Value| json!({"max_tokens": 9, "messages": messages});
    let (stored, ok) = (Stored::default(), turn(json!([result, text])));
    assert!(verdict(Api::Anthropic, &request(json!([user(), call, ok])), &stored).is_ok());
    refuses(Api::Anthropic, request(json!([user(), call, ok, call, ok])), &stored, "must be unique");
    refuses(Api::Anthropic, request(json!([user(), call, turn(json!([text, result]))])), &stored, "must come first");
    refuses(Api::Anthropic, json!({"messages": [user()]}), &stored, "max_tokens");
}

#[test]
fn responses_keeps_what_was_stored_and_refuses_it_twice() {
    let mut stored = Stored::default();
    let developer = json!({"role": "developer", "content": "Be brief."});
    answer(Api::Responses, json!({"instructions": "Dropped.", "input": [developer, user()]}), 1, &mut stored);
    answer(Api::Responses, json!({"input": "Pay.", "store": false}), 2, &mut stored);
    let output = |id: &str| json!({"type": "function_call_output", "call_id": id, "output": "ok"});
    let call = json!({"id": "fc_1_0"});

    let chained = json!({"previous_response_id": "resp_1", "input": [output("call_1")]});
    let texts = verdict(Api::Responses, &chained, &stored).unwrap().messages.into_iter().map(|message| message.text);
    assert_eq!(Vec::from_iter(texts), ["Be brief.", "Pay.", "", "ok"]);
    assert!(verdict(Api::Responses, &json!({"input": [user(), call, user(), output("call_1")]}), &stored).is_ok());
    for (body, why) in [
        (json!({"input": [user(), call, call, output("call_1")]}), "duplicate item"),
        (json!({"previous_response_id": "resp_1", "input": [user(), call, output("call_1")]}), "duplicate item"),
        (json!({"previous_response_id": "resp_2", "input": [output("call_2")]}), "store: false"),
        (json!({"input": [{"type": "item_reference", "id": "fc_2_0"}, output("call_2")]}), "store: false"),
        (json!({"previous_response_id": "resp_1", "input": "And?"}), "has no result"),
    ] {
        refuses(Api::Responses, body, &stored, why);
    }
    let hosted = verdict(Api::Responses, &json!({"input": [{"type": "mcp_approval_response"}]}), &stored);
    assert!(matches!(hosted, Err(Rejection::Unmodelled(_))));
}

#[test]
fn a_conversation_carries_its_items_from_one_response_to_the_next() {
    let mut stored = Stored::default();
    let id = super::endpoint::Helper::NewConversation.answer(&json!({"items": [user()]}), &mut stored).unwrap()["id"]
        .clone();
    answer(Api::Responses, json!({"conversation": id, "input": "Now."}), 1, &mut stored);
    let input = json!([{"type": "function_call_output", "call_id": "call_1", "output": "ok"}]);
    let next = json!({"conversation": {"id": id}, "input": input});
    assert_eq!(verdict(Api::Responses, &next, &stored).unwrap().messages.len(), 4);
    refuses(Api::Responses, json!({"conversation": "other", "input": input}), &stored, "follows no open");
}

#[test]
fn gemini_pairs_results_with_calls_by_name() {
    let turn = |role: &str, part: Value| json!({"role": role, "parts": [part]});
    let (ask, call) = (turn("user", json!({"text": "Pay."})), turn("model", json!({"functionCall": {"name": "pay"}})));
    let result = |name: &str| turn("user", json!({"function_response": {"name": name, "response": {}}}));
    assert!(verdict(Api::Gemini, &json!({"contents": [ask, call, result("pay")]}), &Stored::default()).is_ok());
    refuses(Api::Gemini, json!({"contents": [ask, call, result("other")]}), &Stored::default(), "follows no open");
}

#[test]
fn a_model_is_found_under_any_prefix_and_never_in_place_of_a_send() {
    let at = |path: &str, body: Value| {
        let call = ModelCall::at(
            &hyper::Method::POST,
            &path.parse().unwrap(),
            &Default::default(),
            body.to_string().as_bytes(),
        );
        call.map(|call| call.unwrap().endpoint)
    };
    let asked = json!({"model": "m", "messages": []});
    for (path, api) in [
        ("/openai/deployments/mine/chat/completions", Api::Chat),
        ("/openai/v1/responses", Api::Responses),
        ("/anthropic/v1/messages", Api::Anthropic),
        ("/v1beta/models/gemini-3:streamGenerateContent", Api::Gemini),
        ("/api/chat", Api::Ollama),
    ] {
        assert_eq!(at(path, asked.clone()), Some(Endpoint::Turn(api)));
    }
    for path in [
        "/v1/messages",
        "/v3/example.test/messages",
        "/conversations",
        "/api/chat",
        "/surveys/1/responses",
        "/model/3/invoke",
        "/api/show",
        "/conversations/conv_1/messages",
    ] {
        assert_eq!(at(path, json!({"to": "ada", "text": "Hi"})), None, "{path}");
    }
}

#[test]
fn gemini_3_wants_the_signature_of_its_call_back_until_the_user_writes_again() {
    let (text, mut stored) = (json!({"role": "user", "parts": [{"text": "Pay."}]}), Stored::default());
    let reply = answer(Api::Gemini, json!({"model": "gemini-3-pro", "contents": [text]}), 1, &mut stored);
    let signed = reply.parse::<Value>().unwrap()["candidates"][0]["content"].clone();
    let bare = json!({"role": "model", "parts": [{"functionCall": signed["parts"][0]["functionCall"]}]});
    let result = json!({"role": "user", "parts": [{"functionResponse": {"name": "pay", "response": {}}}]});
    refuses(
        Api::Gemini,
        json!({"model": "gemini-3-pro", "contents": [text, bare, result]}),
        &stored,
        "thoughtSignature",
    );
    for (model, contents) in [
        ("gemini-3-pro", json!([text, signed, result])),
        ("gemini-3-pro", json!([text, bare, result, text])),
        ("gemini-2.5-pro", json!([text, bare, result])),
    ] {
        assert!(verdict(Api::Gemini, &json!({"model": model, "contents": contents}), &stored).is_ok(), "{contents}");
    }
}
