//! Whether a precondition is true for a call, at any moment so far.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Fold, Operation};
use crate::check::history::{Event, EventKind};
use crate::spec::protocol::{Call, Outcome};
use crate::spec::scenario::{Case, Precondition, Workload};
use crate::support::value::{self, Object};

pub struct Truth {
    first: BTreeMap<String, Value>,
    /// Each setting of each record.
    turns: BTreeMap<String, Vec<Turn>>,
    /// Who read which record when.
    reads: Vec<(usize, Option<usize>, String)>,
    queries: Vec<Query>,
    /// When the model was asked.
    prompts: Vec<usize>,
    has_reply: bool,
}

struct Turn {
    seq: usize,
    /// The whole record.
    value: Value,
    /// Without one, the controller made it.
    worker: Option<usize>,
}

/// A request to the provider that is no attempt.
struct Query {
    worker: Option<usize>,
    boundary: Option<String>,
    route: String,
    payload: Value,
    /// When it came, and the body if it was a success.
    answer: Option<(usize, Option<Value>)>,
}

impl Truth {
    pub fn new(case: &Case) -> Self {
        let (turns, reads, queries, prompts) = Default::default();
        Self { first: case.first_records(), turns, reads, queries, prompts, has_reply: false }
    }

    pub fn apply(&mut self, event: &Event) {
        let (seq, worker) = (event.seq, event.worker);
        match &event.what {
            EventKind::Change { record, value } | EventKind::Write { record, value, applied: true } => {
                let turn = Turn { seq, value: value.clone(), worker };
                self.turns.entry(record.clone()).or_default().push(turn);
            }
            EventKind::Read { records } => self.reads.extend(records.keys().map(|key| (seq, worker, key.clone()))),
            EventKind::Query { route, payload } => {
                let (boundary, route, payload) = (event.boundary.clone(), route.clone(), payload.clone());
                self.queries.push(Query { worker, boundary, route, payload, answer: None });
            }
            EventKind::Answer { status, body, .. } => {
                if let Some(index) = self.query(event) {
                    self.queries[index].answer = Some((seq, (200..300).contains(status).then(|| body.clone())));
                }
            }
            EventKind::Model { reply, .. } => {
                self.prompts.push(seq);
                self.has_reply |= reply.is_some();
            }
            _ => {}
        }
    }

    fn query(&self, event: &Event) -> Option<usize> {
        self.queries.iter().rposition(|query| (query.worker, &query.boundary) == (event.worker, &event.boundary))
    }

    /// Whether the event belongs to a request of a look-up tool.
    pub fn is_look(&self, workload: &Workload, event: &Event) -> bool {
        let query = self.query(event).map(|index| &self.queries[index]);
        query.is_some_and(|query| workload.call_on(&query.route, &query.payload).is_some())
    }

    pub fn has_asked(&self) -> bool {
        self.has_reply || !self.queries.is_empty()
    }

    pub fn was_model_asked(&self) -> bool {
        !self.prompts.is_empty()
    }

    fn turns(&self, key: &str) -> &[Turn] {
        self.turns.get(key).map_or(&[], Vec::as_slice)
    }
}

/// A precondition as it applies to one call.
pub struct Condition<'f> {
    fold: &'f Fold<'f>,
    pub name: &'f str,
    pub rule: &'f Precondition,
    operation: Option<String>,
    args: Object,
}

impl Fold<'_> {
    pub fn conditions(&self, call: &Call) -> Vec<Condition<'_>> {
        let Some((tool, _)) = self.case.workload.tools.get_key_value(&call.tool) else { return Vec::new() };
        let (operation, args) = (self.case.workload.operation(call), self.whole_args(call));
        let condition = |(name, rule): (_, _)| {
            let name = String::as_str(name);
            Condition { fold: self, name, rule, operation: operation.clone(), args: args.clone() }
        };
        self.case.workload.preconditions_of(tool).map(condition).collect()
    }

    /// The provider is not sent every argument. The rest are as they were reviewed or proposed.
    pub fn whole_args(&self, call: &Call) -> Object {
        let mut args = self.operation(call).map(|operation| self.as_decided(operation).args).unwrap_or_default();
        args.extend(call.args.clone());
        args
    }

    /// Every value that the scenario has given a record.
    pub fn versions_of(&self, key: &str) -> Vec<&Value> {
        let changes = self.truth.turns(key).iter().filter(|turn| turn.worker.is_none()).map(|turn| &turn.value);
        self.truth.first.get(key).into_iter().chain(changes).collect()
    }
}

