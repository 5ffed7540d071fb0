//! MongoDB as tables: each collection is one, whichever database it is in.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::row::{Documents, flat, has};
use crate::runtime::bson::{ask, databases};
use crate::support::value::{self, Object};

pub async fn documents(mut link: TcpStream) -> Result<Documents> {
    let mut all = Documents::new();
    for database in databases(&mut link).await? {
        for about in batch(&mut link, json!({"listCollections": 1, "nameOnly": true, "$db": database})).await? {
            let name = value::text(&about["name"]);
            let rows = find(&mut link, &database, &name).await?;
            all.entry(name).or_default().extend(rows);
        }
    }
    Ok(all)
}

pub async fn update(mut link: TcpStream, table: &str, (column, id): (&str, &str), set: &Object) -> Result<bool> {
    let mut is_found = false;
    for database in databases(&mut link).await? {
        let rows = find(&mut link, &database, table).await?;
        let Some(row) = rows.iter().find(|row| has(row, (column, id))) else { continue };
        // An ObjectId has been read as its text.
        let same = json!({"$expr": {"$eq": [{"$toString": format!("${column}")}, value::text(&row[column])]}});
        let updates = json!([{"q": same, "u": {"$set": set}, "multi": true}]);
        let reply = ask(&mut link, &json!({"update": table, "updates": updates, "$db": database})).await?;
        ensure!(reply["writeErrors"].is_null(), "{}", reply["writeErrors"]);
        is_found |= reply["n"] != 0;
    }
    Ok(is_found)
}

async fn find(link: &mut TcpStream, database: &str, collection: &str) -> Result<Vec<Object>> {
    let found = batch(link, json!({"find": collection, "batchSize": i32::MAX, "$db": database})).await?;
    Ok(found.iter().filter_map(Value::as_object).cloned().map(flat).collect())
}

async fn batch(link: &mut TcpStream, command: Value) -> Result<Vec<Value>> {
    let mut cursor = ask(link, &command).await?["cursor"].take();
    ensure!(cursor["id"] == 0, "{} has more than 16 MB", cursor["ns"]);
    Ok(serde_json::from_value(cursor["firstBatch"].take())?)
}
