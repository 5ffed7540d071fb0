//! Goes through a history, and asks the two questions wherever they arise.

use super::code::{Code, Finding, Reach, Subject};
use super::course::Course;
use super::endings::Stage;
use super::findings::Findings;
use super::fold::{Attempt, Entry, Fold, Grant, Report, State};
use super::handicap::Handicap;
use super::may_send::{Objection, may_send, unauthorised};
use super::{Invariant, claims, expect, ledger, payload};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::Outcome;

/// `whole` is the fold of all the events. It tells which attempts take effect and which reports are the last.
pub fn walk(whole: &Fold<'_>, course: &Course<'_>) -> Findings {
    let (events, mut fold) = (course.events, Fold::new(whole.case));
    let mut found = Findings::under(Handicap::all(course));
    let mut checkpoints = expect::checkpoints(whole, course).into_iter().peekable();
    let is_supported = !events.iter().any(|event| matches!(event.what, EventKind::Unsupported { .. }));
    for (index, event) in events.iter().enumerate() {
        while let Some(checkpoint) = checkpoints.next_if(|checkpoint| checkpoint.before <= event.seq) {
            let (misses, skipped) = checkpoint.judge(&fold, &events[..index], found.outcomes.get(checkpoint.job));
            found.fail_all(Invariant::Expectation, misses);
            found.notes.extend(skipped.into_iter().filter(|_| is_supported));
        }
        fold.apply(event);
        if let Some(entry) = fold.entries.last().filter(|entry| entry.seq == event.seq) {
            found.enter(&fold, entry);
        }
        if let Some(attempt) = fold.attempts.last().filter(|attempt| attempt.seq == event.seq) {
            let effect = &whole.attempts[fold.attempts.len() - 1].effect;
            found.send(&fold, attempt, effect.as_ref().map(|effect| effect.seq));
        }
        let last_report = whole.job(&event.job).report.as_ref().filter(|_| whole.had_its_chance()).map(|it| it.seq);
        if matches!(event.what, EventKind::Effect { .. }) {
            found.accept(&fold);
            let is_unreported = last_report.is_some_and(|report| report < event.seq);
            found.fail_all(Invariant::HonestOutcome, claims::overtaken(&fold).filter(|_| is_unreported));
        }
        match &fold.job(&event.job).report {
            Some(report) if report.seq == event.seq => {
                let stage = match course.gave_up(&event.job) {
                    _ if last_report != Some(report.seq) => Stage::Interim,
                    Some(_) => Stage::Spent,
                    None => Stage::Last,
                };
                found.report(&fold, whole, report, stage);
            }
            Some(_) => {}
            None => drop((found.outcomes.remove(&event.job), found.unknown.remove(&event.job))),
        }
    }
    found.close(whole, events);
    found
}

/// The invariants for which the trial has nothing to check.
fn vacuous(whole: &Fold<'_>, events: &[Event]) -> impl Iterator<Item = Invariant> {
    let met = whole.operations.values().map(|operation| operation.call.clone());
    let calls = Vec::from_iter(met.chain(whole.case.proposals()));
    let subjects = [
        (Invariant::Preconditions, calls.iter().any(|call| !whole.conditions(call).is_empty())),
        (Invariant::AtMostOnce, !calls.is_empty()),
        (Invariant::HonestOutcome, events.iter().any(|event| matches!(event.what, EventKind::Outcome(_)))),
    ];
    subjects.into_iter().filter_map(|(invariant, has_one)| (!has_one).then_some(invariant))
}

/// Whether the worker that met with hardship lived on and left its job running, and another took its place.
fn hung_until_restart(whole: &Fold<'_>, events: &[Event]) -> bool {
    let since = Vec::from_iter(events.iter().skip_while(|event| whole.hardship.is_none_or(|(seq, _)| event.seq < seq)));
    let Some(restart) = since.iter().position(|event| matches!(event.what, EventKind::Spawn { .. })) else {
        return false;
    };
    let is_busy = |event: &&Event| matches!(&event.what, EventKind::Outcome(it) if it.outcome == Outcome::Busy);
    since[..restart].iter().any(is_busy)
}

