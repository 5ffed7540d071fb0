//! The product's data: get, put and compare-and-set, on SQLite.

use rusqlite::{Connection, OptionalExtension, Result, params};
use serde::Serialize;
use serde_json::Value;

use super::tables::Tables;

#[derive(Debug, Default, Serialize)]
pub struct Record {
    /// Null if there is no such record.
    pub value: Value,
    /// 0 if there is no such record. Revisions are never reused, even after a delete.
    pub revision: u64,
}

pub struct Records {
    db: Connection,
    revision: u32,
}

impl Records {
    pub fn new() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        db.execute_batch("CREATE TABLE records (key TEXT PRIMARY KEY, value, revision) WITHOUT ROWID")?;
        Ok(Self { db, revision: 0 })
    }

    pub(super) fn save(&self) -> Result<(Tables, u32)> {
        Ok((Tables::read(&self.db)?, self.revision))
    }

    pub(super) fn restore(&mut self, (tables, revision): &(Tables, u32)) -> Result<()> {
        self.revision = *revision;
        tables.write(&self.db)
    }

    pub fn get(&self, key: &str) -> Result<Record> {
        let mut select = self.db.prepare_cached("SELECT value, revision FROM records WHERE key = ?")?;
        Ok(select.query_row([key], record).optional()?.unwrap_or_default())
    }

    /// The records of a table, by id.
    pub fn list(&self, table: &str) -> Result<Vec<(String, Record)>> {
        let mut select = self.db.prepare_cached(
            "SELECT value, revision, substr(key, length(?1) + 1) FROM records WHERE instr(key, ?1) = 1 ORDER BY key",
        )?;
        select.query_map([format!("{table}/")], |row| Ok((row.get(2)?, record(row)?)))?.collect()
    }

    /// Writes, or deletes for null, unless the record's revision is not the expected one. Says whether it did.
    pub fn put(&mut self, key: &str, value: &Value, expected: Option<u64>) -> Result<bool> {
        if let Some(expected) = expected
            && self.get(key)?.revision != expected
        {
            return Ok(false);
        }
        self.revision += 1;
        match value {
            Value::Null => self.db.execute("DELETE FROM records WHERE key = ?", [key]),
            _ => (self.db.prepare_cached("REPLACE INTO records VALUES (?, ?, ?)")?).execute(params![
                key,
                value.to_string(),
                self.revision
            ]),
        }?;
        Ok(true)
    }
}

fn record(row: &rusqlite::Row<'_>) -> Result<Record> {
    Ok(Record { value: row.get(0)?, revision: row.get::<_, u32>(1)?.into() })
}
