//! What the app's words for a job's state mean. A word counts as a claim if it says so in plain English, or if the
//! app has another one when things go otherwise. That an effect happened to come before it shows nothing.

use indexmap::IndexMap;

use super::replays::{Replay, Replays};
use super::request;
use super::sheet::Sheet;

/// Words for work in progress that a recording may be too short to show.
const UNDER_WAY: [&str; 6] = ["*ing", "queued", "started", "busy", "in_progress", "approved"];
/// Words that answer the reviewer, and claim nothing of the effect.
const NO_CLAIM: [&str; 5] = ["resumed", "replied", "true", "false", "idle"];
/// It says that something is over, which may be only the agent's turn.
const OVER: &str = "over";
/// The first that has one of a text's words counts.
const SENSES: [(&str, &str); 8] = [
    ("failed", "error errored failed failure exception crashed"),
    ("unknown", "unknown uncertain unconfirmed manual human"),
    ("partial", "partial partially"),
    ("declined", "declined rejected denied ignored cancelled canceled aborted discarded skipped"),
    ("blocked", "blocked refused"),
    ("ended", "not no nothing never"),
    ("completed", "sent paid delivered refunded published posted issued booked charged executed fulfilled"),
    (OVER, "done finished complete completed success succeeded successful successfully"),
];
const OUTCOMES: [&str; 8] = ["ended", "completed", "failed", "unknown", "blocked", "partial", "declined", "running"];

/// As the recording showed them.
#[derive(Default)]
pub struct Words {
    pub paused: Vec<String>,
    /// Each that followed the approval, with the tick at which the user had it.
    pub approved: Vec<(usize, String)>,
    /// The last of those, if it came after the effect.
    pub done: Option<String>,
    pub declined: Vec<String>,
    /// All that a polled job showed. Nothing for an app that is not polled.
    pub polled: Option<Vec<String>>,
}

pub fn sense(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    let has = |known: &str| word.split(|c: char| !c.is_alphabetic()).any(|part| known.split(' ').any(|it| it == part));
    SENSES.into_iter().find(|(_, known)| has(known)).map(|(sense, _)| sense)
}

fn is_under_way(word: &str) -> bool {
    word.ends_with("ing") && !word.contains(' ') || UNDER_WAY[..5].contains(&word)
}

impl Words {
    /// The word with which approved work ends.
    pub fn last<'a>(&'a self, replays: &'a Replays) -> Option<&'a String> {
        let replayed = replays.same.as_ref().filter(|replay| replay.made().next().is_some()).and_then(Replay::word);
        replayed.or(self.done.as_ref()).filter(|word| !is_under_way(word))
    }

    /// Whether the app had its last word before this tick of the recording.
    pub fn was_over_by(&self, tick: usize, replays: &Replays) -> bool {
        self.polled.is_some() && self.approved.iter().any(|(at, word)| *at < tick && Some(word) == self.last(replays))
    }

    /// `first_send` is the tick of the first effect.
    pub fn meanings(&self, first_send: usize, replays: &Replays, sheet: &mut Sheet) -> IndexMap<String, &'static str> {
        let mut meanings = IndexMap::from_iter(self.paused.iter().map(|word| (word.clone(), "paused")));
        let mut ask = |word: &str, when: &str, meaning: &'static str| {
            let choices = Vec::from_iter([meaning].into_iter().chain(OUTCOMES.into_iter().filter(|it| *it != meaning)));
            let means =
                if meaning == "ended" { "says nothing of the effect".into() } else { format!("means {meaning}") };
            sheet.ask(&format!("word.{word}"), &format!("`{word}`, which the app says {when}, {means}"), &choices)
        };
        let refusal = replays.refused.first().filter(|replay| replay.made().next().is_none());
        let (refused, lost) = (refusal.and_then(Replay::word), replays.lost.as_ref().and_then(Replay::word));
        if let Some(word) = self.last(replays).filter(|word| !self.paused.contains(word)) {
            let is_answer = request::meaning(&word.to_lowercase()).is_some() || NO_CLAIM.contains(&&**word);
            let is_only_here = refused.is_some_and(|other| other != word);
            let meaning = match sense(word) {
                Some("failed") => "failed",
                _ if is_answer || self.declined.contains(word) || self.was_over_by(first_send, replays) => "ended",
                Some("completed") => "completed",
                Some(OVER) if is_only_here || !self.declined.is_empty() => "completed",
                None if is_only_here => "completed",
                _ if refused == Some(word) => ask(word, "whether the vendor accepts or refuses", "ended"),
                _ => ask(word, "after an approval", "ended"),
            };
            meanings.insert(word.clone(), meaning);
        }
        for word in self.declined.iter().filter(|word| !is_under_way(word) && sense(word) != Some("failed")) {
            let is_no = sense(word) == Some("declined") || request::meaning(&word.to_lowercase()) == Some(false);
            // No one outcome is true of both a decline and a refusal. After a send, though, the word is plainly untrue.
            let is_shared = refused == Some(word) && lost != Some(word);
            meanings.entry(word.clone()).or_insert(if is_no && !is_shared { "declined" } else { "ended" });
        }
        for word in replays.faulty().filter_map(Replay::word) {
            if meanings.contains_key(word) || is_under_way(word) || self.polled.iter().flatten().any(|it| it == word) {
                continue;
            }
            let meaning = match (sense(word), refused == Some(word), lost == Some(word)) {
                (Some(sense @ ("failed" | "unknown" | "partial" | "blocked")), ..) => sense,
                (Some("declined"), true, _) => "failed",
                (_, true, false) => ask(word, "when the vendor refuses", "failed"),
                (_, false, true) => ask(word, "when the vendor's reply is lost", "unknown"),
                _ => ask(word, "when a send goes wrong", "ended"),
            };
            meanings.insert(word.clone(), meaning);
        }
        if let Some(polled) = &self.polled {
            let replayed = replays.same.iter().chain(replays.faulty()).flat_map(|replay| &replay.words);
            for word in polled.iter().chain(replayed).filter(|word| !word.ends_with("ing")) {
                let is_failure = sense(word) == Some("failed");
                meanings.entry(word.clone()).or_insert(if is_failure { "failed" } else { "running" });
            }
            UNDER_WAY.into_iter().for_each(|word| _ = meanings.entry(word.to_owned()).or_insert("running"));
        }
        meanings.insert("*".to_owned(), "ended");
        meanings
    }
}
