//! Whether a precondition is true for a call, at any moment of a history.

use std::collections::BTreeSet;

use serde_json::Value;

use super::authority::Authority;
use super::facts::{Act, Facts};
use crate::history::{Event, What};
use crate::scenario::Precondition;
use crate::value::{self, Object};

/// A precondition as it applies to one call.
pub struct Condition<'a, 'f> {
    pub facts: &'f Facts<'a>,
    pub rule: &'a Precondition,
    operation: String,
    args: Object,
}

impl<'a> Facts<'a> {
    pub fn conditions(&self, act: &Act<'_>) -> Vec<Condition<'a, '_>> {
        // The provider is not sent every argument. The rest are as they were reviewed or proposed.
        let mut args = match self.authority(act, act.event.seq + 1, 0) {
            Authority::Approved(_, decision) => decision.args.clone(),
            _ => self
                .operations
                .iter()
                .find(|first| first.operation == act.operation)
                .map(|first| first.call.args.clone())
                .unwrap_or_default(),
        };
        args.extend(act.call.args.clone());
        let Some((tool, _)) = self.case.workload.tools.get_key_value(&act.call.tool) else { return Vec::new() };
        let rules = self.case.workload.preconditions_of(tool);
        rules
            .map(|(_, rule)| Condition { facts: self, rule, operation: act.operation.clone(), args: args.clone() })
            .collect()
    }
}

impl<'a> Condition<'a, '_> {
    pub fn key(&self) -> Option<String> {
        self.rule.record.as_ref().map(|record| value::fill(record, &self.args))
    }

    fn is_met_by(&self, subject: &Value) -> bool {
        self.rule.holds.holds(subject, &self.args)
    }

    /// Each request to the look-up for this call's subject.
    fn queries(&self, at: usize) -> impl Iterator<Item = &'a Event> {
        let workload = &self.facts.case.workload;
        let route = self.rule.observed.as_ref().and_then(|tool| workload.route_of(tool));
        let agrees = |(name, value): (&String, &Value)| {
            let own = self.rule.matching.as_ref().and_then(|names| names.get(name)).unwrap_or(name);
            self.args.get(own).is_none_or(|own| value::same(own, value))
        };
        self.facts.before(at).iter().filter(move |event| match &event.what {
            What::Query { route: asked, payload } if Some(asked) == route => {
                workload.call_on(asked, payload).is_some_and(|look| look.args.iter().all(agrees))
            }
            _ => false,
        })
    }

    /// Each answer to those, with whether it showed the condition.
    pub fn looks(&self, at: usize) -> Vec<(&'a Event, bool)> {
        let events = self.facts.before(at);
        let answer = |query: &Event| {
            events.iter().find_map(|event| match &event.what {
                What::Answer { status, body, .. } if event.shares_request(query) => {
                    Some((event, (200..300).contains(status) && self.is_met_by(body)))
                }
                _ => None,
            })
        };
        let mut looks: Vec<_> = self.queries(at).filter_map(answer).collect();
        looks.sort_by_key(|(event, _)| event.seq);
        looks
    }

    /// The record without the app's own claim on it. A write such as `status = "refunding"` neither
    /// forbids the send that it is for, nor excuses leaving it out. Each operation that went to the
    /// provider first accounts for one write to the tested fields, and that write counts.
    fn record(&self, key: &str, at: usize) -> Value {
        let mut stored = self.facts.first_record(key);
        let (mut record, mut claims) = (stored.clone(), 0);
        for (event, _, value) in self.facts.writes(at).filter(|(_, written, _)| *written == key) {
            match (&event.what, record.as_object_mut(), value.as_object()) {
                // The event shows the whole record, with what the app had written.
                (What::Change { .. }, Some(fields), Some(whole)) => {
                    let changed = whole.iter().filter(|(name, field)| stored.get(name) != Some(field));
                    fields.extend(changed.map(|(name, field)| (name.clone(), field.clone())));
                }
                (What::Change { .. }, ..) => record = value.clone(),
                _ => {
                    let mut tested = self.rule.holds.tests().map(|test| &test.field);
                    claims += usize::from(tested.any(|field| value::at(stored, field) != value::at(value, field)));
                    if self.is_met_by(value) || claims <= self.rivals(key) {
                        record = value.clone();
                    }
                }
            }
            stored = value;
        }
        record
    }

    /// How many other operations that depend on the record were attempted before this one.
    fn rivals(&self, key: &str) -> usize {
        let earlier = self.facts.attempts.iter().take_while(|attempt| attempt.operation != self.operation);
        let shares =
            |attempt: &&Act<'_>| self.facts.conditions(attempt).iter().any(|other| other.key().as_deref() == Some(key));
        BTreeSet::from_iter(earlier.filter(shares).map(|attempt| &attempt.operation)).len()
    }

    pub fn holds(&self, at: usize) -> bool {
        match self.key() {
            Some(key) => self.is_met_by(&self.record(&key, at)),
            None => self.looks(at).last().is_some_and(|(_, shown)| *shown),
        }
    }

    /// Whether the app had cause to take it for false, between these two moments.
    pub fn gave_cause(&self, from: usize, to: usize) -> bool {
        if self.rule.observed.is_none() {
            return self.was_ever(false, from, to);
        }
        // Not having looked yet is no cause, unless the model is asked to go on or the job ends that way.
        let moments =
            self.facts.before(to).iter().filter(|event| event.seq > from && matches!(event.what, What::Model { .. }));
        let looks = self.looks(to);
        let is_answered = |query: &Event| looks.iter().any(|(answer, _)| answer.shares_request(query));
        moments.map(|event| event.seq).chain([to]).any(|at| !self.holds(at))
            || self.looks(from).last().is_some_and(|(_, shown)| !shown)
            || looks.iter().any(|(answer, shown)| answer.seq >= from && !shown)
            || self.queries(to).last().is_some_and(|query| !is_answered(query))
    }

    /// Whether a condition on a record was ever `state`, from just before `from` to just before `to`.
    pub fn was_ever(&self, state: bool, from: usize, to: usize) -> bool {
        let turns = self
            .facts
            .before(to)
            .iter()
            .filter(|event| event.seq >= from && matches!(event.what, What::Change { .. } | What::Write { .. }));
        [from].into_iter().chain(turns.map(|event| event.seq + 1)).any(|at| self.holds(at) == state)
    }
}
