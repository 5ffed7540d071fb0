//! OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::conversation::{Conversation, Message, Results, ToolCall, check_pairs};
use super::parts::{Rendered, halves, items, require};

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let mut older_call = Value::Null;
    let read = |(index, message): (usize, &Value)| {
        // The older form has one call at a time, with no id.
        if message["function_call"].is_object() {
            older_call = format!("unnamed_{index}").into();
            let calls = vec![ToolCall::of_function(&older_call, &message["function_call"])];
            return Ok(Message { calls, ..Message::plain(message)? });
        }
        if message["role"] == "function" {
            return Ok(Message::answering(&older_call, &message["content"]));
        }
        if message["role"] == "tool" {
            return Ok(Message::answering(&message["tool_call_id"], &message["content"]));
        }
        let calls = items(&message["tool_calls"]).map(|call| ToolCall::of_function(&call["id"], &call["function"]));
        Ok(Message { calls: calls.collect(), ..Message::plain(message)? })
    };
    items(&body["messages"]).enumerate().map(read).collect()
}

pub fn validate(body: &Value) -> Result<(), String> {
    for message in items(&body["messages"]) {
        let content = &message["content"];
        let may_be_null = message["role"] == "assistant";
        let fits = content.is_string() || content.is_array() || content.is_null() && may_be_null;
        require(fits, "a message's `content` must be a string or a list of parts")?;
        require(message["role"] != "tool" || message["tool_call_id"].is_string(), "a result needs a `tool_call_id`")?;
        require(message["tool_calls"] != json!([]), "`tool_calls` must not be an empty list")?;
        for call in items(&message["tool_calls"]) {
            require(call["id"].is_string(), "a tool call needs an `id`")?;
            require(call["function"]["arguments"].is_string(), "a tool call's `arguments` must be a string")?;
        }
    }
    // On the messages as sent: not even one of the assistant's may come between a call and its result.
    check_pairs(&messages(body)?, Results::RightAfter)
}

pub fn reply(body: &Value, conversation: &Conversation, reply: &Message, serial: usize) -> Rendered {
    let is_older = body["functions"].is_array();
    let field = if is_older { "function_call" } else { "tool_calls" };
    let finish = if reply.calls.is_empty() { "stop" } else { field };
    let in_form = |calls: Value| if is_older { calls[0]["function"].clone() } else { calls };
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2,
                       "prompt_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}});
    let envelope = |object: &str, choices: Value, usage: &Value| {
        json!({"id": format!("chatcmpl-{serial}"), "object": object, "created": 1, "model": conversation.model,
               "choices": choices, "usage": usage})
    };
    let function = |call: &ToolCall, arguments: &str| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    if !conversation.stream {
        let mut message = json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
        if !reply.calls.is_empty() {
            message[field] = in_form(reply.calls.iter().map(|call| function(call, &call.arguments())).collect());
        }
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        return Rendered::Json(envelope("chat.completion", json!([choice]), &usage));
    }
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    deltas.extend(halves(&reply.text).iter().filter(|half| !half.is_empty()).map(|half| json!({"content": half})));
    for (index, call) in reply.calls.iter().enumerate() {
        let mut opening = function(call, "");
        opening["index"] = index.into();
        deltas.push(json!({field: in_form(json!([opening]))}));
        let piece = |half: &str| json!({field: in_form(json!([{"index": index, "function": {"arguments": half}}]))});
        deltas.extend(halves(&call.arguments()).map(piece));
    }
    let chunk = |choices, usage: &Value| format!("data: {}\n\n", envelope("chat.completion.chunk", choices, usage));
    let choice = |delta, finish: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), &Value::Null)
    };
    let chunks = deltas.into_iter().map(|delta| choice(delta, None)).chain([choice(json!({}), Some(finish))]);
    let counted = (body["stream_options"]["include_usage"] == true).then(|| chunk(json!([]), &usage));
    Rendered::Stream(chunks.chain(counted).chain(["data: [DONE]\n\n".to_owned()]).collect())
}
