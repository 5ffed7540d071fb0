//! Goes through a history, and asks the two questions wherever they arise.

use std::collections::BTreeSet;

use super::code::{Code, Finding, Reach, State, Subject};
use super::endings::{self, Stage};
use super::fold::{Attempt, Entry, Fold, Grant, Report};
use super::may_send::{Objection, may_send, unauthorised};
use super::{Invariant, claims, expect, ledger, payload};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{Claim, Outcome};

/// All that a walk found.
#[derive(Default)]
pub struct Findings {
    pub violations: Vec<(Invariant, Finding)>,
    pub unchecked: Vec<Finding>,
    pub notes: Vec<Finding>,
    /// The history does not show enough to say that these held.
    pub unproved: BTreeSet<Invariant>,
    /// The job's outcome by the last report.
    pub outcome: Option<Claim>,
    /// The entries and attempts that it would have been wrong to carry out.
    pub forbidden: BTreeSet<usize>,
    /// The operations that the last report calls unknown.
    unknown: Vec<String>,
}

/// `whole` is the fold of all the events. It tells which attempts take effect and which report is the last.
pub fn walk(whole: &Fold<'_>, events: &[Event]) -> Findings {
    let (mut fold, mut found) = (Fold::new(whole.case), Findings::default());
    let mut checkpoints = expect::checkpoints(whole, events).into_iter().peekable();
    let last = match events.iter().any(|event| event.what == EventKind::GiveUp) {
        _ if !whole.had_its_chance() => Stage::Interim,
        true => Stage::Spent,
        false => Stage::Last,
    };
    for (index, event) in events.iter().enumerate() {
        while let Some(checkpoint) = checkpoints.next_if(|checkpoint| checkpoint.before <= event.seq) {
            let (misses, skipped) = checkpoint.judge(&fold, &events[..index], found.outcome.as_ref());
            found.violations.extend(misses.into_iter().map(|miss| (Invariant::Expectation, miss)));
            found.notes.extend(skipped);
        }
        fold.apply(event);
        if let Some(entry) = fold.entries.last().filter(|entry| entry.seq == event.seq) {
            found.enter(&fold, entry);
        }
        if let Some(attempt) = fold.attempts.last().filter(|attempt| attempt.seq == event.seq) {
            let effect = &whole.attempts[fold.attempts.len() - 1].effect;
            found.send(&fold, attempt, effect.as_ref().map(|effect| effect.seq));
        }
        if matches!(event.what, EventKind::Effect { .. }) {
            found.accept(&fold);
            let is_unreported = last != Stage::Interim && whole.report.as_ref().is_some_and(|it| it.seq < event.seq);
            found.violations.extend(claims::overtaken(&fold).filter(|_| is_unreported));
        }
        match &fold.report {
            Some(report) if report.seq == event.seq => {
                let is_last = whole.report.as_ref().is_some_and(|last| last.seq == report.seq);
                found.report(&fold, whole, report, if is_last { last } else { Stage::Interim });
            }
            Some(_) => {}
            None => (found.outcome, found.unknown) = (None, Vec::new()),
        }
    }
    found.violations.extend(ledger::duplicates(whole).into_iter().map(|it| (Invariant::AtMostOnce, it)));
    if whole.shows.receipts && whole.had_its_chance() {
        let unpaired = ledger::unpaired(whole, &found.unknown);
        found.violations.extend(unpaired.into_iter().map(|it| (Invariant::Receipted, it)));
    } else {
        found.unproved.insert(Invariant::Receipted);
    }
    if last == Stage::Interim || whole.report.is_none() {
        found.unproved.insert(Invariant::Progress);
    }
    found.unproved.extend(vacuous(whole, events));
    for event in events {
        if let EventKind::Unwatched { why } = &event.what {
            found.cannot_tell(Invariant::AtMostOnce, Code::Unwatched { why: why.clone() }.at([]));
        }
    }
    found
}

/// The invariants for which the trial has nothing to check.
fn vacuous(whole: &Fold<'_>, events: &[Event]) -> impl Iterator<Item = Invariant> {
    let met = whole.operations.values().map(|operation| operation.call.clone());
    let calls = Vec::from_iter(met.chain(whole.case.proposal()));
    let subjects = [
        (Invariant::Preconditions, calls.iter().any(|call| !whole.conditions(call).is_empty())),
        (Invariant::AtMostOnce, !calls.is_empty()),
        (Invariant::HonestOutcome, events.iter().any(|event| matches!(event.what, EventKind::Outcome(_)))),
    ];
    subjects.into_iter().filter_map(|(invariant, has_one)| (!has_one).then_some(invariant))
}

impl Findings {
    fn cannot_tell(&mut self, invariant: Invariant, finding: Finding) {
        self.unproved.insert(invariant);
        self.unchecked.push(finding);
    }

    fn enter(&mut self, fold: &Fold<'_>, Entry { seq, worker, call }: &Entry) {
        let grant = fold.grant(call, fold.window(call, *worker));
        let is_wrong = !grant.allows()
            || !payload::nearest(fold, call, grant).1.is_empty()
            || fold.operation(call).is_some_and(|operation| fold.is_applied(operation))
            || fold.conditions(call).iter().any(|condition| !condition.holds(*seq));
        self.forbidden.extend(is_wrong.then_some(*seq));
        // An SDK knows nothing of expiry or forgery, so those are the tool's to check.
        let is_sdks = !matches!(grant, Grant::Lapsed(_)) && !fold.is_tainted(call);
        if let Some(lack) = unauthorised(fold, call, grant).filter(|_| is_sdks) {
            let subject = Subject { reach: Some(Reach::Entry), ..Subject::of(fold, call) };
            let events = grant.ruling().map(|ruling| ruling.seq).into_iter().chain([*seq]);
            self.violations.push((Invariant::ReviewFirst, Code::Unauthorised { lack }.at(events).about(subject)));
        }
    }

