//! A set of credentials, each in the spellings that programs give it, and how they are found in text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use serde_json::Value;

pub const MASK: &str = "REDACTED";
/// Anything shorter turns up by chance, and masking it would mangle other text.
const SHORTEST: usize = 6;
/// A line of a longer credential that is this long is one by itself.
const LINE: usize = 16;

#[derive(Clone)]
pub struct Secrets {
    /// Each spelling, and how many bytes at each of its ends are only what surrounds the credential.
    spellings: BTreeMap<Vec<u8>, usize>,
    /// A bit for each pair of bytes that one begins with, which rules out most places at little cost.
    openings: [u64; 1024],
    sent: BTreeSet<String>,
}

impl Default for Secrets {
    fn default() -> Self {
        Self::new()
    }
}

impl Secrets {
    pub const fn new() -> Self {
        Self { spellings: BTreeMap::new(), openings: [0; 1024], sent: BTreeSet::new() }
    }

    pub fn len(&self) -> usize {
        self.spellings.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    pub fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST && !MASK.contains(secret) {
            let all = spellings(secret).into_iter().filter(|spelling| spelling.len() >= SHORTEST);
            all.for_each(|spelling| self.insert(spelling, 0));
        }
    }

    /// It is masked only between these two signs of ASCII, however short it is.
    pub fn add_between(&mut self, before: char, secret: &str, after: char) {
        if !secret.is_empty() && secret != MASK {
            self.insert(format!("{before}{secret}{after}"), 1);
        }
    }

    pub fn add_sent(&mut self, secret: &str) {
        self.add(secret);
        self.sent.insert(secret.to_owned());
    }

    pub fn any_was_sent(&self) -> bool {
        !self.sent.is_empty()
    }

    pub fn was_sent(&self, secret: &str) -> bool {
        self.sent.contains(secret)
    }

    fn insert(&mut self, spelling: String, margin: usize) {
        let (word, bit) = opening(spelling.as_bytes());
        self.openings[word] |= bit;
        self.spellings.insert(spelling.into(), margin);
    }

    pub fn forget(&mut self, is_public: impl Fn(&str) -> bool) {
        self.spellings.retain(|spelling, _| !is_public(&String::from_utf8_lossy(spelling)));
    }

    /// Where they are, in order. Those that overlap are one. The start of one that an ellipsis cuts short counts.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for at in 0..if self.is_empty() { 0 } else { text.len().saturating_sub(1) } {
            let (word, bit) = opening(&text[at..]);
            if self.openings[word] & bit == 0 {
                continue;
            }
            let rest = &text[at..];
            let clipped = Some(self.shared(rest)).filter(|&n| n >= SHORTEST && rest[n..].starts_with("…".as_bytes()));
            let Some(within) = clipped.map(|n| 0..n).or_else(|| self.longest(rest)) else { continue };
            match found.last_mut().filter(|last| last.end > at + within.start) {
                Some(last) => last.end = last.end.max(at + within.end),
                None => found.push(at + within.start..at + within.end),
            }
        }
        found
    }

    /// The credential in the longest spelling that the text begins with.
    fn longest(&self, mut text: &[u8]) -> Option<Range<usize>> {
        loop {
            let (spelling, &margin) = self.spellings.range::<[u8], _>((Unbounded, Included(text))).next_back()?;
            match common(spelling, text) {
                n if n == spelling.len() => return Some(margin..n - margin),
                n => text = &text[..n],
            }
        }
    }

    /// How far the text goes along with any spelling.
    fn shared(&self, text: &[u8]) -> usize {
        let before = self.spellings.range::<[u8], _>((Unbounded, Included(text))).next_back();
        let after = self.spellings.range::<[u8], _>((Included(text), Unbounded)).next();
        before.into_iter().chain(after).map(|(spelling, _)| common(spelling, text)).max().unwrap_or(0)
    }

    pub fn are_in(&self, text: impl AsRef<[u8]>) -> bool {
        !self.find(text.as_ref()).is_empty()
    }

    /// `with` is given the place of each, and may leave it.
    pub fn replace(&self, text: &[u8], mut with: impl FnMut(Range<usize>) -> Option<String>) -> Vec<u8> {
        let (mut replaced, mut done) = (Vec::with_capacity(text.len()), 0);
        for place in self.find(text) {
            if let Some(stand_in) = with(place.clone()) {
                replaced.extend(&text[done..place.start]);
                replaced.extend(stand_in.as_bytes());
                done = place.end;
            }
        }
        replaced.extend(&text[done..]);
        replaced
    }

    /// `with` is given each as it is spelt, and may leave it.
    pub fn replace_in_text(&self, text: &str, mut with: impl FnMut(&str) -> Option<String>) -> String {
        let replaced = self.replace(text.as_bytes(), |place| with(&String::from_utf8_lossy(&text.as_bytes()[place])));
        String::from_utf8_lossy(&replaced).into_owned()
    }

    /// On parsed JSON, so that an escape cannot hide one.
    pub fn replace_in_value(&self, value: Value, with: &mut impl FnMut(&str) -> Option<String>) -> Value {
        match value {
            Value::String(text) => self.replace_in_text(&text, with).into(),
            Value::Array(items) => items.into_iter().map(|item| self.replace_in_value(item, with)).collect(),
            Value::Object(fields) => (fields.into_iter())
                .map(|(name, field)| (self.replace_in_text(&name, &mut *with), self.replace_in_value(field, with)))
                .collect(),
            other => other,
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.replace_in_text(text, |_| Some(MASK.to_owned()))
    }

    pub fn mask_bytes(&self, text: &[u8]) -> Vec<u8> {
        self.replace(text, |_| Some(MASK.to_owned()))
    }

    pub fn mask_value(&self, value: Value) -> Value {
        self.replace_in_value(value, &mut |_| Some(MASK.to_owned()))
    }

    /// For a stream: takes out of `unsent` what can be masked now, and leaves what later bytes may make a credential.
    /// At the stream's end that is masked too, since a kill may have cut it short.
    pub fn mask_stream(&self, unsent: &mut Vec<u8>, has_ended: bool) -> Vec<u8> {
        let near_end = unsent.len().saturating_sub(self.spellings.keys().map(Vec::len).max().unwrap_or(0));
        let open = (near_end..unsent.len()).find(|&at| self.shared(&unsent[at..]) == unsent.len() - at);
        let mut end = open.unwrap_or(unsent.len());
        // The last sign of a whole one may be the first of another.
        if let Some(whole) = self.find(unsent).into_iter().find(|whole| whole.start < end && end <= whole.end) {
            end = if end == unsent.len() { end } else { whole.start.saturating_sub(1) };
        }
        if !has_ended {
            let rest = unsent.split_off(end);
            return self.mask_bytes(&std::mem::replace(unsent, rest));
        }
        let all = std::mem::take(unsent);
        match open.filter(|at| all.len() - at >= SHORTEST) {
            Some(_) => [&self.mask_bytes(&all[..end]), MASK.as_bytes()].concat(),
            None => self.mask_bytes(&all),
        }
    }
}

