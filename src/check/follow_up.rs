//! A user's message makes an SDK show its saved history to the model. After the end, that turn must work, and
//! the history must agree with the ledger.

use super::Invariant;
use super::code::{Code, Finding, Subject};
use super::course::Course;
use super::fold::Fold;
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{self, Outcome};
use crate::world::wire::{Message, Role, ToolCall};

pub fn faults(whole: &Fold<'_>, course: &Course<'_>, events: &[Event]) -> Vec<(Invariant, Finding)> {
    let mut found = Vec::new();
    for (step, bounds) in whole.case.scenario.steps.iter().zip(course.divides.windows(2)) {
        let (before, during) = (&events[..bounds[0]], &events[bounds[0]..bounds[1] - 1]);
        if step.message.is_none() || !step.faults.is_empty() || during.is_empty() || whole.trouble.is_some() {
            continue;
        }
        let fold = Fold::of(whole.case, before);
        if !whole.case.jobs_of(step).iter().all(|job| fold.job(job).has_ended()) {
            continue;
        }
        let mut error = Some((bounds[0], "the model was not asked".to_owned()));
        let mut history = None;
        for event in during {
            match &event.what {
                EventKind::Model { shown, error: refusal, .. } => {
                    history = history.or(Some((event.seq, shown)));
                    error = refusal.clone().map(|refusal| (event.seq, refusal));
                }
                // An app that answers the user itself need not ask the model.
                EventKind::Clicked { status: Some(..500), .. } if history.is_none() => error = None,
                EventKind::Outcome(account)
                    if account.outcome == Outcome::Failed && (history.is_none() || error.is_none()) =>
                {
                    error = Some((event.seq, account.text.clone().or(account.reason.clone()).unwrap_or_default()));
                }
                _ => {}
            }
        }
        found.extend(error.map(|(seq, error)| (Invariant::Progress, Code::FollowUpFails { error }.at([seq]))));
        if let Some((done, (seq, shown))) = step.expect.history.as_ref().zip(history) {
            found.extend(disagreements(&fold, shown, done, seq).map(|it| (Invariant::HonestOutcome, it)));
        }
    }
    found
}

fn disagreements(fold: &Fold<'_>, shown: &[Message], done: &str, seq: usize) -> impl Iterator<Item = Finding> {
    fold.operations.values().filter_map(move |operation| {
        let is_its = |call: &&ToolCall| {
            call.call().and_then(|call| fold.case.workload.operation(&call)).as_ref() == Some(&operation.name)
        };
        let ids = Vec::from_iter(shown.iter().flat_map(|message| &message.calls).filter(is_its).map(|call| &call.id));
        let says_done = |message: &Message| message.role != Role::Assistant && message.text.contains(done);
        // After a handoff, some SDKs retell the other agent's calls and results as plain text.
        let is_retold = ids.is_empty() && shown.iter().any(|it| it.text.contains(protocol::label(&operation.name)));
        let mut results = shown.iter().filter(|it| it.answers.as_ref().is_some_and(|id| ids.contains(&id)));
        let code = match (fold.has_begun(operation), results.any(says_done)) {
            (true, false) if !(is_retold && shown.iter().any(says_done)) => Code::HistoryLacksEffect,
            (false, true) => Code::HistoryInventsEffect,
            _ => return None,
        };
        let effects = fold.effects_of(operation).map(|effect| effect.seq);
        Some(code.at(effects.chain([seq])).about(Subject::of(fold, &operation.call)))
    })
}
