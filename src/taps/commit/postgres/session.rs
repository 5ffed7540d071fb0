//! Finds the commits in one session.
//!
//! A transaction ends at `COMMIT`, at a `Sync` outside a block, or with a simple query, which is put in
//! a block for the purpose. Just before that, the server is asked whether the transaction has an id. It
//! has one if it wrote, be it inside `WITH`, a function or a trigger, and none after an update of no rows.

use std::collections::{BTreeSet, HashMap};
use std::io;

use bytes::Bytes;

use super::frame::Message;
use super::link::{Heard, Link};
use crate::sandbox::clock::Doing;
use crate::taps::commit::exchange::{Commit, Inbox, Pending, SHOWN, Write};
use crate::taps::commit::sql::{self, Verb};

const HAS_WRITTEN: &[u8] = b"SELECT WHERE pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL\0";
/// The question's statement and portal have a name, so that the client's unnamed ones stay.
const OWN: &[u8] = b"killpoint\0";
/// It grows with each transaction that has written.
const LAST_ID: &[u8] = b"SELECT pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot())";
/// Replies that are kept from the client until a commit is over. Earlier rows go ahead.
const KEPT: usize = 1000;

pub struct Session {
    link: Link,
    inbox: Option<Inbox>,
    /// The texts of prepared statements and of portals, by name.
    prepared: HashMap<Vec<u8>, Bytes>,
    portals: HashMap<Vec<u8>, Bytes>,
    in_block: bool,
    /// The statements of the open transaction.
    statements: Vec<String>,
    /// The tables that they write.
    tables: BTreeSet<String>,
    kept: Vec<Message>,
}

impl Session {
    pub fn new(link: Link, inbox: Option<Inbox>) -> Self {
        let (prepared, portals, statements, tables, kept) = Default::default();
        Self { link, inbox, prepared, portals, in_block: false, statements, tables, kept }
    }

    /// Ends only with an error, which is most often that one side has closed.
    pub async fn serve(mut self) -> io::Result<()> {
        loop {
            match self.link.next(true).await? {
                Heard::FromServer(message) => self.keep(message),
                Heard::FromClient(message) => self.pass(&message).await?,
            }
            self.kept.drain(..).for_each(|message| self.link.tell_client(&message));
        }
    }

    async fn pass(&mut self, message: &Message) -> io::Result<()> {
        let name = || message.string(0).to_vec();
        match message.tag {
            b'Q' => return self.query(message.string(0)).await,
            b'S' if !self.in_block && !self.statements.is_empty() => return self.commit(message).await,
            b'S' | b'F' => return self.exchange(message).await,
            b'P' => drop(self.prepared.insert(name(), Bytes::copy_from_slice(message.string(1)))),
            b'B' => {
                drop(self.portals.insert(name(), self.prepared.get(message.string(1)).cloned().unwrap_or_default()))
            }
            b'C' => match message.string(0).split_first() {
                Some((b'S', name)) => drop(self.prepared.remove(name)),
                Some((_, name)) => drop(self.portals.remove(name)),
                None => {}
            },
            b'E' => {
                let text = self.portals.get(&name()).cloned().unwrap_or_default();
                if self.note(&text) == Verb::Commit {
                    return self.commit(message).await;
                }
            }
            _ => {}
        }
        self.link.tell_server(message);
        Ok(())
    }

    fn note(&mut self, statement: &[u8]) -> Verb {
        let verb = sql::verb(statement);
        if self.statements.is_empty() {
            self.tables.clear();
        }
        self.tables.extend(sql::written(statement).into_iter().take(SHOWN.saturating_sub(self.tables.len())));
        match verb {
            Verb::Begin => self.in_block = true,
            Verb::Commit => self.in_block = false,
            Verb::Rollback => (self.in_block, self.statements) = (false, Vec::new()),
            _ => self.statements.extend((self.statements.len() < SHOWN).then(|| sql::shown(statement))),
        }
        verb
    }

    /// A simple query goes to the server in parts, so that each commit in it is a message of its own.
    async fn query(&mut self, text: &[u8]) -> io::Result<()> {
        for part in sql::split(text).split_inclusive(|statement| sql::verb(statement) == Verb::Commit) {
            self.kept.retain(|message| message.tag != b'Z');
            let (body, end) = part
                .split_at(part.len() - usize::from(part.last().is_some_and(|last| sql::verb(last) == Verb::Commit)));
            let verbs = Vec::from_iter(body.iter().map(|statement| sql::verb(statement)));
            // The server itself runs several statements as one transaction.
            let is_plain = (verbs.contains(&Verb::Data) || verbs.len() > 1 && verbs.contains(&Verb::Call))
                && !verbs.iter().any(|verb| matches!(verb, Verb::Begin | Verb::Rollback));
            let is_outside = self.link.status == b'I' && !self.in_block;
            let wraps = is_plain && is_outside;
            if wraps {
                self.own(&[Message::query(b"BEGIN")]).await?;
            }
            if let Some(inbox) = self.inbox.clone().filter(|_| is_outside && verbs == [Verb::Call]) {
                self.call(&inbox, body[0]).await?;
            } else if !body.is_empty() {
                body.iter().for_each(|statement| _ = self.note(statement));
                self.exchange(&Message::query(&body.concat())).await?;
            }
            let has_failed = |kept: &[Message]| kept.iter().any(|message| message.tag == b'E');
            if let ([end], false) = (end, has_failed(&self.kept)) {
                self.kept.retain(|message| message.tag != b'Z');
                self.commit(&Message::query(end)).await?;
            } else if wraps {
                self.unwrap().await?;
            }
            if has_failed(&self.kept) {
                break;
            }
        }
        Ok(())
    }

