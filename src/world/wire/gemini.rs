//! Google's Gemini.

use serde_json::{Value, json};

use super::conversation::{Conversation, Message, Role, ToolCall, pair_by_name};
use super::offer::{Format, Offer, OfferedTool, ToolChoice};
use super::parts::{Rendered, halves, items, require, string, text_of};

/// Google's APIs take each name in camel case or in snake case.
fn field<'a>(object: &'a Value, camel: &str) -> &'a Value {
    let snake = camel.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    object.get(camel).unwrap_or(&object[String::from_iter(snake)])
}

pub fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let system = field(body, "systemInstruction").get("parts");
    let mut messages = Vec::from_iter(system.map(|parts| Message::new(Role::System, text_of(parts))));
    for content in items(&body["contents"]) {
        let role = match content["role"].as_str() {
            None | Some("user" | "function" | "tool") => Role::User,
            Some("model") => Role::Assistant,
            Some(other) => return Err(format!("`{other}` is not a role")),
        };
        let parts = |kind| items(&content["parts"]).map(move |part| field(part, kind)).filter(|part| part.is_object());
        let result = |part: &Value| Message::answering(&part["name"], &part["response"].to_string().into());
        messages.extend(parts("functionResponse").map(result));
        let call = |part: &Value| ToolCall {
            id: string(&part["id"]),
            name: string(&part["name"]),
            args: part["args"].clone(),
        };
        let calls = parts("functionCall").map(call).collect();
        let rest = Message { calls, ..Message::new(role, text_of(&content["parts"])) };
        if !rest.text.is_empty() || !rest.calls.is_empty() {
            messages.push(rest);
        }
    }
    pair_by_name(&mut messages);
    Ok(messages)
}

fn signs_calls(model: &str) -> bool {
    model.contains("gemini-3")
}

/// Gemini 3 wants the signature back that it gave the first call of each reply, for all replies since the user's last text.
pub fn validate(body: &Value) -> Result<(), String> {
    let is_users = |it: &Value| it["role"] != "model" && !text_of(&it["parts"]).is_empty();
    let contents = Vec::from_iter(items(&body["contents"]));
    let (mut is_signed, mut was_called) = (true, false);
    for content in contents.rsplit(|content| is_users(content)).next().unwrap_or_default() {
        let first = items(&content["parts"]).find(|part| field(part, "functionCall").is_object());
        is_signed &= was_called || first.is_none_or(|call| field(call, "thoughtSignature").is_string());
        // A client may keep each chunk of a stream apart.
        was_called = content["role"] == "model" && (was_called || first.is_some());
    }
    require(is_signed || !signs_calls(&string(&body["model"])), "a function call is missing its `thoughtSignature`")
}

pub fn offer(body: &Value) -> Offer {
    let schema = |object: &Value, names: [&str; 2]| {
        names.into_iter().map(|name| field(object, name)).find(|schema| schema.is_object()).map(json_schema)
    };
    let calling = field(field(body, "toolConfig"), "functionCallingConfig");
    let allowed = Vec::from_iter(items(field(calling, "allowedFunctionNames")));
    let tools = items(&body["tools"])
        .flat_map(|tool| items(field(tool, "functionDeclarations")))
        .filter(|tool| allowed.is_empty() || allowed.contains(&&tool["name"]))
        .map(|tool| OfferedTool::new(tool, schema(tool, ["parameters", "parametersJsonSchema"])));
    let generation = field(body, "generationConfig");
    Offer {
        tools: body["tools"].is_array().then(|| tools.collect()),
        choice: match &*string(&calling["mode"]).to_uppercase() {
            "ANY" => ToolChoice::Required,
            "NONE" => ToolChoice::None,
            _ => ToolChoice::Auto,
        },
        one_call_at_most: false,
        format: (field(generation, "responseMimeType") == "application/json")
            .then(|| Format::unnamed(schema(generation, ["responseSchema", "responseJsonSchema"]))),
    }
}

/// Gemini's own schemas name their types in capitals.
fn json_schema(schema: &Value) -> Value {
    let entry = |(name, value): (&String, &Value)| match value.as_str().filter(|_| name == "type") {
        Some(kind) => (name.clone(), kind.to_lowercase().into()),
        None => (name.clone(), json_schema(value)),
    };
    match schema {
        Value::Object(fields) => fields.iter().map(entry).collect(),
        Value::Array(items) => items.iter().map(json_schema).collect(),
        other => other.clone(),
    }
}

pub fn reply(conversation: &Conversation, reply: &Message, serial: usize) -> Rendered {
    let response = |parts: Vec<Value>, last: bool| {
        let mut candidate = json!({"index": 0, "content": {"role": "model", "parts": parts}});
        if last {
            candidate["finishReason"] = "STOP".into();
        }
        json!({"responseId": format!("reply_{serial}"), "modelVersion": conversation.model, "candidates": [candidate],
               "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}})
    };
    let parts = |text: &str, calls: &[ToolCall]| {
        let call = |call: &ToolCall| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.args}});
        let mut calls = Vec::from_iter(calls.iter().map(call));
        if let Some(first) = calls.first_mut().filter(|_| signs_calls(&conversation.model)) {
            first["thoughtSignature"] = "a2lsbHBvaW50".into();
        }
        Vec::from_iter((!text.is_empty()).then(|| json!({"text": text})).into_iter().chain(calls))
    };
    if !conversation.stream {
        return Rendered::Json(response(parts(&reply.text, &reply.calls), true));
    }
    let [first, second] = halves(&reply.text);
    let opening = (!first.is_empty()).then(|| response(parts(first, &[]), false));
    let chunks = opening.into_iter().chain([response(parts(second, &reply.calls), true)]);
    Rendered::Stream(chunks.map(|chunk| format!("data: {chunk}\r\n\r\n")).collect())
}
