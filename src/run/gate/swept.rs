//! The sweep's trials are named after the app's own requests and tables, so a refactoring renames, adds and removes
//! them. The gate holds them to the baseline's causes and kinds of fault, and not to its names.
//!
//! So a baseline from before the sweep still works. It records no causes, so they are taken from this run's trials of the
//! same names. A shard has only some of those, so such a baseline belongs with `merge`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::matching::is_asked_for;
use crate::check::Verdict;
use crate::report::baseline::{Baseline, BaselineEntry};
use crate::report::cause::TrialCause;
use crate::report::ruling::{GateFinding, GateStanding};
use crate::report::{Header, Identity};

pub struct KnownCauses<'a> {
    violations: Vec<(&'a BaselineEntry, &'a TrialCause)>,
    /// The adapters on which the sweep has other trials than it had.
    changed: HashSet<String>,
}

impl<'a> KnownCauses<'a> {
    pub fn of(baseline: &'a Baseline, header: &Header, now: &'a Baseline) -> Self {
        let today: HashMap<_, _> = now.trials.iter().map(|entry| (&entry.id, entry)).collect();
        let violations = baseline.trials.iter().filter(|old| old.verdict == Verdict::Violation).flat_map(|old| {
            // A violation that is still the same shows its cause, whichever release wrote the baseline.
            let same = today.get(&old.id).filter(|new| new.violations == old.violations && new.sends == old.sends);
            old.cause.iter().chain(same.and_then(|new| new.cause.as_ref())).map(move |cause| (old, cause))
        });
        let is_swept = |id: &Identity| id.swept().is_some() && id.repeat == 0 && is_asked_for(header, id);
        let before: BTreeSet<_> = baseline.trials.iter().map(|entry| entry.id.clone()).filter(is_swept).collect();
        let planned: BTreeSet<_> = header.whole_plan().filter(is_swept).collect();
        let changed = before.symmetric_difference(&planned).map(|id| id.adapter.clone()).collect();
        Self { violations: violations.collect(), changed }
    }

    /// Whether the baseline's trial of this name may have struck something else.
    pub fn may_have_moved(&self, id: &Identity) -> bool {
        id.swept().is_some() && self.changed.contains(&id.adapter)
    }

    /// The baseline's violations that have the cause of this one.
    pub fn like(&self, new: &BaselineEntry) -> impl Iterator<Item = &'a BaselineEntry> {
        let explains = |cause: &TrialCause| new.cause.as_ref().is_some_and(|own| cause.explains(own));
        let alike =
            self.violations.iter().filter(move |(old, cause)| old.id.adapter == new.id.adapter && explains(cause));
        alike.map(|(old, _)| *old)
    }
}

/// One for each kind of fault that the baseline tried on an adapter, and the run tries nowhere.
pub fn untried_faults(baseline: &Baseline, header: &Header, now: &Baseline) -> Vec<GateFinding> {
    let kind = |id: &Identity| id.swept().map(|(_, fault)| (id.adapter.clone(), fault.to_owned()));
    let ran = |entry: &&BaselineEntry| entry.verdict != Verdict::Unsupported;
    let planned: HashSet<_> = header.whole_plan().collect();
    // A part of a run cannot tell what the rest supports.
    let tried: HashSet<_> = match now.trials.len() == planned.len() {
        true => now.trials.iter().filter(ran).filter_map(|entry| kind(&entry.id)).collect(),
        false => planned.iter().filter_map(kind).collect(),
    };
    let before = baseline.trials.iter().filter(|entry| ran(entry) && is_asked_for(header, &entry.id));
    let before: BTreeMap<_, _> = before.rev().filter_map(|entry| Some((kind(&entry.id)?, &entry.id))).collect();
    let lost = before.into_iter().filter(|(kind, _)| !tried.contains(kind));
    let findings = lost.map(|((_, fault), id)| GateFinding {
        id: id.clone(),
        standing: if planned.contains(id) { GateStanding::Unsupported } else { GateStanding::Vanished },
        detail: format!("the sweep no longer tries the fault `{fault}` at any point"),
    });
    findings.collect()
}
