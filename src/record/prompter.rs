//! Tells the model what to say while the app is recorded: call the chosen tool whenever the user asks for something.

use serde_json::Value;

use super::answers::{Answers, Said};
use super::follow_up::{Called, opening, whole_text};
use super::recording::Tape;
use super::{arguments, keyboard};
use crate::spec::scenario::{Rule, ScriptedCall};
use crate::support::console::{FAINT, aside, paint, warn};
use crate::support::text;
use crate::support::value::{self, Object};
use crate::world::wire::{Conversation, Message, Offer, Role, ToolCall, ToolChoice};
use crate::world::{Chosen, LAST_WORD, Schema, may_say};

/// A message of a question is shown up to this length.
const LONGEST: usize = 4000;

pub struct Prompter {
    pub tape: Tape,
    pub args: Option<Object>,
    /// The other questions that the user has been shown.
    pub shown: Vec<String>,
    pub called: Option<Called>,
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
        // A tool that the model must call may be only the form of a side question.
        let is_form = Form::of(offer).schema.is_some();
        if let Some(chosen) = chosen {
            if !offered.contains(&chosen) && !is_form {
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
            let fields = tool.schema["properties"].as_object().into_iter().flat_map(Object::keys);
            let fields = Vec::from_iter(fields.map(String::as_str)).join(", ");
            aside(text::line(&format!("  {}. {}({fields})  {about}", index + 1, tool.name)));
        }
        let names = Vec::from_iter(offer.listed().iter().map(|tool| tool.name.clone()));
        let picked = match &names[..] {
            [only] if !is_form || !keyboard::is_attended() => Some(only.clone()),
            _ => {
                let read = |line: &str| {
                    let by_number = line.parse::<usize>().ok().and_then(|number| names.get(number.checked_sub(1)?));
                    let name = by_number.or(names.iter().find(|name| *name == line));
                    name.cloned().ok_or_else(|| text::unknown("tool", line, &names))
                };
                keyboard::ask(
                    "Which of them has the effect to test? Type its number or its name, or press Enter for none:",
                    read,
                )
                .await
            }
        };
        self.tape.open().tool = picked;
    }

    /// Nothing, where the script's own reply will do.
    pub async fn reply(&mut self, conversation: &Conversation) -> Option<Chosen> {
        let (says, offer) = (self.tape.open().says.clone(), &conversation.offer);
        let cued = says.iter().find(|rule| rule.saw.as_ref().is_some_and(|cue| conversation.has_just_seen(cue)));
        let call = self.call(conversation).filter(|_| cued.is_none());
        let follow_up =
            call.as_ref().and(self.called.as_ref()).and_then(|it| it.cue_in(conversation, &self.tape.open().visits));
        if let Some(call) = call.filter(|_| follow_up.is_none()) {
            let args = call.message.calls[0].args.as_object().cloned().filter(|_| call.is_text);
            self.called = args.map(|args| Called { at: self.tape.open().ticks, args, asked: whole_text(conversation) });
            return Some(call);
        }
        let form = Form::of(offer);
        let mut own =
            cued.into_iter().chain(says.iter().filter(|rule| rule.saw.is_none())).filter_map(|it| it.say.clone());
        let mut say = own.find(|say| form.check(say).is_ok());
        if say.is_none() && (form.schema.is_some() || offer.listed().is_empty()) {
            say = self.ask(conversation, &form, follow_up.clone()).await;
        }
        say = say.or_else(|| Some(arguments::onward(form.schema.as_ref()?)?.to_string()));
        // Without a rule for it, the script would answer it with the call.
        let says = &mut self.tape.open().says;
        if follow_up.is_some() && says.iter().all(|rule| rule.saw != follow_up) {
            let say = Some(say.get_or_insert_with(|| LAST_WORD.to_owned()).clone());
            says.push(Rule { saw: follow_up, say, ..Rule::default() });
        }
        say.map(|say| form.reply(say))
    }

