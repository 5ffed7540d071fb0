//! A schedule is a scenario with moves made in it. This file makes them.

use std::sync::Arc;

use super::act::{Act, Rival};
use super::stops::{self, Anchor, Runner, Stop};
use crate::report::coverage::MoveKind;
use crate::spec::protocol::Choice;
use crate::spec::scenario::{Case, Expect, Fault, Point, Scenario, Step, StepKind, Workload};
use crate::trial::client::Habits;

#[derive(Debug, Clone)]
pub struct Schedule {
    pub scenario: Scenario,
    /// In words.
    pub moves: Vec<String>,
    pub faults: usize,
    pub preemptions: usize,
    pub anchor: Anchor,
}

#[derive(Debug, Clone)]
pub struct Move {
    pub from: Arc<Schedule>,
    pub stop: Arc<Stop>,
    pub act: Act,
}

impl Move {
    /// The same for two moves of which one can stand for the other.
    pub fn signature(&self) -> u64 {
        stops::hash((self.stop.state, &self.act, self.from.preemptions))
    }

    pub fn kind(&self) -> MoveKind {
        self.act.kind(self.stop.point.as_ref())
    }

    pub fn describe(&self) -> String {
        let Stop { worker, point, .. } = &*self.stop;
        let place = point.as_ref().map_or_else(|| format!("before {worker}"), |point| format!("{worker} at {point}"));
        match &self.act {
            Act::Kill { wait: false } => format!("kill {place}"),
            Act::Kill { wait: true } => format!("kill {place}, and wait out the lease"),
            Act::Late => format!("kill {place}, with the request on its way"),
            Act::Land => format!("land the late request, {place}"),
            Act::Term => format!("send SIGTERM to {place}"),
            Act::StoredError => format!("answer {place} with a 500 that is stored under the key"),
            Act::Errors => format!("answer {place} with 500, as often as a client tries"),
            Act::Outage => format!("begin an outage for {place}"),
            Act::Slow => format!("hold {place} for long"),
            Act::Hang => format!("never answer {place}"),
            Act::Restart(store) => format!("restart {} under {place}", store.title()),
            Act::Repeat => format!("have the model repeat its call to {place}"),
            Act::Webhook(mishap) => mishap.describe(&place),
            Act::Overlap => format!("make the request twice at once, and hold {place}"),
            Act::Drop if self.kind() == MoveKind::Sweep => format!("fail the commit of {place}"),
            Act::Drop => format!("drop the connection of {place}"),
            Act::Change(name) => format!("break {name}, {place}"),
            Act::Error(status) => format!("answer {place} with {status}"),
            Act::BackOff(name) => format!("answer {place} with 429, and break {name} in the back-off"),
            Act::Together => format!("send each decision twice at once, {place}"),
            Act::Preempt(Rival::Twin) => format!("park {place} for a second worker"),
            Act::Preempt(Rival::Heir) => format!("park {place} past the lease, for its replacement"),
            Act::Preempt(Rival::Dissenter) => format!("park {place} for a worker with the opposite decision"),
            Act::Yield => format!("park {place} for the first worker"),
            Act::Dissent => format!("add the opposite decision {place}"),
            Act::Reverse => format!("put the opposite decision first, {place}"),
        }
    }
}

/// The scenario without its expectations, which were written for a run with no other faults.
pub fn without_expectations(scenario: &Scenario) -> Scenario {
    let mut scenario = Scenario { expect: Expect::default(), ..scenario.clone() };
    scenario.steps.iter_mut().for_each(|step| step.expect = Expect::default());
    scenario
}

impl Schedule {
    pub fn of(case: &Case) -> Self {
        let scenario = Scenario { recover: None, portable: false, ..without_expectations(&case.scenario) };
        Self { scenario, moves: Vec::new(), faults: 0, preemptions: 0, anchor: Anchor::Beginning }
    }

    pub fn raced(&self) -> bool {
        self.moves.len() > self.faults
    }

    pub fn breaks(&self, precondition: &str) -> bool {
        let steps = self.scenario.steps.iter();
        let mut broken = steps.flat_map(|step| step.faults.iter().map(|fault| &fault.breaks).chain([&step.breaks]));
        broken.any(|name| name.as_deref() == Some(precondition))
    }
}

