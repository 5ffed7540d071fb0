//! The app's receipts, and which effect each is for.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Attempt, Fold, Operation};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{self, RECEIPTS};
use crate::spec::scenario::EffectRule;
use crate::support::value;

#[derive(Default)]
pub struct Receipts {
    /// By record, each with the event that wrote it.
    written: BTreeMap<String, (usize, Value)>,
    /// What the `receipts` hook last printed, which takes the place of the records.
    listed: Option<(usize, Vec<Value>)>,
}

impl Receipts {
    pub(super) fn apply(&mut self, event: &Event) {
        match &event.what {
            EventKind::Receipts { receipts } => self.listed = Some((event.seq, receipts.clone())),
            EventKind::Change { record, value } | EventKind::Write { record, value, applied: true }
                if record.split_once('/').is_some_and(|(table, _)| table == RECEIPTS) =>
            {
                self.written.insert(record.clone(), (event.seq, value.clone()));
            }
            _ => {}
        }
    }

    /// Each with the event that shows it.
    pub fn all(&self) -> Vec<(usize, &Value)> {
        match &self.listed {
            Some((seq, receipts)) => receipts.iter().map(|receipt| (*seq, receipt)).collect(),
            None => self.written.values().filter(|(_, it)| !it.is_null()).map(|(seq, it)| (*seq, it)).collect(),
        }
    }
}

impl Fold<'_> {
    /// A receipt names its effect by the provider's id, or else by the operation. An `operation` that
    /// is none of the trial's is the app's own word, and says nothing against the id.
    pub fn is_receipt_of(&self, receipt: &Value, attempt: &Attempt) -> bool {
        let names = |operation: &String| {
            receipt["operation"].as_str().is_some_and(|name| protocol::answers_to(operation, name))
        };
        let names_it = attempt.operation.as_ref().is_some_and(names);
        attempt.effect.as_ref().is_some_and(|effect| match &receipt["id"] {
            Value::Null => names_it,
            id => effect.id == value::text(id) && (names_it || !self.operations.keys().any(names)),
        })
    }

    /// Whether the app has a receipt for every part of an effect.
    pub fn is_receipted(&self, operation: &Operation, rule: &EffectRule<'_>) -> bool {
        let receipts = self.receipts.all();
        let has_one = |attempt: &&Attempt| receipts.iter().any(|(_, receipt)| self.is_receipt_of(receipt, attempt));
        self.attempts_for(operation, rule.index).filter(has_one).count() >= rule.parts
    }
}
