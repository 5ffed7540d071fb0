//! The ledger against the allowance and the receipts: `at_most_once` and `receipted`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Findings;
use super::facts::{Act, Facts};
use crate::history::What;
use crate::protocol::{self, Outcome};
use crate::text;

pub fn at_most_once(facts: &Facts<'_>) -> Findings {
    let mut by_operation: BTreeMap<&str, Vec<&Act<'_>>> = BTreeMap::new();
    facts.effects.iter().for_each(|effect| by_operation.entry(&effect.operation).or_default().push(effect));
    let mut found = Findings::default();
    for effects in by_operation.values() {
        if effects.len() > facts.allowance(effects[0]) {
            let what = format!("{} {}", facts.was_done(effects[0]), text::times(effects.len()));
            found.violation(what, effects.iter().map(|effect| effect.event));
        }
    }
    found
}

impl Facts<'_> {
    /// Whether the operation has a receipt for every effect that it is allowed.
    pub fn is_receipted(&self, act: &Act<'_>, at: usize) -> bool {
        let receipts = self.receipts(at);
        let has_one = |effect: &&Act<'_>| receipts.iter().any(|(_, receipt)| self.is_receipt_of(receipt, effect));
        self.effects_of(&act.operation, at).into_iter().filter(has_one).count() >= self.allowance(act)
    }

    fn allowance(&self, act: &Act<'_>) -> usize {
        self.tool(&act.call).and_then(|tool| tool.effects).unwrap_or(1)
    }

    /// A receipt names its effect by the provider's id, or else by the operation. An `operation` that
    /// is none of the trial's is the app's own word, and says nothing against the id.
    pub fn is_receipt_of(&self, receipt: &Value, effect: &Act<'_>) -> bool {
        let names = |act: &Act<'_>| {
            receipt["operation"].as_str().is_some_and(|name| protocol::answers_to(&act.operation, name))
        };
        match &receipt["id"] {
            Value::Null => names(effect),
            _ if !names(effect) && self.operations.iter().any(names) => false,
            wanted => matches!(&effect.event.what, What::Effect { id, .. } if *id == crate::value::text(wanted)),
        }
    }
}

pub fn receipted(facts: &Facts<'_>) -> Findings {
    if !facts.shows.receipts || !facts.had_its_chance() {
        return Findings::unchecked();
    }
    let mut found = Findings::default();
    let mut open: Vec<&Act<'_>> = facts.effects.iter().collect();
    let mut receipts = facts.receipts(usize::MAX);
    // Those with an id go first, so that a vaguer one cannot take their effect.
    receipts.sort_by_key(|(_, receipt)| receipt["id"].is_null());
    for (event, receipt) in receipts {
        let shown = text::clip(&receipt.to_string(), 120);
        match (
            open.iter().position(|effect| facts.is_receipt_of(receipt, effect)),
            facts.effects.iter().find(|effect| facts.is_receipt_of(receipt, effect)),
        ) {
            (Some(index), _) => drop(open.remove(index)),
            (None, Some(effect)) => found.violation(
                format!("{} and has a second receipt, {shown}", facts.was_done(effect)),
                [effect.event, event],
            ),
            (None, None) => found.violation(format!("the receipt {shown} is for no effect"), [event]),
        }
    }
    for effect in open {
        let claim = facts.last_account(usize::MAX).and_then(|(event, account)| facts.claim(event, account, effect));
        if claim.is_none_or(|claim| claim.outcome != Outcome::Unknown) {
            found.violation(format!("{} and has no receipt", facts.was_done(effect)), [effect.event]);
        }
    }
    found
}