impl Move {
    /// `world_records`: the app can read the recorded review.
    pub fn make(&self, workload: &Workload, world_records: bool, habits: Habits) -> Schedule {
        let mut next = (*self.from).clone();
        let mut editor = Editor { steps: &mut next.scenario.steps, at: 0, workload, world_records, habits };
        editor.go_to(self.stop.runner);
        next.anchor = match &self.stop.point {
            Some(point) => editor.at_point(point, &self.act, &self.stop),
            None => editor.before_worker(&self.act),
        };
        match self.act {
            Act::Preempt(_) | Act::Yield => next.preemptions += 1,
            Act::Dissent | Act::Reverse | Act::Together => {}
            _ => next.faults += 1,
        }
        next.moves.push(self.describe());
        next
    }
}

struct Editor<'a> {
    steps: &'a mut Vec<Step>,
    /// The step that runs the worker concerned.
    at: usize,
    workload: &'a Workload,
    world_records: bool,
    habits: Habits,
}

fn step(kind: StepKind) -> Step {
    Step { kind, ..Step::default() }
}

fn release(worker: String) -> Step {
    Step { worker: Some(worker), ..step(StepKind::Release) }
}

impl Editor<'_> {
    /// Only a step can have faults, so the engine's own replacements are written out as steps.
    fn go_to(&mut self, runner: Runner) {
        self.at = match runner {
            Runner::Step(index) => index,
            Runner::Replacement(nth) => {
                let resumes =
                    self.habits.resumes_from_anywhere || self.steps.iter().any(|step| step.kind == StepKind::Review);
                for _ in 0..nth {
                    let wait = self.wait();
                    self.steps.extend([wait, step(if resumes { StepKind::Resume } else { StepKind::Start })]);
                }
                self.steps.len() - 1
            }
        };
    }

    fn wait(&self) -> Step {
        Step { by: Some(self.workload.lease), ..step(StepKind::Advance) }
    }

    fn insert(&mut self, at: usize, steps: impl IntoIterator<Item = Step>) {
        self.steps.splice(at..at, steps);
    }

    fn before_worker(&mut self, act: &Act) -> Anchor {
        let at = self.at;
        if let Act::Change(name) = act {
            self.insert(at, [Step { breaks: Some(name.clone()), ..step(StepKind::Change) }]);
            return Anchor::Step(at);
        }
        if *act == Act::Together {
            self.steps[at].together = true;
            return Anchor::Step(at);
        }
        let [opposite, latest] = self.dissent();
        // The queue may hand a worker either decision. One with only the later is the harder case.
        self.insert(at, [opposite, latest]);
        if *act == Act::Reverse {
            self.steps.swap(at - 1, at);
        }
        Anchor::Step(at)
    }

    /// The opposite of the last review, and a worker that is given only the latest decision. An app with
    /// its own data knows only the decisions that reach it, so it gets them all, in order.
    fn dissent(&self) -> [Step; 2] {
        let last = self.steps[..self.at].iter().rfind(|step| step.kind == StepKind::Review);
        let allowed = last.and_then(|review| review.decision).is_some_and(Choice::allows);
        let decision = Some(if allowed { Choice::Decline } else { Choice::Approve });
        let call = last.and_then(|review| review.call.clone());
        [
            Step { decision, call, ..step(StepKind::Review) },
            Step { latest_only: self.world_records, ..step(StepKind::Resume) },
        ]
    }

    fn at_point(&mut self, point: &Point, act: &Act, stop: &Stop) -> Anchor {
        let at = self.at;
        let faults = act.faults(point, self.workload);
        // A vendor's trouble passes by itself. A thread that an error of the model's or the store's has ended does not.
        let is_vendors = matches!(act, Act::Webhook(_)) || point.is_provider() && !matches!(act, Act::Restart(_));
        let may_wedge = faults.iter().any(Fault::is_hardship) && !is_vendors;
        match act {
            Act::Kill { .. } | Act::Late | Act::Term if !stop.is_overtime => {
                self.replace(stop, *act == Act::Kill { wait: true });
            }
            _ if may_wedge && self.habits.idles && !stop.is_overtime && !self.steps[at].keep => {
                self.insert(at + 1, [Step { optional: true, ..step(StepKind::Resume) }]);
            }
            Act::Drop | Act::Error(_) | Act::Errors | Act::BackOff(_) => {
                // The worker may give up, and a reviewer must have been shown something. One that idles is not restarted for that.
                let shown = !self.habits.idles && self.steps[at..].iter().any(|step| step.kind == StepKind::Review);
                if shown && self.steps[at].worker.is_none() && self.steps[at].faults.len() == stop.struck.len() {
                    let steps = [self.wait(), self.double()];
                    self.insert(at + 1, steps);
                }
            }
            Act::Overlap => self.steps[at].together = true,
            Act::Preempt(rival) => {
                let mut steps = match rival {
                    Rival::Twin => vec![Step { again: self.origin().kind != StepKind::Start, ..self.double() }],
                    Rival::Heir => vec![self.wait(), self.double()],
                    Rival::Dissenter => self.dissent().to_vec(),
                };
                steps.push(release(self.name()));
                self.insert(at + 1, steps);
            }
            Act::Yield | Act::Dissent | Act::Reverse | Act::Together => {
                let frees = |step: &Step| step.kind == StepKind::Release && step.worker == stop.parked;
                let freed = self.steps.iter().rposition(frees).filter(|freed| *freed > at);
                let own = release(self.name());
                self.insert(freed.map_or(self.steps.len(), |freed| freed + 1), [own]);
            }
            _ => {}
        }
        self.steps[at].faults.extend(faults);
        Anchor::Fault { step: at, index: self.steps[at].faults.len() - 1 }
    }

    /// The step that started the worker.
    fn origin(&self) -> &Step {
        let own = &self.steps[self.at];
        let first = self.steps.iter().find(|step| step.worker == own.worker);
        first.filter(|_| own.kind == StepKind::Release).unwrap_or(own)
    }

    /// Another worker with the same job.
    fn double(&self) -> Step {
        let origin = self.origin();
        let kind = if origin.kind == StepKind::Start { StepKind::Start } else { StepKind::Resume };
        Step { latest_only: origin.latest_only, ..step(kind) }
    }

    /// Adds a replacement, which takes over the faults that have not struck and the worker's part in later steps.
    fn replace(&mut self, stop: &Stop, wait: bool) {
        let (at, mut heir) = (self.at, self.double());
        let own = &mut self.steps[at];
        let faults = std::mem::take(&mut own.faults).into_iter().enumerate();
        let (struck, rest): (Vec<_>, Vec<_>) = faults.partition(|(index, _)| stop.struck.contains(index));
        own.faults.extend(struck.into_iter().map(|(_, fault)| fault));
        heir.faults.extend(rest.into_iter().map(|(_, fault)| fault));
        heir.keep = own.keep;
        if let Some(name) = own.worker.clone() {
            heir.worker = Some(self.unused_name());
            let later = self.steps[at + 1..].iter_mut().filter(|step| step.worker.as_ref() == Some(&name));
            later.for_each(|step| step.worker.clone_from(&heir.worker));
        }
        // The scenario goes on to a review, so a replacement that met a dead worker's lease must not be the last.
        let wait = wait || self.steps[at..].iter().any(|step| step.kind == StepKind::Review);
        let wait = wait.then(|| self.wait());
        self.insert(at + 1, wait.into_iter().chain([heir]));
    }

    /// The worker's name, which it is given if it has none.
    fn name(&mut self) -> String {
        let unused = self.unused_name();
        self.steps[self.at].worker.get_or_insert(unused).clone()
    }

    fn unused_name(&self) -> String {
        let is_unused = |name: &String| self.steps.iter().all(|step| step.worker.as_ref() != Some(name));
        let names = ('a'..='z').map(String::from).chain((1..=self.steps.len()).map(|n| format!("worker-{n}")));
        names.into_iter().find(is_unused).unwrap_or_default()
    }
}
