//! The hook that `[rows]` stands for. It runs beside the app, so it sees the files of the trial.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use crate::spec::adapter::{POSTGRES, PSQL};
use crate::support::value::{self, Object};
use crate::support::{console, text};

/// Of a table, the recorder is shown this many of the last rows, with this much of each text.
const MOST_ROWS: usize = 200;
const LONGEST: usize = 2000;
/// How deep in the app's folder the recorder looks for databases.
const DEPTH: usize = 3;
const STATE: &str = "{state}";

/// Each gives a table's name and the expression that tells its rows apart.
const SQLITE_TABLES: &str = r#"select '"' || name || '"', 'rowid' from sqlite_schema
    where type = 'table' and name not like 'sqlite%' and sql not like '%without rowid%' and sql not like 'create virtual%'"#;
const POSTGRES_TABLES: &str = "select t.oid::regclass::text as name, coalesce((select quote_ident(attname) from pg_index
    join pg_attribute on attrelid = indrelid and attnum = indkey[0] where indrelid = t.oid and indisprimary and indnatts = 1),
    'ctid') as key from pg_class t where relkind = 'r' and relnamespace::regnamespace::text !~ '^(pg_|information_schema)'";

/// `words` are a database and a query. With none, it prints every table that it finds.
pub fn select(words: &[String]) -> Result<ExitCode> {
    let printed: Vec<Value> = match words {
        [database, query] => {
            let effect = |row: Object| {
                let mut columns = row.into_iter();
                json!({"id": columns.next().map(|(_, id)| id), "args": Object::from_iter(columns)})
            };
            rows(database, query).context("the query of [rows] failed")?.into_iter().map(effect).collect()
        }
        _ => databases().iter().flat_map(|database| tables(database)).flatten().collect(),
    };
    console::json(&printed);
    Ok(ExitCode::SUCCESS)
}

fn databases() -> Vec<String> {
    let mut open = Vec::from_iter([".", STATE].map(|root| (root.to_owned(), 0)));
    let mut found = Vec::from_iter(std::env::var_os(PSQL).map(|_| POSTGRES.to_owned()));
    while let Some((folder, depth)) = open.pop() {
        for entry in std::fs::read_dir(path(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let own = format!("{folder}/{name}");
            let mut head = [0; 15];
            match entry.file_type() {
                Ok(kind)
                    if kind.is_dir()
                        && depth < DEPTH
                        && !["node_modules", ".git", ".venv", "venv"].contains(&&*name) =>
                {
                    open.push((own, depth + 1));
                }
                Ok(kind) if kind.is_file() => {
                    let _ = std::fs::File::open(entry.path())
                        .and_then(|mut it| std::io::Read::read_exact(&mut it, &mut head));
                    found.extend((&head == b"SQLite format 3").then(|| own.trim_start_matches("./").to_owned()));
                }
                _ => {}
            }
        }
    }
    found
}

fn tables(database: &str) -> Result<Vec<Value>> {
    let table = |about: Object| {
        let [name, key] = [0, 1].map(|at| about.values().nth(at).map(value::text).unwrap_or_default());
        let mut rows = rows(database, &format!("select * from {name} order by {key} desc limit {MOST_ROWS}")).ok()?;
        for row in &mut rows {
            row.retain(|_, column| !column.is_object() && !column.is_array() && value::text(column).len() < LONGEST);
        }
        Some(json!({"database": database, "name": name, "key": key, "rows": rows}))
    };
    let names = rows(database, if database == POSTGRES { POSTGRES_TABLES } else { SQLITE_TABLES })?;
    Ok(names.into_iter().filter_map(table).collect())
}

fn path(database: &str) -> PathBuf {
    database.replacen(STATE, &std::env::var("KILLPOINT_STATE").unwrap_or_default(), 1).into()
}

/// There are none before the app has made its database or its table.
fn rows(database: &str, query: &str) -> Result<Vec<Object>> {
    let query = query.trim().trim_end_matches(';');
    if database == POSTGRES { from_postgres(query) } else { from_sqlite(&path(database), query) }
}

fn from_postgres(query: &str) -> Result<Vec<Object>> {
    let (psql, url) = (std::env::var(PSQL).context("`postgres = true` is missing")?, std::env::var("DATABASE_URL")?);
    let query = format!("select coalesce(json_agg(found), '[]') from ({query}) found");
    let output = Command::new(psql).args(["-XAt", "-v", "VERBOSITY=verbose", "-d", &url, "-c", &query]).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    const NO_SUCH_TABLE: &str = "42P01";
    if complaint.contains(NO_SUCH_TABLE) {
        return Ok(Vec::new());
    }
    ensure!(output.status.success(), text::clip(complaint.trim(), 400));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn from_sqlite(file: &Path, query: &str) -> Result<Vec<Object>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    // A reader may have to roll back what a killed writer left.
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let mut statement = match connection.prepare(query) {
        Err(error) if error.to_string().contains("no such table") => return Ok(Vec::new()),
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
