//! Groups violations by their cause: what went wrong, and which kinds of trouble it took.

use std::collections::BTreeSet;

use serde_json::Value;

use super::lab::PlayedSchedule;
use crate::check::{Invariant, Judgement, Violation};
use crate::report::coverage::MoveKind;
use crate::spec::scenario::{Action, Scenario, StepKind};

/// A violation without what differs from one schedule to the next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symptom {
    pub invariant: Invariant,
    pub code: String,
    traits: Vec<Option<Value>>,
}

/// The facts that tell two bugs with one code apart. The rest are counts, generated values and timing.
const TRAITS: [&str; 6] = ["subject", "lack", "condition", "state", "outcome", "field"];

impl Symptom {
    /// That of the first invariant that is violated, since the later ones mostly follow from it.
    pub fn of(judgement: &Judgement) -> Option<Self> {
        let Violation { invariant, code, facts, .. } = judgement.violations.first()?;
        // Without a tool, the subject is a payload.
        let traits = TRAITS.into_iter().filter(|name| *name != "subject" || facts.contains_key("tool"));
        let traits = traits.map(|name| facts.get(name).cloned()).collect();
        Some(Self { invariant: *invariant, code: code.clone(), traits })
    }
}

/// The kinds of trouble in a scenario.
pub fn means(scenario: &Scenario) -> BTreeSet<MoveKind> {
    let faults = scenario.steps.iter().flat_map(|step| &step.faults).filter_map(|fault| match fault.action {
        Action::Kill => Some(MoveKind::Kill),
        Action::Drop => Some(MoveKind::Drop),
        Action::Reply => Some(MoveKind::Error),
        Action::Change => Some(MoveKind::Change),
        Action::Park => Some(MoveKind::Race),
        _ => None,
    });
    let steps = scenario.steps.iter().filter_map(|step| match step.kind {
        StepKind::Change => Some(MoveKind::Change),
        _ => (step.latest_only || step.together).then_some(MoveKind::Race),
    });
    faults.chain(steps).collect()
}

/// Fewest faults first, then fewest that depend on a worker's points, then fewest steps.
fn size(scenario: &Scenario) -> (usize, usize, usize) {
    let faults = scenario.steps.iter().flat_map(|step| &step.faults).map(|fault| 1 + usize::from(fault.late));
    let changes = scenario.steps.iter().filter(|step| step.kind == StepKind::Change).count();
    let faults: usize = faults.sum();
    (faults + changes, faults, scenario.steps.len())
}

pub struct Cause {
    pub symptom: Symptom,
    /// The smallest run that shows it.
    pub example: PlayedSchedule,
    pub schedules: usize,
}

impl Cause {
    pub fn of(example: PlayedSchedule) -> Option<Self> {
        Some(Self { symptom: Symptom::of(&example.judgement)?, example, schedules: 1 })
    }

    fn scenario(&self) -> &Scenario {
        &self.example.case.scenario
    }

    /// Joins a cause with the same symptom and means, or stands as a new one.
    pub fn file(self, causes: &mut Vec<Self>) {
        let same = causes
            .iter()
            .position(|known| known.symptom == self.symptom && means(known.scenario()) == means(self.scenario()));
        match same.map(|index| &mut causes[index]) {
            Some(known) if size(self.scenario()) < size(known.scenario()) => {
                *known = Self { schedules: known.schedules + self.schedules, ..self };
            }
            Some(known) => known.schedules += self.schedules,
            None => causes.push(self),
        }
    }
}

/// Smallest first. One that takes more kinds of trouble than another, to the same end, counts as that one.
pub fn regroup(shrunk: Vec<Cause>) -> Vec<Cause> {
    let mut filed = Vec::new();
    shrunk.into_iter().for_each(|cause| cause.file(&mut filed));
    filed.sort_by_key(|cause| (means(cause.scenario()).len(), size(cause.scenario()), means(cause.scenario())));
    let mut causes: Vec<Cause> = Vec::new();
    for cause in filed {
        let takes = means(cause.scenario());
        match causes
            .iter_mut()
            .find(|known| known.symptom == cause.symptom && means(known.scenario()).is_subset(&takes))
        {
            Some(known) => known.schedules += cause.schedules,
            None => causes.push(cause),
        }
    }
    causes
}
