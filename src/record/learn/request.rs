//! A user's request taken apart, so that its values can be compared and replaced.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::tree;
use crate::record::recording::Visit;
use crate::support::value::{self, Object};

/// The beginnings of the headers that any client sends, or that the driver makes itself.
const ORDINARY: [&str; 19] = [
    "host",
    "user-agent",
    "accept",
    "content-",
    "cookie",
    "referer",
    "sec-",
    "connection",
    "cache-control",
    "pragma",
    "priority",
    "dnt",
    "upgrade",
    "trace",
    "baggage",
    "sentry-",
    "expect",
    "transfer-",
    "keep-alive",
];
const YES: [&str; 11] =
    ["approve", "approved", "accept", "accepted", "confirm", "confirmed", "allow", "allowed", "yes", "y", "ok"];
const NO: [&str; 13] = [
    "decline",
    "declined",
    "reject",
    "rejected",
    "deny",
    "denied",
    "refuse",
    "ignore",
    "cancel",
    "cancelled",
    "abort",
    "no",
    "n",
];

/// `path` as a list of segments, `query`, `headers`, and `body` or `form` if it has one that can be read.
pub fn parts(visit: &Visit) -> Value {
    let pairs = |bytes: &[u8]| -> Object {
        form_urlencoded::parse(bytes).map(|(name, value)| (name.into_owned(), value.into())).collect()
    };
    let path = Vec::from_iter(visit.path().split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy()));
    let query = pairs(visit.target.split_once('?').unwrap_or_default().1.as_bytes());
    let matters = |(name, value): &(&String, &String)| {
        *name == "accept" && *value == "text/event-stream" || !ORDINARY.iter().any(|usual| name.starts_with(usual))
    };
    let headers: Object =
        visit.headers.iter().filter(matters).map(|(name, value)| (name.clone(), json!(value))).collect();
    let mut parts = json!({"path": path, "query": query, "headers": headers});
    let is_form = visit.headers.get("content-type").is_some_and(|kind| kind.contains("x-www-form-urlencoded"));
    match value::parse(&visit.body) {
        Ok(body) => parts["body"] = body,
        Err(_) if is_form && !visit.body.is_empty() => parts["form"] = pairs(&visit.body).into(),
        Err(_) => {}
    }
    parts
}

/// The values that the user or the page chose, without the headers.
pub fn contents(parts: &Value) -> impl Iterator<Item = (String, &Value)> {
    tree::leaves(parts).into_iter().filter(|(path, _)| !path.starts_with("headers."))
}

/// Whether the request reads as an approval or as a decline. Its last such word counts, since it may hold a history.
pub fn leaning(visit: &Visit) -> Option<bool> {
    let said = |(path, leaf): (String, &Value)| {
        let text = value::text(leaf).to_lowercase();
        match text.parse::<bool>() {
            Ok(flag) => asks(&tree::name(&path)).map(|yes| yes == flag),
            Err(_) => meaning(&text),
        }
    };
    contents(&parts(visit)).filter_map(said).last()
}

/// Whether it is a line typed at a prompt, and the first of the choices there, as `a` is at `(a/r)` or `(a)pprove`.
pub fn takes_first_choice(visit: &Visit) -> bool {
    let choices = visit.headers.get("prompt").and_then(|prompt| prompt.split(['(', '[']).nth(1));
    let first = choices.and_then(|choices| choices.split(['/', '|', ',', ')', ']']).next());
    first.zip(parts(visit)["body"]["line"].as_str()).is_some_and(|(first, line)| first.eq_ignore_ascii_case(line))
}

/// What `true` means in a field of this name.
fn asks(name: &str) -> Option<bool> {
    let has = |words: &[&str]| words.iter().any(|word| name == *word || word.len() > 5 && name.ends_with(word));
    // Other such words begin the names of mere options, as in `ignore_errors`.
    if has(&NO) || name.starts_with("reject") || name.starts_with("decline") {
        Some(false)
    } else {
        (has(&YES) || name.starts_with("approve") || has(&["decision", "approval", "resume", "answer"])).then_some(true)
    }
}

pub fn meaning(word: &str) -> Option<bool> {
    YES.contains(&word).then_some(true).or(NO.contains(&word).then_some(false))
}

/// How much of their form two requests share.
pub fn likeness(one: &Visit, other: &Visit) -> usize {
    let (own, others) = (parts(one), parts(other));
    let shared = |(path, leaf): (String, &Value)| match value::at(&others, &path) {
        Some(found) if found == leaf => 2,
        found => usize::from(found.is_some()),
    };
    usize::from(one.method == other.method) + contents(&own).map(shared).sum::<usize>()
}

/// Whether a value of a request is likely to have been taken from this leaf of a reply.
pub fn flows(from: &str, leaf: &Value, to: &str, sent: &str) -> bool {
    let text = value::text(leaf);
    let expects_id = tree::names_id(to) || to.starts_with("path.") || to.starts_with("headers.");
    let is_whole = text == sent || to.starts_with("headers.") && sent.split_once(' ').is_some_and(|it| it.1 == text);
    let is_unusual = tree::is_id(&text) && (is_whole || text.len() >= 8 && sent.contains(&text));
    !leaf.is_boolean() && !text.is_empty() && (is_unusual || is_whole && expects_id && tree::names_id(from))
}

/// Whether `later` uses an id that this request or its reply has.
pub fn names_something(visit: &Visit, later: &Visit) -> bool {
    let (own, theirs) = (parts(visit), parts(later));
    let chosen = contents(&own).filter(|(_, leaf)| leaf.as_str().is_some_and(tree::is_id));
    let given = Vec::from_iter(tree::leaves(&visit.reply).into_iter().chain(chosen));
    contents(&theirs).any(|(to, sent)| given.iter().any(|(from, leaf)| flows(from, leaf, &to, &value::text(sent))))
}
