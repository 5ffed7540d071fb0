//! Tells the requests on one route apart.

use serde_json::Value;

use super::tree;
use crate::support::value::{self, Object};

/// The fields that say what kind of message a request is, the best first. The first four say who gets it.
const ADDRESSING: [&str; 7] = ["to", "channel", "recipient", "email", "subject", "type", "text"];
/// A text is known by this many words.
const OPENING: usize = 6;

fn rank(place: &str) -> usize {
    ADDRESSING.iter().position(|name| *name == place.trim_end_matches(".0")).unwrap_or(ADDRESSING.len())
}

pub fn names_recipient(place: &str) -> bool {
    ADDRESSING[..4].contains(&&*tree::name(place))
}

pub fn recipients(payload: &Value) -> Vec<Value> {
    let leaves = tree::leaves(payload).into_iter().filter(|(place, _)| names_recipient(place));
    leaves.map(|(_, leaf)| value::unnamed(leaf)).collect()
}

/// A `when` that picks this payload and none of the others.
pub fn telling(payload: &Value, others: &[&Value]) -> Option<Object> {
    let mut leaves = tree::leaves(payload);
    leaves.sort_by_key(|(place, _)| rank(place));
    let whens = leaves.into_iter().flat_map(|(place, leaf)| {
        let (whole, pattern) = (place.trim_end_matches(".0").to_owned(), pattern(&place, leaf));
        [whole, place].map(|place| Object::from_iter([(place, pattern.clone().into())]))
    });
    let picks = |when: &Object| value::selects(when, payload) && !others.iter().any(|it| value::selects(when, it));
    whens.into_iter().find(picks)
}

/// The same, by a field that says what kind of message it is.
pub fn by_kind(payload: &Value, others: &[&Value]) -> Option<Object> {
    telling(payload, others).filter(|when| when.iter().all(|(place, it)| rank(place) < ADDRESSING.len() && it != "*"))
}

/// With `*` for what may vary.
fn pattern(place: &str, leaf: &Value) -> String {
    let text = value::text(&value::unnamed(leaf));
    if names_recipient(place) && !text.contains(' ') {
        return text;
    }
    let line = text.lines().next().unwrap_or_default();
    let words = line.split(' ').take(OPENING).map(|word| if tree::has_digit(word) { "*" } else { word });
    let mut words = Vec::from_iter(words);
    words.dedup_by(|one, other| *one == "*" && *other == "*");
    let opening = words.join(" ");
    if text.contains(char::is_whitespace) && !opening.ends_with('*') { opening + "*" } else { opening }
}
