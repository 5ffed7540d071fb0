//! What a run did not check and did not try, in a few lines to stand beside its verdict.

use indexmap::{IndexMap, IndexSet};

use super::{blind, words};
use crate::check::Verdict;
use crate::report::{EffectFaults, Header, Trial};
use crate::spec::scenario::SWEEP;
use crate::support::text;

/// More entries of one kind than this are only counted.
const MOST_NAMED: usize = 40;
/// The same, for the few lines with which a run ends.
const MOST_IN_BRIEF: usize = 3;

#[derive(Default)]
pub struct Gaps {
    pub reach: EffectFaults,
    /// In how many trials that concluded.
    invariants: IndexMap<String, usize>,
    unchecked: IndexMap<String, usize>,
    /// Those of `unchecked` that a line in the user's files would mend.
    mendable: IndexSet<String>,
    unsupported: IndexSet<String>,
    /// The cases that reached a verdict, named and swept, and the points that the latter struck.
    named: IndexSet<String>,
    swept: IndexSet<String>,
    points: IndexSet<String>,
}

impl Gaps {
    pub fn add(&mut self, header: &Header, trial: &Trial) {
        let Trial { id, judgement, .. } = trial;
        self.reach.add(header, id, judgement.verdict);
        let on = if header.adapters.len() > 1 { format!(" on {}", id.adapter) } else { String::new() };
        match id.swept() {
            _ if !judgement.verdict.is_concluded() => {}
            Some((at, _)) => _ = (self.swept.insert(id.case_key()), self.points.insert(at.to_owned())),
            None => _ = self.named.insert(id.case_key()),
        }
        if judgement.verdict == Verdict::Unsupported {
            self.unsupported.insert(format!("{}{on}", words::case_name(header, &id.case_key())));
        } else if judgement.verdict.is_concluded() && judgement.doubts.is_empty() {
            judgement.unchecked().for_each(|it| *self.invariants.entry(text::name(it) + &on).or_default() += 1);
            for remark in &judgement.unchecked {
                *self.unchecked.entry(remark.message.clone() + &on).or_default() += 1;
                self.mendable.extend(blind::spot(header, trial, remark).map(|_| remark.message.clone() + &on));
            }
        }
    }

    /// Two lists, each with its heading. The text is not yet safe for any medium.
    pub fn lists(&self, header: &Header) -> Vec<(&'static str, Vec<String>)> {
        let run = &header.run;
        let counted = |(what, trials): (&String, &usize)| format!("{what} ({})", text::count(*trials, "trial"));
        let unchecked =
            [&self.invariants, &self.unchecked].map(|all| some(all.iter().map(counted), MOST_NAMED)).concat();
        let unsupported = some(self.unsupported.iter().cloned(), MOST_NAMED).join(", ");
        let mut untried = Vec::from_iter((!unsupported.is_empty()).then(|| format!("{unsupported} (unsupported)")));
        untried.extend(some(run.untried.iter().cloned(), MOST_NAMED));
        untried.extend((!run.scenarios.is_empty()).then(|| "the scenarios that --scenario leaves out".to_owned()));
        let unsearched = "other faults, and several at once, which the explore command searches";
        untried.extend(header.coverage.is_none().then(|| unsearched.to_owned()));
        [("Not checked", unchecked), ("Not tried", untried)].into_iter().filter(|(_, list)| !list.is_empty()).collect()
    }

    /// The same in a few lines, beside what was tried. What [`blind::blind_spots`] names is left to that.
    pub fn in_brief(&self, header: &Header) -> Vec<(&'static str, Vec<String>)> {
        let (faults, points) = (text::count(self.swept.len(), "fault"), text::count(self.points.len(), "point"));
        let tried = [
            (!self.named.is_empty()).then(|| text::count(self.named.len(), "scenario")),
            (!self.swept.is_empty()).then(|| format!("{faults} at {points} of the app's own work")),
        ];
        // A search says for itself what it tried.
        let tried = Vec::from_iter(tried.into_iter().flatten().filter(|_| header.coverage.is_none())).join(", and ");
        let mut unchecked = vec![text::list(self.invariants.keys())];
        unchecked.extend(some(self.unchecked.keys().filter(|it| !self.mendable.contains(*it)).cloned(), MOST_IN_BRIEF));
        // What the sweep left out depends on the app, and so is news to its owner.
        let (of_sweep, others): (Vec<_>, Vec<_>) = header.run.untried.iter().partition(|it| it.starts_with(SWEEP));
        let mut untried = some(of_sweep.into_iter().cloned(), MOST_IN_BRIEF);
        let has_more = !others.is_empty() || !self.unsupported.is_empty();
        untried.extend(has_more.then(|| "the scenarios that do not apply, which the report lists".to_owned()));
        let mut lists = vec![("Tried", vec![tried]), ("Not checked", unchecked), ("Not tried", untried)];
        lists.iter_mut().for_each(|(_, list)| list.retain(|line| !line.is_empty()));
        lists.retain(|(_, list)| !list.is_empty());
        lists
    }
}

fn some(mut items: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut named = Vec::from_iter(items.by_ref().take(most).map(|item| text::clip(&item, 400)));
    named.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    named
}
