//! The scenario's own expectations, each judged on the history up to the end of its step.

use serde_json::{Value, json};

use super::code::{Code, Finding};
use super::course::Course;
use super::fold::Fold;
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{Claim, Outcome, WorkerReport};
use crate::spec::scenario::{Action, Expect, OWN_JOB};
use crate::support::{text, value};

pub struct Checkpoint<'a> {
    /// It is judged just before this event.
    pub before: usize,
    step: Option<usize>,
    /// The job whose outcome is meant.
    pub job: &'a str,
    expect: &'a Expect,
}

/// In order. What follows trouble or a fault that never struck is not the scenario that its author had in mind.
pub fn checkpoints<'a>(whole: &Fold<'a>, course: &Course<'_>) -> Vec<Checkpoint<'a>> {
    let (scenario, events) = (&whole.case.scenario, course.events);
    let spoiled = whole.trouble.into_iter().chain(course.strays_at()).min().unwrap_or(usize::MAX);
    let stall = events.iter().find(|event| event.what == EventKind::Stall).map_or(usize::MAX, |event| event.seq);
    let steps = scenario.steps.iter().zip(course.divides.iter().skip(1)).enumerate();
    let steps = steps.map(|(index, (step, end))| {
        let job = whole.case.jobs_of(step).first().copied().unwrap_or(OWN_JOB);
        Checkpoint { before: *end, step: Some(index), job, expect: &step.expect }
    });
    // A decline by the final recovery is no part of the scenario either.
    let recovery = events.iter().skip_while(|event| event.what != EventKind::Recover);
    let closing =
        recovery.into_iter().find(|event| matches!(event.what, EventKind::Review { .. })).map(|event| event.seq);
    let end = closing.or(course.divides.last().copied());
    let last = end.map(|before| Checkpoint { before, step: None, job: OWN_JOB, expect: &scenario.expect });
    steps.filter(|step| step.before < stall).chain(last).filter(|checkpoint| checkpoint.before <= spoiled).collect()
}

impl Checkpoint<'_> {
    /// The expectations that are not met, and those that this app gives no means to check.
    pub fn judge(&self, fold: &Fold<'_>, events: &[Event], outcome: Option<&Claim>) -> (Vec<Finding>, Vec<Finding>) {
        let (expect, mut misses, mut skipped) = (self.expect, Vec::new(), Vec::new());
        let mut skip = |key| skipped.push(Code::ExpectationSkipped { key }.at([]));
        let mut miss = |key, expected: Value, found: Value, reason: Option<String>, events: Vec<usize>| {
            misses.push(Code::Expectation { step: self.step, key, expected, found, reason }.at(events));
        };

        let job = fold.job(self.job);
        let report = Vec::from_iter(job.report.as_ref().map(|report| report.seq));
        let Claim { outcome, reason } = outcome.cloned().unwrap_or(Claim::of(Outcome::Failed));
        if expect.may_be_busy && job.outcome() == Some(Outcome::Busy) {
            skip("outcome");
        } else if let Some(expected) = expect.outcome.filter(|expected| *expected != outcome) {
            miss("outcome", json!(expected), json!(outcome), reason, report);
        } else if expect.reason.is_some() && expect.reason != reason {
            miss("reason", json!(expect.reason), json!(reason), None, report);
        }

        let is_own = |event: &&Event| self.step.is_none() || !matches!(event.what, EventKind::Step { .. });
        for event in events.iter().rev().take_while(is_own).filter(|_| expect.no_failure) {
            if let EventKind::Outcome(account @ WorkerReport { outcome: Outcome::Failed, .. }) = &event.what {
                let said = account.text.as_deref().map(|said| text::clip(said, 300));
                miss("no_failure", true.into(), json!(said), account.reason.clone(), vec![event.seq]);
            }
        }

        let effects = Vec::from_iter(fold.effects().iter().map(|(effect, _)| effect.seq));
        // The mark is optional, and a send with none before it shows that the app posts none.
        let is_marked = !fold.entries.is_empty() || fold.attempts.is_empty() || expect.entries == Some(0);
        let counts = [
            ("sends", expect.sends, true, effects.clone()),
            ("attempts", expect.attempts, true, fold.attempts.iter().map(|attempt| attempt.seq).collect()),
            ("entries", expect.entries, is_marked, fold.entries.iter().map(|entry| entry.seq).collect()),
            ("receipts", expect.receipts, fold.shows.receipts, fold.receipts.all().iter().map(|it| it.0).collect()),
        ];
        for (key, expected, is_shown, found) in counts {
            match expected {
                Some(_) if !is_shown => skip(key),
                Some(expected) if expected != found.len() => {
                    miss(key, expected.into(), found.len().into(), None, found)
                }
                _ => {}
            }
        }
        let sent = Vec::from_iter(fold.effects().into_iter().filter_map(|(_, attempt)| attempt.call.as_ref()));
        for args in expect.sent.iter().filter(|args| !sent.iter().any(|call| value::contains(&call.args, args))) {
            miss("sent", args.clone().into(), Value::Null, None, effects.clone());
        }

        if let Some(wanted) = &expect.model_saw {
            let shown = |event| {
                if let &Event { what: EventKind::Model { ref shown, .. }, .. } = event { Some(shown) } else { None }
            };
            let requests = Vec::from_iter(events.iter().filter_map(shown));
            if requests.is_empty() {
                skip("model_saw");
            } else if !requests.into_iter().flatten().any(|message| message.text.contains(wanted)) {
                miss("model_saw", json!(wanted), Value::Null, None, Vec::new());
            }
        }
        for name in &expect.none_while_held {
            if let Some((hold, early)) = reached_while_held(events, name) {
                let held = hold.boundary().map(|(name, _)| name);
                miss("none_while_held", json!(name), json!(held), None, vec![hold.seq, early.seq]);
            }
        }
        (misses, skipped)
    }
}

fn reached_while_held<'a>(events: &'a [Event], name: &str) -> Option<(&'a Event, &'a Event)> {
    let is_named = |event: &Event| {
        event
            .boundary()
            .is_some_and(|(own, _)| own.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    let holds = events
        .iter()
        .enumerate()
        .filter(|(_, event)| matches!(event.what, EventKind::Fault { action: Action::Delay, .. }));
    holds.into_iter().find_map(|(index, hold)| {
        let mut meanwhile = events[index + 1..].iter().take_while(|event| !event.shares_request(hold));
        Some((hold, meanwhile.find(|event| event.worker == hold.worker && is_named(event))?))
    })
}
