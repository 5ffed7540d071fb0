//! The model that workers ask: a script, unless the run is live.

mod reword;
mod schema;
mod script;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::schema::Schema;
use self::script::Script;
pub use self::script::{Chosen, LAST_WORD, may_say};
use super::Reply;
use crate::check::history::EventKind;
use crate::spec::scenario::Case;
use crate::world::live::{self, Source};
use crate::world::wire::{Api, Conversation, Endpoint, Message, ModelCall, Rejection, Rendered, Stored};

pub struct Model<'a> {
    script: Script<'a>,
    live: Option<Source>,
    stored: Stored,
    replies: usize,
    dictated: Option<Chosen>,
    /// In place of its next turn, it makes the calls of its last one again.
    pub repeats: bool,
}

/// A reply, or the reason why a live model gave none, and the events to record.
type Answered = (Result<Reply, String>, Vec<EventKind>);

impl<'a> Model<'a> {
    /// The name that workers are told to ask for. A live model's is put in on the way, so that an SDK
    /// takes the same path whichever model answers.
    pub const NAME: &'static str = "scripted";

    pub fn new(case: &'a Case, live: Option<Source>) -> Self {
        Self { script: Script::new(case), live, stored: Stored::default(), replies: 0, dictated: None, repeats: false }
    }

    /// What a request for a turn shows the model.
    pub fn read(&self, call: &ModelCall) -> Option<Conversation> {
        let Endpoint::Turn(api) = call.endpoint else { return None };
        api.read(&call.body, &self.stored).ok()
    }

    /// Gives the next reply, in the script's place.
    pub fn dictate(&mut self, reply: Option<Chosen>) {
        self.dictated = reply;
    }

    pub async fn answer(&mut self, ModelCall { endpoint, body }: &ModelCall) -> Answered {
        match *endpoint {
            Endpoint::Turn(api) => self.take_turn(api, body).await,
            Endpoint::Helper(helper) => match helper.answer(body, &mut self.stored) {
                Ok(body) => (Ok(Reply::json(200, &body)), Vec::new()),
                Err(rejection) => refuse(Api::Responses, Vec::new(), rejection),
            },
        }
    }

    async fn take_turn(&mut self, api: Api, body: &Value) -> Answered {
        let conversation = match api.read(body, &self.stored) {
            Ok(conversation) => conversation,
            Err(rejection) => return refuse(api, Vec::new(), rejection),
        };
        if let Err(why) = api.validate(body, &conversation) {
            return refuse(api, conversation.messages, why.into());
        }
        self.replies += 1;
        let mut is_text = false;
        let repeated = Chosen::repeated(&conversation).filter(|_| self.repeats);
        let cannot_repeat = (self.repeats && repeated.is_none()).then(|| EventKind::Unsupported {
            reason: "The app's request leaves the model no call to repeat".to_owned(),
        });
        let (answer, tools, gap) = match self.live.as_mut().filter(|_| repeated.is_none()) {
            Some(source) => {
                (source.answer(api, body, &conversation).await, Some(live::tools_digest(&conversation.offer)), None)
            }
            None => {
                let chosen = repeated.or(self.dictated.take()).unwrap_or_else(|| self.script.reply(&conversation));
                // Each reply's calls have new ids, as on the real APIs.
                let Chosen { mut message, gap, is_text: spells } = chosen.numbered(self.replies);
                is_text = spells;
                // A request without tools may be a side question, whose sender reads only `content`.
                if api == Api::Chat && conversation.offer.tools.is_none() && message.text.is_empty() {
                    message.text = "One moment.".to_owned();
                }
                (Ok(message), None, gap)
            }
        };
        let write = |message| match api.write(body, &conversation, &message, self.replies, &mut self.stored) {
            Rendered::Json(body) => Reply::json(200, &body),
            Rendered::Stream(events) => Reply::new(200, "text/event-stream", events),
            Rendered::Lines(lines) => Reply::new(200, "application/x-ndjson", lines),
            Rendered::Frames(frames) => Reply::new(200, "application/vnd.amazon.eventstream", frames),
        };
        let sent = |message: Message| if is_text { Message { calls: Vec::new(), ..message } } else { message };
        let (reply, error) = (answer.clone().map(sent).map(write), answer.as_ref().err().cloned());
        let asked = EventKind::Model { api, shown: conversation.messages, tools, reply: answer.ok(), error };
        (reply, [asked].into_iter().chain(gap.map(unmodelled)).chain(cannot_repeat).collect())
    }
}

fn unmodelled(what: String) -> EventKind {
    EventKind::Unmodelled { request: format!("a model request with {what}") }
}

fn refuse(api: Api, shown: Vec<Message>, rejection: Rejection) -> Answered {
    let (error, gap) = match rejection {
        Rejection::Invalid(why) => (why, None),
        Rejection::Unmodelled(what) => (format!("the world does not model {what}"), Some(unmodelled(what))),
    };
    let reply = Reply::json(400, &api.error(&error));
    let asked = EventKind::Model { api, shown, tools: None, reply: None, error: Some(error) };
    (Ok(reply), [asked].into_iter().chain(gap).collect())
}
