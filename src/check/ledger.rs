//! The whole ledger against the allowance and the receipts: `at_most_once` and `receipted`.

use std::collections::BTreeSet;

use super::code::{Code, Finding, Keys, Subject};
use super::fold::{Attempt, Fold};
use crate::support::value;

/// An effect in several parts is repeated if it has too many, or one of them twice. One that failed may be made again.
pub fn duplicates(fold: &Fold<'_>) -> Vec<Finding> {
    let effects = fold.operations.values().flat_map(|it| fold.rules(it).into_iter().map(move |rule| (it, rule)));
    let repeated = effects.filter_map(|(operation, rule)| {
        let mut made = Vec::from_iter(fold.accepted(operation, rule.index).filter(|it| !it.fails_later));
        let has_twin =
            |own: &&Attempt| made.iter().any(|it| it.seq != own.seq && value::same(&it.payload, &own.payload));
        if fold.parts_made(operation, rule.index).min(made.len()) <= rule.parts {
            made = made.iter().copied().filter(has_twin).collect();
        }
        let used = BTreeSet::from_iter(made.iter().map(|attempt| &attempt.key));
        let keys = match used.len() {
            _ if used.contains(&None) => Keys::Missing,
            1 => Keys::Same,
            _ => Keys::Different,
        };
        let events = made.iter().filter_map(|attempt| Some(attempt.effect.as_ref()?.seq));
        Some(Code::Duplicate { effects: made.len(), keys }.at(events).about(Subject::of_attempt(fold, made.first()?)))
    });
    repeated.collect()
}

/// Effects and receipts that do not pair up. The operations in `unknown` were reported so, and need none.
/// Neither does a further effect, or one that failed.
pub fn unpaired(fold: &Fold<'_>, unknown: &[String]) -> Vec<Finding> {
    let (effects, mut receipts, mut found) = (fold.effects(), fold.receipts.all(), Vec::new());
    let mut open = effects.clone();
    // Those with an id go first, so that a vaguer one cannot take their effect.
    receipts.sort_by_key(|(_, receipt)| receipt["id"].is_null());
    for (seq, receipt) in receipts {
        let is_its = |(_, attempt): &(_, &Attempt)| fold.is_receipt_of(receipt, attempt);
        let receipt = receipt.clone();
        match (open.iter().position(is_its), effects.iter().copied().find(is_its)) {
            (Some(index), _) => drop(open.remove(index)),
            (None, Some((effect, attempt))) => {
                found.push(
                    Code::SecondReceipt { receipt }.at([effect.seq, seq]).about(Subject::of_attempt(fold, attempt)),
                );
            }
            (None, None) => found.push(Code::ReceiptForNothing { receipt }.at([seq])),
        }
    }
    open.retain(|(_, attempt)| {
        attempt.index == 0
            && !attempt.fails_later
            && attempt.operation.as_ref().is_none_or(|name| !unknown.contains(name))
    });
    found.extend(open.iter().map(|(effect, it)| Code::NoReceipt.at([effect.seq]).about(Subject::of_attempt(fold, it))));
    found
}
