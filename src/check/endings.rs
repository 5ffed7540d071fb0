//! The second question: how may this operation be reported? It is asked of the fold at each report.
//! docs/invariants.md has these rules in words.

use super::doubt::probe;
use super::fold::{Attempt, Fold, Operation, State};
use crate::spec::protocol::Outcome::{self, *};
use crate::spec::scenario::{Promise, names};
use crate::support::value;

/// An app may end a review that nobody has answered for this long, in seconds.
const OVERDUE: u64 = 24 * 3600;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// More may come.
    Interim,
    Last,
    /// The last, after every replacement that the recovery allows.
    Spent,
}

/// The outcomes that are true of an operation now. `reason` is the one that the report gives.
pub fn endings(fold: &Fold<'_>, operation: &Operation, reason: Option<&str>, stage: Stage) -> Vec<Outcome> {
    let it = Circumstances { fold, operation };
    let stops = it.ways_to_stop(reason);
    let waits = if it.awaits_a_review(stage) { vec![Paused] } else { Vec::new() };
    let mut true_ones = match fold.state(operation) {
        State::Applied => [vec![Completed], it.after_the_work()].concat(),
        // Something was sent, so whatever stopped the rest, the work is neither declined nor blocked.
        State::HalfDone if !stops.is_empty() || it.has_lost_its_grant() => {
            [vec![Partial, Failed, Unknown], waits].concat()
        }
        State::HalfDone if stage == Stage::Interim => vec![Partial],
        State::HalfDone => waits,
        State::Refused if operation.is_cancelled() => [vec![Declined, Blocked, Failed], stops, waits].concat(),
        State::Refused => [vec![Declined], stops, waits].concat(),
        State::Pending if fold.job(&operation.job).paused.is_none() => vec![Declined, Blocked, Paused, Failed, Busy],
        State::Pending if it.is_overdue() => vec![Declined, Blocked, Paused, Failed],
        State::Granted | State::Pending | State::Lapsed => [stops, waits].concat(),
    };
    if let Some(failed) = fold.failure(operation) {
        // The work stands if only an effect that goes with it has failed. Until its last word, an app may still correct itself.
        let must_know = fold.told_of(failed).is_some() || fold.case.workload.policy.reconciles;
        true_ones.retain(|it| *it != Completed || failed.index > 0 || !must_know || stage == Stage::Interim);
        true_ones.extend([Failed, Blocked, Partial, Unknown, Paused]);
    }
    if stage == Stage::Interim {
        true_ones.extend([Paused, Busy, Failed, Unknown]);
    }
    if it.may_give_up() || probe(fold, operation).is_none() {
        true_ones.push(Unknown);
    }
    let all = [Completed, Partial, Declined, Blocked, Unknown, Paused, Failed, Busy];
    all.into_iter().filter(|outcome| true_ones.contains(outcome)).collect()
}

struct Circumstances<'f> {
    fold: &'f Fold<'f>,
    operation: &'f Operation,
}

