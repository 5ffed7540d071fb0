//! The input of OpenAI's Responses, which can refer to what that API keeps on its side.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::conversation::{Message, Rejection, Role, ToolCall};
use super::parts::{first_repeated, items, require, string};

#[derive(Clone)]
pub(super) struct Item {
    pub id: Option<String>,
    pub message: Message,
}

#[derive(Default)]
pub struct Stored {
    items: HashMap<String, Item>,
    /// Everything up to and including each response, but for its `instructions`.
    responses: HashMap<String, Vec<Item>>,
    conversations: HashMap<String, Vec<Item>>,
    /// How many items of conversations were given an id.
    named: usize,
}

impl Stored {
    pub(super) fn messages(&self, body: &Value) -> Result<Vec<Message>, Rejection> {
        let instructions = body["instructions"].as_str().map(|text| Message::new(Role::System, text.into()));
        Ok(instructions.into_iter().chain(self.context(body)?.into_iter().map(|item| item.message)).collect())
    }

    /// What came before, and the request's own input.
    fn context(&self, body: &Value) -> Result<Vec<Item>, Rejection> {
        let mut context = match (body["previous_response_id"].as_str(), conversation_of(body)) {
            (Some(_), Some(_)) => {
                return Err("give `previous_response_id` or `conversation`, not both".to_owned().into());
            }
            (Some(id), None) => self.responses.get(id).ok_or_else(|| not_stored("previous response", id))?.clone(),
            // The app may have opened it before the trial.
            (None, Some(id)) => self.conversations.get(id).cloned().unwrap_or_default(),
            (None, None) => Vec::new(),
        };
        let prompt = body["input"].as_str().map(|text| Message::new(Role::User, text.into()));
        context.extend(prompt.map(|message| Item { id: None, message }));
        context.extend(self.read_items(&body["input"])?);
        match first_repeated(context.iter().flat_map(|item| &item.id)) {
            Some(id) => Err(format!("duplicate item found with id {id}").into()),
            None => Ok(context),
        }
    }

    fn read_items(&self, input: &Value) -> Result<Vec<Item>, Rejection> {
        let read = |item: &Value| {
            let untyped =
                if item.get("role").is_some() || item.get("id").is_none() { "message" } else { "item_reference" };
            let message = match item["type"].as_str().unwrap_or(untyped) {
                "message" => Message::plain(item)?,
                "function_call" => {
                    require(item["call_id"].is_string(), "a function call needs a `call_id`")?;
                    require(item["arguments"].is_string(), "a function call's `arguments` must be a string")?;
                    Message::calling(ToolCall::of_function(&item["call_id"], item))
                }
                "function_call_output" => {
                    let output = &item["output"];
                    require(output.is_string() || output.is_array(), "`output` must be a string or a list of parts")?;
                    Message::answering(&item["call_id"], output)
                }
                "item_reference" => {
                    let id = string(&item["id"]);
                    self.items.get(&id).ok_or_else(|| not_stored("item", &id))?.message.clone()
                }
                other => return Err(Rejection::Unmodelled(format!("an input item of type `{other}`"))),
            };
            Ok(Item { id: item["id"].as_str().map(str::to_owned), message })
        };
        items(input).filter(|item| item["type"] != "reasoning").map(read).collect()
    }

    /// Remembers a response to a request that was accepted.
    pub(super) fn keep(&mut self, body: &Value, id: &str, output: Vec<Item>) {
        let whole = [self.context(body).unwrap_or_default(), output.clone()].concat();
        if let Some(conversation) = conversation_of(body) {
            self.conversations.insert(conversation.to_owned(), whole.clone());
        }
        if body["store"] != false {
            self.items.extend(output.into_iter().filter_map(|item| Some((item.id.clone()?, item))));
            self.responses.insert(id.to_owned(), whole);
        }
    }

    /// Help desks have a `/conversations` too, and a request to one could be a send.
    pub(super) fn opens_conversation(body: &Value) -> bool {
        body.as_object().is_some_and(|fields| fields.keys().all(|name| name == "items" || name == "metadata"))
    }

    pub(super) fn open_conversation(&mut self, body: &Value) -> Result<Value, Rejection> {
        let id = format!("conv_killpoint{}", self.conversations.len() + 1);
        self.conversations.insert(id.clone(), self.read_items(&body["items"])?);
        Ok(json!({"id": id, "object": "conversation", "created_at": 1, "metadata": body["metadata"]}))
    }

    /// A conversation's items, each with an id.
    fn items_of(&mut self, body: &Value) -> &mut Vec<Item> {
        let items = self.conversations.entry(string(&body["conversation"])).or_default();
        for item in items.iter_mut().filter(|item| item.id.is_none()) {
            self.named += 1;
            item.id = Some(format!("item_killpoint{}", self.named));
        }
        items
    }

    pub(super) fn add_items(&mut self, body: &Value) -> Result<Value, Rejection> {
        let (added, before) = (self.read_items(&body["items"])?, self.items_of(body).len());
        self.items_of(body).extend(added);
        Ok(page(&self.items_of(body)[before..], false))
    }

    pub(super) fn list_items(&mut self, query: &Value) -> Value {
        let mut items = self.items_of(query).clone();
        if query["order"] != "asc" {
            items.reverse();
        }
        let start = items.iter().position(|item| item.id.as_deref() == query["after"].as_str()).map_or(0, |at| at + 1);
        let end = items.len().min(start.saturating_add(string(&query["limit"]).parse().unwrap_or(20)));
        page(&items[start..end], end < items.len())
    }

    pub(super) fn remove_item(&mut self, body: &Value) -> Value {
        self.items_of(body).retain(|item| item.id.as_deref() != body["item"].as_str());
        json!({"id": body["conversation"], "object": "conversation", "created_at": 1, "metadata": {}})
    }
}

fn page(items: &[Item], has_more: bool) -> Value {
    let shown = |Item { id, message }: &Item| match (message.calls.first(), &message.answers) {
        (Some(call), _) => json!({"type": "function_call", "id": id, "status": "completed", "call_id": call.id,
                                  "name": call.name, "arguments": call.arguments()}),
        (_, Some(call)) => json!({"type": "function_call_output", "id": id, "status": "completed", "call_id": call,
                                  "output": message.text}),
        _ => {
            let part = match message.role {
                Role::Assistant => json!({"type": "output_text", "text": message.text, "annotations": []}),
                _ => json!({"type": "input_text", "text": message.text}),
            };
            json!({"type": "message", "id": id, "status": "completed", "role": message.role, "content": [part]})
        }
    };
    let [first, last] = [items.first(), items.last()].map(|item| item.map(|item| &item.id));
    let data = Value::from_iter(items.iter().map(shown));
    json!({"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": has_more})
}

fn conversation_of(body: &Value) -> Option<&str> {
    body["conversation"].as_str().or(body["conversation"]["id"].as_str())
}

fn not_stored(what: &str, id: &str) -> String {
    format!("no {what} is stored as `{id}`: nothing is kept of a reply with `store: false`")
}