    /// Shows the user a question that gets no call, the first time that it comes.
    async fn ask(&mut self, conversation: &Conversation, form: &Form, follow_up: Option<String>) -> Option<String> {
        let schema = form.schema.as_ref().map(Value::to_string);
        let saw = follow_up.or_else(|| cue(conversation).filter(|_| schema.is_none()));
        let known_by = schema.clone().or(saw.clone()).unwrap_or_default();
        // What follows a tool's result is the agent's closing sentence.
        if self.shown.contains(&known_by) || schema.is_none() && conversation.messages.last()?.answers.is_some() {
            return None;
        }
        self.shown.push(known_by);
        aside("The app asks its model something else:");
        let messages = conversation.messages.iter().map(|message| (text::name(message.role), &message.text));
        for (who, said) in messages.chain(schema.iter().map(|schema| ("schema".to_owned(), schema))) {
            aside(paint(FAINT, format!("  {who:<9} | {}", text::block(&text::clip(said, LONGEST), "            "))));
        }
        let question = "Type the model's reply on one line, or press Enter for a plain one:";
        let say = keyboard::ask(question, |line| form.check(line).map(|()| line.to_owned())).await?;
        let answers = Answers { model: vec![Said { saw, say: say.clone() }], ..Answers::default() };
        answers.save();
        answers.give(&mut self.tape.open()).ok().map(|()| say)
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
        if let Some(Err(why)) = schema.map(|schema| Schema::new(schema).check(&args)) {
            warn(format!("{args} does not fit the schema of `{name}`: {why}"));
        }
        let (calls, is_text) = (vec![ToolCall { id: String::new(), name, args }], text.is_some());
        let message = Message { calls, ..Message::new(Role::Assistant, text.unwrap_or_default()) };
        Some(Chosen { message, is_text, gap: None })
    }
}

/// The form that a request wants its reply in. Many clients ask for JSON by forcing a call of their only tool.
pub struct Form {
    pub schema: Option<Value>,
    pub tool: Option<String>,
}

impl Form {
    pub fn of(offer: &Offer) -> Self {
        let forced = match (&offer.choice, offer.listed()) {
            (ToolChoice::Named(name), tools) => tools.iter().find(|tool| tool.name == *name),
            (ToolChoice::Required, [only]) => Some(only),
            _ => None,
        };
        let format =
            offer.format.as_ref().map(|it| it.schema.clone().unwrap_or_else(|| serde_json::json!({"type": "object"})));
        let must_choose = (offer.choice == ToolChoice::Required && forced.is_none()).then(String::new);
        Self {
            schema: forced.map(|tool| tool.schema.clone()).or(format),
            tool: forced.map(|tool| tool.name.clone()).or(must_choose),
        }
    }

    fn check(&self, say: &str) -> Result<(), String> {
        let Some(schema) = &self.schema else { return self.tool.is_none().then_some(()).ok_or_else(String::new) };
        Schema::new(schema).check(&value::parse(say.as_bytes())?)
    }

    fn reply(&self, say: String) -> Chosen {
        let Some(name) = self.tool.clone() else { return Message::new(Role::Assistant, say).into() };
        let calls = vec![ToolCall { id: String::new(), name, args: value::parse(say.as_bytes()).unwrap_or_default() }];
        Message { calls, ..Message::new(Role::Assistant, String::new()) }.into()
    }
}

/// Whether the conversation has no call of the tool yet, or the user has spoken again since that was dealt with.
fn is_due(messages: &[Message], is_call: impl Fn(&Message) -> bool) -> bool {
    let Some(called) = messages.iter().rposition(is_call) else { return true };
    matches!(&messages[called + 1..], [.., closing, last] if closing.role == Role::Assistant && last.role == Role::User)
}

/// Words by which a question is known again: the beginning of what came since the model's last turn.
fn cue(conversation: &Conversation) -> Option<String> {
    let since = conversation.messages.iter().rev().take_while(|message| message.role != Role::Assistant);
    let line =
        since.filter_map(|message| message.text.lines().map(str::trim).find(|line| line.contains(' '))).last()?;
    opening(line)
}
