//! Small pieces of reading and writing that the APIs share.

use std::collections::HashSet;

use serde_json::Value;

pub enum Rendered {
    Json(Value),
    /// Server-sent events.
    Stream(String),
    /// One JSON value on each line.
    Lines(String),
    /// An AWS event stream.
    Frames(Vec<u8>),
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a string, or parts of which some have text.
pub fn text_of(content: &Value) -> String {
    content.as_str().map_or_else(|| items(content).filter_map(|part| part["text"].as_str()).collect(), str::to_owned)
}

/// Text in two deltas, so that a client has to join them as it would on a real stream.
pub fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// A stream whose events are named by their `type`.
pub fn typed_stream(events: impl IntoIterator<Item = Value>) -> Rendered {
    Rendered::Stream(
        events.into_iter().map(|event| format!("event: {}\ndata: {event}\n\n", string(&event["type"]))).collect(),
    )
}

pub fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

pub fn first_repeated<'a>(ids: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    ids.into_iter().find(|id| !seen.insert(*id))
}
