//! `[rows]`: a query whose rows are the app's effects. It stands for an `effects` hook, which Killpoint itself then is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// The hidden command that is that hook.
pub const SELECT: &str = "select-rows";
/// The name of the trial's own PostgreSQL database.
pub const POSTGRES: &str = "postgres";
/// The variable in which the hook finds `psql`.
pub const PSQL: &str = "KILLPOINT_PSQL";

/// For an app whose effect is a row in its own database.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    /// The path of a SQLite file, which may begin with `{state}`, or else `postgres`.
    pub database: String,
    /// A query that gives a row for each effect. Its first column tells the rows apart, and each other has the name of an argument.
    pub query: String,
}

impl Rows {
    /// The hook's command. With no query it prints every table. `env` gets what it needs.
    pub fn hook(rows: Option<&Self>, has_postgres: bool, env: &mut BTreeMap<String, String>) -> Vec<String> {
        env.extend(has_postgres.then(|| (PSQL.to_owned(), "{postgres.psql}".to_owned())));
        let program = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        let query = rows.into_iter().flat_map(|rows| [rows.database.clone(), rows.query.clone()]);
        [program, SELECT.to_owned()].into_iter().chain(query).collect()
    }
}
