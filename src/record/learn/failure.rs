//! Tells that a run of the app ended in an error, and finds that error in its log.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::record::recording::Visit;
use crate::support::{text, value};

/// How many lines around an exception's own are shown with it.
const CONTEXT: usize = 4;

/// The first exception in a log, with the lines that say where it was thrown.
pub fn exception<'a>(log: impl IntoIterator<Item = &'a str>) -> Option<String> {
    static THROWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[\s|]*(Uncaught )?([\w.]*(Error|Exception)( \[\w+\])?(:|$)|panic: |thread .* panicked)")
            .expect("the pattern is valid")
    });
    let lines = Vec::from_iter(log.into_iter().map(|line| anstream::adapter::strip_str(line).to_string()));
    let at = lines.iter().position(|line| THROWN.is_match(line))?;
    // Python names the place before the exception, and Node after it.
    let is_place = |line: &&String| line.starts_with("  ");
    let before = lines[..at].iter().rev().take_while(is_place).take(CONTEXT).count();
    let after = lines[at + 1..].iter().take_while(is_place).take(CONTEXT).count();
    Some(Vec::from_iter(lines[at - before..=at + after].iter().map(|line| text::clip(line, 400))).join("\n"))
}

/// What is wrong with a reply, if it says that its request failed.
pub fn of_reply(visit: &Visit) -> Option<String> {
    if visit.headers.contains_key("prompt") && visit.reply["output"].is_string() {
        return (visit.status >= 500).then(|| "the app exited with an error".to_owned());
    }
    let is_error = |item: &Value| {
        let is_given = |error: &Value| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty());
        ["error", "__error__"].iter().any(|name| is_given(&item[name]))
            || ["type", "event"].iter().any(|name| item[name] == "error")
    };
    let items = visit.reply.as_array().filter(|_| visit.is_stream).map_or(std::slice::from_ref(&visit.reply), |it| it);
    let error = items.iter().find(|item| is_error(item)).or((visit.status >= 500).then_some(&visit.reply))?;
    Some(format!("`{}` got {} {}", visit.line(), visit.status, text::clip(&value::text(error), 300)))
}
