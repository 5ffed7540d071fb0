//! How many trials have each verdict.

use std::collections::BTreeMap;

use crate::check::Verdict;
use crate::report::{EffectFaults, Header};
use crate::support::text;

#[derive(Default)]
pub struct VerdictCounts(pub BTreeMap<Verdict, usize>);

impl VerdictCounts {
    pub fn add(&mut self, verdict: Verdict) {
        *self.0.entry(verdict).or_default() += 1;
    }

    pub fn of(&self, verdict: Verdict) -> usize {
        self.0.get(&verdict).copied().unwrap_or(0)
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// Such as `19 pass`, for each verdict that occurs.
    pub fn parts(&self) -> impl Iterator<Item = (Verdict, String)> {
        self.0.iter().map(|(verdict, n)| (*verdict, format!("{n} {}", text::name(verdict))))
    }

    /// Why the run is no success even if none of its trials failed.
    pub fn shortfall(&self, header: &Header, reach: &EffectFaults) -> Option<String> {
        if header.partial {
            let planned = text::count(header.plan().count(), "trial");
            return Some(format!("The report is partial: the run was stopped after {} of {planned}.", self.total()));
        }
        let is_empty = self.total() == self.of(Verdict::Unsupported);
        is_empty.then(|| "Nothing ran, so nothing is shown to hold.".to_owned()).or_else(|| reach.shortfall())
    }
}

impl std::fmt::Display for VerdictCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.parts().map(|(_, part)| part)).join(", "))
    }
}