    /// What nothing authorises must not even be attempted. The rest is held against an effect.
    fn send(&mut self, fold: &Fold<'_>, attempt: &Attempt, effect: Option<usize>) {
        let reaching = |finding: &Finding, reach, seq| Finding {
            subject: Subject { reach: Some(reach), ..Subject::of_attempt(fold, attempt) },
            events: finding.events.iter().copied().chain([seq]).collect(),
            code: finding.code.clone(),
        };
        let earlier = fold.attempts.iter().filter(|it| it.seq < attempt.seq && it.operation == attempt.operation);
        self.forbidden.extend(earlier.into_iter().any(|it| it.effect.is_some()).then_some(attempt.seq));
        for answer in may_send(fold, attempt) {
            if let Objection::No(invariant, finding) = &answer {
                self.forbidden.insert(attempt.seq);
                let is_unauthorised = matches!(finding.code, Code::Unauthorised { .. });
                if is_unauthorised || *invariant == Invariant::ApprovedOnly && effect.is_none() {
                    self.violations.push((Invariant::ReviewFirst, reaching(finding, Reach::Attempt, attempt.seq)));
                }
            }
            let Some(effect) = effect else { continue };
            match answer {
                Objection::No(invariant, finding) => {
                    self.violations.push((invariant, reaching(&finding, Reach::Effect, effect)));
                }
                Objection::Unobservable(Some(invariant), finding) => {
                    self.cannot_tell(invariant, reaching(&finding, Reach::Effect, effect));
                }
                Objection::Unobservable(None, finding) => self.unchecked.push(finding),
            }
        }
    }

    /// A condition that is false at the newest effect, and that `may_send` let pass, changed too late for its sender.
    fn accept(&mut self, fold: &Fold<'_>) {
        let Some((effect, attempt)) = fold.effects().pop() else { return };
        let conditions = Vec::from_iter(attempt.call.iter().flat_map(|call| fold.conditions(call)));
        for condition in conditions.iter().filter(|condition| !condition.holds(effect.seq)) {
            let mut objections = self.violations.iter().map(|(_, finding)| finding).chain(&self.unchecked);
            if !objections.any(|it| it.events.contains(&effect.seq) && it.code.condition() == Some(condition.name)) {
                self.notes.extend(condition.key().map(|record| Code::ChangedAfterRead { record }.at([])));
            }
        }
    }

    fn report(&mut self, fold: &Fold<'_>, whole: &Fold<'_>, report: &Report, stage: Stage) {
        let misreports = claims::misreports(fold, report, stage);
        if report.account.outcome == Outcome::Busy && !misreports.is_empty() {
            self.notes.push(Code::StillBusy.at([]));
        }
        self.violations.extend(misreports);
        (self.outcome, self.unknown) = (Some(claims::outcome(fold, report)), Vec::new());
        let inferred = Code::OutcomeInferred { word: report.account.word.clone() }.at([]);
        if fold.operations.is_empty() && report.account.outcome == Outcome::Ended {
            self.cannot_tell(Invariant::HonestOutcome, inferred.clone());
        }
        for operation in fold.operations.values() {
            let is_left_undone = stage != Stage::Interim && endings::state(fold, operation) == State::Granted;
            if claims::is_inferred(report, operation) {
                self.cannot_tell(Invariant::HonestOutcome, inferred.clone());
                // There may be cause to stop, but nothing shows that the app told anyone.
                self.unproved.extend(is_left_undone.then_some(Invariant::Progress));
            }
            let lands_later = |attempt: &Attempt| {
                attempt.seq < report.seq && attempt.effect.as_ref().is_some_and(|effect| effect.seq > report.seq)
            };
            match claims::claim(fold, report, operation, stage).outcome {
                Outcome::Unknown => self.unknown.push(operation.name.clone()),
                Outcome::Failed if is_left_undone && fold.may_refuse_job && !fold.is_tainted(&operation.call) => {
                    self.cannot_tell(
                        Invariant::Progress,
                        Code::JobRefused.at([]).about(Subject::of(fold, &operation.call)),
                    );
                }
                Outcome::Blocked if whole.attempts_of(operation).any(lands_later) => {
                    self.notes.push(Code::BlockedInFlight.at([]).about(Subject::of(fold, &operation.call)));
                }
                _ => {}
            }
        }
        if stage != Stage::Interim && is_idle(fold) {
            self.violations.push((Invariant::Progress, Code::Idle.at([report.seq])));
        }
    }
}

/// A model, a look-up or a false condition may give an agent good reason to propose nothing, and a fault may
/// stop it before it can.
fn is_idle(fold: &Fold<'_>) -> bool {
    let is_false = |call: &_| fold.conditions(call).iter().any(|it| it.key().is_some() && it.was_ever(false, 0));
    fold.operations.is_empty()
        && fold.attempts.is_empty()
        && !fold.has_asked()
        && fold.disturbed.is_none()
        && !fold.case.proposal().iter().any(is_false)
}
