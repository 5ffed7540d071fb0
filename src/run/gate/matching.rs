//! Which of a baseline's trials a run has, lacks or never asked for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail};

use crate::check::Verdict;
use crate::report::baseline::Baseline;
use crate::report::ruling::{Finding, Standing};
use crate::report::{Header, Identity, Shard};
use crate::spec::scenario::Case;
use crate::support::text;

/// At most this many names of one kind are listed.
const NAMED: usize = 8;

/// A baseline with none of the run's trials would let any pass through, having compared nothing.
pub fn require_match(baseline: &Baseline, planned: &[Identity]) -> Result<()> {
    let known: HashSet<&Identity> = baseline.trials.iter().map(|entry| &entry.id).collect();
    if planned.iter().any(|id| known.contains(id)) {
        return Ok(());
    }
    let apart = |what: &str, name: fn(&Identity) -> String, advice: &str| {
        let old = BTreeSet::from_iter(known.iter().copied().map(name));
        let new = BTreeSet::from_iter(planned.iter().map(name));
        let list = |names: &BTreeSet<String>| text::list(names.iter().take(NAMED));
        old.is_disjoint(&new)
            .then(|| format!("its {what} are {}, and the run's are {}. {advice}", list(&old), list(&new)))
    };
    let cause = (known.is_empty().then(|| "it holds none.".to_owned()))
        .or_else(|| apart("adapters", |id| id.adapter.clone(), "Has an adapter's `name` or an option changed?"))
        .or_else(|| apart("suites", |id| id.suite.clone(), "Was a suite's folder renamed?"))
        .or_else(|| apart("scenarios", Identity::case_key, "Was a scenario or a parameter renamed?"))
        .unwrap_or_else(|| "it has these scenarios only on other adapters.".to_owned());
    bail!("no trial of this run is in the baseline: {cause}\nTo start a new baseline, run once without --baseline")
}

/// How many of the baseline's trials the run's filters leave out.
pub fn left_out(baseline: &Baseline, header: &Header) -> usize {
    baseline.trials.iter().filter(|entry| !is_asked_for(header, &entry.id)).count()
}

/// Lost trials are dealt to the shards as planned ones are, so that exactly one reports each.
pub fn vanished(baseline: &Baseline, header: &Header) -> Vec<Finding> {
    let planned: HashSet<Identity> = header.whole_plan().collect();
    let lost = baseline.trials.iter().filter(|entry| is_asked_for(header, &entry.id) && !planned.contains(&entry.id));
    let lost: BTreeMap<&Identity, Verdict> = lost.map(|entry| (&entry.id, entry.verdict)).collect();
    let Shard { index, count } = header.run.shard.unwrap_or(Shard { index: 1, count: 1 });
    let finding = |(id, verdict): (&Identity, Verdict)| Finding {
        id: id.clone(),
        standing: Standing::Vanished,
        detail: format!("the run no longer has it (baseline: {})", text::name(verdict)),
    };
    lost.into_iter().skip(index - 1).step_by(count).map(finding).collect()
}

/// Whether the run's filters let a trial through.
fn is_asked_for(Header { run, adapters, .. }: &Header, id: &Identity) -> bool {
    let in_suite = |filter: &String| *filter == id.suite || filter.split_once('/') == Some((&id.suite, &id.scenario));
    let is_named = |filter: &String| Case::selects(filter, &id.suite, &id.scenario, &id.params);
    id.repeat < run.repeat
        && (!run.only_adapters || adapters.contains_key(&id.adapter))
        && (run.only_suites.is_empty() || run.only_suites.iter().any(in_suite))
        && (run.scenarios.is_empty() || run.scenarios.iter().any(is_named))
}
