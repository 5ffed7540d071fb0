//! The app's SQLite files, and SQL for the stores that have none.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use super::row::{Documents, literal, quoted};
use crate::support::value::Object;

pub const TABLES: &str = r#"select '"' || name || '"', 'rowid' from sqlite_schema
    where type = 'table' and name not like 'sqlite%' and sql not like '%without rowid%' and sql not like 'create virtual%'"#;
/// How deep in the app's folder the recorder looks for databases.
const DEPTH: usize = 3;
const STATE: &str = "{state}";

pub fn path(database: &str) -> PathBuf {
    database.replacen(STATE, &std::env::var("KILLPOINT_STATE").unwrap_or_default(), 1).into()
}

/// Those in the app's folder and in its state folder.
pub fn files() -> Vec<String> {
    let (mut open, mut found) = (Vec::from_iter([".", STATE].map(|root| (root.to_owned(), 0))), Vec::new());
    while let Some((folder, depth)) = open.pop() {
        for entry in std::fs::read_dir(path(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let own = format!("{folder}/{name}");
            let is_foreign = ["node_modules", ".git", ".venv", "venv"].contains(&&*name);
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && depth < DEPTH && !is_foreign => open.push((own, depth + 1)),
                Ok(kind) if kind.is_file() => {
                    let mut head = [0; 15];
                    let _ = std::fs::File::open(entry.path()).and_then(|mut file| file.read_exact(&mut head));
                    found.extend((&head == b"SQLite format 3").then(|| own.trim_start_matches("./").to_owned()));
                }
                _ => {}
            }
        }
    }
    found
}

/// Even a reader may have to roll back what a killed writer left.
fn open(file: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?)
}

pub fn execute(file: &Path, statement: &str) -> Result<()> {
    Ok(open(file)?.execute_batch(statement)?)
}

pub fn select(file: &Path, query: &str) -> Result<Vec<Object>> {
    if file.exists() { rows(&open(file)?, query, &["no such table"]) } else { Ok(Vec::new()) }
}

/// Runs the query on a copy in memory. A column is not there until some row has it.
pub fn select_among(documents: &Documents, query: &str) -> Result<Vec<Object>> {
    let copy = Connection::open_in_memory()?;
    for (name, rows) in documents.iter().filter(|(name, rows)| query.contains(*name) && !rows.is_empty()) {
        let (name, columns) = (quoted(name), IndexSet::<_>::from_iter(rows.iter().flat_map(Object::keys)));
        let list = |each: &dyn Fn(&str) -> String| Vec::from_iter(columns.iter().map(|it| each(it))).join(", ");
        copy.execute_batch(&format!("create table {name} ({})", list(&quoted)))?;
        for row in rows {
            let cells = list(&|column| literal(row.get(column).unwrap_or_default()));
            copy.execute_batch(&format!("insert into {name} values ({cells})"))?;
        }
    }
    rows(&copy, query, &["no such table", "no such column"])
}

/// `early` are the errors which say only that the app has not written anything yet.
fn rows(connection: &Connection, query: &str, early: &[&str]) -> Result<Vec<Object>> {
    let mut statement = match connection.prepare(query) {
        Err(error) if early.iter().any(|words| error.to_string().contains(words)) => return Ok(Vec::new()),
        prepared => prepared?,
    };
    ensure!(statement.readonly(), "it must only read");
    let names = Vec::from_iter(statement.column_names().map(str::to_owned));
    let column = |found: ValueRef<'_>| match found {
        ValueRef::Integer(whole) => json!(whole),
        ValueRef::Real(number) => json!(number),
        ValueRef::Text(text) => json!(String::from_utf8_lossy(text)),
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
    };
    let read = |row: &rusqlite::Row<'_>| {
        names.iter().enumerate().map(|(at, name)| Ok((name.clone(), column(row.get_ref(at)?)))).collect()
    };
    Ok(statement.query_map([], read)?.collect::<rusqlite::Result<_>>()?)
}
