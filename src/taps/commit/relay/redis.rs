//! Redis counts its changes. A request that may write goes between two questions for that count, all in one
//! packet, which Redis runs with nothing in between.

use std::collections::VecDeque;

use super::dialect::{Dialect, Plan};
use crate::support::text::clip;
use crate::taps::commit::exchange::{Write, plain};

const PROBE: &[u8] = b"*2\r\n$4\r\nINFO\r\n$11\r\npersistence\r\n";
const COUNT: &[u8] = b"rdb_changes_since_last_save:";

/// Commands that change no key. One that is missing here only costs a probe.
const READS: &str = "AUTH CLIENT COMMAND CONFIG DBSIZE ECHO EXISTS GET HELLO HEXISTS HGET HGETALL HKEYS HLEN HMGET HSCAN \
    HVALS INFO KEYS LINDEX LLEN LPOS LRANGE MGET PING PTTL PUBLISH QUIT SCAN SCARD SCRIPT SELECT SISMEMBER SMEMBERS SSCAN \
    TIME TTL TYPE UNWATCH WATCH XINFO XLEN XPENDING XRANGE XREAD XREVRANGE ZCARD ZCOUNT ZRANGE ZRANGEBYSCORE ZRANK \
    ZREVRANGE ZREVRANGEBYSCORE ZSCAN ZSCORE";
/// Others change the count while one of these waits.
const BLOCKS: &str = "BLPOP BRPOP BRPOPLPUSH BLMOVE BLMPOP BZPOPMIN BZPOPMAX BZMPOP XREADGROUP";
const NOTHING: [&[u8]; 3] = [b"*-1", b"$-1", b"_"];

#[derive(Default)]
pub struct Redis {
    /// The replies that are due, in order: true for one to a probe.
    due: VecDeque<bool>,
    /// The last two counts. There is none if the server does not tell it.
    counts: [Option<Vec<u8>>; 2],
    /// What has been queued since `MULTI`.
    queued: Option<Write>,
    blocks: bool,
    is_void: bool,
    is_resp3: bool,
    /// Requests and replies no longer take turns.
    is_stream: bool,
}

fn is_among(list: &str, verb: &str) -> bool {
    list.split_whitespace().any(|own| own == verb)
}

impl Dialect for Redis {
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        if self.is_stream { Some(bytes.len()) } else { walk(bytes, |_| {}) }
    }

    fn plan(&mut self, request: Vec<u8>) -> Plan {
        let mut words = Vec::new();
        walk(&request, |word| words.push(String::from_utf8_lossy(&word[..word.len().min(200)]).into_owned()));
        if !request.starts_with(b"*") {
            words = String::from_utf8_lossy(&request).split_whitespace().map(str::to_owned).collect();
        }
        let [verb, first] = [0, 1].map(|at| words.get(at).map(|word| word.to_uppercase()).unwrap_or_default());
        let subscribes = verb.ends_with("SUBSCRIBE");
        self.is_resp3 |= (&*verb, &*first) == ("HELLO", "3");
        self.is_stream |= subscribes && !self.is_resp3
            || is_among("MONITOR SYNC PSYNC", &verb)
            || (&*verb, &*first) == ("CLIENT", "REPLY");
        if self.is_stream || subscribes || verb.is_empty() {
            return Plan { message: request, has_reply: false, write: None };
        }
        let (opens, write) = match (&*verb, &mut self.queued) {
            ("MULTI", None) => {
                self.queued = Some(Write::uncertain("redis"));
                (true, None)
            }
            ("EXEC", _) => (false, self.queued.take().filter(|write| !write.statements.is_empty())),
            ("DISCARD" | "RESET", _) => (false, self.queued.take().filter(|_| false)),
            _ if is_among(READS, &verb) => (false, None),
            (_, Some(queued)) => {
                describe(queued, &verb, &words);
                (false, None)
            }
            (_, None) => {
                let mut write = Write::uncertain("redis");
                describe(&mut write, &verb, &words);
                (true, Some(write))
            }
        };
        (self.blocks, self.is_void) = (is_among(BLOCKS, &verb), false);
        let parts = [opens.then_some(true), Some(false), write.as_ref().map(|_| true)];
        self.due = parts.into_iter().flatten().collect();
        let message = Vec::from_iter(self.due.iter().map(|is_probe| if *is_probe { PROBE } else { &request })).concat();
        Plan { message, has_reply: true, write }
    }

    fn hear(&mut self, message: Vec<u8>, reply: &mut Vec<u8>) -> Option<bool> {
        if self.due.pop_front() == Some(true) {
            let count = message.split(|byte| *byte == b'\n').find(|line| line.starts_with(COUNT));
            self.counts = [self.counts[1].take(), count.map(<[u8]>::to_vec)];
        } else {
            self.is_void = self.blocks && NOTHING.iter().any(|nothing| message.starts_with(nothing));
            *reply = message;
        }
        let [before, after] = &self.counts;
        self.due.is_empty().then(|| !self.is_void && (before != after || after.is_none() && !reply.starts_with(b"-")))
    }

    fn is_news(&self, message: &[u8]) -> bool {
        message.starts_with(b">")
    }
}

