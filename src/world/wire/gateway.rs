//! Vercel's AI Gateway, to which the AI SDK sends a model that is named by a string.

use serde_json::{Value, json};

use super::conversation::{Conversation, Message, ToolCall};
use super::offer::{Format, Offer};
use super::parts::{Rendered, halves, items};
use crate::support::value;

/// The field in which a request keeps what its header says of the SDK's interface.
pub const VERSION: &str = "specificationVersion";

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let mut messages = Vec::new();
    for message in items(&body["prompt"]) {
        let parts = |kind: &'static str| items(&message["content"]).filter(move |part| part["type"] == kind);
        if message["role"] == "tool" {
            let said = |output: &Value| value::text(output.get("value").or(output.get("reason")).unwrap_or(output));
            let result = |part: &Value| Message::answering(&part["toolCallId"], &said(&part["output"]).into());
            messages.extend(parts("tool-result").map(result));
            continue;
        }
        let call = |part| ToolCall::of_part(part, "toolCallId", "toolName");
        messages.push(Message { calls: parts("tool-call").map(call).collect(), ..Message::plain(message)? });
    }
    Ok(messages)
}

pub fn offer(body: &Value) -> Offer {
    let (choice, format) = (&body["toolChoice"], &body["responseFormat"]);
    let choice = json!({"type": choice["type"], "name": choice["toolName"]});
    let format = (format["type"] == "json").then(|| Format::unnamed(format.get("schema").cloned()));
    Offer { format, ..Offer::read(&json!({"tools": body["tools"], "tool_choice": choice})) }
}

pub fn reply(body: &Value, conversation: &Conversation, reply: &Message) -> Rendered {
    let stop = if reply.calls.is_empty() { "stop" } else { "tool-calls" };
    let (stop, usage) = match body[VERSION] == "2" {
        true => (json!(stop), json!({"inputTokens": 1, "outputTokens": 1, "totalTokens": 2})),
        false => (json!({"unified": stop}), json!({"inputTokens": {"total": 1}, "outputTokens": {"total": 1}})),
    };
    let text = Some(&reply.text).filter(|text| !text.is_empty());
    let calls = reply.calls.iter().map(
        |call| json!({"type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": call.arguments()}),
    );
    if !conversation.stream {
        let content = Value::from_iter(text.map(|text| json!({"type": "text", "text": text})).into_iter().chain(calls));
        return Rendered::Json(json!({"content": content, "finishReason": stop, "usage": usage, "warnings": []}));
    }
    let mut events = vec![json!({"type": "stream-start", "warnings": []})];
    if let Some(text) = text {
        events.push(json!({"type": "text-start", "id": "0"}));
        events.extend(halves(text).map(|half| json!({"type": "text-delta", "id": "0", "delta": half})));
        events.push(json!({"type": "text-end", "id": "0"}));
    }
    events.extend(calls.chain([json!({"type": "finish", "finishReason": stop, "usage": usage})]));
    Rendered::Stream(events.iter().map(|event| format!("data: {event}\n\n")).collect())
}