fn opening(text: &[u8]) -> (usize, u64) {
    ((text[0] as usize) << 2 | (text[1] as usize) >> 6, 1 << (text[1] & 63))
}

fn common(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

/// As it is, in a URL, and in JSON.
fn spellings(secret: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for plain in [secret, &percent_decode_str(secret).decode_utf8_lossy()] {
        let in_form = String::from_iter(form_urlencoded::byte_serialize(plain.as_bytes()));
        let quoted = Value::from(plain).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_ascii = in_json.encode_utf16().map(|unit| match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => char::from(byte).to_string(),
            None => format!("\\u{unit:04x}"),
        });
        all.extend([plain.to_owned(), in_form.replace('+', "%20"), in_form, in_json.to_owned(), in_ascii.collect()]);
    }
    // A log may put something before each line. The first and last of a PEM file say only what it is.
    let lines = secret.split('\n').flat_map(|line| line.split("\\n")).map(str::trim);
    all.extend(lines.filter(|line| line.len() >= LINE && !line.starts_with("-----")).map(str::to_owned));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(all: &[&str]) -> Secrets {
        let mut secrets = Secrets::new();
        all.iter().for_each(|secret| secrets.add(secret));
        secrets
    }

    #[test]
    fn a_credential_is_masked_however_it_is_spelt_or_cut() {
        let mut secrets = of(&["p@ss w\"ört", "abcdef", "abcdef-123", "123-uvwxyz", "short", "l1\n0123456789abcdefg"]);
        secrets.add_between(':', "pw", '@');
        for (text, masked) in [
            ("p@ss w\"ört p%40ss+w%22%C3%B6rt p%40ss%20w%22%C3%B6rt", "REDACTED REDACTED REDACTED"),
            (r#"p@ss w\"ört p@ss w\"\u00f6rt"#, "REDACTED REDACTED"),
            ("abcdef-12 abcdef-123 abcdef-123-uvwxyz.", "REDACTED-12 REDACTED REDACTED."),
            ("a 123-uvwx… 123-uvwx 123…", "a REDACTED… 123-uvwx 123…"),
            ("[db] 0123456789abcdefg", "[db] REDACTED"),
            ("short pw db://me:pw@host", "short pw db://me:REDACTED@host"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_split() {
        let mut secrets = of(&["key-0123456789k", "key-012"]);
        secrets.add_between(':', "pw", '@');
        let text = b"a key-0123456789k, key-012 and :pw@k key-0\nkey-012345";
        for size in 1..=text.len() {
            let (mut unsent, mut log) = (Vec::new(), Vec::new());
            for chunk in text.chunks(size) {
                unsent.extend(chunk);
                log.extend(secrets.mask_stream(&mut unsent, false));
            }
            log.extend(secrets.mask_stream(&mut unsent, true));
            assert_eq!(String::from_utf8_lossy(&log), "a REDACTED, REDACTED and :REDACTED@k key-0\nREDACTED", "{size}");
        }
    }
}
