//! The whole ledger against the allowance and the receipts: `at_most_once` and `receipted`.

use std::collections::BTreeSet;

use super::code::{Code, Finding, Keys, Subject};
use super::fold::{Attempt, Fold};

pub fn duplicates(fold: &Fold<'_>) -> Vec<Finding> {
    let repeated = fold.operations.values().filter_map(|operation| {
        let effects = Vec::from_iter(fold.effects_of(operation).map(|effect| effect.seq));
        let used = BTreeSet::from_iter(fold.attempts_of(operation).filter(|it| it.effect.is_some()).map(|it| &it.key));
        let keys = match used.len() {
            _ if used.contains(&None) => Keys::Missing,
            1 => Keys::Same,
            _ => Keys::Different,
        };
        let finding =
            Code::Duplicate { effects: effects.len(), keys }.at(effects).about(Subject::of(fold, &operation.call));
        (finding.events.len() > fold.allowance(operation)).then_some(finding)
    });
    repeated.collect()
}

/// Effects and receipts that do not pair up. The operations in `unknown` were reported so, and need none.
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
    open.retain(|(_, attempt)| attempt.operation.as_ref().is_none_or(|name| !unknown.contains(name)));
    found.extend(open.iter().map(|(effect, it)| Code::NoReceipt.at([effect.seq]).about(Subject::of_attempt(fold, it))));
    found
}
