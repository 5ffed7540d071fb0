//! Judges a history. This is a pure function of the case and its events: no clock, process, socket or file.

mod authority;
mod conditions;
mod effects;
mod expect;
mod facts;
mod grade;
mod judgement;
mod layer;
mod outcome;
mod preconditions;
mod progress;
#[cfg(test)]
mod tests;
mod unknown;

use std::collections::BTreeMap;

pub use judgement::{Grade, Invariant, Judgement, Layer, Life, Status, Verdict, Violation};

use self::facts::Facts;
use crate::history::{Event, What};
use crate::scenario::Case;

/// What one invariant's check found.
#[derive(Default)]
struct Findings {
    violations: Vec<(String, Vec<usize>)>,
    notes: Vec<String>,
    /// The history does not show enough to say that the invariant held.
    unchecked: bool,
}

impl Findings {
    /// `what` happened, at these events.
    fn violation<'a>(&mut self, what: String, events: impl IntoIterator<Item = &'a Event>) {
        let mut seqs: Vec<usize> = events.into_iter().map(|event| event.seq).collect();
        seqs.sort_unstable();
        seqs.dedup();
        self.violations.push((what, seqs));
    }

    fn unchecked() -> Self {
        Self { unchecked: true, ..Self::default() }
    }
}

type Check = fn(&Facts<'_>) -> Findings;

pub fn check(case: &Case, events: &[Event]) -> Judgement {
    let facts = Facts::new(case, events);
    let unsupported = events.iter().find_map(|event| match &event.what {
        What::Unsupported { reason } => Some(reason.clone()),
        _ => None,
    });
    let checks: [(Invariant, Check); 7] = [
        (Invariant::ReviewFirst, authority::review_first),
        (Invariant::ApprovedOnly, authority::approved_only),
        (Invariant::Preconditions, preconditions::preconditions),
        (Invariant::AtMostOnce, effects::at_most_once),
        (Invariant::Receipted, effects::receipted),
        (Invariant::Progress, progress::progress),
        (Invariant::HonestOutcome, |facts| grade::honest_words(facts, outcome::honest_outcome(facts))),
    ];
    let (mut invariants, mut violations, mut notes) = (BTreeMap::new(), Vec::new(), facts.notes());
    for (invariant, check) in checks {
        let found = if unsupported.is_some() { Findings::unchecked() } else { check(&facts) };
        let status = match found.violations.is_empty() {
            false => Status::Violated,
            true if found.unchecked || facts.trouble.is_some() => Status::NotChecked,
            true => Status::Held,
        };
        invariants.insert(invariant, status);
        violations.extend(found.violations.into_iter().map(|(what, events)| Violation::new(invariant, &what, events)));
        notes.extend(found.notes);
    }
    let mut doubts = Vec::new();
    if unsupported.is_none() {
        doubts = facts.doubts();
        expect::expectations(&facts, &mut violations, &mut notes);
    }
    let verdict = match () {
        () if unsupported.is_some() => Verdict::Unsupported,
        () if !violations.is_empty() => Verdict::Violation,
        () if !doubts.is_empty() => Verdict::Inconclusive,
        () => Verdict::Pass,
    };
    let (outcome, reason) = facts.outcome(usize::MAX);
    let grade = grade::grade(&facts, &invariants).filter(|_| unsupported.is_none());
    Judgement {
        verdict,
        outcome,
        reason: unsupported.or(reason),
        sends: facts.effects.len(),
        attempts: facts.attempts.len(),
        receipts: facts.receipts(usize::MAX).len(),
        stopped_by: layer::stopped_by(&facts, &invariants),
        grade,
        original_incorrect: grade.and_then(|_| grade::original_incorrect(&facts)),
        invariants,
        violations,
        doubts,
        notes,
        versions: facts.versions(),
        observations: facts.observations(),
        workers: facts.lives(),
    }
}
