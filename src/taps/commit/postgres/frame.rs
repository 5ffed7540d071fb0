//! PostgreSQL's messages: a tag, a length, and a body.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};

use crate::support::limits;

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// 0 for a connection's first message, which has none.
    pub tag: u8,
    pub body: Bytes,
}

impl Message {
    pub fn new(tag: u8, parts: &[&[u8]]) -> Self {
        Self { tag, body: parts.concat().into() }
    }

    pub fn query(text: &[u8]) -> Self {
        Self::new(b'Q', &[text, b"\0"])
    }

    /// Takes one message off the buffer, if it is all there.
    pub fn take(buffer: &mut BytesMut, is_tagged: bool) -> io::Result<Option<Self>> {
        let head = usize::from(is_tagged);
        let Some(length) = buffer.get(head..).and_then(|rest| rest.first_chunk()) else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if !(4..=limits::DATABASE_MESSAGE).contains(&length) {
            return Err(io::Error::other(format!(
                "a PostgreSQL message gives its length as {length} bytes, and the limit is {} MiB",
                limits::DATABASE_MESSAGE >> 20
            )));
        }
        if buffer.len() < head + length {
            return Ok(None);
        }
        let whole = buffer.split_to(head + length).freeze();
        Ok(Some(Self { tag: if is_tagged { whole[0] } else { 0 }, body: whole.slice(head + 4..) }))
    }

    pub fn put(&self, buffer: &mut BytesMut) {
        if self.tag != 0 {
            buffer.put_u8(self.tag);
        }
        buffer.put_u32(self.body.len() as u32 + 4);
        buffer.put_slice(&self.body);
    }

    /// One of the strings with which the body begins.
    pub fn string(&self, nth: usize) -> &[u8] {
        self.body.split(|&byte| byte == 0).nth(nth).unwrap_or_default()
    }

    /// The number with which the body begins.
    pub fn number(&self) -> i32 {
        self.body.first_chunk().map_or(0, |bytes| i32::from_be_bytes(*bytes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_come_out_as_they_went_in_however_the_stream_is_cut(
            parts in vec((1..=u8::MAX, vec(any::<u8>(), 0..40)), 0..8),
            cut in 1..20_usize,
        ) {
            let sent = Vec::from_iter(parts.iter().map(|(tag, body)| Message::new(*tag, &[body])));
            let (mut stream, mut buffer, mut got) = (BytesMut::new(), BytesMut::new(), Vec::new());
            sent.iter().for_each(|message| message.put(&mut stream));
            for piece in stream.chunks(cut) {
                buffer.extend(piece);
                got.extend(std::iter::from_fn(|| Message::take(&mut buffer, true).unwrap()));
            }
            prop_assert_eq!((got, buffer.len()), (sent, 0));
        }

        #[test]
        fn any_bytes_give_messages_or_an_error_and_none_are_lost(
            bytes in vec(prop_oneof![4 => Just(0), 2 => 0..12_u8, 1 => any::<u8>()], 0..60),
            is_tagged: bool,
        ) {
            let (mut buffer, mut used) = (BytesMut::from(&bytes[..]), 0);
            while let Ok(Some(message)) = Message::take(&mut buffer, is_tagged) {
                prop_assert!(message.string(1).len() <= message.body.len());
                prop_assert!(message.number() == 0 || message.body.len() >= 4);
                used += usize::from(is_tagged) + 4 + message.body.len();
            }
            prop_assert_eq!(&buffer[..], &bytes[used..]);
        }
    }

    #[test]
    fn a_message_past_the_limit_is_refused_before_it_has_arrived() {
        let error = Message::take(&mut BytesMut::from(&b"Q\x7f\0\0\0"[..]), true).unwrap_err();
        assert!(error.to_string().contains("the limit is 256 MiB"), "{error}");
    }
}
