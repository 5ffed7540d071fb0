//! What the provider remembers, on SQLite: its objects, and the first result under each key.

use rusqlite::{Connection, OptionalExtension, Result, params};
use serde_json::Value;

use crate::spec::scenario::Canned;

#[derive(Clone)]
pub struct Entry {
    pub route: String,
    pub id: String,
    pub status: String,
    pub created: u64,
    pub payload: Value,
    /// The email that it is, as the app wrote it.
    pub source: Option<Vec<u8>>,
    /// The id of the object that it refers to.
    pub parent: Option<String>,
    /// Its place among the objects that the trial made, from 1. One from before the trial has none.
    pub number: Option<u32>,
}

/// The first request under a key, and its reply.
pub struct FirstResult {
    pub route: String,
    pub payload: Value,
    pub reply: Canned,
    pub headers: Value,
}

pub struct Ledger(pub Connection);

impl Ledger {
    pub fn new() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        db.execute_batch(
            "CREATE TABLE objects (route, id, status, created, payload, parent, source);
             CREATE TABLE deliveries (id PRIMARY KEY);
             CREATE TABLE pending (id, until, status);
             CREATE TABLE keys (key PRIMARY KEY, expires, route, payload, status, body, headers)",
        )?;
        Ok(Self(db))
    }

    pub fn add(&self, entry: &Entry) -> Result<()> {
        let row = params![
            entry.route,
            entry.id,
            entry.status,
            entry.created as i64,
            entry.payload,
            entry.parent,
            entry.source
        ];
        self.0.execute("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        let entry = |row: &rusqlite::Row<'_>| {
            Ok(Entry {
                route: row.get("route")?,
                id: row.get("id")?,
                status: row.get("status")?,
                created: row.get::<_, i64>("created")? as u64,
                payload: row.get("payload")?,
                parent: row.get("parent")?,
                source: row.get("source")?,
                number: row.get("rowid")?,
            })
        };
        self.0.prepare_cached("SELECT rowid, * FROM objects ORDER BY rowid")?.query_map([], entry)?.collect()
    }

    /// Notes that an object is delivered, and says whether that is the first time.
    pub fn deliver(&self, id: &str) -> Result<bool> {
        self.0.execute("INSERT OR IGNORE INTO deliveries VALUES (?)", [id]).map(|rows| rows == 1)
    }

    pub fn set_parent(&self, entry: &Entry, parent: &str) -> Result<()> {
        self.0.execute("UPDATE objects SET parent = ? WHERE rowid = ?", params![parent, entry.number]).map(drop)
    }

    pub fn set_status(&self, route: &str, status: &str) -> Result<()> {
        self.0.execute("UPDATE objects SET status = ? WHERE route = ?", [status, route]).map(drop)
    }

    /// The object has its own status for now, and `last` from `until` on.
    pub fn defer(&self, entry: &Entry, until: u64, last: &str) -> Result<()> {
        self.0.execute("UPDATE objects SET status = ? WHERE rowid = ?", params![entry.status, entry.number])?;
        self.0.execute("INSERT INTO pending VALUES (?, ?, ?)", params![entry.id, until as i64, last]).map(drop)
    }

    /// Gives each pending object whose time has come its last status, and so the one of this id.
    pub fn settle(&self, now: u64, id: Option<&str>) -> Result<()> {
        let mut due = self.0.prepare_cached("DELETE FROM pending WHERE until <= ? OR id = ? RETURNING status, id")?;
        let due = due.query_map(params![now as i64, id], |row| Ok([row.get::<_, String>(0)?, row.get(1)?]))?;
        let update = |row| self.0.execute("UPDATE objects SET status = ? WHERE id = ?", row).map(drop);
        due.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(update)
    }

    pub fn recall(&self, key: &str, now: u64) -> Result<Option<FirstResult>> {
        let result = |row: &rusqlite::Row<'_>| {
            let reply = Canned { status: row.get("status")?, body: row.get("body")? };
            Ok(FirstResult {
                route: row.get("route")?,
                payload: row.get("payload")?,
                reply,
                headers: row.get("headers")?,
            })
        };
        self.0
            .query_row("SELECT * FROM keys WHERE key = ? AND expires > ?", params![key, now as i64], result)
            .optional()
    }

    pub fn remember(&self, key: &str, expires: u64, first: &FirstResult) -> Result<()> {
        let FirstResult { route, payload, reply, headers } = first;
        let expires = i64::try_from(expires).unwrap_or(i64::MAX);
        let row = params![key, expires, route, payload, reply.status, reply.body.to_string(), headers];
        self.0.execute("REPLACE INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
    }
}
