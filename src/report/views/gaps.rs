//! What a run did not check and did not try, in a few lines to stand beside its verdict.

use indexmap::{IndexMap, IndexSet};

use super::words;
use crate::check::Verdict;
use crate::report::{EffectFaults, Header, Trial};
use crate::support::text;

/// More entries of one kind than this are only counted.
const MOST_NAMED: usize = 10;

#[derive(Default)]
pub struct Gaps {
    pub reach: EffectFaults,
    /// In how many trials that concluded.
    invariants: IndexMap<String, usize>,
    unchecked: IndexMap<String, usize>,
    unsupported: IndexSet<String>,
}

impl Gaps {
    pub fn add(&mut self, header: &Header, Trial { id, judgement, .. }: &Trial) {
        self.reach.add(header, id, judgement.verdict);
        let on = if header.adapters.len() > 1 { format!(" on {}", id.adapter) } else { String::new() };
        if judgement.verdict == Verdict::Unsupported {
            self.unsupported.insert(format!("{}{on}", words::case_name(header, &id.case_key())));
        } else if judgement.verdict.is_concluded() && judgement.doubts.is_empty() {
            judgement.unchecked().for_each(|it| *self.invariants.entry(text::name(it) + &on).or_default() += 1);
            judgement.unchecked.iter().for_each(|it| *self.unchecked.entry(it.message.clone() + &on).or_default() += 1);
        }
    }

    /// Two lists, each with its heading. The text is not yet safe for any medium.
    pub fn lists(&self, header: &Header) -> Vec<(&'static str, Vec<String>)> {
        let run = &header.run;
        let counted = |(what, trials): (&String, &usize)| format!("{what} ({})", text::count(*trials, "trial"));
        let unchecked = [&self.invariants, &self.unchecked].map(|all| some(all.iter().map(counted))).concat();
        let unsupported = some(self.unsupported.iter().cloned()).join(", ");
        let mut untried = Vec::from_iter((!unsupported.is_empty()).then(|| format!("{unsupported} (unsupported)")));
        untried.extend(some(run.untried.iter().cloned()));
        untried.extend((!run.scenarios.is_empty()).then(|| "the scenarios that --scenario leaves out".to_owned()));
        let unsearched = "other faults, and several at once, which the explore command searches";
        untried.extend(header.coverage.is_none().then(|| unsearched.to_owned()));
        [("Not checked", unchecked), ("Not tried", untried)].into_iter().filter(|(_, list)| !list.is_empty()).collect()
    }
}

fn some(mut items: impl Iterator<Item = String>) -> Vec<String> {
    let mut named = Vec::from_iter(items.by_ref().take(MOST_NAMED).map(|item| text::clip(&item, 200)));
    named.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    named
}
