//! As much of BSON and of MongoDB's messages as it takes to give a command and to read an answer.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::support::{text, value};

const MESSAGE: i32 = 2013;
/// A message's length, its id, the id that it answers, its kind, and its flags.
const HEAD: usize = 20;

/// A value, with the number of its type. Whatever is malformed has no fields.
#[derive(Clone, Copy)]
pub struct Bson<'a>(u8, pub &'a [u8]);

pub fn integer(bytes: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl<'a> Bson<'a> {
    /// The command or the answer in a whole message.
    pub fn body(message: &'a [u8]) -> Option<Self> {
        let mut sections = message.get(HEAD..).filter(|_| integer(message, 12) == Some(MESSAGE))?;
        loop {
            let (kind, rest) = sections.split_first()?;
            let (section, rest) = rest.split_at_checked(integer(rest, 0)?.try_into().ok()?)?;
            if *kind == 0 {
                return Some(Self(3, section));
            }
            sections = rest;
        }
    }

    /// Of a document or an array.
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut rest = self.1.get(4..).filter(|_| matches!(self.0, 3 | 4)).unwrap_or_default();
        std::iter::from_fn(move || {
            let kind = *rest.split_off_first()?;
            let name = rest.split_off(..=memchr::memchr(0, rest)?)?;
            let stated = || usize::try_from(integer(rest, 0)?).ok();
            let size = match kind {
                6 | 10 | 127 | 255 => 0,
                8 => 1,
                16 => 4,
                1 | 9 | 17 | 18 => 8,
                7 => 12,
                19 => 16,
                2 | 13 | 14 => 4 + stated()?,
                3 | 4 | 15 => stated()?,
                5 => 5 + stated()?,
                11 => memchr::memchr_iter(0, rest).nth(1)? + 1,
                _ => return None,
            };
            Some((&name[..name.len() - 1], Self(kind, rest.split_off(..size)?)))
        })
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.fields().find(|(own, _)| *own == name.as_bytes()).map(|(_, value)| value)
    }

    /// Whether a field is there, and is neither zero nor false.
    pub fn has(self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.1.iter().any(|byte| *byte != 0))
    }

    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.1.get(4..self.1.len().checked_sub(1)?).filter(|_| self.0 == 2)?).ok()
    }

    /// An ObjectId is its text, a date its milliseconds, and any other type that JSON lacks is null.
    fn json(self) -> Value {
        let eight = self.1.try_into().unwrap_or_default();
        match self.0 {
            1 => f64::from_le_bytes(eight).into(),
            2 => self.text().into(),
            3 => self.fields().map(|(name, inner)| (String::from_utf8_lossy(name), inner.json())).collect(),
            4 => self.fields().map(|(_, item)| item.json()).collect(),
            7 => text::hex(self.1).into(),
            8 => (self.1 != [0]).into(),
            9 | 18 => i64::from_le_bytes(eight).into(),
            16 => integer(self.1, 0).into(),
            _ => Value::Null,
        }
    }
}

pub async fn ask(link: &mut (impl AsyncRead + AsyncWrite + Unpin), command: &Value) -> Result<Value> {
    link.write_all(&message(command)).await?;
    let mut reply = vec![0; link.read_u32_le().await?.max(4) as usize];
    link.read_exact(&mut reply[4..]).await?;
    let answer = Bson::body(&reply).map(Bson::json).unwrap_or_default();
    ensure!(answer["ok"].as_f64() == Some(1.0), "it refused {command}: {}", answer["errmsg"]);
    Ok(answer)
}

/// But for the server's own.
pub async fn databases(link: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> Result<Vec<String>> {
    let listed = ask(link, &json!({"listDatabases": 1, "nameOnly": 1, "$db": "admin"})).await?;
    let names = listed["databases"].as_array().into_iter().flatten().map(|database| value::text(&database["name"]));
    Ok(names.filter(|name| !["admin", "config", "local"].contains(&&**name)).collect())
}

pub fn message(command: &Value) -> Vec<u8> {
    let body = encode(command).1;
    let head = [(HEAD + 1 + body.len()) as i32, 1, 0, MESSAGE, 0].map(i32::to_le_bytes);
    [head.as_flattened(), &[0], &body].concat()
}

fn encode(value: &Value) -> (u8, Vec<u8>) {
    let sized = |extra: usize, bytes: &[u8]| [&((bytes.len() + extra) as i32).to_le_bytes(), bytes, &[0]].concat();
    let field = |name: &str, value| {
        let (kind, bytes) = encode(value);
        [&[kind], name.as_bytes(), &[0], &bytes].concat()
    };
    match value {
        Value::String(text) => (2, sized(1, text.as_bytes())),
        Value::Object(all) => (3, sized(5, &Vec::from_iter(all.iter().flat_map(|(name, it)| field(name, it))))),
        Value::Array(all) => {
            (4, sized(5, &Vec::from_iter(all.iter().zip(0..).flat_map(|(it, at)| field(&format!("{at}"), it)))))
        }
        Value::Bool(flag) => (8, vec![u8::from(*flag)]),
        Value::Null => (10, Vec::new()),
        Value::Number(number) => match number.as_i64().and_then(|whole| i32::try_from(whole).ok()) {
            Some(small) => (16, small.to_le_bytes().into()),
            None => (1, number.as_f64().unwrap_or_default().to_le_bytes().into()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_reads_as_it_was_written_and_a_damaged_one_does_no_harm() {
        let command = json!({"update": "jobs", "updates": [{"n": 1, "on": true, "part": 0.5, "no": null}], "zero": 0});
        let whole = message(&command);
        let body = Bson::body(&whole).unwrap();
        assert_eq!(body.json(), command);
        assert_eq!(body.get("update").unwrap().text(), Some("jobs"));
        assert!(body.get("updates").unwrap().get("0").unwrap().has("n") && !body.has("zero"));
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] = 0xff;
            assert!(Bson::body(&damaged).is_none_or(|body| body.fields().count() <= 3));
        }
    }
}