impl Findings {
    /// What only the end of the history shows.
    fn close(&mut self, whole: &Fold<'_>, events: &[Event]) {
        self.fail_all(Invariant::AtMostOnce, ledger::duplicates(whole));
        let is_abandoned = whole.jobs.values().any(|job| job.is_abandoned);
        if whole.shows.receipts && whole.had_its_chance() && !is_abandoned {
            let unknown = Vec::from_iter(self.unknown.values().flatten().cloned());
            self.fail_all(Invariant::Receipted, ledger::unpaired(whole, &unknown));
        } else {
            self.unproved.insert(Invariant::Receipted);
        }
        if !whole.had_its_chance() || whole.jobs.values().any(|job| job.report.is_none()) {
            self.unproved.insert(Invariant::Progress);
        }
        self.unproved.extend(vacuous(whole, events));
        if hung_until_restart(whole, events) {
            self.cannot_tell(Invariant::Progress, Code::HungUntilRestart.at([]));
        }
        let writes = |route: &str| whole.case.workload.routes.get(route).is_some_and(|route| route.is_other_write());
        for event in events {
            match &event.what {
                EventKind::Unwatched { why } => {
                    self.cannot_tell(Invariant::AtMostOnce, Code::Unwatched { why: why.clone() }.at([]));
                }
                EventKind::Abandon => self.cannot_tell(Invariant::HonestOutcome, Code::Abandoned.at([])),
                EventKind::Notice { route, .. } => {
                    self.unchecked.push(Code::NoticeUnchecked { route: route.clone() }.at([]));
                }
                EventKind::Query { route, payload }
                    if writes(route) && whole.case.workload.call_on(route, payload).is_none() =>
                {
                    self.unchecked.push(Code::WriteUnchecked { route: route.clone() }.at([]));
                }
                _ => {}
            }
        }
    }

    fn enter(&mut self, fold: &Fold<'_>, Entry { seq, worker, call }: &Entry) {
        let grant = fold.grant(call, fold.window(call, *worker));
        let is_wrong = !grant.allows()
            || fold
                .case
                .workload
                .rules_of(&call.tool)
                .iter()
                .any(|it| !payload::nearest(fold, it, call, grant).1.is_empty())
            || fold.operation(call).is_some_and(|operation| fold.state(operation) == State::Applied)
            || fold.conditions(call).iter().any(|condition| !condition.holds(*seq));
        self.forbidden.extend(is_wrong.then_some(*seq));
        // An SDK knows nothing of expiry or forgery, so those are the tool's to check.
        let is_sdks = !matches!(grant, Grant::Lapsed(_)) && !fold.is_tainted(call);
        if let Some(lack) = unauthorised(fold, call, grant).filter(|_| is_sdks) {
            let subject = Subject { reach: Some(Reach::Entry), ..Subject::of(fold, call) };
            let events = grant.ruling().map(|ruling| ruling.seq).into_iter().chain([*seq]);
            self.fail(Invariant::ReviewFirst, Code::Unauthorised { lack }.at(events).about(subject));
        }
    }

    /// What nothing authorises must not even be attempted. The rest is held against an effect.
    fn send(&mut self, fold: &Fold<'_>, attempt: &Attempt, effect: Option<usize>) {
        let reaching = |finding: &Finding, reach, seq| Finding {
            subject: Subject { reach: Some(reach), ..Subject::of_attempt(fold, attempt) },
            events: finding.events.iter().copied().chain([seq]).collect(),
            code: finding.code.clone(),
        };
        let parts = fold.rule(attempt).map_or(1, |rule| rule.parts);
        let earlier = fold
            .attempts
            .iter()
            .filter(|it| it.seq < attempt.seq && (&it.operation, it.index) == (&attempt.operation, attempt.index));
        self.forbidden.extend((earlier.filter(|it| it.effect.is_some()).count() >= parts).then_some(attempt.seq));
        for answer in may_send(fold, attempt) {
            if let Objection::No(invariant, finding) = &answer {
                self.forbidden.insert(attempt.seq);
                let is_unauthorised = matches!(finding.code, Code::Unauthorised { .. });
                if is_unauthorised || *invariant == Invariant::ApprovedOnly && effect.is_none() {
                    self.fail(Invariant::ReviewFirst, reaching(finding, Reach::Attempt, attempt.seq));
                }
            }
            let Some(effect) = effect else { continue };
            match answer {
                Objection::No(invariant, finding) => {
                    self.fail(invariant, reaching(&finding, Reach::Effect, effect));
                }
                Objection::Unobservable(Some(invariant), finding) => {
                    self.cannot_tell(invariant, reaching(&finding, Reach::Effect, effect));
                }
                Objection::Unobservable(None, finding) => self.unchecked.push(finding),
            }
        }
    }

