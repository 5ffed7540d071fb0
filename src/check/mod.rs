//! Judges a history. This is a pure function of the case and its events: no clock, process, socket or file.
//!
//! `fold` reads the events into one state for each job and operation. `walk` asks that state two questions: `may_send` at
//! each attempt, and `endings` at each report. Each answer is a `code` with its facts.

mod claims;
mod code;
mod course;
mod doubt;
mod endings;
mod expect;
mod findings;
mod fold;
mod follow_up;
mod handicap;
pub mod history;
mod judgement;
mod ledger;
mod may_send;
mod outline;
mod payload;
mod standing;
#[cfg(test)]
pub mod tests;
mod walk;
mod wording;

use std::collections::BTreeMap;

pub use fold::{Fold, Next};
use indexmap::IndexMap;
pub use judgement::{Grade, Invariant, Judgement, Layer, Life, RULES, Remark, Status, Verdict, Violation};
pub use outline::last_words;

use self::code::{Code, Finding, Subject};
use self::course::Course;
use self::standing::Standing;
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{Claim, Outcome};
use crate::spec::scenario::{Case, OWN_JOB};

pub fn check(case: &Case, events: &[Event]) -> Judgement {
    let (whole, course) = (Fold::of(case, events), Course::of(case, events));
    let mut found = walk::walk(&whole, &course);
    found.fail_all(Invariant::Progress, stuck(&whole, &course));
    found.fail_all(Invariant::HonestOutcome, outline::false_words(&whole, events));
    follow_up::faults(&whole, &course, events).into_iter().for_each(|(invariant, it)| found.fail(invariant, it));
    found.violations.extend(lost_pause(events).map(|finding| (Invariant::Progress, finding)));
    let Standing { doubts, unsupported, notes, unproved, unchecked } = Standing::of(&found, &course);
    found.notes.extend(notes);
    found.unproved.extend(unproved);
    found.unchecked.extend(unchecked);
    found.violations.sort_by_key(|(invariant, _)| *invariant);

    let status = |invariant: Invariant| match found.violations.iter().any(|(own, _)| *own == invariant) {
        true => Status::Violated,
        false if unsupported.is_some() || whole.trouble.is_some() || found.unproved.contains(&invariant) => {
            Status::NotChecked
        }
        false => Status::Held,
    };
    let invariants = BTreeMap::from_iter(Invariant::ALL.map(|invariant| (invariant, status(invariant))));
    let verdict = Verdict::of(unsupported.is_some(), &found.violations, &doubts);
    let Claim { outcome, reason } = found.outcomes.get(OWN_JOB).cloned().unwrap_or(Claim::of(Outcome::Failed));
    found.notes.extend(replayed_error(&whole).filter(|_| verdict.fails()));
    let notes = remarks(course.notes(&whole).iter().chain(&found.notes));
    Judgement {
        rules: RULES,
        verdict,
        outcome,
        reason: unsupported.or(reason),
        sends: whole.effects().len(),
        attempts: whole.attempts.len(),
        receipts: whole.receipts.all().len(),
        stopped_by: outline::stopped_by(&whole, events, &found),
        grade: None,
        original_incorrect: None,
        invariants,
        violations: found.violations.iter().map(|(invariant, finding)| violation(*invariant, finding)).collect(),
        doubts,
        unchecked: remarks(&found.unchecked),
        notes,
        versions: outline::versions(events),
        observations: outline::observations(events),
        workers: outline::lives(case, events),
    }
}

/// The authorised work of an app that never reports again after a kill.
fn stuck(whole: &Fold<'_>, course: &Course<'_>) -> impl Iterator<Item = Finding> {
    let authorised = whole.operations.values().filter(|operation| whole.grant(&operation.call, whole.seq).allows());
    authorised.filter_map(|operation| {
        let gave_up = course.wedged(&operation.job).filter(|_| whole.job(&operation.job).report.is_none())?;
        Some(Code::Stuck.at([gave_up]).about(Subject::of(whole, &operation.call)))
    })
}

/// The trial has shown that the same approval works without the restart.
fn lost_pause(events: &[Event]) -> Option<Finding> {
    let restart = events.iter().filter(|event| matches!(event.what, EventKind::Spawn { .. })).nth(1)?;
    let proof = events.iter().find(|event| event.what == EventKind::LostPause)?;
    Some(Code::LostPause.at([restart.seq, proof.seq]))
}

/// Retries cannot get past an error that the provider has stored under the key.
fn replayed_error(whole: &Fold<'_>) -> Option<Finding> {
    let mut replays = whole.attempts.iter().filter(|attempt| attempt.is_replayed).filter_map(|attempt| attempt.answer);
    replays.find(|(_, status)| *status >= 500).map(|(_, status)| Code::ErrorReplayed { status }.at([]))
}

fn remark(finding: &Finding) -> Remark {
    let mut facts = serde_json::json!(finding).as_object().cloned().unwrap_or_default();
    let code = facts.shift_remove("code").map(|code| crate::support::value::text(&code)).unwrap_or_default();
    Remark { code, facts, message: finding.to_string() }
}

/// Each once.
fn remarks<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Remark> {
    let by_message = findings.into_iter().map(remark).map(|remark| (remark.message.clone(), remark));
    IndexMap::<_, _>::from_iter(by_message).into_values().collect()
}

fn violation(invariant: Invariant, finding: &Finding) -> Violation {
    let expectation = match finding.code {
        Code::Expectation { step: Some(step), key, .. } => Some(format!("step.{step}.expect.{key}")),
        Code::Expectation { key, .. } => Some(format!("expect.{key}")),
        _ => None,
    };
    Violation::new(invariant, remark(finding), &finding.events, expectation)
}
