//! An email as its provider gives it back.

use mail_parser::MessageParser;
use serde_json::{Value, json};

use crate::support::value::{self, Object};

/// The whole message and its headers. `source` is what the app sent, which a record lacks. The provider adds the
/// headers that are missing, and puts its `given_id` in place of the app's Message-ID.
pub fn as_kept(source: Option<&[u8]>, payload: &Object, date: &str) -> (Vec<u8>, Value) {
    let field = |name: &str| match payload.get(name) {
        Some(Value::Array(all)) => Vec::from_iter(all.iter().map(value::text)).join(", "),
        other => other.map(value::text).unwrap_or_default(),
    };
    let (mut headers, mut body) = (Vec::new(), field("text").into_bytes());
    if let Some((source, message)) = source.and_then(|it| Some((it, MessageParser::default().parse_headers(it)?))) {
        let unfolded = |(name, text): (&str, &str)| (name.to_owned(), text.trim().replace(['\r', '\n'], ""));
        headers.extend(message.headers_raw().map(unfolded));
        let end = message.headers().last().map_or(0, |header| header.offset_end as usize);
        let rest = source.get(end..).unwrap_or_default();
        body = rest.strip_prefix(b"\r\n").or(rest.strip_prefix(b"\n")).unwrap_or(rest).to_vec();
    }
    headers.retain(|(name, _)| !(name.eq_ignore_ascii_case("Message-ID") && payload.contains_key("given_id")));
    let usual = [("From", "from"), ("To", "to"), ("Cc", "cc"), ("Subject", "subject"), ("Message-ID", "given_id")];
    for (name, text) in usual.map(|(name, key)| (name, field(key))).into_iter().chain([("Date", date.to_owned())]) {
        if (name == "Subject" || !text.is_empty()) && !headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)) {
            headers.push((name.to_owned(), text));
        }
    }
    let head = String::from_iter(headers.iter().map(|(name, text)| format!("{name}: {text}\r\n")));
    // The subject is shown decoded.
    let shown = |(name, text): (String, String)| json!({"value": if name.eq_ignore_ascii_case("Subject") { field("subject") } else { text }, "name": name});
    ([head.as_bytes(), b"\r\n", &body].concat(), headers.into_iter().map(shown).collect())
}