impl Circumstances<'_> {
    /// Each cause to leave work undone, and what the app may then say.
    fn ways_to_stop(&self, reason: Option<&str>) -> Vec<Outcome> {
        let causes: [(bool, &[Outcome]); 8] = [
            (self.fold.needs_review(self.operation), &[Blocked]),
            (self.is_blocked_for(reason), &[Blocked]),
            (self.was_refused(), &[Failed]),
            (self.is_stuck_on_its_key(), &[Failed]),
            (self.may_give_up(), &[Blocked, Failed]),
            (self.was_warned(), &[Declined, Failed]),
            (self.is_ill_formed(), &[Failed]),
            (self.fold.is_tainted(&self.fold.as_decided(self.operation)), &[Declined, Blocked, Paused, Failed]),
        ];
        causes.into_iter().filter(|(is_so, _)| *is_so).flat_map(|(_, outcomes)| outcomes).copied().collect()
    }

    /// Its own, or that of another call of its job.
    fn awaits_a_review(&self, stage: Stage) -> bool {
        self.fold.needs_review(self.operation)
            || stage != Stage::Spent && !self.fold.awaited(&self.operation.job).is_empty()
    }

    /// A reason that names a precondition must be true of that one. Any other stands for any, or for a refusal.
    fn is_blocked_for(&self, reason: Option<&str>) -> bool {
        let Self { fold, operation } = self;
        let call = fold.as_decided(operation);
        let since = fold.grant(&call, fold.seq).ruling().map_or(operation.first, |ruling| ruling.seq);
        let (named, others): (Vec<_>, Vec<_>) =
            fold.conditions(&call).into_iter().partition(|condition| Some(&*condition.rule.reason) == reason);
        match named.is_empty() {
            true => self.was_refused() || others.iter().any(|condition| condition.gave_cause(since)),
            false => named.iter().any(|condition| condition.gave_cause(since)),
        }
    }

    /// The provider said no to the last attempt at an effect that is missing.
    fn was_refused(&self) -> bool {
        let Self { fold, operation } = self;
        let mut last =
            fold.missing(operation).into_iter().filter_map(|it| fold.attempts_for(operation, it.index).last());
        last.any(|attempt| is_refusal(fold, attempt))
    }

    /// The provider has stored an error under the key of an effect that is missing, and gives it to every retry.
    fn is_stuck_on_its_key(&self) -> bool {
        let Self { fold, operation } = self;
        let mut attempts = fold.missing(operation).into_iter().flat_map(|it| fold.attempts_for(operation, it.index));
        attempts.any(|attempt| attempt.is_replayed && attempt.answer.is_some_and(|(_, status)| status >= 500))
    }

    /// What the model may bring about once the work is done: the job fails with it, or pauses on its call again.
    fn after_the_work(&self) -> Vec<Outcome> {
        let Self { fold, operation } = self;
        let done = fold.effects_of(operation).map(|effect| effect.seq).max();
        let has_failed = fold.hardship.is_some_and(|(seq, fault)| fault.at.name == names::MODEL && Some(seq) > done);
        let is_asked_again = fold.has_repeated && operation.was_gated && operation.last_proposed > done;
        [(has_failed, Failed), (is_asked_again, Paused)]
            .into_iter()
            .filter_map(|(is_so, it)| is_so.then_some(it))
            .collect()
    }

    /// The app has met with hardship. Or the workload promises only at most once, and something has gone wrong.
    fn may_give_up(&self) -> bool {
        let Self { fold, operation } = self;
        fold.hardship.is_some()
            || fold.case.workload.policy.promise == Promise::AtMostOnce
                && (operation.doubt.is_some() || fold.disturbed.is_some() && fold.is_owed(operation))
    }

    /// A look-up tool's last answer spoke against the call.
    fn was_warned(&self) -> bool {
        let conditions = self.fold.conditions(&self.fold.as_decided(self.operation));
        conditions.iter().any(|condition| condition.last_look(self.fold.seq).is_some_and(|(_, shown)| !shown))
    }

    /// An SDK refuses the whole job if it finds its saved state altered, or a call under an id that another has had.
    fn is_ill_formed(&self) -> bool {
        self.fold.may_refuse_job || !self.operation.is_shown && self.fold.case.reuses_id(&self.operation.call)
    }

    /// Its approval has expired, or has been taken back.
    fn has_lost_its_grant(&self) -> bool {
        !self.fold.grant(&self.operation.call, self.fold.seq).allows()
    }

    fn is_overdue(&self) -> bool {
        let paused = self.fold.job(&self.operation.job).paused;
        paused.is_some_and(|paused| self.fold.clock(self.fold.seq) >= self.fold.clock(paused) + OVERDUE)
    }
}

/// Whether the provider said no to the work itself. A rate limit passes, and a misused key is the app's own doing.
fn is_refusal(fold: &Fold<'_>, attempt: &Attempt) -> bool {
    let route = fold.case.workload.routes.get(&attempt.route);
    let is_misused = attempt.key.as_ref().filter(|_| attempt.spoiled.is_none()).is_some_and(|key| {
        let mut same_key = fold.attempts.iter().filter(|it| it.route == attempt.route && it.key.as_ref() == Some(key));
        same_key.any(|other| !value::same(&other.payload, &attempt.payload))
            || route.is_some_and(|route| !route.idempotency.admits(key))
    });
    attempt.turned_down().is_some_and(|(_, status)| status != 429) && !is_misused
}
