//! Emails and multipart forms as payloads.

use mail_parser::{Address, HeaderName, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use serde_json::{Value, json};

use crate::support::value::{self, Object};

/// An email under the names that every mail provider's payload has. A field that it lacks is left out.
pub fn payload(bytes: &[u8]) -> Result<Object, String> {
    let message = parse(bytes)?;
    // Every header of the name counts: a second `To` is a second recipient.
    let addresses = |name: HeaderName<'_>| {
        let headers = message.headers().iter().filter(|header| header.name == name);
        let all = headers.filter_map(|header| header.value.as_address()).flat_map(Address::iter);
        Vec::from_iter(all.filter_map(|address| address.address().or(address.name())))
    };
    let body = |parts: &[u32], html: bool| {
        let texts = parts.iter().filter_map(|&part| match (&message.part(part)?.body, html) {
            (PartType::Text(text), false) | (PartType::Html(text), true) => Some(text.replace("\r\n", "\n")),
            _ => None,
        });
        // Mail libraries end the last line, whatever text they were given.
        String::from_iter(texts).trim_end_matches('\n').to_owned()
    };
    let mut fields = value::object([
        ("from", json!(addresses(HeaderName::From).first())),
        ("to", json!(addresses(HeaderName::To))),
        ("cc", json!(addresses(HeaderName::Cc))),
        ("bcc", json!(addresses(HeaderName::Bcc))),
        ("reply_to", json!(addresses(HeaderName::ReplyTo))),
        ("subject", json!(message.subject())),
        ("text", json!(body(&message.text_body, false))),
        ("html", json!(body(&message.html_body, true))),
        ("message_id", json!(message.message_id().map(|id| format!("<{id}>")))),
        ("attachments", message.attachments().map(file).collect()),
    ]);
    fields.retain(|_, field| !field.is_null() && field != "" && *field != json!([]));
    Ok(fields)
}

/// A `multipart/...` body: a form's fields in order, and the fields of any JSON or email among its parts.
pub fn multipart(content_type: &str, body: &[u8]) -> Result<Vec<(String, Value)>, String> {
    let whole = [b"Content-Type: ", content_type.as_bytes(), b"\r\n\r\n", body].concat();
    let message = parse(&whole)?;
    let PartType::Multipart(parts) = &message.root_part().body else {
        return Err("its multipart body has no parts".to_owned());
    };
    let mut fields = Vec::new();
    for part in parts.iter().filter_map(|&part| message.part(part)) {
        match part.content_disposition().and_then(|disposition| disposition.attribute("name")) {
            Some(name) if part.attachment_name().is_some() => fields.push((name.to_owned(), file(part))),
            Some(name) => fields.push((name.to_owned(), String::from_utf8_lossy(part.contents()).into())),
            None if part.is_content_type("application", "json") => {
                fields.extend(value::parse(part.contents())?.as_object().cloned().unwrap_or_default());
            }
            None => fields.extend(payload(part.contents())?),
        }
    }
    Ok(fields)
}

fn parse(bytes: &[u8]) -> Result<Message<'_>, String> {
    MessageParser::default().parse(bytes).ok_or_else(|| "it is not a MIME message".to_owned())
}

fn file(part: &MessagePart<'_>) -> Value {
    json!({"filename": part.attachment_name(), "size": part.len()})
}
