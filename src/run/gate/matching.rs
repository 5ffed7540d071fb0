//! Which of a baseline's trials a run has, lacks or never asked for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail};

use crate::report::baseline::Baseline;
use crate::report::ruling::{GateFinding, GateStanding};
use crate::report::{Header, Identity};
use crate::spec::scenario::Case;
use crate::support::text;

/// At most this many names of one kind are listed.
const NAMED: usize = 8;

/// A baseline with none of the run's trials would let any pass through, having compared nothing.
pub fn require_match(baseline: &Baseline, planned: &[Identity]) -> Result<()> {
    let known: HashSet<&Identity> = baseline.trials.iter().map(|entry| &entry.id).collect();
    let swept = |id: &Identity| id.swept().map(|_| id.adapter.clone());
    let with_sweep: HashSet<String> = known.iter().copied().filter_map(swept).collect();
    if planned.iter().any(|id| known.contains(id) || swept(id).is_some_and(|spec| with_sweep.contains(&spec))) {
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

/// The named scenarios' trials that the run no longer has.
pub fn vanished(baseline: &Baseline, header: &Header) -> impl Iterator<Item = GateFinding> {
    let planned: HashSet<Identity> = header.whole_plan().collect();
    let lost = baseline.trials.iter().filter(|entry| is_asked_for(header, &entry.id) && !planned.contains(&entry.id));
    let lost = lost.filter(|entry| entry.id.swept().is_none()).map(|entry| (&entry.id, entry.verdict));
    BTreeMap::from_iter(lost).into_iter().map(|(id, verdict)| GateFinding {
        id: id.clone(),
        standing: GateStanding::Vanished,
        detail: format!("the run no longer has it (baseline: {})", text::name(verdict)),
    })
}

/// Whether the run's filters let a trial through.
pub fn is_asked_for(Header { run, adapters, .. }: &Header, id: &Identity) -> bool {
    let in_suite = |filter: &String| *filter == id.suite || filter.split_once('/') == Some((&id.suite, &id.scenario));
    let is_named = |filter: &String| Case::selects(filter, &id.suite, &id.scenario, &id.params);
    id.repeat < run.repeat
        && (!run.only_adapters || adapters.contains_key(&id.adapter))
        && (run.only_suites.is_empty() || run.only_suites.iter().any(in_suite))
        && (run.scenarios.is_empty() || run.scenarios.iter().any(is_named))
}
