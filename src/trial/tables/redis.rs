//! Redis as tables: keys that differ only in their id are one, such as `order:*`. A hash or a string is a row, and so
//! is each item of a list, a set or a stream.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::row::{Documents, ID, flat, has};
use crate::support::text;
use crate::support::value::{self, Object};

const DATABASES: usize = 16;
/// The column of what is no JSON object.
const VALUE: &str = "value";
/// The column with the id in the key of an item's list.
const OWNER: &str = "_key";

struct Link(BufReader<TcpStream>);

struct Key {
    database: usize,
    name: String,
    kind: String,
    content: Value,
}

pub async fn documents(link: TcpStream) -> Result<Documents> {
    let mut all = Documents::new();
    for key in Link(BufReader::new(link)).keys().await? {
        all.entry(key.place().0).or_default().extend(key.rows());
    }
    Ok(all)
}

pub async fn update(link: TcpStream, table: &str, id: (&str, &str), set: &Object) -> Result<bool> {
    let mut link = Link(BufReader::new(link));
    let mut keys = link.keys().await?;
    keys.retain(|key| key.place().0 == table && key.rows().iter().any(|row| has(row, id)));
    for key in &keys {
        link.ask(&["select", &key.database.to_string()]).await?;
        let words = match (&*key.kind, object(&key.content)) {
            ("hash", _) => set.iter().flat_map(|(name, cell)| [name.clone(), value::text(cell)]).collect(),
            ("string", Some(fields)) => {
                vec![Value::from_iter(fields.into_iter().chain(set.clone())).to_string(), "keepttl".to_owned()]
            }
            ("string", None) => {
                vec![value::text(set.get(VALUE).context("its only field is `value`")?), "keepttl".to_owned()]
            }
            (kind, _) => bail!("`{}` is a {kind}, and only a hash or a string can be changed", key.name),
        };
        let head = [if key.kind == "hash" { "hset" } else { "set" }, &key.name];
        link.ask(&Vec::from_iter(head.into_iter().chain(words.iter().map(String::as_str)))).await?;
    }
    Ok(!keys.is_empty())
}

fn object(content: &Value) -> Option<Object> {
    serde_json::from_str(content.as_str()?).ok()
}

impl Key {
    /// Its table and its id, which is its last part with a digit, or else its last.
    fn place(&self) -> (String, &str) {
        let mut parts = Vec::from_iter(self.name.split(':'));
        let numbered = parts.iter().rposition(|part| part.contains(|sign: char| sign.is_ascii_digit()));
        match numbered.unwrap_or(parts.len() - 1) {
            0 if parts.len() == 1 && numbered.is_none() => (self.name.clone(), &self.name),
            at => {
                let id = std::mem::replace(&mut parts[at], "*");
                (parts.join(":"), id)
            }
        }
    }

    fn rows(&self) -> Vec<Object> {
        let own = self.place().1;
        let items = self.content.as_array().map_or(&[][..], Vec::as_slice);
        let decoded = |item: &Value| object(item).unwrap_or_else(|| value::object([(VALUE, item.clone())]));
        let paired = |list: &Value| {
            let pairs = list.as_array().into_iter().flat_map(|list| list.as_chunks().0);
            Object::from_iter(
                pairs.map(|[name, cell]| (value::text(name), object(cell).map_or(cell.clone(), Into::into))),
            )
        };
        let row = |id: String, mut fields: Object| {
            fields.extend((id != own).then(|| (OWNER.to_owned(), own.into())));
            fields.insert(ID.to_owned(), id.into());
            flat(fields)
        };
        // A list may grow at either end, so an item is known by what it holds.
        let known = |(at, item): (usize, &Value)| {
            let twins = items[..at].iter().filter(|other| *other == item).count();
            row(format!("{own}/{}/{twins}", text::fingerprint(value::text(item))), decoded(item))
        };
        match &*self.kind {
            "string" => vec![row(own.to_owned(), decoded(&self.content))],
            "hash" => vec![row(own.to_owned(), paired(&self.content))],
            "stream" => items.iter().map(|it| row(format!("{own}/{}", value::text(&it[0])), paired(&it[1]))).collect(),
            _ => items.iter().enumerate().map(known).collect(),
        }
    }
}

impl Link {
    /// One script reads them all, so that no write of the app's comes in between.
    async fn keys(&mut self) -> Result<Vec<Key>> {
        const READ: &str = "local all = {}
            for _, key in ipairs(redis.call('keys', '*')) do
                local kind = redis.call('type', key).ok
                local read = ({string = {'get', key}, hash = {'hgetall', key}, list = {'lrange', key, 0, -1},
                    set = {'smembers', key}, zset = {'zrange', key, 0, -1}, stream = {'xrange', key, '-', '+'}})[kind]
                if read then table.insert(all, {key, kind, redis.call(unpack(read))}) end
            end
            return all";
        let mut keys = Vec::new();
        for database in 0..DATABASES {
            self.ask(&["select", &database.to_string()]).await?;
            let all: Vec<_> = serde_json::from_value(self.ask(&["eval", READ, "0"]).await?)?;
            keys.extend(all.into_iter().map(|(name, kind, content)| Key { database, name, kind, content }));
        }
        keys.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(keys)
    }

    async fn ask(&mut self, words: &[&str]) -> Result<Value> {
        let each = String::from_iter(words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())));
        self.0.write_all(format!("*{}\r\n{each}", words.len()).as_bytes()).await?;
        self.reply().await
    }

    async fn reply(&mut self) -> Result<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).await?;
        let (kind, rest) = line.trim_end().split_at_checked(1).context("Redis closed the connection")?;
        match (kind, rest.parse::<usize>()) {
            ("-", _) => bail!("{rest}"),
            ("$", Ok(size)) => {
                let mut bytes = vec![0; size + 2];
                self.0.read_exact(&mut bytes).await?;
                Ok(String::from_utf8_lossy(&bytes[..size]).into())
            }
            ("*", Ok(count)) => {
                let mut items = Vec::new();
                for _ in 0..count {
                    items.push(Box::pin(self.reply()).await?);
                }
                Ok(items.into())
            }
            _ => Ok(json!(rest)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str, kind: &str, content: Value) -> Key {
        Key { database: 0, name: name.to_owned(), kind: kind.to_owned(), content }
    }

    #[test]
    fn keys_that_differ_in_their_id_share_a_table() {
        let cases =
            [("v1:order:A7:state", "v1:order:*:state", "A7"), ("user:ada", "user:*", "ada"), ("log", "log", "log")];
        for (name, table, id) in cases {
            assert_eq!(key(name, "string", json!("")).place(), (table.to_owned(), id));
        }
    }

    #[test]
    fn an_item_keeps_its_id_when_its_list_grows_and_a_repeat_gets_another() {
        let ids = |items| Vec::from_iter(key("refunds", "list", items).rows().iter().map(|row| row[ID].clone()));
        let refund = r#"{"order": {"id": "A7"}}"#;
        let (first, later) = (ids(json!([refund])), ids(json!(["other", refund, refund])));
        assert!(later[1] == first[0] && later[2] != first[0]);
        assert_eq!(key("refunds", "list", json!([refund])).rows()[0]["order.id"], "A7");
    }
}