/// Values may be secret, so only the command and its first key are shown.
fn describe(write: &mut Write, verb: &str, words: &[String]) {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let (script, key) = match verb {
        "EVALSHA" | "FCALL" => (clip(word(1), 12), if word(2) == "0" { "" } else { word(3) }),
        "EVAL" => (String::new(), if word(2) == "0" { "" } else { word(3) }),
        "BLMPOP" | "BZMPOP" => (String::new(), word(3)),
        "LMPOP" | "ZMPOP" | "XGROUP" => (String::new(), word(2)),
        "XREADGROUP" => (
            String::new(),
            words.iter().position(|it| it.eq_ignore_ascii_case("streams")).map_or("", |at| word(at + 1)),
        ),
        _ => (String::new(), word(1)),
    };
    let statement = Vec::from_iter([verb, &script, key].into_iter().filter(|part| !part.is_empty())).join(" ");
    write.add(statement, [family(key)]);
}

/// A key without its ids, which differ from trial to trial: `job` for `job:17`.
fn family(key: &str) -> String {
    let is_id = |word: &str| word.contains(|it: char| it.is_ascii_digit() || it.is_uppercase() && word.len() > 15);
    let words =
        key.split(':').flat_map(|part| part.split(|it: char| !it.is_alphanumeric()).take_while(|it| !is_id(it)));
    plain(Vec::from_iter(words.filter(|word| !word.is_empty())).join("_").as_bytes())
}

/// The length of the first value, once it is whole. `each` gets its strings.
fn walk<'a>(bytes: &'a [u8], mut each: impl FnMut(&'a [u8])) -> Option<usize> {
    let (mut at, mut left) = (0, 1_usize);
    while left > 0 {
        let line = bytes.get(at..).and_then(|rest| Some(&rest[..=memchr::memchr(b'\n', rest)?]))?;
        let size = str::from_utf8(&line[1..]).ok().and_then(|size| size.trim_end().parse::<u32>().ok());
        (at, left) = (at + line.len(), left - 1);
        match (line[0], size.map(|size| size as usize)) {
            (b'$' | b'=' | b'!', Some(size)) => {
                each(&bytes.get(at..at + size + 2)?[..size]);
                at += size + 2;
            }
            (b'*' | b'~' | b'>', Some(size)) => left += size,
            (b'%', Some(size)) => left += 2 * size,
            (b'|', Some(size)) => left += 2 * size + 1,
            _ => {}
        }
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_has_a_length_only_once_it_is_whole() {
        for value in ["+OK\r\n", "$-1\r\n", "*2\r\n$4\r\na\r\nb\r\n%1\r\n:1\r\n_\r\n", "PING\r\n", "*0\r\n"] {
            assert_eq!(walk(format!("{value}+next\r\n").as_bytes(), |_| {}), Some(value.len()), "{value}");
            assert!((0..value.len()).all(|end| walk(&value.as_bytes()[..end], |_| {}).is_none()), "{value}");
        }
    }

    #[test]
    fn a_key_is_named_without_its_ids() {
        let keys = ["job:17", "bull:refunds:wait", "celery-task-meta-9b1d-abcd", "v1:run:VqStGXRaZcjdHiBmyT:state"];
        assert_eq!(keys.map(family), ["job", "bull_refunds_wait", "celery_task_meta", "run_state"]);
    }
}
