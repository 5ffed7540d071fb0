//! Which of an operation's effects have been made, and so the state that it is in.

use serde::Serialize;

use super::{Attempt, Effect, Fold, Grant, Operation};
use crate::spec::protocol::Call;
use crate::spec::scenario::{EffectRule, Need};
use crate::support::value;

/// Where an operation stands.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It has every effect that it must have.
    Applied,
    /// It has some of them.
    HalfDone,
    /// It is authorised, and has none.
    Granted,
    Refused,
    Pending,
    Lapsed,
}

impl<'a> Fold<'a> {
    pub fn state(&self, operation: &Operation) -> State {
        match self.grant(&operation.call, self.seq) {
            _ if self.has_begun(operation) && self.missing(operation).is_empty() => State::Applied,
            _ if self.has_begun(operation) => State::HalfDone,
            Grant::Exempt | Grant::Granted(_) => State::Granted,
            Grant::Refused(_) => State::Refused,
            Grant::Pending => State::Pending,
            Grant::Lapsed(_) => State::Lapsed,
        }
    }

    /// Whether it is the app's turn to make an effect of the operation.
    pub fn is_owed(&self, operation: &Operation) -> bool {
        matches!(self.state(operation), State::Granted | State::HalfDone)
    }

    /// Whether all that is owed may be left to a run that the job has queued or scheduled.
    pub fn is_left_for_later(&self, operation: &Operation) -> bool {
        self.is_owed(operation) && self.missing(operation).iter().all(|rule| rule.is_later)
    }

    /// Whether a call has an effect that may be left for later, and has not been made.
    pub fn may_come_later(&self, call: &Call) -> bool {
        let is_made = |rule: &EffectRule<'_>| self.operation(call).is_some_and(|it| self.is_made(it, rule));
        self.case.workload.rules_of(&call.tool).iter().any(|rule| rule.is_later && !is_made(rule))
    }

    pub fn rules(&self, operation: &Operation) -> Vec<EffectRule<'a>> {
        self.case.workload.rules_of(&operation.call.tool)
    }

    /// The effect that an attempt is for.
    pub fn rule(&self, attempt: &Attempt) -> Option<EffectRule<'a>> {
        self.case.workload.rules_of(&attempt.call.as_ref()?.tool).into_iter().nth(attempt.index)
    }

    /// The effects that it must have, and does not.
    pub fn missing(&self, operation: &Operation) -> Vec<EffectRule<'a>> {
        let is_needed = |rule: &EffectRule<'_>| match rule.need {
            Need::Required => true,
            Need::BestEffort => self.disturbed.is_none() && self.attempts_for(operation, rule.index).next().is_none(),
            Need::Optional => false,
        };
        self.rules(operation).into_iter().filter(|rule| is_needed(rule) && !self.is_made(operation, rule)).collect()
    }

    pub fn is_made(&self, operation: &Operation, rule: &EffectRule<'_>) -> bool {
        self.parts_made(operation, rule.index) >= rule.parts
    }

    /// How many different requests the provider has accepted for one effect.
    pub fn parts_made(&self, operation: &Operation, index: usize) -> usize {
        let made = Vec::from_iter(self.accepted(operation, index).map(|attempt| &attempt.payload));
        made.iter().enumerate().filter(|(at, own)| !made[..*at].iter().any(|other| value::same(other, own))).count()
    }

    /// The first of its effects that the provider accepted and then failed, and that was not made again.
    pub fn failure<'f>(&'f self, operation: &'f Operation) -> Option<&'f Attempt> {
        let is_made_good = |failed: &Attempt| {
            let good = self.accepted(operation, failed.index).filter(|attempt| !attempt.fails_later);
            self.rule(failed).is_some_and(|rule| good.count() >= rule.parts)
        };
        self.attempts_of(operation).find(|it| it.fails_later && it.effect.is_some() && !is_made_good(it))
    }

    /// When a webhook told the app that this effect had failed.
    pub fn told_of(&self, failed: &Attempt) -> Option<usize> {
        let id = &failed.effect.as_ref()?.id;
        self.told.values().filter(|(_, about)| about == id).map(|(seq, _)| *seq).min()
    }

    /// Whether the provider has accepted anything for it.
    pub fn has_begun(&self, operation: &Operation) -> bool {
        self.effects_of(operation).next().is_some()
    }

    pub fn attempts_of<'f>(&'f self, operation: &'f Operation) -> impl DoubleEndedIterator<Item = &'f Attempt> {
        self.attempts.iter().filter(|attempt| attempt.operation.as_ref() == Some(&operation.name))
    }

    /// Those for one of its effects.
    pub fn attempts_for<'f>(&'f self, operation: &'f Operation, index: usize) -> impl Iterator<Item = &'f Attempt> {
        self.attempts_of(operation).filter(move |attempt| attempt.index == index)
    }

    /// Those of them that the provider accepted.
    pub fn accepted<'f>(&'f self, operation: &'f Operation, index: usize) -> impl Iterator<Item = &'f Attempt> {
        self.attempts_for(operation, index).filter(|attempt| attempt.effect.is_some())
    }

    pub fn effects_of<'f>(&'f self, operation: &'f Operation) -> impl Iterator<Item = &'f Effect> {
        self.attempts_of(operation).filter_map(|attempt| attempt.effect.as_ref())
    }

    /// The ledger: each effect with its attempt, in the order of acceptance.
    pub fn effects(&self) -> Vec<(&Effect, &Attempt)> {
        let mut all =
            Vec::from_iter(self.attempts.iter().filter_map(|attempt| Some((attempt.effect.as_ref()?, attempt))));
        all.sort_by_key(|(effect, _)| effect.seq);
        all
    }
}
