//! The moves that can be made at a stop, and which of them another one stands for.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::check::history::{Event, EventKind};
use crate::report::coverage::{Harm, Scope};
use crate::run::moves::{Act, Move, Rival, Runner, Schedule, Stop, stops};
use crate::spec::adapter::Manifest;
use crate::spec::scenario::{Action, Case, Edge, Point, RecordChange, StepKind, names};
use crate::trial::client::{self, Habits};

/// What decides the moves of one search.
pub struct Rules<'a> {
    pub scope: &'a Scope,
    case: &'a Case,
    /// The app's data is in the world's records, so its reads and writes can be seen.
    pub world_records: bool,
    pub habits: Habits,
    /// A fault can take minutes of its time.
    is_timed: bool,
    /// The records can be changed.
    changeable: bool,
    /// The preconditions that can be broken, each with the tables that this changes.
    breakable: IndexMap<&'a String, Vec<String>>,
}

impl<'a> Rules<'a> {
    pub fn new(scope: &'a Scope, case: &'a Case, manifest: &Manifest) -> Self {
        let tables = |name: &String| {
            let records = case.changes(RecordChange::Break { precondition: name }).into_keys();
            Vec::from_iter(records.filter_map(|record| Some(record.split_once('/')?.0.to_owned())))
        };
        let breakable = case.workload.breakable().map(|name| (name, tables(name)));
        let breakable = breakable.filter(|(_, tables)| !tables.is_empty()).collect();
        let world_records = manifest.uses_world_records();
        let changeable = world_records || manifest.hooks.change.is_some();
        let habits = client::habits(manifest);
        let is_timed = habits.reads_own_clock && manifest.why_real_time().is_none();
        Self { scope, case, world_records, habits, is_timed, changeable, breakable }
    }

    /// Each move that makes the schedule longer, and whether a neighbour stands for it.
    pub fn moves(&self, from: &Arc<Schedule>, events: &[Event], after: usize) -> Vec<(Move, bool)> {
        // An exhaustive search takes faults and races apart, since their product is too large.
        let may_harm = from.faults < self.scope.depth && (self.scope.random || !from.raced());
        let may_race = from.preemptions < self.scope.preemptions && (self.scope.random || from.faults == 0);
        if !may_harm && !may_race {
            return Vec::new();
        }
        let written = BTreeSet::from_iter(events.iter().filter_map(|event| match &event.what {
            EventKind::Write { record, .. } | EventKind::Change { record, .. } => record.split('/').next(),
            _ => None,
        }));
        let mut moves = Vec::new();
        for stop in stops(&from.scenario, events, after).into_iter().map(Arc::new) {
            let mut acts = if may_harm { self.harms(from, &stop) } else { Vec::new() };
            acts.extend(if may_race && !stop.is_overtime { races(from, &stop, self.habits) } else { Vec::new() });
            for act in acts {
                let covered = self.scope.reduced && self.is_covered(from, &stop, &act, &written);
                moves.push((Move { from: from.clone(), stop: stop.clone(), act }, covered));
            }
        }
        moves
    }

    /// What the scope asks for and no schedule will have.
    pub fn omitted(&self) -> Vec<String> {
        let changes = self.scope.depth > 0 && self.scope.faults.contains(&Harm::Change);
        let resumes = self.case.scenario.steps.iter().any(|step| step.kind == StepKind::Resume);
        let gaps = [
            (changes && !self.changeable, "changes, since the app has its own data and no `change` hook"),
            (changes && self.breakable.is_empty(), "changes, since no precondition has `broken`"),
            (self.scope.preemptions > 0 && !resumes, "races, since the scenario has no `resume` step"),
        ];
        gaps.into_iter().filter(|(open, _)| *open).map(|(_, gap)| gap.to_owned()).collect()
    }

