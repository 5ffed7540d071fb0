//! `[rows]`: the app's effects and records as rows of its own store. It stands for the hooks `effects` and `change`,
//! which Killpoint itself then is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::hooks::Hooks;
use crate::support::source::{Checked, Problem};

/// The hidden command that is those hooks.
pub const ROWS_HOOK: &str = "rows-hook";
/// The variable in which a hook finds the addresses of the trial's servers.
pub const STORES: &str = "KILLPOINT_STORES";

/// For an app whose effect or precondition is a row in its own store.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    /// `postgres`, `mysql`, `mongodb`, `redis`, or the path of a SQLite file, which may begin with `{state}`.
    pub database: String,
    /// A query that gives a row for each effect. Its first column tells the rows apart, and each other has the name of
    /// an argument.
    pub query: Option<String>,
    /// The tables whose rows a scenario may change, each with the column that has a record's id. With
    /// `{ orders = "number" }`, the record `orders/A100` is the row whose `number` is `A100`.
    #[serde(default)]
    pub records: BTreeMap<String, String>,
}

impl Rows {
    /// The hook's command. With no words it prints every table.
    pub fn hook(words: &[&str]) -> Vec<String> {
        let program = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        [&*program, ROWS_HOOK].iter().chain(words).map(|word| (*word).to_owned()).collect()
    }

    pub(super) fn fit(&self, hooks: &mut Hooks) -> Checked {
        Problem::unless(self.query.is_some() || !self.records.is_empty(), "rows", "it needs `query` or `records`")?;
        if let Some(query) = &self.query {
            let own = hooks.effects.replace(Self::hook(&["select", &self.database, query]));
            Problem::unless(own.is_none(), "rows", "write either its `query` or an `effects` hook")?;
        }
        if !self.records.is_empty() {
            let own = hooks.change.replace(Self::hook(&["change", &self.database, &json!(self.records).to_string()]));
            Problem::unless(own.is_none(), "rows", "write either its `records` or a `change` hook")?;
        }
        Ok(())
    }
}
