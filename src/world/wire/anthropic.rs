//! Anthropic's Messages.

use serde_json::{Value, json};

use super::conversation::{Conversation, Message, Results, Role, ToolCall, check_pairs};
use super::parts::{Rendered, first_repeated, halves, items, require, string, text_of, typed_stream};

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let mut messages = Vec::from_iter(body.get("system").map(|system| Message::new(Role::System, text_of(system))));
    for message in items(&body["messages"]) {
        let blocks = |kind: &'static str| items(&message["content"]).filter(move |block| block["type"] == kind);
        messages
            .extend(blocks("tool_result").map(|block| Message::answering(&block["tool_use_id"], &block["content"])));
        let call = |block| ToolCall::of_part(block, "id", "name");
        let rest = Message { calls: blocks("tool_use").map(call).collect(), ..Message::plain(message)? };
        if !rest.text.is_empty() || !rest.calls.is_empty() {
            messages.push(rest);
        }
    }
    Ok(messages)
}

pub fn validate(body: &Value, messages: &[Message]) -> Result<(), String> {
    require(body["max_tokens"].is_u64(), "`max_tokens` is required")?;
    for message in items(&body["messages"]) {
        let is_result = |block: &Value| block["type"] == "tool_result";
        let late = items(&message["content"]).skip_while(|block| is_result(block)).any(is_result);
        require(!late, "`tool_result` blocks must come first in their message")?;
        for block in items(&message["content"]) {
            require(block["type"] != "tool_use" || block["id"].is_string(), "a `tool_use` needs an `id`")?;
            require(block["type"] != "tool_use" || block["input"].is_object(), "`input` must be an object")?;
            require(!is_result(block) || !block["content"].is_object(), "`content` must be a string or a list")?;
        }
    }
    if let Some(id) = first_repeated(messages.iter().flat_map(|message| &message.calls).map(|call| &call.id)) {
        return Err(format!("`tool_use` ids must be unique, and `{id}` is not"));
    }
    check_pairs(messages, Results::RightAfter)
}

pub fn reply(body: &Value, conversation: &Conversation, reply: &Message, serial: usize) -> Rendered {
    let stop = if reply.calls.is_empty() { "end_turn" } else { "tool_use" };
    let text = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    let calls = reply
        .calls
        .iter()
        .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}));
    let blocks: Vec<Value> = text.into_iter().chain(calls).collect();
    let message = |content: &[Value], stop: Option<&str>| {
        json!({"id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": conversation.model,
               "content": content, "stop_reason": stop, "stop_sequence": null,
               "usage": {"input_tokens": 1, "output_tokens": 1}})
    };
    if !conversation.stream {
        return Rendered::Json(message(&blocks, Some(stop)));
    }
    let mut events = vec![json!({"type": "message_start", "message": message(&[], None)})];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let (kind, field, whole) = if block["type"] == "text" {
            ("text_delta", "text", string(&std::mem::replace(&mut block["text"], json!(""))))
        } else {
            ("input_json_delta", "partial_json", std::mem::replace(&mut block["input"], json!({})).to_string())
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let delta =
            |half: &str| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: half}});
        events.extend(halves(&whole).map(delta));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": null},
                       "usage": {"output_tokens": 1}}));
    events.push(json!({"type": "message_stop"}));
    if body["anthropic_version"] == "bedrock" { super::bedrock::chunks(events) } else { typed_stream(events) }
}
