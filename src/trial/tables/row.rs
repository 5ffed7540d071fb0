//! A row of any store, and its names and values in SQL.

use indexmap::IndexMap;
use serde_json::Value;

use crate::support::value::{self, Object};

/// The column that tells apart the rows of a store that has no SQL.
pub const ID: &str = "_id";

/// The rows of a store that has no SQL, by the name of their table.
pub type Documents = IndexMap<String, Vec<Object>>;

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(cell: &Value) -> String {
    match cell {
        Value::Null | Value::Bool(_) | Value::Number(_) => cell.to_string(),
        _ => format!("'{}'", value::text(cell).replace('\'', "''")),
    }
}

/// A document as a row: each field of an inner object is a column, such as `refund.amount`.
pub fn flat(document: Object) -> Object {
    let columns = |(name, cell): (String, Value)| match cell {
        Value::Object(inner) => flat(inner).into_iter().map(|(own, cell)| (format!("{name}.{own}"), cell)).collect(),
        cell => vec![(name, cell)],
    };
    document.into_iter().flat_map(columns).collect()
}

/// Whether a row has `id` in `column`, as a text or as a number.
pub fn has(row: &Object, (column, id): (&str, &str)) -> bool {
    row.get(column).is_some_and(|cell| value::text(cell) == id)
}
