//! A worker's request in the endpoint's API, and the endpoint's reply as a message. The endpoint is
//! never asked to stream: the world makes the worker's stream from the whole reply.
//!
//! A request in another API keeps its text, calls and results, tools, `tool_choice`, `parallel_tool_calls`, response
//! format, temperature and token limit. A reply keeps its text and its calls, and no headers, usage or reasoning.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::record::LiveModel;
use crate::support::text;
use crate::support::value::{self, Object};
use crate::world::wire::{Api, Conversation, Format, Message, Offer, OfferedTool, Role, Stored, ToolChoice};

/// Anthropic's API has no default of its own.
const MAX_TOKENS: u32 = 1024;
const LIMIT_NAMES: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// A request that is already in the endpoint's API keeps all its other fields.
pub fn request(model: &LiveModel, from: Api, body: &Value, conversation: &Conversation) -> Value {
    let mut request = match model.api {
        api if api == from => body.as_object().cloned().unwrap_or_default(),
        Api::Anthropic => anthropic(conversation),
        _ => chat(conversation),
    };
    let replaced = ["model", "temperature", "stream", "stream_options", "anthropic_version"];
    request.retain(|name, _| !replaced.contains(&&**name) && !LIMIT_NAMES.contains(&&**name));
    let own_limit = LIMIT_NAMES.iter().find_map(|name| body[name].as_u64());
    let limit =
        model.max_tokens.map(u64::from).or(own_limit).or((model.api == Api::Anthropic).then_some(MAX_TOKENS.into()));
    // OpenAI's newer models refuse the older name, and many compatible servers know only that.
    let newer = model.url.starts_with("https://api.openai.com")
        || model.url.contains(".azure.com")
        || body.get(LIMIT_NAMES[1]).is_some();
    let limit_name = LIMIT_NAMES[usize::from(newer && model.api == Api::Chat)];
    let chosen = [
        ("model", json!(model.name)),
        ("temperature", json!(model.temperature.or(body["temperature"].as_f64()))),
        (limit_name, json!(limit)),
    ];
    request.extend(value::object(chosen).into_iter().filter(|(_, value)| !value.is_null()));
    request.into()
}

/// A tool with its schema under this name.
fn plain(tool: &OfferedTool, schema: &str) -> Value {
    json!({"name": tool.name, "description": tool.description, schema: tool.schema})
}

/// Not every server knows the field, so it is sent only where the worker asked for it.
fn strict(mut definition: Value, strict: bool) -> Value {
    if strict {
        definition["strict"] = true.into();
    }
    definition
}

pub fn tools_digest(offer: &Offer) -> String {
    let mut tools = Value::from_iter(offer.listed().iter().map(|tool| plain(tool, "parameters")));
    tools.sort_all_objects();
    text::fingerprint(tools.to_string())
}

/// The tools, and the worker's `tool_choice`: a tool by `named`, or some tool by `some`, or none.
fn tools(offer: &Offer, tool: fn(&OfferedTool) -> Value, named: fn(&str) -> Value, [some, none]: [Value; 2]) -> Object {
    let choice = match &offer.choice {
        ToolChoice::Auto => None,
        ToolChoice::None => Some(none),
        ToolChoice::Required => Some(some),
        ToolChoice::Named(name) => Some(named(name)),
    };
    let mut fields = Object::new();
    if !offer.listed().is_empty() {
        fields.insert("tools".to_owned(), offer.listed().iter().map(tool).collect());
        fields.extend(choice.map(|choice| ("tool_choice".to_owned(), choice)));
    }
    fields
}

fn chat(Conversation { messages, offer, .. }: &Conversation) -> Object {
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
    let tool =
        |tool: &OfferedTool| json!({"type": "function", "function": strict(plain(tool, "parameters"), tool.strict)});
    let named = |name: &str| json!({"type": "function", "function": {"name": name}});
    let mut request = tools(offer, tool, named, [json!("required"), json!("none")]);
    if offer.one_call_at_most && request.contains_key("tools") {
        request.insert("parallel_tool_calls".to_owned(), false.into());
    }
    let format = |format: &Format| match &format.schema {
        Some(schema) => {
            json!({"type": "json_schema", "json_schema": strict(json!({"name": format.name, "schema": schema}), format.strict)})
        }
        None => json!({"type": "json_object"}),
    };
    request.extend(offer.format.as_ref().map(|asked| ("response_format".to_owned(), format(asked))));
    request.insert("messages".to_owned(), messages.iter().map(write).collect());
    request
}

fn anthropic(Conversation { messages, offer, .. }: &Conversation) -> Object {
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
    let tool = |tool: &OfferedTool| strict(plain(tool, "input_schema"), tool.strict);
    let mut request = tools(offer, tool, named, [json!({"type": "any"}), json!({"type": "none"})]);
    if offer.one_call_at_most && request.contains_key("tools") && offer.choice != ToolChoice::None {
        request.entry("tool_choice").or_insert(json!({"type": "auto"}))["disable_parallel_tool_use"] = true.into();
    }
    if let Some(schema) = offer.format.as_ref().and_then(|format| format.schema.as_ref()) {
        request.insert("output_config".to_owned(), json!({"format": {"type": "json_schema", "schema": schema}}));
    }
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
    let refused = turn["refusal"].as_str().filter(|text| !text.is_empty());
    let withheld = stop == "content_filter" || stop == "refusal" || refused.is_some();
    ensure!(!withheld, "refused to answer: {}", refused.or(stop.as_str()).unwrap_or_default());
    turn["role"] = json!(Role::Assistant);
    let read = api.messages(&json!({"messages": [turn]}), &Stored::default());
    let mut message = read
        .map_err(|why| anyhow!("sent a reply that cannot be read: {why:?}"))?
        .pop()
        .unwrap_or(Message::new(Role::Assistant, String::new()));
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