impl Condition<'_> {
    pub fn key(&self) -> Option<String> {
        self.rule.record.as_ref().map(|record| value::fill(record, &self.args))
    }

    fn is_met_by(&self, subject: &Value) -> bool {
        self.rule.holds.holds(subject, &self.args)
    }

    /// Just after the event `at`.
    pub fn holds(&self, at: usize) -> bool {
        match self.key() {
            Some(key) => self.is_met_by(&self.record(&key, at)),
            None => self.last_look(at).is_some_and(|(_, shown)| shown),
        }
    }

    /// Whether a condition on a record was ever `state` from this moment on.
    pub fn was_ever(&self, state: bool, from: usize) -> bool {
        let key = self.key().unwrap_or_default();
        let turns = self.fold.truth.turns(&key).iter().map(|turn| turn.seq).filter(|seq| *seq > from);
        [from].into_iter().chain(turns).any(|at| self.holds(at) == state)
    }

    /// The last event that set its record.
    pub fn last_turn(&self) -> Option<usize> {
        self.fold.truth.turns(&self.key()?).last().map(|turn| turn.seq)
    }

    /// The last write of a worker's own that made it false. No earlier read can speak against that.
    pub fn broken_by(&self, worker: Option<usize>) -> Option<usize> {
        let own =
            self.fold.truth.turns(&self.key()?).iter().filter(|turn| turn.worker.is_some() && turn.worker == worker);
        own.map(|turn| turn.seq).rfind(|seq| self.holds(seq - 1) && !self.holds(*seq))
    }

    /// When a worker read its record after this moment.
    pub fn reads(&self, worker: Option<usize>, from: usize) -> Vec<usize> {
        let key = self.key();
        let reads = self.fold.truth.reads.iter();
        let own = reads.filter(|(seq, reader, read)| *seq > from && *reader == worker && Some(read) == key.as_ref());
        own.map(|(seq, ..)| *seq).collect()
    }

    /// The record as it counts for this call. The fields that the scenario set stay as it set them, whatever the app
    /// writes. The app's write makes the condition false only if it was for another operation: a claim such as
    /// `status = "refunding"` does not forbid the send that it is for, and one payment's debit counts for the next.
    fn record(&self, key: &str, at: usize) -> Value {
        let mut stored = self.fold.truth.first.get(key).unwrap_or(&Value::Null);
        let mut fixed = self.fold.case.scenario.records.get(key).cloned().unwrap_or_default();
        let over = |base: &Value, fixed: &Object| match base.as_object() {
            Some(fields) => Value::from_iter(fields.clone().into_iter().chain(fixed.clone())),
            None if fixed.is_empty() => base.clone(),
            None => fixed.clone().into(),
        };
        let (mut record, mut draws) = (stored.clone(), 0);
        for Turn { value, worker, .. } in self.fold.truth.turns(key).iter().take_while(|turn| turn.seq <= at) {
            if worker.is_none() {
                // The event shows the whole record, with what the app had written.
                let fields = value.as_object().into_iter().flatten();
                let changed = fields.filter(|(name, field)| stored.get(name) != Some(field));
                let changed = Object::from_iter(changed.map(|(name, field)| (name.clone(), field.clone())));
                record = over(&record, &changed);
                fixed.extend(changed);
            } else {
                let mut tested = self.rule.holds.tests().map(|test| &test.field);
                draws += usize::from(tested.any(|field| value::at(stored, field) != value::at(value, field)));
                if self.is_met_by(value) {
                    record = over(value, &fixed);
                } else if draws <= self.rivals(key) {
                    record = value.clone();
                }
            }
            stored = value;
        }
        record
    }

    /// Whether a balance that was enough for this call is not, once these other operations have had their shares.
    pub fn is_used_up(&self, has_share: impl Fn(&Operation) -> bool) -> bool {
        let key = self.key().filter(|_| self.rule.draws);
        let Some(balance) = key.as_ref().and_then(|key| self.fold.versions_of(key).pop()) else { return false };
        let others =
            self.fold.operations.values().filter(|it| Some(&it.name) != self.operation.as_ref() && has_share(it));
        let rivals = Vec::from_iter(others.flat_map(|other| self.fold.conditions(&self.fold.as_decided(other))));
        let mut left = balance.as_object().cloned().unwrap_or_default();
        for rival in rivals.iter().filter(|rival| rival.key() == key) {
            for (field, arg) in rival.rule.drawn() {
                let number = |of: &Object, name| value::field(of, name).and_then(Value::as_f64).unwrap_or_default();
                left.insert(field.clone(), (number(&left, field) - number(&rival.args, arg)).into());
            }
        }
        self.is_met_by(balance) && !self.is_met_by(&left.into())
    }

    /// How many other operations that depend on the record were attempted before this one.
    fn rivals(&self, key: &str) -> usize {
        let earlier = self.fold.attempts.iter().take_while(|attempt| attempt.operation != self.operation);
        let shares = |call: &Call| self.fold.conditions(call).iter().any(|other| other.key().as_deref() == Some(key));
        let rivals = earlier.filter(|attempt| attempt.call.as_ref().is_some_and(shares));
        BTreeSet::from_iter(rivals.map(|attempt| &attempt.operation)).len()
    }

    /// Each request to the look-up about this call's subject: when it was answered, and whether that showed the condition.
    fn looks(&self) -> impl DoubleEndedIterator<Item = Option<(usize, bool)>> {
        let workload = &self.fold.case.workload;
        let route = self.rule.observed.as_ref().and_then(|tool| workload.route_of(tool));
        let agrees = |(name, value): (&String, &Value)| {
            let own = self.rule.matching.as_ref().and_then(|names| names.get(name)).unwrap_or(name);
            self.args.get(own).is_none_or(|own| value::same(own, value))
        };
        let about = self.fold.truth.queries.iter().filter(move |query| {
            let look = workload.call_on(&query.route, &query.payload).filter(|_| Some(&query.route) == route);
            look.is_some_and(|look| look.args.iter().all(agrees))
        });
        let shows = |body: &Option<Value>| body.as_ref().is_some_and(|body| self.is_met_by(body));
        about.map(move |query| query.answer.as_ref().map(|(seq, body)| (*seq, shows(body))))
    }

    pub fn last_look(&self, at: usize) -> Option<(usize, bool)> {
        self.looks().flatten().filter(|(seq, _)| *seq <= at).max()
    }

    /// Whether the app has had cause to take it for false, from this moment on.
    pub fn gave_cause(&self, from: usize) -> bool {
        if self.rule.observed.is_none() {
            // Another job may have reserved its share before it sends.
            let is_blocked = |other: &Operation| self.fold.job(&other.job).outcome() == Some(Outcome::Blocked);
            let has_share =
                |other: &Operation| self.fold.has_begun(other) || self.fold.is_owed(other) && !is_blocked(other);
            return self.was_ever(false, from) || self.is_used_up(has_share);
        }
        // Not having looked yet is no cause, unless the model is asked to go on or the job ends that way.
        let prompts = self.fold.truth.prompts.iter().copied().filter(|seq| *seq > from);
        prompts.chain([self.fold.seq]).any(|at| !self.holds(at))
            || self.last_look(from).is_some_and(|(_, shown)| !shown)
            || self.looks().flatten().any(|(seq, shown)| seq > from && !shown)
            || self.looks().next_back() == Some(None)
    }
}
