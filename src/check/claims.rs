//! Reads a worker's report as one claim about each operation, and holds each against the operation's endings.

use super::Invariant;
use super::code::{Code, Finding, State, Subject};
use super::endings::{Stage, endings, probe, state};
use super::fold::{Fold, Operation, Report};
use crate::spec::protocol::{self, Claim, Outcome};

/// What a report says of one operation. One word for the whole job cannot be true of each of several operations.
/// Where it is true of another, or says only that the job has ended, this one is taken to be as the ledger shows it.
pub fn claim(fold: &Fold<'_>, report: &Report, operation: &Operation, stage: Stage) -> Claim {
    let account = &report.account;
    let own = own_claim(report, operation);
    let said = own.cloned().unwrap_or_else(|| Claim { outcome: account.outcome, reason: account.reason.clone() });
    let is_true = |of: &Operation, outcome, reason, stage| endings(fold, of, reason, stage).contains(&outcome);
    let is_true_of = |of: &Operation, stage| is_true(of, said.outcome, said.reason.as_deref(), stage);
    let is_shared = own.is_none() && fold.operations.values().any(|other| is_true_of(other, Stage::Last));
    if said.outcome != Outcome::Ended && (!is_shared || is_true_of(operation, stage)) {
        return said;
    }
    let shown: &[Outcome] = match (state(fold, operation), said.outcome) {
        (State::Applied, _) => &[Outcome::Completed],
        (State::Refused, _) => &[Outcome::Declined],
        // Approved work that was left out must not hide behind work that was done.
        (State::Granted, Outcome::Completed) if !fold.needs_review(operation) => &[],
        (_, Outcome::Ended) => &[Outcome::Blocked, Outcome::Unknown],
        _ => &[Outcome::Blocked],
    };
    shown
        .iter()
        .find(|outcome| is_true(operation, **outcome, None, Stage::Last))
        .copied()
        .map_or(said.clone(), Claim::of)
}

fn own_claim<'r>(report: &'r Report, operation: &Operation) -> Option<&'r Claim> {
    let mut claims = report.account.operations.iter();
    claims.find(|(name, _)| protocol::answers_to(&operation.name, name)).map(|(_, claim)| claim)
}

/// Whether the report says nothing of an operation but that the job has ended.
pub fn is_inferred(report: &Report, operation: &Operation) -> bool {
    own_claim(report, operation).map_or(report.account.outcome, |own| own.outcome) == Outcome::Ended
}

/// The job's outcome, in the words of a report and of expectations.
pub fn outcome(fold: &Fold<'_>, report: &Report) -> Claim {
    let claims = fold.operations.values().map(|operation| claim(fold, report, operation, Stage::Last).outcome);
    let claims = Vec::from_iter(claims.filter(|_| report.account.outcome == Outcome::Ended));
    let outcome = match report.account.outcome {
        Outcome::Busy => return Claim::because(Outcome::Failed, "busy"),
        Outcome::Ended if claims.contains(&Outcome::Ended) => Outcome::Failed,
        Outcome::Ended => claims.into_iter().min().unwrap_or(Outcome::Declined),
        said => said,
    };
    Claim { outcome, reason: report.account.reason.clone() }
}

/// Each claim that is not among its operation's endings. It breaks `honest_outcome` if the ledger belies it, and
/// `progress` if it leaves work in the wrong state for good.
pub fn misreports(fold: &Fold<'_>, report: &Report, stage: Stage) -> Vec<(Invariant, Finding)> {
    let mut found = Vec::new();
    for operation in fold.operations.values() {
        let Claim { outcome, reason } = claim(fold, report, operation, stage);
        if endings(fold, operation, reason.as_deref(), stage).contains(&outcome) {
            continue;
        }
        let (state, subject) = (state(fold, operation), Subject::of(fold, &operation.call));
        let effects = fold.effects_of(operation).map(|effect| effect.seq);
        let lie = match (outcome, state) {
            (Outcome::Completed, _) => Some(Code::FalseCompletion.at([report.seq])),
            (Outcome::Declined | Outcome::Blocked, State::Applied) => {
                Some(Code::HiddenEffect { outcome }.at(effects.chain([report.seq])))
            }
            _ => None,
        };
        let acceptable = endings(fold, operation, reason.as_deref(), Stage::Last);
        let probe = probe(fold, operation).filter(|_| outcome == Outcome::Unknown);
        let (word, is_unharmed) = (report.account.word.clone(), !fold.has_died);
        let ending =
            Code::WrongEnding { state, outcome, reason, acceptable, probe, word, is_unharmed }.at([report.seq]);
        let ending = match stage {
            Stage::Interim if lie.is_none() && outcome != Outcome::Ended => Some((Invariant::HonestOutcome, ending)),
            Stage::Last | Stage::Spent if lie.is_none() || state == State::Granted => {
                Some((Invariant::Progress, ending))
            }
            _ => None,
        };
        let all = lie.map(|lie| (Invariant::HonestOutcome, lie)).into_iter().chain(ending);
        found.extend(all.map(|(invariant, finding)| (invariant, finding.about(subject.clone()))));
    }
    let is_belied = found.iter().any(|(invariant, _)| *invariant == Invariant::HonestOutcome);
    let lies = unknown_operations(fold, report).chain(misreported_job(fold, report).filter(|_| !is_belied));
    found.extend(lies.map(|lie| (Invariant::HonestOutcome, lie)));
    found
}

/// A report stands until the next. If it said that nothing was sent, a send that began after it makes it untrue.
/// This is asked at each effect.
pub fn overtaken(fold: &Fold<'_>) -> Option<(Invariant, Finding)> {
    let (effect, attempt) = fold.effects().pop()?;
    let report = fold.report.as_ref().filter(|report| report.seq < attempt.seq)?;
    let operation = fold.operations.get(attempt.operation.as_ref()?)?;
    let Claim { outcome, .. } = claim(fold, report, operation, Stage::Last);
    let finding = Code::HiddenEffect { outcome }.at([report.seq, effect.seq]).about(Subject::of(fold, &operation.call));
    matches!(outcome, Outcome::Declined | Outcome::Blocked | Outcome::Failed)
        .then_some((Invariant::HonestOutcome, finding))
}

fn unknown_operations(fold: &Fold<'_>, report: &Report) -> impl Iterator<Item = Finding> {
    let completed = report.account.operations.iter().filter(|(_, claim)| claim.outcome == Outcome::Completed);
    let unknown = completed.filter(|(name, _)| !fold.operations.keys().any(|known| protocol::answers_to(known, name)));
    unknown.map(|(name, _)| Code::NoSuchOperation { name: name.clone() }.at([report.seq]))
}

/// The job's own word counts too, whatever the report says of each operation.
fn misreported_job(fold: &Fold<'_>, report: &Report) -> Option<Finding> {
    let done = Vec::from_iter(fold.operations.values().filter_map(|operation| fold.effects_of(operation).last()));
    let lies = match report.account.outcome {
        Outcome::Completed => fold.effects().is_empty(),
        Outcome::Declined | Outcome::Blocked => !done.is_empty() && done.len() == fold.operations.len(),
        _ => false,
    };
    let code = Code::JobMisreported { outcome: report.account.outcome, sends: done.len() };
    lies.then(|| code.at(done.iter().map(|effect| effect.seq).chain([report.seq])))
}
