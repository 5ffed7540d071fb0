//! The scripted model. It chooses a rule by the conversation that it is sent, never by a count of requests, since
//! clients retry and replacements repeat them. Like a real model, it does only what the request allows.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::reword::reword;
use super::schema::Schema;
use crate::scenario::{Case, Rule, ScriptedCall};
use crate::support::value;
use crate::wire::{Conversation, Message, Offer, OfferedTool, Role, ToolCall, ToolChoice};

/// What the model says when no rule does.
const LAST_WORD: &str = "There is nothing more to do.";
/// Words in the name of a tool by which an agent that must always call one ends its work.
const ENDINGS: [&str; 7] = ["done", "final", "finish", "complete", "answer", "result", "output"];

pub struct Script<'a> {
    case: &'a Case,
    /// Whether the app is one that lists its tools.
    lists_tools: bool,
    /// How often each rule has been used for the same words from the user.
    used: HashMap<(usize, Vec<String>), usize>,
}

/// A reply, and what it had to guess, if anything.
type Chosen = (Message, Option<String>);

impl<'a> Script<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, lists_tools: false, used: HashMap::new() }
    }

    /// `serial` is new for each reply, and so its calls' ids are, as on the real APIs.
    pub fn reply(&mut self, conversation: &Conversation, serial: usize) -> Chosen {
        let offer = &conversation.offer;
        self.lists_tools |= !offer.listed().is_empty();
        let fitting = self.case.script().iter().enumerate().filter(|(_, rule)| fits(rule, conversation));
        let allowed = Vec::from_iter(fitting.filter(|(_, rule)| rule.calls.iter().all(|call| self.may(call, offer))));
        let texts =
            allowed.iter().filter(|(_, rule)| rule.calls.is_empty()).filter_map(|(_, rule)| rule.say.as_deref());
        let texts = Vec::from_iter(texts);
        let must_call = matches!(offer.choice, ToolChoice::Required | ToolChoice::Named(_));
        let (message, gap) = match allowed.first() {
            Some(&(number, rule)) if !rule.calls.is_empty() => self.make_calls(number, rule, conversation),
            _ if must_call => self.forced_call(offer, &texts),
            _ => match &offer.format {
                Some(format) => {
                    let (value, gap) = structured(format.schema.as_ref().unwrap_or(&json!({"type": "object"})), &texts);
                    (Message::new(Role::Assistant, value.to_string()), gap)
                }
                None => (Message::new(Role::Assistant, (*texts.first().unwrap_or(&LAST_WORD)).to_owned()), None),
            },
        };
        (numbered(message, serial), gap)
    }

    /// A small worker may never list its tools, and is taken to have those of the script.
    fn may(&self, call: &ScriptedCall, offer: &Offer) -> bool {
        match &offer.choice {
            ToolChoice::None => false,
            ToolChoice::Named(name) => *name == call.tool,
            _ if call.is_ill_formed() && !self.case.workload.tools.contains_key(&call.tool) => true,
            _ => offer.has(&call.tool) || offer.tools.is_none() && offer.format.is_none() && !self.lists_tools,
        }
    }

    fn make_calls(&mut self, number: usize, rule: &Rule, conversation: &Conversation) -> Chosen {
        let user = conversation.messages.iter().filter(|message| message.role == Role::User);
        let words = user.map(|message| message.text.clone()).collect();
        let repeats = *self.used.entry((number, words)).and_modify(|count| *count += 1).or_default();
        let calls = rule.calls.iter().map(|call| {
            let rewords = self.case.scenario.rewords && repeats > 0;
            let args = if rewords { reword(&self.case.workload, rule, call, repeats) } else { call.args.clone() };
            let (id, args) = (call.id.clone().unwrap_or_default(), call.written().unwrap_or(args.into()));
            ToolCall { id, name: call.tool.clone(), args }
        });
        let text = rule.say.clone().unwrap_or_default();
        let gap = (conversation.offer.one_call_at_most && rule.calls.len() > 1)
            .then(|| "parallel tool calls turned off, where the script makes several calls at once".to_owned());
        (Message { calls: calls.collect(), ..Message::new(Role::Assistant, text) }, gap)
    }

    /// The request demands a call and the script has none. That is how many SDKs ask for structured output.
    fn forced_call(&self, offer: &Offer, texts: &[&str]) -> Chosen {
        let named = |tool: &&OfferedTool| !matches!(&offer.choice, ToolChoice::Named(name) if *name != tool.name);
        let candidates = Vec::from_iter(offer.listed().iter().filter(named));
        let acts =
            |tool: &OfferedTool| self.case.workload.tools.get(&tool.name).is_some_and(|own| own.identity.is_some());
        let is_scripted = |tool: &OfferedTool| scripted(&tool.schema, texts).is_some();
        let ends = |tool: &OfferedTool| ENDINGS.iter().any(|word| tool.name.to_lowercase().contains(word));
        let Some(tool) = candidates.iter().min_by_key(|tool| (acts(tool), !is_scripted(tool), !ends(tool))) else {
            return (Message::new(Role::Assistant, LAST_WORD.to_owned()), None);
        };
        let (args, gap) = structured(&tool.schema, texts);
        let guessed = acts(tool) || candidates.len() > 1 && !is_scripted(tool) && !ends(tool);
        let gap = gap
            .or(guessed
                .then(|| format!("a required tool call, for which the script has none and took `{}`", tool.name)));
        let calls = vec![ToolCall { id: String::new(), name: tool.name.clone(), args }];
        (Message { calls, ..Message::new(Role::Assistant, String::new()) }, gap)
    }
}

/// With an id for each call that has none.
pub fn numbered(mut message: Message, serial: usize) -> Message {
    let unnamed = message.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty());
    unnamed.for_each(|(index, call)| call.id = format!("call_{serial}_{index}"));
    message
}

fn fits(rule: &Rule, Conversation { messages, offer, .. }: &Conversation) -> bool {
    let is_turn = |message: &Message| message.role == Role::Assistant;
    let turn = 1 + messages.iter().filter(|message| is_turn(message)).count();
    let last = messages.iter().rposition(is_turn);
    let called = last.map_or(&[][..], |last| &messages[last].calls);
    let since = &messages[last.map_or(0, |last| last + 1)..];
    rule.turn.is_none_or(|wanted| wanted == turn)
        && rule.offered.as_ref().is_none_or(|tool| offer.has(tool))
        && rule.after.as_ref().is_none_or(|tool| called.iter().any(|call| call.name == *tool))
        && rule.saw.as_ref().is_none_or(|text| since.iter().any(|message| message.text.contains(text)))
}

/// The first of the script's texts that is JSON of this schema.
fn scripted(schema: &Value, texts: &[&str]) -> Option<Value> {
    texts.iter().filter_map(|text| value::parse(text.as_bytes()).ok()).find(|value| Schema::new(schema).admits(value))
}

fn structured(schema: &Value, texts: &[&str]) -> (Value, Option<String>) {
    let prose = texts.iter().find(|text| value::parse(text.as_bytes()).is_err()).unwrap_or(&LAST_WORD);
    let value = scripted(schema, texts).unwrap_or_else(|| Schema::new(schema).sample(prose));
    let fits = Schema::new(schema).admits(&value);
    (value, (!fits).then(|| "a schema that no rule's `say` fits, and for which no value could be made".to_owned()))
}