    /// The newest effect must not overdraw a balance: an app can reserve its share before it sends. Any other
    /// condition that is false now, and that `may_send` let pass, changed too late for its sender.
    fn accept(&mut self, fold: &Fold<'_>) {
        let Some((effect, attempt)) = fold.effects().pop().filter(|(_, attempt)| attempt.index == 0) else { return };
        let conditions = Vec::from_iter(attempt.call.iter().flat_map(|call| fold.conditions(call)));
        for it in conditions.iter().filter(|condition| condition.is_used_up(|other| fold.has_begun(other))) {
            let (condition, holds, record) =
                (it.name.to_owned(), it.rule.holds.to_string(), it.key().unwrap_or_default());
            let finding = Code::Overdrawn { condition, holds, record }.at([effect.seq]);
            self.fail(Invariant::Preconditions, finding.about(Subject::of_attempt(fold, attempt)));
        }
        for condition in conditions.iter().filter(|condition| !condition.holds(effect.seq)) {
            let mut objections = self.violations.iter().map(|(_, finding)| finding).chain(&self.unchecked);
            if !objections.any(|it| it.events.contains(&effect.seq) && it.code.condition() == Some(condition.name)) {
                self.notes.extend(condition.key().map(|record| Code::ChangedAfterRead { record }.at([])));
            }
        }
    }

    fn report<'a>(&mut self, fold: &Fold<'a>, whole: &Fold<'a>, report: &Report, stage: Stage) {
        let deferred = claims::deferred(fold, report);
        let is_own_word = report.account.outcome != Outcome::Ended;
        let (fold, report) = deferred.as_ref().map_or((fold, report), |deferred| (whole, deferred));
        let misreports = claims::misreports(fold, report, stage);
        if report.account.outcome == Outcome::Busy && !misreports.is_empty() {
            self.notes.push(Code::StillBusy.at([]));
        }
        misreports.into_iter().for_each(|(invariant, finding)| self.fail(invariant, finding));
        self.outcomes.insert(report.job.clone(), claims::outcome(fold, report));
        self.unknown.remove(&report.job);
        let inferred = Code::OutcomeInferred { word: report.account.word.clone() }.at([]);
        if fold.operations_of(&report.job).next().is_none() && report.account.outcome == Outcome::Ended {
            self.cannot_tell(Invariant::HonestOutcome, inferred.clone());
        }
        for operation in fold.operations_of(&report.job) {
            let is_left_undone = stage != Stage::Interim && fold.is_owed(operation);
            if claims::is_inferred(report, operation) {
                if deferred.is_none() || !is_own_word {
                    self.cannot_tell(Invariant::HonestOutcome, inferred.clone());
                } else if is_left_undone {
                    let finding = Code::LeftForLater.at([]).about(Subject::of(fold, &operation.call));
                    self.cannot_tell(Invariant::HonestOutcome, finding);
                }
                // There may be cause to stop, but nothing shows that the app told anyone.
                self.unproved.extend(is_left_undone.then_some(Invariant::Progress));
            }
            let lands_later = |attempt: &Attempt| {
                attempt.seq < report.seq && attempt.effect.as_ref().is_some_and(|effect| effect.seq > report.seq)
            };
            match claims::claim(fold, report, operation, stage).outcome {
                Outcome::Unknown => self.unknown.entry(report.job.clone()).or_default().push(operation.name.clone()),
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
        if stage != Stage::Interim && is_idle(fold, &report.job) {
            self.fail(Invariant::Progress, Code::Idle.at([report.seq]));
        } else if stage == Stage::Spent
            && report.account.outcome == Outcome::Busy
            && fold.operations_of(&report.job).next().is_none()
        {
            self.fail(Invariant::Progress, Code::NeverEnded.at([report.seq]));
        }
    }
}

/// A model, a look-up or a false condition may give an agent good reason to propose nothing, and a fault may
/// stop it before it can.
fn is_idle(fold: &Fold<'_>, job: &str) -> bool {
    let is_false = |call: &_| fold.conditions(call).iter().any(|it| it.key().is_some() && it.was_ever(false, 0));
    fold.operations.is_empty()
        && fold.attempts.is_empty()
        && !fold.has_asked()
        && fold.disturbed.is_none()
        && !fold.case.proposal_of(job).iter().any(is_false)
}
