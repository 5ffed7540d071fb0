//! The scripted model. It chooses a rule by the conversation that it is sent, never by a count of requests, since
//! clients retry and replacements repeat them. Like a real model, it does only what the request allows.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::reword::reword;
use super::schema::Schema;
use crate::spec::scenario::{Case, Rule, ScriptedCall};
use crate::support::value;
use crate::world::wire::{Conversation, Message, Offer, OfferedTool, Role, ToolCall, ToolChoice};

/// What the model says when no rule does.
pub const LAST_WORD: &str = "There is nothing more to do.";
/// Words in the name of a tool by which an agent that must always call one ends its work.
const ENDINGS: [&str; 7] = ["done", "final", "finish", "complete", "answer", "result", "output"];

pub struct Script<'a> {
    case: &'a Case,
    /// Whether the app is one that lists its tools.
    lists_tools: bool,
    /// How often each rule has been used for the same words from the user.
    used: HashMap<(&'a str, usize, Vec<String>), usize>,
}

/// A reply of the model's.
pub struct Chosen {
    pub message: Message,
    /// The app gets only the text, which spells the calls.
    pub is_text: bool,
    /// What the script had to guess, if anything.
    pub gap: Option<String>,
}

impl From<Message> for Chosen {
    fn from(message: Message) -> Self {
        Self { message, is_text: false, gap: None }
    }
}

impl Chosen {
    /// The calls of the model's last turn under new ids, if the request allows them.
    pub(super) fn repeated(Conversation { messages, offer, .. }: &Conversation) -> Option<Self> {
        let last = messages.iter().rfind(|message| message.role == Role::Assistant)?;
        let is_allowed = |call: &&ToolCall| match &offer.choice {
            ToolChoice::None => false,
            ToolChoice::Named(name) => *name == call.name,
            _ => offer.has(&call.name),
        };
        let calls = last.calls.iter().filter(is_allowed).map(|call| ToolCall { id: String::new(), ..call.clone() });
        let message = Message { calls: calls.collect(), ..Message::new(Role::Assistant, String::new()) };
        (!message.calls.is_empty()).then(|| message.into())
    }

    /// With an id for each call that has none.
    pub(super) fn numbered(mut self, serial: usize) -> Self {
        let unnamed = self.message.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty());
        unnamed.for_each(|(index, call)| call.id = format!("call_{serial}_{index}"));
        self
    }
}

