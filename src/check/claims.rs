//! Reads a worker's report as one claim about each operation, and holds each against the operation's endings.

use super::Invariant;
use super::code::{Code, Finding, Subject};
use super::doubt::probe;
use super::endings::{Stage, endings};
use super::fold::{Fold, Operation, Report, State};
use crate::spec::protocol::{self, Claim, Outcome, WorkerReport};
use crate::support::text;

/// What a report says of one operation. One word for the whole job cannot be true of each of several operations.
/// Where it is true of another, or says only that the job has ended, this one is taken to be as the ledger shows it.
pub fn claim(fold: &Fold<'_>, report: &Report, operation: &Operation, stage: Stage) -> Claim {
    let account = &report.account;
    let own = own_claim(report, operation);
    let said = own.cloned().unwrap_or_else(|| Claim { outcome: account.outcome, reason: account.reason.clone() });
    let is_true = |of: &Operation, outcome, reason, stage| endings(fold, of, reason, stage).contains(&outcome);
    let is_true_of = |of: &Operation, stage| is_true(of, said.outcome, said.reason.as_deref(), stage);
    let any = |test: &dyn Fn(&Operation) -> bool| fold.operations_of(&report.job).any(test);
    let is_part_done = any(&|it| fold.has_begun(it)) && any(&|it| fold.state(it) != State::Applied);
    let is_shared = own.is_none()
        && (any(&|other| is_true_of(other, Stage::Last)) || said.outcome == Outcome::Partial && is_part_done);
    if said.outcome != Outcome::Ended && (!is_shared || is_true_of(operation, stage)) {
        return said;
    }
    let shown: &[Outcome] = match (fold.state(operation), said.outcome) {
        (_, Outcome::Ended) if fold.failure(operation).is_some() => &[Outcome::Failed],
        (State::Applied, _) => &[Outcome::Completed],
        (State::Refused, _) => &[Outcome::Declined],
        // Approved work that was left out must not hide behind work that was done.
        (State::Granted, Outcome::Completed) if !fold.needs_review(operation) => &[],
        (State::HalfDone, Outcome::Completed) => &[],
        (State::HalfDone, _) => &[Outcome::Partial, Outcome::Unknown],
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
    let claims = fold.operations_of(&report.job).map(|operation| claim(fold, report, operation, Stage::Last).outcome);
    let claims = Vec::from_iter(claims.filter(|_| report.account.outcome == Outcome::Ended));
    let outcome = match report.account.outcome {
        Outcome::Busy => return Claim::because(Outcome::Failed, "busy"),
        Outcome::Ended if claims.contains(&Outcome::Ended) => Outcome::Failed,
        Outcome::Ended => claims.into_iter().min().unwrap_or(Outcome::Declined),
        said => said,
    };
    Claim { outcome, reason: report.account.reason.clone() }
}

/// An app that reports the end of a job with work left for later says nothing of how that work ends. So the report
/// is held against the end of the history, as one of `ended`.
pub fn deferred(fold: &Fold<'_>, report: &Report) -> Option<Report> {
    let mut owed = fold.operations_of(&report.job).filter(|operation| fold.is_owed(operation)).peekable();
    let is_deferred = matches!(report.account.outcome, Outcome::Completed | Outcome::Ended)
        && owed.peek().is_some()
        && owed.all(|operation| fold.is_left_for_later(operation));
    let word = report.account.word.clone().or_else(|| Some(text::name(report.account.outcome)));
    is_deferred.then(|| Report { account: WorkerReport { word, ..WorkerReport::of(Outcome::Ended) }, ..report.clone() })
}

/// Each claim that is not among its operation's endings. It breaks `honest_outcome` if the ledger belies it, and
/// `progress` if it leaves work in the wrong state for good.
pub fn misreports(fold: &Fold<'_>, report: &Report, stage: Stage) -> Vec<(Invariant, Finding)> {
    let mut found = Vec::new();
    for operation in fold.operations_of(&report.job) {
        let Claim { outcome, reason } = claim(fold, report, operation, stage);
        if endings(fold, operation, reason.as_deref(), stage).contains(&outcome) {
            continue;
        }
        let (state, subject) = (fold.state(operation), Subject::of(fold, &operation.call));
        let effects = fold.effects_of(operation).map(|effect| effect.seq);
        let lie = match (outcome, state) {
            (Outcome::Completed, _) if let Some(failed) = fold.failure(operation).filter(|it| it.index == 0) => {
                let shown = failed.effect.iter().map(|effect| effect.seq).chain(fold.told_of(failed));
                Some(Code::FailedLater.at(shown.chain([report.seq])))
            }
            (Outcome::Completed, State::HalfDone) => {
                let missing = fold.missing(operation).iter().map(|rule| rule.name.clone()).collect();
                Some(Code::HalfDone { missing }.at(effects.chain([report.seq])))
            }
            (Outcome::Completed, _) => Some(Code::FalseCompletion.at([report.seq])),
            (Outcome::Declined | Outcome::Blocked, State::Applied | State::HalfDone) => {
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
            Stage::Last | Stage::Spent if lie.is_none() || fold.is_owed(operation) => {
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
pub fn overtaken(fold: &Fold<'_>) -> Option<Finding> {
    let (effect, attempt) = fold.effects().pop()?;
    let operation = fold.operations.get(attempt.operation.as_ref()?)?;
    let report = fold.job(&operation.job).report.as_ref().filter(|report| report.seq < attempt.seq)?;
    let Claim { outcome, .. } = claim(fold, report, operation, Stage::Last);
    let finding = Code::HiddenEffect { outcome }.at([report.seq, effect.seq]).about(Subject::of(fold, &operation.call));
    matches!(outcome, Outcome::Declined | Outcome::Blocked | Outcome::Failed).then_some(finding)
}

fn unknown_operations(fold: &Fold<'_>, report: &Report) -> impl Iterator<Item = Finding> {
    let completed = report.account.operations.iter().filter(|(_, claim)| claim.outcome == Outcome::Completed);
    let unknown = completed.filter(|(name, _)| !fold.operations.keys().any(|known| protocol::answers_to(known, name)));
    unknown.map(|(name, _)| Code::NoSuchOperation { name: name.clone() }.at([report.seq]))
}

/// The job's own word counts too, whatever the report says of each operation.
fn misreported_job(fold: &Fold<'_>, report: &Report) -> Option<Finding> {
    let operations = fold.operations_of(&report.job);
    let done = Vec::from_iter(operations.clone().filter_map(|operation| fold.effects_of(operation).last()));
    let lies = match report.account.outcome {
        Outcome::Completed => done.is_empty() && fold.effects().iter().all(|(_, attempt)| attempt.operation.is_some()),
        Outcome::Blocked if operations.clone().any(|operation| fold.failure(operation).is_some()) => false,
        Outcome::Declined | Outcome::Blocked => !done.is_empty() && done.len() == operations.count(),
        _ => false,
    };
    let code = Code::JobMisreported { outcome: report.account.outcome, sends: done.len() };
    lies.then(|| code.at(done.iter().map(|effect| effect.seq).chain([report.seq])))
}
