//! What a walk through a history finds. Each failure is a violation, or else leaves its invariant unproved.

use std::collections::{BTreeMap, BTreeSet};

use super::Invariant;
use super::code::Finding;
use super::handicap::Handicap;
use crate::spec::protocol::Claim;

#[derive(Default)]
pub struct Findings {
    pub violations: Vec<(Invariant, Finding)>,
    pub unchecked: Vec<Finding>,
    pub notes: Vec<Finding>,
    /// The history does not show enough to say that these held.
    pub unproved: BTreeSet<Invariant>,
    /// Each with the first failure for which it leaves the blame open.
    pub handicaps: Vec<(Handicap, Option<Finding>)>,
    /// Each job's outcome by its last report.
    pub outcomes: BTreeMap<String, Claim>,
    /// The entries and attempts that it would have been wrong to carry out.
    pub forbidden: BTreeSet<usize>,
    /// By job, the operations that its last report calls unknown.
    pub unknown: BTreeMap<String, Vec<String>>,
}

impl Findings {
    pub fn under(handicaps: Vec<Handicap>) -> Self {
        Self { handicaps: handicaps.into_iter().map(|handicap| (handicap, None)).collect(), ..Self::default() }
    }

    pub fn fail(&mut self, invariant: Invariant, failure: Finding) {
        match self.handicaps.iter_mut().find(|(handicap, _)| handicap.clouds(invariant, &failure)) {
            Some((_, first)) => {
                first.get_or_insert(failure);
                self.unproved.insert(invariant);
            }
            None => self.violations.push((invariant, failure)),
        }
    }

    pub fn fail_all(&mut self, invariant: Invariant, failures: impl IntoIterator<Item = Finding>) {
        failures.into_iter().for_each(|failure| self.fail(invariant, failure));
    }

    pub fn cannot_tell(&mut self, invariant: Invariant, finding: Finding) {
        self.unproved.insert(invariant);
        self.unchecked.push(finding);
    }
}
