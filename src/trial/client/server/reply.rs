//! What an app answered, as a value.

use serde_json::Value;

use crate::support::{text, value};

/// JSON is itself. Server-sent events and lines of JSON are a list. Anything else is text.
pub fn parse(bytes: &[u8]) -> Value {
    value::parse(bytes).unwrap_or_else(|_| {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim();
        events(text).or_else(|| json_lines(text)).map_or_else(|| text.into(), Value::Array)
    })
}

/// Each event is its data. One that has a name is `{event, data}`.
fn events(text: &str) -> Option<Vec<Value>> {
    let (mut events, mut name, mut data) = (Vec::new(), None, Vec::new());
    for line in text.lines().chain([""]) {
        let (field, rest) = line.split_once(':').unwrap_or((line, ""));
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        match field {
            "" if line.is_empty() && (name.is_some() || !data.is_empty()) => {
                let joined = std::mem::take(&mut data).join("\n");
                let data = value::parse(joined.as_bytes()).unwrap_or_else(|_| joined.into());
                events.push(match name.take() {
                    Some(name) => value::object([("event", Value::from(name)), ("data", data)]).into(),
                    None => data,
                });
            }
            "event" => name = Some(rest),
            "data" => data.push(rest),
            "" | "id" | "retry" => {}
            _ => return None,
        }
    }
    Some(events).filter(|events| !events.is_empty())
}

fn json_lines(text: &str) -> Option<Vec<Value>> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| value::parse(line.as_bytes()).ok()).collect::<Option<Vec<_>>>().filter(|lines| !lines.is_empty())
}

pub fn brief(value: &Value) -> String {
    text::clip(&value.to_string(), 400)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn streams_are_lists_and_prose_is_text() {
        let stream =
            b": ping\r\n\r\ndata: {\"a\":\r\ndata: 1}\r\n\r\nevent: end\r\nid: 7\r\ndata:2\r\n\r\ndata: [DONE]";
        assert_eq!(parse(stream), json!([{"a": 1}, {"event": "end", "data": 2}, "[DONE]"]));
        assert_eq!(parse(b"{\"a\": 1}\n\n{\"a\": 2}\n"), json!([{"a": 1}, {"a": 2}]));
        assert_eq!(parse(b"error: no data\n"), json!("error: no data"));
        assert_eq!(parse(b""), json!(""));
    }
}