    fn harms(&self, from: &Schedule, stop: &Stop) -> Vec<Act> {
        let mut acts = Vec::new();
        let at = |wanted| stop.point.as_ref().is_some_and(|point| point.name == names::SEND && point.edge == wanted);
        // At the very stop where a request lands, the history still shows it as on its way.
        let faults = from.scenario.steps.iter().flat_map(|step| &step.faults);
        let is_landed =
            faults.rev().find(|fault| fault.late || fault.action == Action::Land).is_some_and(|last| !last.late);
        let admitted = Vec::from_iter(stop.point.iter().flat_map(Act::admitted));
        for harm in &self.scope.faults {
            match harm {
                Harm::Change if self.changeable => {
                    let open = self.breakable.keys().filter(|name| !from.breaks(name));
                    let backs_off = at(Edge::Before) && self.scope.faults.contains(&Harm::Error);
                    for name in open {
                        acts.push(Act::Change((*name).clone()));
                        acts.extend(backs_off.then(|| Act::BackOff((*name).clone())));
                    }
                }
                Harm::Change => {}
                _ if stop.point.is_none() => {}
                Harm::Kill => acts.extend([false, true].map(|wait| Act::Kill { wait })),
                Harm::Late => {
                    acts.extend(
                        [(Act::Late, at(Edge::Before)), (Act::Land, stop.late && !is_landed)]
                            .into_iter()
                            .filter_map(offered),
                    );
                }
                Harm::Drop | Harm::Error | Harm::Sweep => {
                    let is_open = |act: &&Act| {
                        act.harm(stop.point.as_ref()) == Some(*harm) && (self.is_timed || !act.takes_time())
                    };
                    acts.extend(admitted.iter().filter(is_open).cloned());
                }
            }
        }
        acts
    }

    /// Whether the same act at a neighbouring stop has the same result, for a worker that waits for each answer.
    ///
    /// A worker learns nothing from a request that is no write, send or outcome, so a kill or a drop before one equals
    /// the same after it. Nobody can see a change until its table is read, or a late send until the provider is asked.
    /// A rival meets the same world on both sides of a request that no other worker can affect or see. A wait for the
    /// lease changes nothing until some worker has written or sent.
    fn is_covered(&self, from: &Schedule, stop: &Stop, act: &Act, written: &BTreeSet<&str>) -> bool {
        let Some(point) = &stop.point else { return false };
        let before = point.edge == Edge::Before;
        let changes_nothing = before && !point.acts();
        let touches =
            |point: &Point, tables: &[String]| point.table().is_some_and(|own| tables.iter().any(|t| t == own));
        match act {
            // The app knows nothing yet of a request that the driver has not sent.
            Act::Kill { .. } | Act::Drop | Act::Preempt(_) | Act::Yield
                if before && names::DRIVER.contains(&&*point.name) =>
            {
                true
            }
            // A commit reads nothing, and its lock keeps the change waiting until it is over.
            Act::Change(_) if before && names::is_commit(&point.name) => true,
            // The first kill is made at every point, so that the plainest search rests on no argument.
            Act::Kill { wait: false } => changes_nothing && !from.moves.is_empty(),
            Act::Kill { wait: true } => changes_nothing || stop.is_overtime || self.world_records && !stop.has_acted,
            Act::Drop => changes_nothing,
            Act::Land => !(before && point.is_provider()),
            Act::Change(name) if self.world_records => {
                !(before
                    && (point.is_provider() || point.name == names::OUTCOME || touches(point, &self.breakable[name])))
            }
            Act::Preempt(_) | Act::Yield => {
                !before && !point.acts() && !point.is_provider() && point.table().is_none_or(|t| !written.contains(t))
            }
            _ => false,
        }
    }
}

fn offered((act, open): (Act, bool)) -> Option<Act> {
    open.then_some(act)
}

fn races(from: &Schedule, stop: &Stop, habits: Habits) -> Vec<Act> {
    let steps = &from.scenario.steps;
    let (earlier, kind) = match stop.runner {
        Runner::Step(index) => (&steps[..index], steps[index].kind),
        Runner::Replacement(_) => (&steps[..], StepKind::Resume),
    };
    if kind != StepKind::Resume || !earlier.iter().any(|step| step.kind == StepKind::Review) {
        return Vec::new();
    }
    match (&stop.point, &stop.parked) {
        (None, _) if from.moves.is_empty() && earlier.last().is_some_and(|step| step.kind == StepKind::Review) => {
            [Act::Dissent, Act::Reverse].into_iter().chain(habits.takes_two_at_once.then_some(Act::Together)).collect()
        }
        (Some(_), Some(_)) => vec![Act::Yield],
        (Some(_), None) if from.preemptions == 0 => {
            [Rival::Twin, Rival::Heir, Rival::Dissenter].map(Act::Preempt).to_vec()
        }
        _ => Vec::new(),
    }
}
