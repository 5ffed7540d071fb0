//! The plain case: one request, approved, with no fault. On a user's app it is played before any other, so that a
//! manifest which does not fit is not mistaken for an app that cannot recover.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::diagnosis::Diagnosis;
use crate::report::{Header, Identity, Trial};
use crate::spec::protocol::Call;
use crate::spec::scenario::{self, Case, Workload};
use crate::support::console::{DOUBT, aside, paint};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::trial::Setup;

const SUITE: &str = "standard";
const SCENARIO: &str = "approve";

pub fn plain_case(workload: &Workload) -> Result<Case> {
    let file = Place::embedded("scenarios").join(SUITE).join(format!("{SCENARIO}.toml"));
    scenario::load_scenario(&Source::read(&file)?, Some(workload))?.pop().context("there is no plain case")
}

/// For a server that loses its pause. Only the plain case as it is written has the restart that shows that.
pub(super) fn kept_alive(plain: &Case) -> Case {
    let script = Some(plain.script_name().to_owned());
    Case { scenario: scenario::Scenario { script, ..plain.scenario.clone() }, ..plain.clone() }
}

pub(super) fn is_plain_case(case: &Case) -> bool {
    case.built_in && (&*case.suite, &*case.name) == (SUITE, SCENARIO)
}

/// Whether this is the plain case on a user's app.
pub fn is_plain(header: &Header, id: &Identity) -> bool {
    let is_case = (&*id.suite, &*id.scenario, id.repeat) == (SUITE, SCENARIO, 0);
    is_case && is_users(header, id) && header.cases.get(&id.case_key()).is_some_and(|case| case.built_in)
}

/// A live model may fail the plain case by chance, so with one no app counts.
fn is_users(header: &Header, id: &Identity) -> bool {
    header.run.model.is_none() && header.adapters.get(&id.adapter).is_some_and(|adapter| !adapter.built_in)
}

/// For each app of the user's, if the run leaves the plain case out: the first of its trials for which the plain case
/// speaks. That is one of Killpoint's own scenarios for any workload, on a workload that has a call to review.
pub(super) fn unvouched(header: &Header, trials: impl Iterator<Item = (Identity, Setup)>) -> Vec<(Identity, Setup)> {
    if header.whole_plan().any(|id| is_plain(header, &id)) {
        return Vec::new();
    }
    let mut firsts = IndexMap::new();
    for (id, setup) in trials.filter(|(id, _)| is_users(header, id)) {
        let case = &setup.case;
        let is_gated = |call: &Call| case.workload.tools[&call.tool].gate.gates(&call.args);
        let fits = || case.built_in && case.scenario.portable && case.proposal().iter().any(is_gated);
        if !firsts.contains_key(&id.adapter) && fits() && setup.adapter.adapter.unsupported(case).is_none() {
            firsts.insert(id.adapter.clone(), (id, setup));
        }
    }
    firsts.into_values().collect()
}

/// Says where a plain case broke, if it did.
pub(super) fn explain(case: &Case, trial: &Trial) {
    let Some(Diagnosis { link, seen, change }) = Diagnosis::of(case, trial) else { return };
    let heading = format!("The plain case breaks on {} at: {link}", text::line(&trial.id.adapter));
    aside(format!("\n{}\n  path:   {}", paint(DOUBT, heading), link.path()));
    aside(format!("  seen:   {}\n  change: {}\n", text::block(&seen, "          "), text::line(&change)));
}
