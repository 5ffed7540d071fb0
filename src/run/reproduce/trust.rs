//! What a stranger's report may not do to this machine unless its reader says `--trust`.

use anyhow::{Result, ensure};

use crate::run::Plan;
use crate::spec::scenario::{self, Case, StepKind};

/// Refuses a plan that would run anything but the binary's own code. What a report says is built in counts for nothing.
pub fn require_own(plan: &Plan) -> Result<()> {
    let adapters = plan.adapters.iter().filter(|(_, adapter)| !adapter.folder.is_embedded());
    let mut foreign = Vec::from_iter(adapters.map(|(spec, _)| format!("the code and manifest of the adapter {spec}")));
    foreign.extend(plan.locks.keys().map(|spec| format!("the packages in the recorded lockfile of {spec}")));
    foreign.extend(plan.cases.iter().filter_map(|case| steering(case).filter(|_| !is_own(case))));
    refuse(foreign)
}

pub fn refuse(mut foreign: Vec<String>) -> Result<()> {
    foreign.dedup();
    let list =
        String::from_iter(foreign.iter().take(20).map(|what| format!("\n  - {}", crate::support::text::line(what))));
    ensure!(
        foreign.is_empty(),
        "this would run what is not Killpoint's own, with your rights:{list}\nRead it, then add --trust"
    );
    Ok(())
}

/// Variables such as `NODE_OPTIONS` load code, and so can an SDK's saved state.
fn steering(case: &Case) -> Option<String> {
    let names = crate::support::text::list(case.workload.env.keys());
    let tampers = case.scenario.steps.iter().any(|step| step.kind == StepKind::Tamper);
    (!case.workload.env.is_empty())
        .then(|| format!("a workload that sets {names} for its workers"))
        .or_else(|| tampers.then(|| format!("the scenario {}, which rewrites an SDK's saved state", case.key())))
}

fn is_own(case: &Case) -> bool {
    let is_same = |own: &Case| (&own.scenario, &own.workload) == (&case.scenario, &case.workload);
    scenario::built_in_suites().contains(&case.suite)
        && scenario::load_suite(&case.suite, None).is_ok_and(|cases| cases.iter().any(is_same))
}
