//! OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::{Conversation, Message, Rendered, ToolCall, halves, items};

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let read = |message: &Value| {
        if message["role"] == "tool" {
            return Ok(Message::answering(&message["tool_call_id"], &message["content"]));
        }
        let calls = items(&message["tool_calls"]).map(|call| ToolCall::of_function(&call["id"], &call["function"]));
        Ok(Message { calls: calls.collect(), ..Message::plain(message)? })
    };
    items(&body["messages"]).map(read).collect()
}

pub fn reply(conversation: &Conversation, reply: &Message, serial: usize) -> Rendered {
    let finish = if reply.calls.is_empty() { "stop" } else { "tool_calls" };
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
    let envelope = |object: &str, choice: Value, usage: &Value| {
        json!({"id": format!("chatcmpl-{serial}"), "object": object, "created": 1, "model": conversation.model,
               "choices": [choice], "usage": usage})
    };
    let function = |call: &ToolCall, arguments: &str| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    if !conversation.stream {
        let mut message = json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
        if !reply.calls.is_empty() {
            message["tool_calls"] = reply.calls.iter().map(|call| function(call, &call.args.to_string())).collect();
        }
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        return Rendered::Json(envelope("chat.completion", choice, &usage));
    }
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    deltas.extend(halves(&reply.text).iter().filter(|half| !half.is_empty()).map(|half| json!({"content": half})));
    for (index, call) in reply.calls.iter().enumerate() {
        let mut opening = function(call, "");
        opening["index"] = index.into();
        deltas.push(json!({"tool_calls": [opening]}));
        let piece = |half: &str| json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]});
        deltas.extend(halves(&call.args.to_string()).map(piece));
    }
    let chunk = |delta: Value, finish: Option<&str>, usage: &Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        format!("data: {}\n\n", envelope("chat.completion.chunk", choice, usage))
    };
    let chunks = deltas.into_iter().map(|delta| chunk(delta, None, &Value::Null));
    Rendered::Stream(chunks.chain([chunk(json!({}), Some(finish), &usage), "data: [DONE]\n\n".to_owned()]).collect())
}
