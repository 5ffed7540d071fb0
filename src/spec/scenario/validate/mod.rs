//! The rules that types cannot express. A mistake found here would otherwise show as a wrong verdict.

mod effects;
mod fault;
mod route;
mod scenario;
mod webhook;
mod workload;

use std::collections::BTreeMap;

use hyper::header::{HeaderName, HeaderValue};
pub use scenario::scenario;
use serde::Serialize;
pub use workload::{route_names, workload};

use super::{Case, Predicate, RecordChange, Tool};
use crate::support::source::{Checked, Problem, Within};
use crate::support::text;
use crate::support::value::Object;

/// Each name must be one of the tool's parameters, or a path into one.
fn parameters<'a>(key: &str, tool: &Tool, names: impl IntoIterator<Item = &'a str>) -> Checked {
    let root =
        |name: &'a str| if tool.parameters.contains_key(name) { name } else { crate::support::value::root(name) };
    names.into_iter().try_for_each(|name| Problem::known(key, "parameter", root(name), tool.parameters.keys()))
}

fn arguments(tool: &Tool, args: &Object) -> Checked {
    args.iter()
        .try_for_each(|(name, value)| {
            Problem::known(name, "parameter", name, tool.parameters.keys())?;
            let kind = tool.parameters[name];
            Problem::unless(kind.fits(value), name, format!("`{name}` is declared as {}", text::name(kind)))
        })
        .under("args")
}

fn gate(tool: &Tool, gate: &Predicate) -> Checked {
    parameters("gate", tool, gate.tests().flat_map(|test| [Some(&*test.field), test.arg.as_deref()]).flatten())
}

fn record_key(key: &str, record: &str) -> Checked {
    let fits = record.split_once('/').is_some_and(|(table, id)| !table.is_empty() && !id.is_empty());
    Problem::unless(fits, key, format!("`{record}` is not a record's key: write TABLE/ID"))
}

fn status(key: &str, status: Option<u16>) -> Checked {
    Problem::unless(status.is_none_or(|status| (200..600).contains(&status)), key, "expected a status from 200 to 599")
}

fn headers(headers: &BTreeMap<String, String>) -> Checked {
    headers.iter().try_for_each(|(name, value)| {
        let valid = HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok();
        Problem::unless(valid, name, "not a valid HTTP header")
    })
}

/// Refuses keys that mean nothing for this `do`.
fn keys(table: &impl Serialize, kind: impl Serialize, takes: &[&str]) -> Checked {
    let kind = text::name(kind);
    let table = serde_json::to_value(table).unwrap_or_default();
    let given = table.as_object().into_iter().flat_map(|table| table.keys());
    given.filter(|key| !["do", "at", "expect", "optional"].contains(&key.as_str())).try_for_each(|key| {
        Problem::unless(takes.contains(&&**key), key, format!("`{key}` does not go with `do = \"{kind}\"`"))
    })
}

fn change(case: &Case, change: RecordChange<'_>) -> Checked {
    match change {
        RecordChange::Break { precondition } => {
            Problem::known("break", "breakable precondition", precondition, case.workload.breakable())
        }
        RecordChange::Set { record, fields } => {
            let records = case.first_records();
            Problem::known("record", "record", record, records.keys())?;
            let known = || records[record].as_object().into_iter().flat_map(|fields| fields.keys());
            fields.keys().try_for_each(|field| Problem::known(field, "field", field, known())).under("set")
        }
    }
}
