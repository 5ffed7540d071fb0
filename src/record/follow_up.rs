//! An app that reads its calls from text often pastes the past into a new conversation. Each of its questions is
//! then a first turn, so the one that tells the model of its call's result must be known by its words.

use super::learn::words_heard;
use super::recording::Visit;
use crate::support::value::{self, Object};
use crate::world::wire::{Conversation, Role};

/// A call that the model has made in text.
pub struct Called {
    pub at: usize,
    pub args: Object,
    /// All that the model had been told.
    pub asked: String,
}

pub fn whole_text(conversation: &Conversation) -> String {
    Vec::from_iter(conversation.messages.iter().map(|message| &*message.text)).join("\n")
}

/// The beginning of a line, by which a question is known again.
pub fn opening(line: &str) -> Option<String> {
    Some(String::from_iter(line.chars().take_while(|sign| !sign.is_ascii_digit()).take(60))).filter(|it| it.len() > 3)
}

impl Called {
    /// The words that mark a question about this call: one that quotes it, after the user has decided and before they
    /// have asked for anything else.
    pub fn cue_in(&self, conversation: &Conversation, visits: &[Visit]) -> Option<String> {
        let (text, since) = (whole_text(conversation), Vec::from_iter(visits.iter().filter(|it| it.began > self.at)));
        let mut values =
            Vec::from_iter(self.args.values().filter(|arg| !arg.is_array() && !arg.is_object()).map(value::text));
        values.retain(|arg| arg.len() > 2);
        let quotes = values.iter().any(|arg| text.matches(arg).count() > self.asked.matches(arg).count());
        let is_first_turn = conversation.messages.iter().all(|message| message.role != Role::Assistant);
        let has_decided = since.iter().any(|visit| visit.writes());
        if !quotes || !is_first_turn || !has_decided || since.iter().any(|visit| words_heard(visit, &text).is_some()) {
            return None;
        }
        // Another trial has other arguments and another result.
        let constant = |line: &str| {
            let end = values.iter().filter_map(|arg| line.find(arg)).chain(line.find('{')).min();
            opening(line[..end.unwrap_or(line.len())].trim()).filter(|cue| !self.asked.contains(cue))
        };
        conversation.messages.iter().rev().flat_map(|message| message.text.lines()).find_map(constant)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::world::wire::{Message, Offer};

    fn cue(said: &str, bodies: &[&str]) -> Option<String> {
        let args = value::object([("trip", json!("To Oslo"))]);
        let called = Called { at: 1, args, asked: "You are a travel agent.\nBill my trip.".to_owned() };
        let messages = vec![Message::new(Role::User, format!("You are a travel agent.\n{said}"))];
        let conversation = Conversation { model: String::new(), messages, offer: Offer::default(), stream: false };
        let visit = |body: &&str| Visit { began: 2, method: "POST".into(), body: (*body).into(), ..Visit::default() };
        called.cue_in(&conversation, &Vec::from_iter(bodies.iter().map(visit)))
    }

    #[test]
    fn only_a_question_about_the_decided_call_has_a_cue() {
        let result = "The tool gave {\"billed\": \"To Oslo\"}";
        assert_eq!(cue(result, &["{}"]).as_deref(), Some("The tool gave"));
        assert_eq!(cue(result, &[]), None, "nothing was decided, so this may be a rewrite of the draft");
        assert_eq!(cue("Bill ticket two.", &["{}"]), None, "a job that begins with no words does not quote the call");
        assert_eq!(cue(&format!("{result}\nBill another."), &["{}", r#"{"text": "Bill another."}"#]), None);
    }
}