impl<'a> Script<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, lists_tools: false, used: HashMap::new() }
    }

    pub fn reply(&mut self, conversation: &Conversation) -> Chosen {
        let offer = &conversation.offer;
        self.lists_tools |= !offer.listed().is_empty();
        let job = self.job_in(conversation);
        let fitting = job
            .into_iter()
            .flat_map(|job| self.case.script_of(job))
            .enumerate()
            .filter(|(_, rule)| fits(rule, conversation));
        let allowed = Vec::from_iter(fitting.filter(|(_, rule)| rule.calls.iter().all(|call| self.may(call, offer))));
        let texts =
            allowed.iter().filter(|(_, rule)| rule.calls.is_empty()).filter_map(|(_, rule)| rule.say.as_deref());
        let texts = Vec::from_iter(texts);
        let must_call = matches!(offer.choice, ToolChoice::Required | ToolChoice::Named(_));
        match allowed.first() {
            Some(&(number, rule)) if !rule.calls.is_empty() => {
                self.make_calls(job.unwrap_or_default(), number, rule, conversation)
            }
            _ if must_call => self.forced_call(offer, &texts),
            _ => match &offer.format {
                Some(format) => {
                    let (value, gap) = structured(format.schema.as_ref().unwrap_or(&json!({"type": "object"})), &texts);
                    Chosen { gap, ..Message::new(Role::Assistant, value.to_string()).into() }
                }
                None => Message::new(Role::Assistant, (*texts.first().unwrap_or(&LAST_WORD)).to_owned()).into(),
            },
        }
    }

    /// The job that a conversation is about: the one whose prompt it holds, or else the most of what identifies its
    /// operations. There is none if it holds only what the user wrote afterwards.
    fn job_in(&self, conversation: &Conversation) -> Option<&'a str> {
        let case = self.case;
        let holds = |text: &str| conversation.messages.iter().any(|message| message.text.contains(text));
        let signs = |job: &&str| {
            let identities = case.proposal_of(job).into_iter().filter_map(|call| case.workload.operation(&call));
            let named = identities.map(|operation| operation.split(':').skip(1).filter(|part| holds(part)).count());
            (Some(case.prompt_of(job)).filter(|prompt| holds(prompt)).map(String::len), named.sum::<usize>())
        };
        let job = case.jobs().into_iter().rev().max_by_key(signs)?;
        let is_first_turn = conversation.messages.iter().all(|message| message.role != Role::Assistant);
        let is_afterword = case.scenario.steps.iter().filter_map(|step| step.message.as_deref()).any(holds);
        (signs(&job).0.is_some() || !is_afterword || !is_first_turn).then_some(job)
    }

    /// A small worker may never list its tools, and is taken to have those of the script.
    fn may(&self, call: &ScriptedCall, offer: &Offer) -> bool {
        if let Some(template) = &call.as_text {
            return may_say(&ScriptedCall::spell(template, &call.args.clone().into()), offer);
        }
        match &offer.choice {
            ToolChoice::None => false,
            ToolChoice::Named(name) => *name == call.tool,
            _ if call.is_ill_formed() && !self.case.workload.tools.contains_key(&call.tool) => true,
            _ => offer.has(&call.tool) || offer.tools.is_none() && offer.format.is_none() && !self.lists_tools,
        }
    }

    fn make_calls(&mut self, job: &'a str, number: usize, rule: &Rule, conversation: &Conversation) -> Chosen {
        let user = conversation.messages.iter().filter(|message| message.role == Role::User);
        let words = user.map(|message| message.text.clone()).collect();
        let repeats = *self.used.entry((job, number, words)).and_modify(|count| *count += 1).or_default();
        let calls = rule.calls.iter().map(|call| {
            let rewords = self.case.scenario.rewords && repeats > 0;
            let args = if rewords { reword(&self.case.workload, rule, call, repeats) } else { call.args.clone() };
            let (id, args) = (call.id.clone().unwrap_or_default(), call.written().unwrap_or(args.into()));
            ToolCall { id, name: call.tool.clone(), args }
        });
        let calls = Vec::from_iter(calls);
        let spelt = rule.calls.iter().zip(&calls);
        let spelt = spelt.filter_map(|(own, call)| Some(ScriptedCall::spell(own.as_text.as_ref()?, &call.args)));
        let text = Vec::from_iter(rule.say.clone().into_iter().chain(spelt)).join("\n");
        let is_text = rule.calls.iter().any(|call| call.as_text.is_some());
        let gap = (conversation.offer.one_call_at_most && calls.len() > 1 && !is_text)
            .then(|| "parallel tool calls turned off, where the script makes several calls at once".to_owned());
        Chosen { message: Message { calls, ..Message::new(Role::Assistant, text) }, is_text, gap }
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
            return Message::new(Role::Assistant, LAST_WORD.to_owned()).into();
        };
        let (args, gap) = structured(&tool.schema, texts);
        let guessed = acts(tool) || candidates.len() > 1 && !is_scripted(tool) && !ends(tool);
        let gap = gap
            .or(guessed
                .then(|| format!("a required tool call, for which the script has none and took `{}`", tool.name)));
        let calls = vec![ToolCall { id: String::new(), name: tool.name.clone(), args }];
        Chosen { gap, ..Message { calls, ..Message::new(Role::Assistant, String::new()) }.into() }
    }
}

/// Whether a request allows this text as its reply.
pub fn may_say(text: &str, offer: &Offer) -> bool {
    let any = json!({"type": "object"});
    !matches!(offer.choice, ToolChoice::Required | ToolChoice::Named(_))
        && offer.format.iter().all(|format| scripted(format.schema.as_ref().unwrap_or(&any), &[text]).is_some())
}

fn fits(rule: &Rule, conversation: &Conversation) -> bool {
    let Conversation { messages, offer, .. } = conversation;
    let is_turn = |message: &Message| message.role == Role::Assistant;
    let turn = 1 + messages.iter().filter(|message| is_turn(message)).count();
    let last = messages.iter().rposition(is_turn);
    let called = last.map_or(&[][..], |last| &messages[last].calls);
    rule.turn.is_none_or(|wanted| wanted == turn)
        && rule.offered.as_ref().is_none_or(|tool| offer.has(tool))
        && rule.after.as_ref().is_none_or(|tool| called.iter().any(|call| call.name == *tool))
        && rule.saw.as_ref().is_none_or(|text| conversation.has_just_seen(text))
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
