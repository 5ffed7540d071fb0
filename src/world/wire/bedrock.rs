//! Amazon Bedrock's Converse, and the frames in which Bedrock streams.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::conversation::{Conversation, Message, Role, ToolCall};
use super::offer::{Offer, OfferedTool, ToolChoice};
use super::parts::{Rendered, halves, items, text_of};
use crate::support::value;

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let mut messages = Vec::from_iter(body.get("system").map(|system| Message::new(Role::System, text_of(system))));
    for message in items(&body["messages"]) {
        let blocks = |kind: &'static str| items(&message["content"]).filter_map(move |block| block.get(kind));
        for result in blocks("toolResult") {
            let parts = items(&result["content"]).filter_map(|part| part.get("text").or(part.get("json")));
            messages.push(Message::answering(&result["toolUseId"], &String::from_iter(parts.map(value::text)).into()));
        }
        let call = |block| ToolCall::of_part(block, "toolUseId", "name");
        let rest = Message { calls: blocks("toolUse").map(call).collect(), ..Message::plain(message)? };
        if !rest.text.is_empty() || !rest.calls.is_empty() {
            messages.push(rest);
        }
    }
    Ok(messages)
}

pub fn offer(body: &Value) -> Offer {
    let (config, choice) = (&body["toolConfig"], &body["toolConfig"]["toolChoice"]);
    let specs = items(&config["tools"]).filter_map(|tool| tool.get("toolSpec"));
    let tools = specs.map(|spec| OfferedTool::new(spec, spec["inputSchema"].get("json").cloned()));
    let choice = match choice["tool"]["name"].as_str() {
        Some(name) => ToolChoice::Named(name.to_owned()),
        None if choice.get("any").is_some() => ToolChoice::Required,
        None => ToolChoice::Auto,
    };
    Offer { tools: config.is_object().then(|| tools.collect()), choice, ..Offer::default() }
}

pub fn reply(conversation: &Conversation, reply: &Message) -> Rendered {
    let stop = if reply.calls.is_empty() { "end_turn" } else { "tool_use" };
    let (usage, metrics) = (json!({"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}), json!({"latencyMs": 1}));
    let text = Some(&reply.text).filter(|text| !text.is_empty());
    if !conversation.stream {
        let call = |call: &ToolCall| json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.args}});
        let blocks = text.map(|text| json!({"text": text})).into_iter().chain(reply.calls.iter().map(call));
        let output = json!({"message": {"role": "assistant", "content": Value::from_iter(blocks)}});
        return Rendered::Json(json!({"output": output, "stopReason": stop, "usage": usage, "metrics": metrics}));
    }
    let delta = |index: usize, delta: Value| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
    let end = |index: usize| ("contentBlockStop", json!({"contentBlockIndex": index}));
    let mut events = vec![("messageStart", json!({"role": "assistant"}))];
    if let Some(text) = text {
        events.extend(halves(text).map(|half| delta(0, json!({"text": half}))).into_iter().chain([end(0)]));
    }
    for (call, index) in reply.calls.iter().zip(usize::from(text.is_some())..) {
        let start = json!({"toolUse": {"toolUseId": call.id, "name": call.name}});
        events.push(("contentBlockStart", json!({"contentBlockIndex": index, "start": start})));
        events.extend(halves(&call.arguments()).map(|half| delta(index, json!({"toolUse": {"input": half}}))));
        events.push(end(index));
    }
    events.push(("messageStop", json!({"stopReason": stop})));
    events.push(("metadata", json!({"usage": usage, "metrics": metrics})));
    Rendered::Frames(events.iter().flat_map(|(kind, event)| frame(kind, event)).collect())
}

/// The events of a model's own API, as `invoke-with-response-stream` passes them on.
pub fn chunks(events: Vec<Value>) -> Rendered {
    let chunk = |event: &Value| frame("chunk", &json!({"bytes": BASE64_STANDARD.encode(event.to_string())}));
    Rendered::Frames(events.iter().flat_map(chunk).collect())
}

/// One message of an AWS event stream. Its two lengths have a checksum, and so has the whole.
fn frame(kind: &str, event: &Value) -> Vec<u8> {
    const STRING: u8 = 7;
    let header = |(name, text): (&str, &str)| {
        [&[name.len() as u8], name.as_bytes(), &[STRING], &(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
    };
    let headers = [(":event-type", kind), (":content-type", "application/json"), (":message-type", "event")];
    let (headers, payload) = (headers.map(header).concat(), event.to_string());
    let checked = |bytes: Vec<u8>| {
        let mut sum = flate2::Crc::new();
        sum.update(&bytes);
        [bytes, sum.sum().to_be_bytes().into()].concat()
    };
    let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
    checked([checked(lengths.concat()), headers, payload.into_bytes()].concat())
}
