//! Whether a run of `standard` struck any fault near the effect. One that could not has not tested what it is for.

use indexmap::IndexMap;

use super::{Header, Identity};
use crate::check::Verdict;
use crate::spec::scenario::{Access, Fault, names};
use crate::support::text;

const SUITE: &str = "standard";

/// By SPEC.
#[derive(Default)]
pub struct EffectFaults(IndexMap<String, Faults>);

/// An adapter's faults at the send and at its own writes.
#[derive(Default)]
struct Faults {
    are_asked_for: bool,
    are_supported: bool,
}

impl EffectFaults {
    pub fn of<'a>(header: &Header, trials: impl IntoIterator<Item = (&'a Identity, Verdict)>) -> Self {
        let mut reach = Self::default();
        trials.into_iter().for_each(|(id, verdict)| reach.add(header, id, verdict));
        reach
    }

    pub fn add(&mut self, header: &Header, id: &Identity, verdict: Verdict) {
        // A shard has only some of the trials, and a search adds faults of its own.
        let is_whole = header.run.shard.is_none_or(|shard| shard.count == 1) && header.coverage.is_none();
        let Some(case) = header.cases.get(&id.case_key()).filter(|_| is_whole) else { return };
        let is_near = |Fault { at, .. }: &Fault| {
            let route = at.name.strip_prefix("provider.").and_then(|name| case.workload.routes.get(name));
            at.name == names::SEND || route.is_some_and(|route| route.effect) || at.access() == Access::Writes
        };
        if case.scenario.steps.iter().flat_map(|step| &step.faults).any(is_near) {
            let faults = self.0.entry(id.adapter.clone()).or_default();
            faults.are_asked_for |= case.built_in && id.suite == SUITE;
            faults.are_supported |= verdict != Verdict::Unsupported;
        }
    }

    /// Why the run is no success even if none of its trials failed. The text is not yet safe for any medium.
    pub fn shortfall(&self) -> Option<String> {
        let missed = self.0.iter().filter(|(_, faults)| faults.are_asked_for && !faults.are_supported);
        let specs = text::list(missed.map(|(spec, _)| spec));
        (!specs.is_empty()).then(|| {
            format!(
                "On {specs}, every fault near the effect was unsupported, so nothing shows that the app survives one. \
                 If the effect is a row, add a scenario with a kill at a commit: the explore command searches them all."
            )
        })
    }
}
