//! The replies of OpenAI's Responses.

use serde_json::{Value, json};

use super::conversation::{Conversation, Message, Role};
use super::parts::{Rendered, halves, string, typed_stream};
use super::stored::{Item, Stored};

pub fn reply(
    body: &Value,
    conversation: &Conversation,
    reply: &Message,
    serial: usize,
    stored: &mut Stored,
) -> Rendered {
    let (mut output, mut items) = (Vec::new(), Vec::new());
    if !reply.text.is_empty() {
        let id = format!("msg_{serial}");
        output.push(json!({"type": "message", "id": id, "role": "assistant", "status": "completed",
                           "content": [text_part(&reply.text)]}));
        items.push(Item { id: Some(id), message: Message::new(Role::Assistant, reply.text.clone()) });
    }
    for (index, call) in reply.calls.iter().enumerate() {
        let id = format!("fc_{serial}_{index}");
        let mut item = json!({"type": "function_call", "id": id, "call_id": call.id, "name": call.name,
                              "arguments": call.arguments(), "status": "completed"});
        let tool = conversation.offer.listed().iter().find(|tool| tool.name == call.name);
        if let Some(namespace) = tool.and_then(|tool| tool.namespace.as_deref()) {
            item["namespace"] = namespace.into();
        }
        output.push(item);
        items.push(Item { id: Some(id), message: Message::calling(call.clone()) });
    }
    let id = format!("resp_{serial}");
    stored.keep(body, &id, items);
    let response = |status: &str, output: &[Value]| {
        json!({"id": id, "object": "response", "created_at": 1, "model": conversation.model, "status": status,
               "output": output, "error": null, "incomplete_details": null, "parallel_tool_calls": true,
               "tool_choice": "auto", "tools": [],
               "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2,
                         "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                         "output_tokens_details": {"reasoning_tokens": 0}}})
    };
    if !conversation.stream {
        return Rendered::Json(response("completed", &output));
    }
    let mut events = vec![json!({"type": "response.created", "response": response("in_progress", &[])})];
    events.extend(output.iter().enumerate().flat_map(|(index, item)| item_events(index, item)));
    events.push(json!({"type": "response.completed", "response": response("completed", &output)}));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    typed_stream(events)
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

fn item_events(index: usize, item: &Value) -> Vec<Value> {
    let event = |kind: &str, field: &str, value: Value| {
        json!({"type": format!("response.{kind}"), "output_index": index, "item_id": item["id"], "content_index": 0,
               "logprobs": [], field: value})
    };
    let mut empty = item.clone();
    empty["status"] = "in_progress".into();
    let mut events = Vec::new();
    if let Some(arguments) = item["arguments"].as_str() {
        empty["arguments"] = "".into();
        events.extend(halves(arguments).map(|half| event("function_call_arguments.delta", "delta", half.into())));
        events.push(event("function_call_arguments.done", "arguments", arguments.into()));
    } else {
        empty["content"] = json!([]);
        let text = string(&item["content"][0]["text"]);
        events.push(event("content_part.added", "part", text_part("")));
        events.extend(halves(&text).map(|half| event("output_text.delta", "delta", half.into())));
        events.push(event("output_text.done", "text", text.as_str().into()));
        events.push(event("content_part.done", "part", text_part(&text)));
    }
    events.insert(0, event("output_item.added", "item", empty));
    events.push(event("output_item.done", "item", item.clone()));
    events
}