    /// A procedure may commit by itself, so it cannot be put in a block. All that it commits counts as one.
    async fn call(&mut self, inbox: &Inbox, statement: &[u8]) -> io::Result<()> {
        let mut write = Write::uncertain("postgres");
        write.add(sql::shown(statement), []);
        self.link.show(Doing::Held);
        let (pending, before) =
            (Pending::begin(inbox, write, true).await?, self.own(&[Message::query(LAST_ID)]).await?);
        self.exchange(&Message::query(statement)).await?;
        if self.own(&[Message::query(LAST_ID)]).await? != before && !self.kept.iter().any(|it| it.tag == b'E') {
            self.link.show(Doing::Held);
            pending.done().await?;
        }
        Ok(())
    }

    /// Ends the block around a simple query, and leaves the replies that the query alone would have had.
    async fn unwrap(&mut self) -> io::Result<()> {
        self.kept.retain(|message| message.tag != b'Z');
        let mut replies = std::mem::take(&mut self.kept);
        let had_failed = self.link.status == b'E';
        self.commit(&Message::query(b"COMMIT")).await?;
        if !had_failed && self.kept.iter().any(|message| message.tag == b'E') {
            replies.pop_if(|last| last.tag == b'C');
        }
        replies.extend(self.kept.drain(..).filter(|message| message.tag != b'C'));
        self.kept = replies;
        Ok(())
    }

    /// Sends a message that commits whatever the open transaction has written.
    async fn commit(&mut self, message: &Message) -> io::Result<()> {
        self.settle().await?;
        let is_open = !self.link.has_failed && self.link.status != b'E' && !self.link.is_copying;
        let inbox = match self.inbox.clone() {
            Some(inbox) if is_open && !self.statements.is_empty() && self.has_written().await? => inbox,
            _ => {
                self.statements.retain(|_| self.link.is_copying);
                return self.exchange(message).await;
            }
        };
        let dropped = || io::Error::from(io::ErrorKind::ConnectionAborted);
        self.link.show(Doing::Held);
        let (statements, tables) = (std::mem::take(&mut self.statements), self.tables.iter().cloned().collect());
        let write = Write { database: "postgres".to_owned(), statements, tables, ..Write::default() };
        let leave = Commit::ask(&inbox, Some(write)).await.ok_or_else(dropped)?;
        self.exchange(message).await?;
        if !self.kept.iter().any(|message| message.tag == b'E') {
            self.link.show(Doing::Held);
            leave.done().await.ok_or_else(dropped)?;
        }
        Ok(())
    }

    async fn has_written(&mut self) -> io::Result<bool> {
        let question = [
            Message::new(b'P', &[OWN, HAS_WRITTEN, &[0; 2]]),
            Message::new(b'B', &[OWN, OWN, &[0; 6]]),
            Message::new(b'E', &[OWN, &[0; 4]]),
            Message::new(b'C', &[b"P", OWN]),
            Message::new(b'C', &[b"S", OWN]),
            Message::new(b'H', &[]),
        ];
        Ok(self.own(&question).await?.iter().any(|reply| reply.tag == b'D'))
    }

    /// Sends messages of the proxy's own, and takes their replies. The client still gets errors and news.
    async fn own(&mut self, messages: &[Message]) -> io::Result<Vec<Message>> {
        let mut replies = Vec::new();
        messages.iter().for_each(|message| self.link.tell_server(message));
        while let Some(reply) = self.reply().await? {
            if matches!(reply.tag, b'E' | b'N' | b'A' | b'S') { self.keep(reply) } else { replies.push(reply) }
        }
        Ok(replies)
    }

    async fn exchange(&mut self, message: &Message) -> io::Result<()> {
        self.link.tell_server(message);
        self.settle().await
    }

    /// Waits until the server has answered all that it was sent.
    async fn settle(&mut self) -> io::Result<()> {
        self.link.flush();
        while let Some(reply) = self.reply().await? {
            self.keep(reply);
        }
        Ok(())
    }

    async fn reply(&mut self) -> io::Result<Option<Message>> {
        if !self.link.is_working() {
            return Ok(None);
        }
        match self.link.next(false).await {
            Ok(Heard::FromServer(reply) | Heard::FromClient(reply)) => Ok(Some(reply)),
            Err(error) => {
                // A server that ends a session says why.
                self.link.say_last(&self.kept).await;
                Err(error)
            }
        }
    }

    fn keep(&mut self, message: Message) {
        if message.tag == b'Z' {
            self.in_block = self.link.status != b'I';
            self.statements.retain(|_| self.in_block);
        }
        if self.kept.len() >= KEPT && matches!(message.tag, b'D' | b'd') {
            self.kept.drain(..).for_each(|message| self.link.tell_client(&message));
        }
        self.kept.push(message);
    }
}
