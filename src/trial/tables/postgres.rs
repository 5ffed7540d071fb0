//! PostgreSQL, through `psql`.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::support::text;
use crate::support::value::{self, Object};

pub const TABLES: &str = "select t.oid::regclass::text as name, coalesce((select quote_ident(attname) from pg_index
    join pg_attribute on attrelid = indrelid and attnum = indkey[0] where indrelid = t.oid and indisprimary and indnatts = 1),
    'ctid') as key from pg_class t where relkind = 'r' and relnamespace::regnamespace::text !~ '^(pg_|information_schema)'";
const NO_SUCH_TABLE: &str = "42P01";

pub fn select(address: &Value, query: &str) -> Result<Vec<Object>> {
    let printed =
        execute(address, &format!("select coalesce(json_agg(killpoint_row), '[]') from ({query}) killpoint_row"))?;
    Ok(printed.map_or(Ok(Vec::new()), |printed| serde_json::from_slice(&printed))?)
}

/// What it prints, or nothing if its table is missing.
pub fn execute(address: &Value, statement: &str) -> Result<Option<Vec<u8>>> {
    let [psql, url] = ["psql", "url"].map(|part| value::text(&address[part]));
    let output = Command::new(psql).args(["-XAt", "-v", "VERBOSITY=verbose", "-d", &url, "-c", statement]).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() || complaint.contains(NO_SUCH_TABLE), text::clip(complaint.trim(), 400));
    Ok(output.status.success().then_some(output.stdout))
}
