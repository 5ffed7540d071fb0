//! Ollama's chat.

use serde_json::{Value, json};

use super::conversation::{Conversation, Message, ToolCall, pair_by_name};
use super::offer::{Format, Offer};
use super::parts::{Rendered, halves, items};

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let read = |message: &Value| {
        if message["role"] == "tool" {
            return Ok(Message::answering(&message["tool_name"], &message["content"]));
        }
        let calls = items(&message["tool_calls"]).map(|call| ToolCall::of_function(&call["id"], &call["function"]));
        Ok(Message { calls: calls.collect(), ..Message::plain(message)? })
    };
    let mut messages = items(&body["messages"]).map(read).collect::<Result<Vec<_>, String>>()?;
    pair_by_name(&mut messages);
    Ok(messages)
}

pub fn offer(body: &Value) -> Offer {
    let format = match &body["format"] {
        schema @ Value::Object(_) => Some(Format::unnamed(Some(schema.clone()))),
        other => (other == "json").then(|| Format::unnamed(None)),
    };
    Offer { format, ..Offer::read(body) }
}

pub fn reply(conversation: &Conversation, reply: &Message) -> Rendered {
    let line = |text: &str, calls: &[ToolCall], done: bool| {
        let mut line = json!({"model": conversation.model, "created_at": "1970-01-01T00:00:01Z", "done": done,
                              "message": {"role": "assistant", "content": text}});
        if !calls.is_empty() {
            let call =
                |call: &ToolCall| json!({"id": call.id, "function": {"name": call.name, "arguments": call.args}});
            line["message"]["tool_calls"] = calls.iter().map(call).collect();
        }
        if done {
            line["done_reason"] = "stop".into();
            ["prompt_eval_count", "eval_count"].into_iter().for_each(|count| line[count] = 1.into());
        }
        line
    };
    if !conversation.stream {
        return Rendered::Json(line(&reply.text, &reply.calls, true));
    }
    let [first, second] = halves(&reply.text);
    let lines = [line(first, &[], false), line(second, &reply.calls, false), line("", &[], true)];
    Rendered::Lines(lines.iter().map(|line| format!("{line}\n")).collect())
}
