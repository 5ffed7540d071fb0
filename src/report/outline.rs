//! One pass over a JSON file, which finds its version, its kind and the place of each trial, and keeps nothing else.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Default)]
pub struct Outline {
    pub format: Option<Value>,
    pub kind: Option<Value>,
    /// In bytes from the file's start.
    pub trials: Option<Vec<Range<u64>>>,
}

/// `offset` starts as the reader's place in its file, and ends just past the last byte that was looked at.
pub fn read(reader: impl Read, offset: &Cell<u64>) -> serde_json::Result<Outline> {
    let mut json = serde_json::Deserializer::from_reader(Counted(BufReader::new(reader), offset));
    let outline = json.deserialize_map(Top(offset))?;
    json.end().map(|()| outline)
}

struct Counted<'a, R>(R, &'a Cell<u64>);
struct Top<'a>(&'a Cell<u64>);
struct List<'a>(&'a Cell<u64>);
struct Item<'a>(&'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.set(self.1.get() + length as u64);
        Ok(length)
    }
}

impl<'de> Visitor<'de> for Top<'_> {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outline, A::Error> {
        let mut outline = Outline::default();
        while let Some(key) = map.next_key::<String>()? {
            let is_repeated = match key.as_str() {
                "format" => outline.format.replace(map.next_value()?).is_some(),
                "kind" => outline.kind.replace(map.next_value()?).is_some(),
                "trials" => outline.trials.replace(map.next_value_seed(List(self.0))?).is_some(),
                _ => map.next_value().map(|IgnoredAny| false)?,
            };
            if is_repeated {
                return Err(A::Error::custom(format!("it has `{key}` twice")));
            }
        }
        Ok(outline)
    }
}

impl<'de> DeserializeSeed<'de> for List<'_> {
    type Value = Vec<Range<u64>>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for List<'_> {
    type Value = Vec<Range<u64>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of trials")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(Item(self.0)).transpose()).collect()
    }
}

impl<'de> DeserializeSeed<'de> for Item<'_> {
    type Value = Range<u64>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Range<u64>, D::Error> {
        // The parser has looked at the item's first byte, to see that the list goes on.
        let start = self.0.get() - 1;
        IgnoredAny::deserialize(json)?;
        Ok(start..self.0.get())
    }
}
