//! What the relay must know of a store's protocol.

use crate::taps::commit::exchange::Write;

/// One for each connection.
pub trait Dialect: Send {
    /// That of the first message, once all of it is there.
    fn length(&self, bytes: &[u8]) -> Option<usize>;

    fn plan(&mut self, request: Vec<u8>) -> Plan;

    /// Takes a message of the server while a reply is due, and adds what the client is to get. Once the reply is
    /// whole, it says whether the request was a commit.
    fn hear(&mut self, message: Vec<u8>, reply: &mut Vec<u8>) -> Option<bool>;

    /// Whether a message of the server is no part of any reply.
    fn is_news(&self, _message: &[u8]) -> bool {
        false
    }
}

pub struct Plan {
    /// For the server.
    pub message: Vec<u8>,
    pub has_reply: bool,
    /// What it may commit.
    pub write: Option<Write>,
}
