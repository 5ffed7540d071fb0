//! A worker's request in the endpoint's API, and the endpoint's reply as a message. The endpoint is
//! never asked to stream: the world makes the worker's stream from the whole reply.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::report::LiveModel;
use crate::text;
use crate::value::{self, Object};
use crate::wire::{Api, Conversation, Message, Role, Stored};

/// Anthropic's API has no default of its own.
const MAX_TOKENS: u32 = 1024;
const LIMIT_NAMES: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// A request that is already in the endpoint's API keeps all its other fields.
pub fn request(model: &LiveModel, from: Api, body: &Value, conversation: &Conversation) -> Value {
    let mut request = match model.api {
        api if api == from => body.as_object().cloned().unwrap_or_default(),
        Api::Anthropic => anthropic(body, &conversation.messages),
        _ => chat(body, &conversation.messages),
    };
    let replaced = ["model", "temperature", "stream", "stream_options"];
    request.retain(|name, _| !replaced.contains(&&**name) && !LIMIT_NAMES.contains(&&**name));
    let own_limit = LIMIT_NAMES.iter().find_map(|name| body[name].as_u64());
    let limit =
        model.max_tokens.map(u64::from).or(own_limit).or((model.api == Api::Anthropic).then_some(MAX_TOKENS.into()));
    // OpenAI's newer models refuse the older name, and many compatible servers know only that.
    let limit_name = LIMIT_NAMES[usize::from(model.url.starts_with("https://api.openai.com"))];
    let chosen = [
        ("model", json!(model.name)),
        ("temperature", json!(model.temperature.or(body["temperature"].as_f64()))),
        (limit_name, json!(limit)),
    ];
    request.extend(value::object(chosen).into_iter().filter(|(_, value)| !value.is_null()));
    request.into()
}

/// Each tool on offer, whatever the API, with its schema under this name.
fn tools(body: &Value, schema: &str) -> Vec<Value> {
    let plain = |tool: &Value| {
        let tool = tool.get("function").unwrap_or(tool);
        let parameters = tool.get("parameters").or(tool.get("input_schema")).cloned();
        let description = tool["description"].as_str().unwrap_or_default();
        json!({"name": tool["name"], "description": description, schema: parameters.unwrap_or(json!({"type": "object"}))})
    };
    body["tools"].as_array().into_iter().flatten().map(plain).collect()
}

pub fn tools_digest(body: &Value) -> String {
    let mut tools = Value::from(tools(body, "parameters"));
    tools.sort_all_objects();
    text::fingerprint(tools.to_string())
}

/// The tools, and the worker's `tool_choice`: a tool by `named`, or some tool by `some`, or none.
fn offer(body: &Value, tools: Vec<Value>, named: fn(&str) -> Value, [some, none]: [Value; 2]) -> Object {
    let choice = &body["tool_choice"];
    let name = choice["name"].as_str().or(choice["function"]["name"].as_str());
    let choice = name.map(named).or(match choice.as_str().or(choice["type"].as_str()) {
        Some("required" | "any") => Some(some),
        Some("none") => Some(none),
        _ => None,
    });
    let mut offer = Object::new();
    if !tools.is_empty() {
        offer.insert("tools".to_owned(), tools.into());
        offer.extend(choice.map(|choice| ("tool_choice".to_owned(), choice)));
    }
    offer
}

fn chat(body: &Value, messages: &[Message]) -> Object {
    let write = |message: &Message| {
        let mut written = json!({"role": message.role, "content": message.text});
        message.answers.iter().for_each(|id| written["tool_call_id"] = json!(id));
        if !message.calls.is_empty() {
            let calls = message.calls.iter().map(|call| {
                json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.args.to_string()}})
            });
            written["tool_calls"] = calls.collect();
        }
        written
    };
    let tools = tools(body, "parameters").into_iter().map(|tool| json!({"type": "function", "function": tool}));
    let named = |name: &str| json!({"type": "function", "function": {"name": name}});
    let mut request = offer(body, tools.collect(), named, [json!("required"), json!("none")]);
    request.insert("messages".to_owned(), messages.iter().map(write).collect());
    request
}

fn anthropic(body: &Value, messages: &[Message]) -> Object {
    let (system, rest): (Vec<_>, Vec<_>) = messages.iter().partition(|message| message.role == Role::System);
    let blocks = |message: &&Message| {
        let first = match &message.answers {
            Some(id) => Some(json!({"type": "tool_result", "tool_use_id": id, "content": message.text})),
            None => (!message.text.is_empty()).then(|| json!({"type": "text", "text": message.text})),
        };
        let calls = message.calls.iter().map(|call| {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.args.as_object().cloned().unwrap_or_default()})
        });
        Vec::from_iter(first.into_iter().chain(calls))
    };
    // The results of one turn's calls must share a message.
    let is_model = |message: &Message| message.role == Role::Assistant;
    let turns = rest.chunk_by(|a, b| is_model(a) == is_model(b)).map(|turn| {
        let role = if is_model(turn[0]) { Role::Assistant } else { Role::User };
        json!({"role": role, "content": Vec::from_iter(turn.iter().flat_map(blocks))})
    });
    let named = |name: &str| json!({"type": "tool", "name": name});
    let mut request =
        offer(body, tools(body, "input_schema"), named, [json!({"type": "any"}), json!({"type": "none"})]);
    request.insert("messages".to_owned(), turns.collect());
    let system = Vec::from_iter(system.iter().map(|message| &*message.text)).join("\n\n");
    request.extend((!system.is_empty()).then(|| ("system".to_owned(), system.into())));
    request
}

/// An error reads on from "the model".
pub fn reply(api: Api, body: &Value, conversation: &Conversation) -> Result<Message> {
    let (mut turn, stop) = match (api, &body["choices"][0]) {
        (Api::Anthropic, _) if body["content"].is_array() => (body.clone(), &body["stop_reason"]),
        (Api::Chat, choice) if choice["message"].is_object() => (choice["message"].clone(), &choice["finish_reason"]),
        _ => bail!("sent a reply with no message, so --model-api may be wrong: {body}"),
    };
    // Half a reply could look like a model that chose to stop.
    ensure!(stop != "length" && stop != "max_tokens", "was cut off at its token limit: raise --max-tokens");
    turn["role"] = json!(Role::Assistant);
    let read = api.read(&json!({"messages": [turn]}), &Stored::default());
    let mut read = read.map_err(|why| anyhow!("sent a reply that cannot be read: {why}"))?;
    let mut message = read.messages.pop().unwrap_or(Message::new(Role::Assistant, String::new()));
    // Some servers give no ids, or the same ones each turn, which SDKs take for calls already made.
    let earlier = conversation.messages.iter().flat_map(|message| &message.calls);
    let mut used: HashSet<String> = earlier.map(|call| call.id.clone()).chain([String::new()]).collect();
    for call in &mut message.calls {
        while !used.insert(call.id.clone()) {
            call.id = format!("call_{}", text::fingerprint(format!("{}:{}", used.len(), call.id)));
        }
    }
    Ok(message)
}
