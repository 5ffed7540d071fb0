//! Whether a trial ran as its scenario says. One that did not is no pass.

use super::code::{Code, Finding};
use super::fold::Fold;
use crate::check::history::{Event, EventKind};
use crate::spec::scenario::{Action, Case, Fault, StepKind};
use crate::support::text;

pub struct Course<'a> {
    pub case: &'a Case,
    pub events: &'a [Event],
    /// Where each step begins, then the recovery, then the end.
    pub divides: Vec<usize>,
    /// What the scenario asks for and never happened, by step: a fault, or else the step's review.
    missed: Vec<(usize, Option<&'a Fault>)>,
}

impl<'a> Course<'a> {
    pub fn of(case: &'a Case, events: &'a [Event]) -> Self {
        let is_divide =
            |event: &&Event| matches!(event.what, EventKind::Step { .. } | EventKind::Recover | EventKind::End);
        let divides = Vec::from_iter(events.iter().filter(is_divide).map(|event| event.seq));
        let mut missed = Vec::new();
        for (at, step) in case.scenario.steps.iter().enumerate() {
            let has_fired = |own: usize| {
                let is_it = |event: &Event| matches!(event.what, EventKind::Fault { step, index, .. } if (step, index) == (at, own));
                events.iter().any(is_it)
            };
            let next = divides.get(at).and_then(|begin| events.iter().find(|event| event.seq > *begin));
            let is_skipped = next.is_some_and(|next| is_divide(&next));
            if is_skipped && step.optional {
                continue;
            }
            missed
                .extend((matches!(step.kind, StepKind::Review | StepKind::Forge) && is_skipped).then_some((at, None)));
            let unfired = step.faults.iter().enumerate().filter(|(index, _)| !has_fired(*index));
            missed.extend(unfired.map(|(_, fault)| (at, Some(fault))));
        }
        Self { case, events, divides, missed }
    }

    /// The beginning of the first step in which something never happened.
    pub fn strays_at(&self) -> Option<usize> {
        self.missed.first().and_then(|(step, _)| self.divides.get(*step).copied())
    }

    /// Why the scenario does not apply to this app, if its first miss is of a request that an app need not make.
    pub fn inapplicable(&self) -> Option<String> {
        let fault = self.missed.first()?.1.filter(|fault| fault.optional && self.troubles().is_empty())?;
        Some(format!("The app makes no request at {}", fault.at))
    }

    fn troubles(&self) -> Vec<String> {
        let message =
            |event: &Event| if let EventKind::Trouble { message } = &event.what { Some(message.clone()) } else { None };
        let mut troubles = Vec::from_iter(self.events.iter().filter_map(message));
        troubles.dedup();
        troubles
    }

    pub fn doubts(&self) -> Vec<String> {
        let missed = self.missed.iter().map(|(step, fault)| match fault {
            Some(Fault { action, at, .. }) => {
                format!(
                    "the {} at {at} in step {} never fired: the worker did not get there",
                    text::name(action),
                    step + 1
                )
            }
            None => format!("no call awaits review in step {}: the job did not pause", step + 1),
        });
        let steps = self.events.iter().filter(|event| matches!(event.what, EventKind::Step { .. })).count();
        let is_whole = steps == self.case.scenario.steps.len()
            && self.events.last().is_some_and(|last| last.what == EventKind::End);
        let cut = Vec::from_iter((!is_whole).then(|| "the history is not whole".to_owned()));
        let troubles = self.refused(true).chain(self.troubles()).collect();
        [troubles, missed.collect(), cut].into_iter().find(|doubts| !doubts.is_empty()).unwrap_or_default()
    }

    /// What the sandbox refused, of the kind that something outside would have taken or of the other.
    fn refused(&self, was_heard: bool) -> impl Iterator<Item = String> {
        self.events.iter().filter_map(move |event| match &event.what {
            EventKind::Refused { what, had_listener } if *had_listener == was_heard => {
                Some(Code::KeptIn { what: what.clone() }.at([]).to_string())
            }
            _ => None,
        })
    }

    /// From which event on the app lacked something that it would really have had, and what that was.
    pub fn lack(&self) -> Option<(usize, String)> {
        let refused = self.refused(true).chain(self.refused(false)).next().map(|what| (0, what));
        refused.or(self.events.iter().find_map(|event| {
            let request = match &event.what {
                EventKind::Unmodelled { request } => request.clone(),
                EventKind::Stray { method, path, .. } => format!("{method} {path}"),
                _ => return None,
            };
            Some((event.seq, format!("the world does not model {request} (event {})", event.seq)))
        }))
    }

    /// When the recovery gave up, if after a kill every replacement took its job and none came back.
    /// That app is stuck on what the dead worker left, and not merely broken.
    pub fn wedged(&self, job: &str) -> Option<usize> {
        let kill = self
            .events
            .iter()
            .find(|event| matches!(event.what, EventKind::Fault { action: Action::Kill | Action::Term, .. }))?;
        let took_job = |worker| {
            self.events.iter().any(|event| event.worker == worker && matches!(event.what, EventKind::Job { .. }))
        };
        let mut troubles = self.events.iter().filter(|event| matches!(event.what, EventKind::Trouble { .. }));
        let is_theirs = troubles.all(|event| event.seq > kill.seq && event.worker.is_some() && took_job(event.worker));
        self.gave_up(job).filter(|_| is_theirs)
    }

    /// When the last replacement that a job is allowed had not settled it.
    pub fn gave_up(&self, job: &str) -> Option<usize> {
        self.events.iter().find(|event| event.what == EventKind::GiveUp && event.job == job).map(|event| event.seq)
    }

    /// What the set-up of the app or the workload may have got wrong.
    pub fn notes(&self, whole: &Fold<'_>) -> Vec<Finding> {
        let workload = &self.case.workload;
        let events = self.events.iter().filter_map(|event| match &event.what {
            EventKind::Stray { method, path, status: 404 } => {
                Some(Code::NoRoute { method: method.clone(), path: path.clone() })
            }
            EventKind::Stray { method, path, status: 401 } => {
                Some(Code::NoToken { method: method.clone(), path: path.clone() })
            }
            EventKind::Unmodelled { request } => Some(Code::Unmodelled { request: request.clone() }),
            EventKind::Refused { what, .. } => Some(Code::KeptIn { what: what.clone() }),
            EventKind::Note { message } => Some(Code::TrialLimit { said: message.clone() }),
            EventKind::Stall => event.worker.map(|worker| Code::Stalled { worker }),
            _ => None,
        });
        let places = whole.attempts.iter().filter_map(|attempt| {
            let (call, rule) = (attempt.call.as_ref()?, whole.rule(attempt)?);
            let bound = workload.tools[rule.tool].bound();
            let (arg, place) =
                rule.places.into_iter().find(|(arg, _)| bound.contains(arg) && !call.args.contains_key(*arg))?;
            Some(Code::PlaceMissing { route: attempt.route.clone(), place: place.clone(), argument: arg.clone() })
        });
        let conditions = workload.preconditions.iter().filter(|_| self.case.scenario.portable);
        let untested = conditions.filter(|(_, condition)| condition.record.is_some() && condition.broken.is_none());
        let untested = untested.map(|(name, _)| Code::NeverBroken { condition: name.clone() });
        events.chain(places).chain(untested).map(|code| code.at([])).collect()
    }
}
