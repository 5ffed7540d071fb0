//! Wording shared by messages, and making foreign text safe to print.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// Text with control and direction characters written as escapes, so it cannot steer a terminal.
pub fn line(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escaped = text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() });
    // GitHub's runner takes `##[` anywhere in a line as a command.
    escaped.collect::<String>().replace("##[", "##\\[")
}

/// Like [`line`], but line breaks stay. Later lines start with a bar, because a CI runner takes a
/// line that starts with `::` as a command, whatever its indent.
pub fn block(text: &str, indent: &str) -> String {
    text.lines().map(line).collect::<Vec<_>>().join(&format!("\n{indent}| "))
}

/// At most `limit` characters, with an ellipsis where some were cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `1 send`, `2 sends`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `once`, `twice`, `3 times`.
pub fn times(n: usize) -> String {
    match n {
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        n => format!("{n} times"),
    }
}

/// The name under which a plain enum value is stored.
pub fn name(value: impl Serialize) -> String {
    serde_json::to_value(value).map(|value| crate::support::value::text(&value)).unwrap_or_default()
}

/// The known name that `wrong` most likely misspells.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(wrong, name), name));
    scored.filter(|(score, _)| *score > 0.78).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Says that `wrong` is no known `what`, with the likely name or else all of them.
pub fn unknown(what: &str, wrong: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    match nearest(wrong, known.iter().map(String::as_str)) {
        Some(name) => format!("unknown {what} `{wrong}`: did you mean `{name}`?"),
        None if known.is_empty() => format!("unknown {what} `{wrong}`: there are none"),
        None => format!("unknown {what} `{wrong}`: expected one of {}", known.join(", ")),
    }
}

/// A short hash, for names and for noticing a change.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..8])
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_steer_a_terminal_or_a_runner() {
        assert_eq!(line("a\u{1b}[2J\r\u{202e}é"), "a\\u{1b}[2J\\r\\u{202e}é");
        assert_eq!(block("x\n::error::y", "  "), "x\n  | ::error::y");
    }
}
