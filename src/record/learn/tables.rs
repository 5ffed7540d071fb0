//! The app's own tables, as a replay left them.

use serde::Deserialize;
use serde_json::Value;

use super::tree;
use crate::support::value::{self, Object};

#[derive(Clone, Deserialize)]
pub struct Table {
    pub database: String,
    /// As SQL has it.
    pub name: String,
    pub key: String,
    pub rows: Vec<Value>,
}

/// A row that one of the call's arguments names.
pub struct NamedRow<'a> {
    pub table: &'a Table,
    /// The column that has the argument.
    pub column: &'a str,
    pub row: &'a Object,
}

impl Table {
    /// As a person writes it.
    pub fn title(&self) -> String {
        self.name.replace('"', "")
    }

    pub fn named_by(&self, args: &Object) -> Option<NamedRow<'_>> {
        let title = self.title().to_lowercase();
        let names = |column: &str, cell: &Value| {
            args.iter().filter(|(_, arg)| value::text(arg) == value::text(cell)).any(|(name, _)| {
                // A small number is the id of a row in every table.
                let thing = name.to_lowercase().trim_end_matches("id").trim_end_matches('_').to_owned();
                let is_of_table = tree::names_id(column) && thing.len() > 2 && title.contains(&thing);
                let is_unusual = tree::is_id(&value::text(cell)) || cell.is_string() && tree::names_id(name);
                is_of_table || is_unusual || column == name && tree::names_id(name)
            })
        };
        self.rows.iter().filter_map(Value::as_object).find_map(|row| {
            let is_unique = |column: &str| self.rows.iter().filter(|other| other[column] == row[column]).count() == 1;
            let (column, _) = row.iter().find(|(column, cell)| names(column, cell) && is_unique(column))?;
            Some(NamedRow { table: self, column, row })
        })
    }
}

impl NamedRow<'_> {
    /// Its key among a workload's records.
    pub fn record(&self) -> String {
        format!("{}/{}", self.table.title(), value::text(&self.row[self.column]))
    }

    /// Many stores keep a flag as 0 or 1.
    pub fn is_flag(&self, column: &str) -> bool {
        let is_bit = |row: &Value| ["0", "1"].contains(&&*value::text(&row[column]));
        !tree::names_id(column) && self.table.rows.iter().all(is_bit)
    }
}
