//! The model that workers ask: a script, unless the run is live. A script chooses its reply from the
//! conversation it is sent, never from a count of requests, since clients retry and replacements repeat them.

use serde_json::Value;

use super::Reply;
use crate::history::What;
use crate::live::{self, Source};
use crate::scenario::Rule;
use crate::wire::{Api, Conversation, Message, Rendered, Role, Stored, ToolCall};

/// What the model says when no rule fits.
const LAST_WORD: &str = "There is nothing more to do.";

pub struct Model<'a> {
    script: &'a [Rule],
    live: Option<Source>,
    stored: Stored,
    replies: usize,
}

impl<'a> Model<'a> {
    /// The name that workers are told to ask for. A live model's is put in on the way, so that an SDK
    /// takes the same path whichever model answers.
    pub const NAME: &'static str = "scripted";

    pub fn new(script: &'a [Rule], live: Option<Source>) -> Self {
        Self { script, live, stored: Stored::default(), replies: 0 }
    }

    /// In place of a reply there may be the reason why a live model gave none.
    pub async fn answer(&mut self, api: Api, body: &Value) -> (Result<Reply, String>, What) {
        let refuse = |shown, error: String| {
            let reply = Reply::json(400, &api.error(&error));
            (Ok(reply), What::Model { api, shown, tools: None, reply: None, error: Some(error) })
        };
        let conversation = match api.read(body, &self.stored) {
            Ok(conversation) => conversation,
            Err(error) => return refuse(Vec::new(), error),
        };
        if let Err(error) = conversation.validate() {
            return refuse(conversation.messages, error);
        }
        let (answer, tools) = match &mut self.live {
            Some(source) => (source.answer(api, body, &conversation).await, Some(live::tools_digest(body))),
            None => (Ok(choose(self.script, &conversation)), None),
        };
        self.replies += 1;
        let reply =
            answer.clone().map(|message| match api.write(&conversation, &message, self.replies, &mut self.stored) {
                Rendered::Json(body) => Reply::json(200, &body),
                Rendered::Stream(events) => Reply::new(200, "text/event-stream", events),
            });
        let error = answer.as_ref().err().cloned();
        (reply, What::Model { api, shown: conversation.messages, tools, reply: answer.ok(), error })
    }
}

fn choose(script: &[Rule], conversation: &Conversation) -> Message {
    let messages = &conversation.messages;
    let is_turn = |message: &Message| message.role == Role::Assistant;
    let turn = 1 + messages.iter().filter(|message| is_turn(message)).count();
    let last = messages.iter().rposition(is_turn);
    let called = last.map_or(&[][..], |last| &messages[last].calls);
    let since = &messages[last.map_or(0, |last| last + 1)..];
    let fits = |rule: &Rule| {
        rule.turn.is_none_or(|wanted| wanted == turn)
            && rule.offered.as_ref().is_none_or(|tool| conversation.tools.contains(tool))
            && rule.after.as_ref().is_none_or(|tool| called.iter().any(|call| call.name == *tool))
            && rule.saw.as_ref().is_none_or(|text| since.iter().any(|message| message.text.contains(text)))
    };
    let Some((number, rule)) = script.iter().enumerate().find(|(_, rule)| fits(rule)) else {
        return Message::new(Role::Assistant, LAST_WORD.to_owned());
    };
    // Ids must not repeat in a job, a sub-agent's included, and must be the same for a repeated request.
    let calls = rule.calls.iter().enumerate().map(|(index, call)| ToolCall {
        id: format!("call_{turn}_{number}_{index}"),
        name: call.tool.clone(),
        args: call.args.clone().into(),
    });
    Message { calls: calls.collect(), ..Message::new(Role::Assistant, rule.say.clone().unwrap_or_default()) }
}
