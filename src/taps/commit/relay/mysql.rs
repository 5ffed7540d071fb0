//! MySQL's answer to a statement says how many rows it changed, and whether a transaction is open.

use std::collections::HashMap;

use super::dialect::{Dialect, Plan};
use crate::taps::commit::exchange::{Certainty, Write};
use crate::taps::commit::sql::{self, Verb};

const HEAD: usize = 4;
/// A packet of this length goes on in the next.
const FULL: usize = 0xff_ffff;

const QUERY: u8 = 3;
const PREPARE: u8 = 22;
const EXECUTE: u8 = 23;
const CLOSE: u8 = 25;
/// To quit, to send a part of a value, and to close a statement.
const UNANSWERED: [u8; 3] = [1, 24, CLOSE];

const IN_TRANSACTION: u16 = 1;
const AUTOCOMMIT: u16 = 2;
const MORE_RESULTS: u16 = 8;

#[derive(Default)]
pub struct Mysql {
    is_logged_in: bool,
    /// Statements do not commit by themselves.
    in_block: bool,
    prepared: HashMap<Vec<u8>, Vec<u8>>,
    due: Due,
    /// What the open transaction has changed.
    open: Option<Write>,
}

#[derive(Default)]
enum Due {
    #[default]
    Other,
    Prepared(Vec<u8>),
    Statement {
        /// With what the open transaction had changed before.
        write: Write,
        has_changed: bool,
    },
}

impl Dialect for Mysql {
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            let size = u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize & FULL;
            at += HEAD + size;
            if size < FULL {
                return Some(at);
            }
        }
    }

    fn plan(&mut self, request: Vec<u8>) -> Plan {
        // Only the first packet of an exchange is a command.
        let (command, body) = request[HEAD..].split_first().filter(|_| request[3] == 0).unzip();
        let (body, id) = (body.unwrap_or_default(), request.get(HEAD + 1..HEAD + 5).unwrap_or_default());
        self.due = Due::Other;
        let mut write = None;
        match command {
            Some(&QUERY) => write = self.statement(body),
            Some(&EXECUTE) => write = self.prepared.get(id).cloned().and_then(|text| self.statement(&text)),
            Some(&PREPARE) => self.due = Due::Prepared(body.to_vec()),
            Some(&CLOSE) => drop(self.prepared.remove(id)),
            _ => {}
        }
        let has_reply = command.map_or(!self.is_logged_in, |command| !UNANSWERED.contains(command));
        Plan { message: request, has_reply, write }
    }

    /// The first packet of a list of rows stands for the whole.
    fn hear(&mut self, message: Vec<u8>, reply: &mut Vec<u8>) -> Option<bool> {
        reply.extend_from_slice(&message);
        let body = &message[HEAD..];
        if let Due::Prepared(text) = &mut self.due {
            self.prepared
                .extend(body.strip_prefix(&[0]).and_then(|rest| Some((rest.get(..4)?.to_vec(), std::mem::take(text)))));
            return Some(false);
        }
        let Some((has_rows, status)) = success(body) else { return Some(false) };
        (self.is_logged_in, self.in_block) = (true, status & (IN_TRANSACTION | AUTOCOMMIT) != AUTOCOMMIT);
        let open = self.open.take_if(|_| status & IN_TRANSACTION == 0);
        let Due::Statement { write, has_changed } = &mut self.due else { return Some(false) };
        *has_changed |= has_rows;
        if status & IN_TRANSACTION != 0 && *has_changed {
            self.open = Some(write.clone());
        }
        (status & MORE_RESULTS == 0).then_some(*has_changed || open.is_some())
    }
}

impl Mysql {
    /// What it may commit.
    fn statement(&mut self, text: &[u8]) -> Option<Write> {
        // It may begin with an empty list of attributes.
        let text = text.strip_prefix(&[0, 1]).unwrap_or(text);
        let text = Vec::from_iter(text.iter().map(|byte| if *byte == b'`' { b'"' } else { *byte }));
        let statements = sql::split(&text);
        let verbs = Vec::from_iter(statements.iter().map(|statement| sql::verb(statement)));
        let (tables, mut write) = (sql::written(&text), self.open.clone().unwrap_or_else(|| Write::uncertain("mysql")));
        let writes = !tables.is_empty() || verbs.contains(&Verb::Call);
        if writes {
            write.add(sql::shown(&text), tables);
        }
        let ends = verbs.contains(&Verb::Commit);
        if !(writes || ends && self.open.is_some()) {
            return None;
        }
        self.due = Due::Statement { write: write.clone(), has_changed: false };
        let certainty = if ends && self.open.is_some() { Certainty::Will } else { Certainty::May };
        (ends || !self.in_block && !verbs.contains(&Verb::Begin)).then_some(Write { certainty, ..write })
    }
}

/// If the packet says OK: whether rows were changed, and the session's status.
fn success(body: &[u8]) -> Option<(bool, u16)> {
    let mut rest = body.strip_prefix(&[0])?;
    let has_rows = *rest.first()? != 0;
    // That count, and the last id.
    for _ in 0..2 {
        let size = match rest.first()? {
            0xfc => 3,
            0xfd => 4,
            0xfe => 9,
            _ => 1,
        };
        rest = rest.get(size..)?;
    }
    Some((has_rows, u16::from_le_bytes(*rest.first_chunk()?)))
}
