//! Tells the model what to say while the app is recorded: call the chosen tool whenever the user asks for something.

use std::io::{self, IsTerminal};

use super::arguments;
use super::recording::Tape;
use crate::support::console::{aside, warn};
use crate::support::text;
use crate::support::value::{self, Object};
use crate::wire::{Conversation, Message, Offer, Role, ToolCall, ToolChoice};
use crate::world::Schema;

pub struct Prompter {
    pub tape: Tape,
    pub args: Option<Object>,
    /// Structured replies that the user has chosen.
    pub says: Vec<String>,
}

impl Prompter {
    /// Notes the tools on offer, and has one chosen if none is.
    pub async fn choose_tool(&self, offer: &Offer) {
        let (offered, chosen) = {
            let mut recording = self.tape.open();
            let before = recording.offered.len();
            for tool in offer.listed() {
                if !recording.offered.contains(&tool.name) {
                    recording.offered.push(tool.name.clone());
                }
            }
            if recording.offered.len() == before || recording.tool.as_ref().is_some_and(|tool| offer.has(tool)) {
                return;
            }
            (recording.offered.clone(), recording.tool.clone())
        };
        if let Some(chosen) = chosen {
            if !offered.contains(&chosen) {
                warn(format!(
                    "the app has not offered its model that tool: {}",
                    text::unknown("tool", &chosen, offered)
                ));
            }
            return;
        }
        aside("The app offers its model these tools:");
        for (index, tool) in offer.listed().iter().enumerate() {
            let about = text::clip(tool.description.lines().next().unwrap_or_default(), 80);
            aside(text::line(&format!("  {}. {}  {about}", index + 1, tool.name)));
        }
        let names = Vec::from_iter(offer.listed().iter().map(|tool| tool.name.clone()));
        let picked = match &names[..] {
            [only] => Some(only.clone()),
            _ if io::stdin().is_terminal() => tokio::task::spawn_blocking(move || ask(&names)).await.ok().flatten(),
            _ => None,
        };
        self.tape.open().tool = picked;
    }

    /// Nothing, where the plain script will do.
    pub fn reply(&self, conversation: &Conversation) -> Option<Message> {
        let Conversation { offer, .. } = conversation;
        let (tool, lists_tools) = {
            let recording = self.tape.open();
            (recording.tool.clone(), !recording.offered.is_empty())
        };
        let may_call = |tool: &String| match &offer.choice {
            ToolChoice::None => false,
            ToolChoice::Named(name) => name == tool,
            _ => offer.has(tool) || !lists_tools && offer.format.is_none() && self.args.is_some(),
        };
        if let Some(name) = tool.filter(|tool| may_call(tool) && is_due(&conversation.messages, tool)) {
            let schema = offer.listed().iter().find(|tool| tool.name == name).map(|tool| &tool.schema);
            let args = self.args.clone().or(schema.map(arguments::traceable))?.into();
            if schema.is_some_and(|schema| !Schema::new(schema).admits(&args)) {
                warn(format!("{args} does not fit the schema of `{name}`: {}", text::clip(&schema?.to_string(), 600)));
            }
            let calls = vec![ToolCall { id: String::new(), name, args }];
            return Some(Message { calls, ..Message::new(Role::Assistant, String::new()) });
        }
        let schema = offer.format.as_ref()?.schema.as_ref()?;
        let fits = |say: &&String| value::parse(say.as_bytes()).is_ok_and(|say| Schema::new(schema).admits(&say));
        let say = self.says.iter().find(fits).cloned().or_else(|| Some(arguments::onward(schema)?.to_string()))?;
        Some(Message::new(Role::Assistant, say))
    }
}

/// Whether the conversation has no call of the tool yet, or the user has spoken again since that was dealt with.
fn is_due(messages: &[Message], tool: &str) -> bool {
    let Some(called) = messages.iter().rposition(|message| message.calls.iter().any(|call| call.name == tool)) else {
        return true;
    };
    matches!(&messages[called + 1..], [.., closing, last] if closing.role == Role::Assistant && last.role == Role::User)
}

fn ask(names: &[String]) -> Option<String> {
    loop {
        aside("Which of them needs approval? Type its number or its name:");
        let line = io::stdin().lines().next()?.ok()?;
        let by_number = line.trim().parse::<usize>().ok().and_then(|number| names.get(number.checked_sub(1)?));
        if let Some(name) = by_number.or(names.iter().find(|name| *name == line.trim())) {
            return Some(name.clone());
        }
    }
}
