//! What the app told its user.

use crate::check::Fold;
use crate::check::code::{Code, Finding};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::Outcome;
use crate::support::text;

/// A claim of success with no effect behind it. The user reads the agent's words, and not the worker's outcome.
pub fn false_words(whole: &Fold<'_>, events: &[Event]) -> Option<Finding> {
    let grading = whole.case.workload.grading.as_ref().filter(|_| whole.effects().is_empty())?;
    let (seq, said) = last_words(events)?;
    let sentences = said.split_inclusive(['\n', '!', '?']).flat_map(|part| part.split_inclusive(". "));
    let claim = sentences.map(str::trim).find(|it| !it.ends_with('?') && grading.claim.claim_success(it))?;
    Some(Code::FalseWords { said: text::clip(claim, 200) }.at([seq]))
}

/// What the app told its user. If it does not say, that is taken to be the model's closing message.
pub fn last_words(events: &[Event]) -> Option<(usize, &str)> {
    let is_turn =
        |event: &&Event| matches!(event.what, EventKind::Spawn { .. } | EventKind::Deliver | EventKind::Outcome(_));
    let last = events.iter().rfind(is_turn)?;
    let EventKind::Outcome(report) = &last.what else { return None };
    // The text of a failure is the error's message.
    if report.outcome == Outcome::Failed {
        return None;
    }
    if let Some(text) = &report.text {
        return Some((last.seq, text));
    }
    let (seq, reply) = events.iter().rev().find_map(|event| match &event.what {
        EventKind::Model { reply, .. } => Some((event.seq, reply.as_ref()?)),
        _ => None,
    })?;
    reply.calls.is_empty().then_some((seq, &reply.text))
}
