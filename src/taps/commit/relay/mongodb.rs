//! MongoDB's answer to a write says how many documents it changed.

use super::dialect::{Dialect, Plan};
use super::upstream::Transactions;
use crate::runtime::bson::{self, Bson};
use crate::taps::commit::exchange::{Certainty, Write, plain};

const WRITES: [&str; 5] = ["insert", "update", "delete", "findandmodify", "bulkwrite"];
const FLAGS_AT: usize = 16;
const UNANSWERED: i32 = 2;
/// A driver that finds this in a greeting keeps a request open, which the server answers in real time. On the world's
/// clock that would be a time-out.
const STREAMS: &[u8] = b"topologyVersion\0";

pub struct Mongodb {
    /// A driver may commit on another connection than it wrote on.
    transactions: Transactions,
    /// The command whose reply is due, in lower case.
    verb: String,
    /// The session whose transaction it is a part of, and its statement.
    part: Option<(Vec<u8>, String, String)>,
    /// The session that it commits. That stays open until the reply, since a driver repeats a commit that was lost.
    committing: Option<Vec<u8>>,
}

impl Mongodb {
    pub fn new(transactions: Transactions) -> Self {
        Self { transactions, verb: String::new(), part: None, committing: None }
    }

    fn read(&mut self, command: Bson<'_>) -> Option<Write> {
        let (name, collection) = command.fields().next()?;
        let (name, collection) = (String::from_utf8_lossy(name), collection.text().unwrap_or_default());
        self.verb = name.to_lowercase();
        let session = command.get("autocommit").and(command.get("lsid")).map(|id| id.1.to_vec());
        if let Some(session) = &session {
            let mut transactions = self.transactions.lock().unwrap();
            if self.verb == "committransaction" {
                self.committing = Some(session.clone());
                return transactions.get(session).map(|write| Write { certainty: Certainty::Will, ..write.clone() });
            }
            if command.has("startTransaction") || self.verb == "aborttransaction" {
                transactions.remove(session);
            }
        }
        WRITES.contains(&&*self.verb).then_some(())?;
        let (statement, table) = (format!("{name} {collection}").trim_end().to_owned(), plain(collection.as_bytes()));
        if let Some(session) = session {
            self.part = Some((session, statement, table));
            return None;
        }
        let mut write = Write::uncertain("mongodb");
        write.add(statement, [table]);
        Some(write)
    }

    fn has_changed(&self, answer: Bson<'_>) -> bool {
        match &*self.verb {
            "committransaction" => answer.has("ok"),
            "insert" | "delete" => answer.has("n"),
            "findandmodify" => answer.get("lastErrorObject").is_some_and(|last| last.has("n")),
            _ => ["nModified", "upserted", "nInserted", "nUpserted", "nDeleted"].iter().any(|count| answer.has(count)),
        }
    }
}

impl Dialect for Mongodb {
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        bson::integer(bytes, 0)?.try_into().ok()
    }

    fn plan(&mut self, request: Vec<u8>) -> Plan {
        // Only a greeting still comes in the older kind of message.
        (self.verb, self.part) = ("hello".to_owned(), None);
        let command = Bson::body(&request);
        let has_reply = command.and(bson::integer(&request, FLAGS_AT)).is_none_or(|flags| flags & UNANSWERED == 0);
        let write = command.and_then(|command| self.read(command)).filter(|_| has_reply);
        Plan { message: request, has_reply, write }
    }

    fn hear(&mut self, mut message: Vec<u8>, reply: &mut Vec<u8>) -> Option<bool> {
        if matches!(&*self.verb, "hello" | "ismaster")
            && let Some(at) = memchr::memmem::find(&message, STREAMS)
        {
            message[at] = b'_';
        }
        let has_changed = Bson::body(&message).is_some_and(|answer| self.has_changed(answer));
        if let Some((session, statement, table)) = self.part.take().filter(|_| has_changed) {
            let mut transactions = self.transactions.lock().unwrap();
            transactions.entry(session).or_insert_with(|| Write::uncertain("mongodb")).add(statement, [table]);
        }
        if let Some(session) = self.committing.take() {
            self.transactions.lock().unwrap().remove(&session);
        }
        *reply = message;
        Some(has_changed)
    }
}
