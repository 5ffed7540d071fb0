//! Tells the model what to say while the app is recorded: call the chosen tool whenever the user asks for something.

use std::io::{self, IsTerminal};

use super::arguments;
use super::recording::Tape;
use crate::spec::scenario::ScriptedCall;
use crate::support::console::{aside, warn};
use crate::support::text;
use crate::support::value::Object;
use crate::world::wire::{Conversation, Message, Offer, Role, ToolCall, ToolChoice};
use crate::world::{Chosen, Schema, may_say};

pub struct Prompter {
    pub tape: Tape,
    pub args: Option<Object>,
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

    /// Nothing, where the script with the user's replies will do.
    pub fn reply(&self, conversation: &Conversation) -> Option<Chosen> {
        let says = self.tape.open().says.clone();
        if says.iter().filter_map(|rule| rule.saw.as_ref()).any(|cue| conversation.has_just_seen(cue)) {
            return None;
        }
        self.call(conversation).or_else(|| {
            let mut own = says.iter().filter(|rule| rule.saw.is_none()).filter_map(|rule| rule.say.as_ref());
            let offer = Some(&conversation.offer).filter(|offer| !own.any(|say| may_say(say, offer)))?;
            let onward = arguments::onward(offer.format.as_ref()?.schema.as_ref()?)?;
            Some(Message::new(Role::Assistant, onward.to_string()).into())
        })
    }

    /// The call of the chosen tool, if it is due and the request allows it.
    fn call(&self, Conversation { messages, offer, .. }: &Conversation) -> Option<Chosen> {
        let (name, template, lists_tools) = {
            let recording = self.tape.open();
            (recording.tool.clone()?, recording.call_as.clone(), !recording.offered.is_empty())
        };
        let schema = offer.listed().iter().find(|tool| tool.name == name).map(|tool| &tool.schema);
        let args = self.args.clone().or(schema.map(arguments::traceable))?.into();
        let text = template.map(|template| ScriptedCall::spell(&template, &args));
        let may_call = match (&text, &offer.choice) {
            (Some(text), _) => may_say(text, offer),
            (None, ToolChoice::None) => false,
            (None, ToolChoice::Named(wanted)) => *wanted == name,
            (None, _) => offer.has(&name) || !lists_tools && offer.format.is_none(),
        };
        let is_call = |message: &Message| match &text {
            Some(text) => message.role == Role::Assistant && message.text.trim() == text.trim(),
            None => message.calls.iter().any(|call| call.name == name),
        };
        if !may_call || !is_due(messages, is_call) {
            return None;
        }
        if schema.is_some_and(|schema| !Schema::new(schema).admits(&args)) {
            warn(format!("{args} does not fit the schema of `{name}`: {}", text::clip(&schema?.to_string(), 600)));
        }
        let (calls, is_text) = (vec![ToolCall { id: String::new(), name, args }], text.is_some());
        let message = Message { calls, ..Message::new(Role::Assistant, text.unwrap_or_default()) };
        Some(Chosen { message, is_text, gap: None })
    }
}

/// Whether the conversation has no call of the tool yet, or the user has spoken again since that was dealt with.
fn is_due(messages: &[Message], is_call: impl Fn(&Message) -> bool) -> bool {
    let Some(called) = messages.iter().rposition(is_call) else { return true };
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
