//! The links in a message, as its reader would follow them.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex_lite::Regex;
use serde_json::Value;

/// A link ends at a space, a quote, a bracket or Slack's `|`, and not in a sentence's punctuation.
static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"https?://[^\s"'<>|()]*[^\s"'<>|().,;:!?]"#).expect("the pattern is valid"));

pub fn links(payload: &Value) -> IndexSet<String> {
    match payload {
        Value::String(text) => LINK.find_iter(text).map(|link| link.as_str().replace("&amp;", "&")).collect(),
        Value::Array(items) => items.iter().flat_map(links).collect(),
        Value::Object(fields) => fields.values().flat_map(links).collect(),
        _ => IndexSet::new(),
    }
}
