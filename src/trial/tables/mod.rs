//! The hooks that `[rows]` stands for. They run beside the app, so they see the files and the servers of the trial.

mod mongodb;
mod postgres;
mod redis;
mod row;
mod sqlite;
mod store;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::row::{literal, quoted};
use self::store::Store;
use crate::support::console;
use crate::support::value::{self, Object};

/// The recorder is shown no text that is longer than this.
const LONGEST: usize = 2000;

#[derive(Deserialize)]
struct Change {
    record: String,
    set: Object,
}

pub async fn rows_hook(words: &[String]) -> Result<ExitCode> {
    match &Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["select", database, query] => {
            console::json(&effects(database, query).await.context("the query of [rows] failed")?);
        }
        ["change", database, columns] => {
            change(database, &serde_json::from_str(columns)?, serde_json::from_reader(std::io::stdin())?).await?;
        }
        _ => console::json(&every_table().await),
    }
    Ok(ExitCode::SUCCESS)
}

async fn effects(database: &str, query: &str) -> Result<Vec<Value>> {
    let effect = |row: Object| {
        let mut columns = row.into_iter();
        json!({"id": columns.next().map(|(_, id)| id), "args": Object::from_iter(columns)})
    };
    let rows = Store::named(database)?.select(query.trim().trim_end_matches(';')).await?;
    Ok(rows.into_iter().map(effect).collect())
}

/// A record of another table than those in `columns` is a vendor's.
async fn change(database: &str, columns: &BTreeMap<String, String>, Change { record, set }: Change) -> Result<()> {
    let (table, id) = record.split_once('/').unwrap_or((&record, ""));
    let Some(column) = columns.get(table) else { return Ok(()) };
    let is_found = Store::named(database)?.update(table, (column, id), &set).await;
    ensure!(is_found.with_context(|| format!("cannot change {record}"))?, "no row of `{table}` has {id} in `{column}`");
    Ok(())
}

/// For the recorder, which has no use for a store that cannot be read.
async fn every_table() -> Vec<Value> {
    let mut all = Vec::new();
    for (database, store) in Store::all() {
        for mut table in store.tables().await.unwrap_or_default() {
            for row in &mut table.rows {
                row.retain(|_, cell| !cell.is_object() && !cell.is_array() && value::text(cell).len() < LONGEST);
            }
            all.push(json!({"database": database, "name": table.name, "key": table.key, "rows": table.rows}));
        }
    }
    all
}
