//! Finds an effect that is a row: one which an approval leaves otherwise than a decline, and which holds the call's
//! arguments or at least a state.

use serde_json::Value;

use super::places::{Places, Sample};
use super::replays::Replays;
use super::sheet::Sheet;
use super::tables::Table;
use super::tree;
use crate::support::value::Object;
use crate::trial::{literal, quoted};

/// The user is offered this many tables.
const MOST_OFFERED: usize = 3;

pub struct SeenRows {
    pub database: String,
    pub table: String,
    pub query: String,
    /// The arguments that the row holds.
    pub held: Vec<String>,
}

impl SeenRows {
    pub fn of(replays: &Replays, sheet: &mut Sheet) -> Option<Self> {
        let approved = replays.same.as_ref()?;
        let mut found = Vec::from_iter(approved.tables.iter().filter_map(|table| {
            let mut declined = replays.declined.iter().flat_map(|replay| &replay.tables);
            let other = declined.find(|it| (&it.database, &it.name) == (&table.database, &table.name));
            table.effect(other.map_or(&[], |other| &other.rows), &approved.args)
        }));
        // A new row is more likely the effect than a changed one, which may only be the job's state.
        found.sort_by_key(|(is_new, rows)| (!is_new, std::cmp::Reverse(rows.held.len())));
        found.into_iter().map(|(_, rows)| rows).take(MOST_OFFERED).find(|rows| {
            let guess = format!("the effect is a row that `{}` finds", rows.query);
            sheet.ask(&format!("rows.{}", rows.table), &guess, &["yes", "no"]) == "yes"
        })
    }
}

impl Table {
    /// With whether the row is one that a decline does not leave.
    fn effect(&self, declined: &[Value], args: &Object) -> Option<(bool, SeenRows)> {
        let columns = |row: &Value| Places::of(Sample { args, payload: row }, &[]).payload;
        let row = self.rows.iter().rev().filter(|row| !declined.contains(row)).max_by_key(|row| columns(row).len())?;
        let held = columns(row);
        let is_twin = |other: &&Value| held.values().all(|column| other[column] == row[column]);
        let twins = Vec::from_iter(declined.iter().filter(is_twin));
        let is_new = self.rows.iter().filter(is_twin).count() > twins.len();
        // Any log has more rows after an approval.
        if held.is_empty() && is_new {
            return None;
        }
        let mut condition = String::new();
        if !is_new {
            let is_mark = |(name, own): &(&String, &Value)| {
                let is_word = own.as_str().is_none_or(|word| word.len() < 30 && !tree::has_digit(word));
                let is_small = own.as_f64().is_none_or(|number| number.abs() < 100.0);
                !own.is_null()
                    && is_word
                    && is_small
                    && !tree::names_id(name)
                    && (!held.is_empty() || tree::names_state(name))
                    && twins.iter().all(|twin| twin[name] != **own)
            };
            let (name, own) =
                row.as_object()?.iter().filter(is_mark).max_by_key(|(name, _)| tree::names_state(name))?;
            condition = format!(" where {} = {}", quoted(name), literal(own));
        }
        let selected =
            String::from_iter(held.iter().map(|(arg, column)| format!(", {} as {}", quoted(column), quoted(arg))));
        let query = format!("select {} as row_key{selected} from {}{condition}", self.key, self.name);
        let (database, table) = (self.database.clone(), self.title());
        Some((is_new, SeenRows { database, table, query, held: held.into_keys().collect() }))
    }
}
