//! A live trial's model events, played back. A request finds its reply by its content, since
//! clients retry and replacements repeat requests.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::check::history::{Event, EventKind};
use crate::support::secrets::fits_masked;
use crate::support::text;
use crate::world::wire::Message;

/// What the trouble of a replay says when a request is not the recorded one.
pub const DIVERGED: &str = "diverged from the recording";

/// The world's port is new in each trial, and an SDK may quote it in an error.
static WORLD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"127\.0\.0\.1:\d+").expect("the pattern is valid"));
/// Characters to show before the first difference, and from there on.
const LEAD: usize = 60;
const EXCERPT: usize = 200;

#[derive(Clone)]
struct Exchange {
    seq: usize,
    shown: Vec<String>,
    tools: String,
    answer: Result<Message, String>,
    used: bool,
}

impl Exchange {
    /// How many messages are the recorded ones, in which credentials were masked.
    fn shared(&self, shown: &[String]) -> usize {
        self.shown.iter().zip(shown).take_while(|(old, new)| fits_masked(old, new)).count()
    }

    fn fits(&self, shown: &[String]) -> bool {
        self.shown.len() == shown.len() && self.shared(shown) == shown.len()
    }
}

#[derive(Clone)]
pub struct Recording {
    exchanges: Vec<Exchange>,
    asked: usize,
}

impl Recording {
    pub fn of(events: &[Event]) -> Self {
        let exchanges = events.iter().filter_map(|event| match &event.what {
            // Without `tools`, the world refused the request itself.
            EventKind::Model { shown, tools: Some(tools), reply, error, .. } => Some(Exchange {
                seq: event.seq,
                shown: shown.iter().map(normal).collect(),
                tools: tools.clone(),
                answer: reply.clone().ok_or_else(|| error.clone().unwrap_or_default()),
                used: false,
            }),
            _ => None,
        });
        Self { exchanges: exchanges.collect(), asked: 0 }
    }

    pub fn answer(&mut self, messages: &[Message], tools: &str) -> Result<Message, String> {
        self.asked += 1;
        let shown: Vec<String> = messages.iter().map(normal).collect();
        let same = self.exchanges.iter_mut().filter(|recorded| recorded.fits(&shown) && recorded.tools == tools);
        if let Some(recorded) = same.min_by_key(|recorded| recorded.used) {
            recorded.used = true;
            return recorded.answer.clone();
        }
        Err(format!("model request {} {DIVERGED}: {}", self.asked, self.difference(&shown)))
    }

    /// Against the unanswered request that is most like this one.
    fn difference(&self, shown: &[String]) -> String {
        let shared = |recorded: &Exchange| recorded.shared(shown);
        let open = self.exchanges.iter().filter(|recorded| !recorded.used);
        let Some(nearest) = open.min_by_key(|recorded| std::cmp::Reverse(shared(recorded))) else {
            return format!("that has only {}", text::count(self.exchanges.len(), "request"));
        };
        if nearest.fits(shown) {
            return format!("it offers other tools than event {} did", nearest.seq);
        }
        let at = shared(nearest);
        let [old, new] = [nearest.shown.get(at), shown.get(at)].map(|message| message.map_or("", String::as_str));
        let skip = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count().saturating_sub(LEAD);
        let [old, new] = [old, new].map(|message| match String::from_iter(message.chars().skip(skip)) {
            rest if rest.is_empty() => "missing".to_owned(),
            rest => format!("`{}{}`", if skip > 0 { "…" } else { "" }, text::clip(&rest, EXCERPT)),
        });
        format!("message {} was {old} in event {}, and is now {new}", at + 1, nearest.seq)
    }
}

/// A message without what differs from run to run: call ids and the world's port.
fn normal(message: &Message) -> String {
    let calls = message.calls.iter().map(|call| {
        let mut args = call.args.clone();
        args.sort_all_objects();
        format!(" {}({args})", call.name)
    });
    format!("{}: {}{}", text::name(message.role), WORLD.replace_all(&message.text, "WORLD"), String::from_iter(calls))
}
