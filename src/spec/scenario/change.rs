//! A change of records, which a step or a fault can make.

use serde::Serialize;

use crate::support::source::{Checked, Problem};
use crate::support::text;
use crate::support::value::Object;

#[derive(Clone, Copy)]
pub enum RecordChange<'a> {
    Break { precondition: &'a str },
    Set { record: &'a str, fields: &'a Object },
}

impl<'a> RecordChange<'a> {
    pub(super) fn of(breaks: &'a Option<String>, record: &'a Option<String>, set: &'a Option<Object>) -> Checked<Self> {
        match (breaks, record, set) {
            (Some(precondition), None, None) => Ok(Self::Break { precondition }),
            (None, Some(record), Some(fields)) => Ok(Self::Set { record, fields }),
            _ => Err(Problem::at("do", "`change` needs either `break`, or `record` and `set`")),
        }
    }
}

/// A key without which this `do` means nothing.
pub(super) fn needed<T>(kind: impl Serialize, key: &str, value: Option<T>) -> Checked<T> {
    value.ok_or_else(|| Problem::at("do", format!("`{}` needs `{key}`", text::name(kind))))
}
