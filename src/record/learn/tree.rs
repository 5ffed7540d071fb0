//! Walking a JSON value, and telling what a name or a value in it looks like.

use serde_json::Value;

use crate::support::value;
use crate::trial::client::server;

/// Every part of a value with its dotted path, the value itself first.
pub fn nodes(whole: &Value) -> Vec<(String, &Value)> {
    let (mut found, mut open) = (Vec::new(), vec![(String::new(), whole)]);
    while let Some((path, node)) = open.pop() {
        let items = node.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        let members = node.as_object().into_iter().flatten().map(|(name, member)| (name.clone(), member));
        let children = Vec::from_iter(items.chain(members).map(|(name, child)| (join(&path, &name), child)));
        open.extend(children.into_iter().rev());
        found.push((path, node));
    }
    found
}

/// The texts, numbers and booleans.
pub fn leaves(whole: &Value) -> Vec<(String, &Value)> {
    let is_leaf = |node: &Value| node.is_string() || node.is_number() || node.is_boolean();
    nodes(whole).into_iter().filter(|(_, node)| is_leaf(node)).collect()
}

pub fn join(path: &str, name: &str) -> String {
    if path.is_empty() || name.is_empty() { format!("{path}{name}") } else { format!("{path}.{name}") }
}

/// The path without its positions in lists, and with `*` for a key that is an id: both differ from run to run.
pub fn general(path: &str) -> String {
    let names = path.split('.').filter(|name| !is_index(name));
    Vec::from_iter(names.map(|name| if is_id(name) && name.len() > 15 { "*" } else { name })).join(".")
}

/// A path for a placeholder, by which the driver finds this leaf again.
pub fn way_to(whole: &Value, path: &str, leaf: &Value) -> Option<String> {
    let leads_there = |way: &String| {
        let is_placeholder = way.is_empty() || value::placeholders(&format!("{{{way}}}")).next().is_some();
        is_placeholder && server::path::last(whole, way) == Some(leaf)
    };
    [general(path), path.to_owned()].into_iter().find(leads_there)
}

/// The last name of a path, in lower case.
pub fn name(path: &str) -> String {
    path.rsplit('.').find(|name| !is_index(name)).unwrap_or_default().to_lowercase()
}

fn is_index(name: &str) -> bool {
    name.parse::<usize>().is_ok()
}

/// Whether a text is too unusual to be in two places by chance.
pub fn is_id(text: &str) -> bool {
    !text.contains(char::is_whitespace) && (text.len() >= 6 && has_digit(text) || text.len() >= 20)
}

pub fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

pub fn names_id(path: &str) -> bool {
    ["id", "token", "csrf", "nonce", "key", "ref", "number", "session"].iter().any(|end| name(path).ends_with(end))
}

/// A reply in plain text is a state too.
pub fn names_state(path: &str) -> bool {
    path.is_empty() || ["status", "state", "phase", "stage", "outcome"].iter().any(|end| name(path).ends_with(end))
}

/// Whether a name is that of a review, as against that of a log of what the model did.
pub fn names_review(name: &str) -> bool {
    let name = name.to_lowercase();
    ["approv", "review", "pending", "interrupt", "confirm", "escalat", "paus"].iter().any(|word| name.contains(word))
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
