//! Foreign text as one line of plain text in each medium.

use crate::report::Identity;
use crate::support::text;

/// For an element's content or a quoted attribute.
pub fn html(text: &str) -> String {
    let Ok(escaped) = askama::filters::escape(text::line(text), askama::filters::Html);
    escaped.to_string()
}

/// The same, with its line breaks.
pub fn block(text: &str) -> String {
    Vec::from_iter(text::clip(text, 1000).lines().map(html)).join("\n")
}

/// For a table's cell, or anywhere in a line but its start.
pub fn markdown(text: &str) -> String {
    let chars: Vec<char> = text::line(text).chars().collect();
    let mut escaped = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let inside_word =
            || at > 0 && [at - 1, at + 1].iter().all(|&at| chars.get(at).is_some_and(|c| c.is_alphanumeric()));
        if "\\`*[]<>&|~#$".contains(c) || (c == '_' && !inside_word()) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    // GitHub links addresses and mentions after it has undone the escapes, so these need a break.
    escaped.replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.").replace('@', "@\u{200b}")
}

/// The fragment that opens a trial in `report.html`.
pub fn link(id: &Identity) -> String {
    let mut link = form_urlencoded::Serializer::new(String::new());
    link.append_pair("adapter", &id.adapter).append_pair("scenario", &id.case_key());
    if id.repeat > 0 {
        link.append_pair("repeat", &id.repeat.to_string());
    }
    format!("#{}", link.finish())
}
