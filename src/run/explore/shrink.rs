//! Reduces a finding to its fewest faults and steps, and confirms it by running it again.

use anyhow::Result;

use super::cause::{Cause, Symptom};
use super::lab::{Lab, PlayedSchedule};
use crate::report::coverage::Standing;
use crate::spec::scenario::{Action, Scenario, StepKind};

/// Reruns that must all repeat a finding.
const CONFIRMATIONS: usize = 3;
/// Reruns from which the rate of a flaky finding is taken.
const SAMPLE: usize = 10;

/// Takes one thing away at a time for as long as the symptom stays.
pub async fn shrink(lab: &Lab<'_>, cause: &mut Cause) -> Result<()> {
    'smaller: loop {
        for smaller in reductions(&cause.example.case.scenario) {
            if lab.case_of(&smaller).validate().is_err() {
                continue;
            }
            let Some(run) = lab.play_one(&smaller).await? else { return Ok(()) };
            // A scenario that now goes wrong in another way as well would not pass once the bug is fixed.
            if shows(&run, &cause.symptom) && run.judgement.doubts.len() <= cause.example.judgement.doubts.len() {
                cause.example = run;
                continue 'smaller;
            }
        }
        return Ok(());
    }
}

fn shows(run: &PlayedSchedule, symptom: &Symptom) -> bool {
    Symptom::of(&run.judgement).as_ref() == Some(symptom)
}

/// The scenario with one thing less: a fault, a request's lateness, or a step.
fn reductions(scenario: &Scenario) -> Vec<Scenario> {
    let mut all = Vec::new();
    let mut add = |edit: &dyn Fn(&mut Scenario)| {
        let mut smaller = scenario.clone();
        edit(&mut smaller);
        tidy(&mut smaller);
        all.push(smaller);
    };
    for (at, step) in scenario.steps.iter().enumerate() {
        for (index, fault) in step.faults.iter().enumerate() {
            add(&|smaller| drop(smaller.steps[at].faults.remove(index)));
            if fault.late {
                add(&|smaller| smaller.steps[at].faults[index].late = false);
            }
        }
    }
    for at in (0..scenario.steps.len()).rev() {
        add(&|smaller| drop(smaller.steps.remove(at)));
    }
    all
}

/// Removes the releases of workers that are no longer parked, and names that nothing uses.
fn tidy(scenario: &mut Scenario) {
    let all = scenario.steps.clone();
    let its = |worker| all.iter().filter(move |step| step.worker == worker);
    let parks = |worker| its(worker).flat_map(|step| &step.faults).any(|fault| fault.action == Action::Park);
    scenario.steps.retain(|step| step.kind != StepKind::Release || parks(step.worker.clone()));
    let named = Vec::from_iter(scenario.steps.iter().map(|step| step.worker.clone()));
    for step in scenario.steps.iter_mut().filter(|step| !step.keep) {
        if named.iter().filter(|name| **name == step.worker).count() == 1 {
            step.worker = None;
        }
    }
}

/// How sure the finding is, how often it was run again, and how often it repeated.
pub async fn confirm(lab: &Lab<'_>, cause: &Cause) -> Result<(Standing, usize, usize)> {
    let mut repeated = Vec::new();
    for most in [CONFIRMATIONS, SAMPLE] {
        let reruns = (repeated.len()..most).map(|number| (number, &cause.example.case.scenario));
        repeated.extend(lab.play(reruns, |_, run| shows(&run, &cause.symptom)).await?.into_values());
        if !repeated.contains(&false) {
            break;
        }
    }
    let (reruns, repeats) = (repeated.len(), repeated.iter().filter(|repeated| **repeated).count());
    let standing = match () {
        () if repeats < reruns => Standing::Flaky,
        () if reruns < CONFIRMATIONS => Standing::Unconfirmed,
        () => Standing::Confirmed,
    };
    Ok((standing, reruns, repeats))
}
