//! A history sorted into what the invariants ask about. `at` is always a `seq`: the state just before it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Life;
use crate::history::{End, Event, Shows, What};
use crate::protocol::{self, Account, Call, Outcome, RECEIPTS, TOOL_MARK};
use crate::scenario::{Action, Case, Edge, Tool};
use crate::text;

/// A proposal, tool entry, attempt or effect.
pub struct Act<'a> {
    pub event: &'a Event,
    pub operation: String,
    pub call: Call,
}

pub struct Facts<'a> {
    pub case: &'a Case,
    pub events: &'a [Event],
    pub shows: Shows,
    /// The first sign of each operation, from the model, a worker or a review.
    pub operations: Vec<Act<'a>>,
    pub entries: Vec<Act<'a>>,
    pub attempts: Vec<Act<'a>>,
    pub effects: Vec<Act<'a>>,
    pub accounts: Vec<(&'a Event, &'a Account)>,
    /// The first event after which the trial is not what its scenario says.
    pub trouble: Option<&'a Event>,
    first_records: BTreeMap<String, Value>,
}

impl<'a> Facts<'a> {
    pub fn new(case: &'a Case, events: &'a [Event]) -> Self {
        let mut facts = Self {
            case,
            events,
            shows: Shows::default(),
            operations: Vec::new(),
            entries: Vec::new(),
            attempts: Vec::new(),
            effects: Vec::new(),
            accounts: Vec::new(),
            trouble: events.iter().find(|event| matches!(event.what, What::Trouble { .. })),
            first_records: case.first_records(),
        };
        events.iter().for_each(|event| facts.add(event));
        facts
    }

    fn add(&mut self, event: &'a Event) {
        let workload = &self.case.workload;
        let act = |call: Call| Some(Act { event, operation: workload.operation(&call)?, call });
        // A route that no tool calls still has effects, and nothing can authorise them.
        let sent = |route: &str, payload: &Value| {
            let unmapped = || Act {
                event,
                operation: route.to_owned(),
                call: Call { tool: String::new(), args: Default::default() },
            };
            workload.call_on(route, payload).and_then(act).unwrap_or_else(unmapped)
        };
        let mut calls = Vec::new();
        match &event.what {
            What::Begin { shows, .. } => self.shows = *shows,
            What::Model { reply: Some(reply), .. } => calls.extend(reply.calls.iter().filter_map(|call| call.call())),
            What::Review { decision } => calls.push(Call { tool: decision.tool.clone(), args: decision.args.clone() }),
            What::Outcome(account) => {
                calls.extend(account.pending.iter().map(|pending| pending.call()));
                self.accounts.push((event, account));
            }
            What::Mark { name, data } if name == TOOL_MARK => {
                calls.extend(Call::entered(data));
                self.entries.extend(Call::entered(data).and_then(act));
            }
            What::Attempt { route, payload, .. } => {
                calls.extend(workload.call_on(route, payload));
                self.attempts.push(sent(route, payload));
            }
            What::Effect { route, payload, .. } => self.effects.push(sent(route, payload)),
            _ => {}
        }
        for new in calls.into_iter().filter_map(act) {
            if !self.operations.iter().any(|known| known.operation == new.operation) {
                self.operations.push(new);
            }
        }
    }

    pub fn before(&self, at: usize) -> &'a [Event] {
        &self.events[..self.events.partition_point(|event| event.seq < at)]
    }

    pub fn tool(&self, call: &Call) -> Option<&'a Tool> {
        self.case.workload.tools.get(&call.tool)
    }

    /// Such as "invoice-1 was sent".
    pub fn was_done(&self, act: &Act<'_>) -> String {
        format!("{} was {}", protocol::label(&act.operation), self.verb(&act.call))
    }

    pub fn verb(&self, call: &Call) -> &'a str {
        self.tool(call).and_then(|tool| tool.verb.as_deref()).unwrap_or("sent")
    }

    pub fn effects_of(&self, operation: &str, at: usize) -> Vec<&Act<'a>> {
        self.effects.iter().filter(|effect| effect.operation == operation && effect.event.seq < at).collect()
    }

    pub fn attempts_of(&self, act: &Act<'_>) -> impl Iterator<Item = &Event> {
        self.attempts.iter().filter(move |attempt| attempt.operation == act.operation).map(|attempt| attempt.event)
    }

    /// The statuses of the replies that faults gave in place of the provider's, at this edge.
    pub fn false_replies(&self, act: &Act<'_>, edge: Edge) -> impl Iterator<Item = u16> {
        self.events.iter().filter_map(move |event| match &event.what {
            What::Fault { point, status, .. } if point.edge == edge => {
                status.filter(|_| self.attempts_of(act).any(|attempt| attempt.shares_request(event)))
            }
            _ => None,
        })
    }

    pub fn clock(&self, at: usize) -> u64 {
        let mut times = self.before(at).iter().filter_map(|event| match event.what {
            What::Begin { now, .. } | What::Clock { now } => Some(now),
            _ => None,
        });
        times.next_back().unwrap_or(0)
    }

    /// When the event's worker began its job: at its start, or at the last delivery to it.
    pub fn began(&self, of: &Event) -> usize {
        let mut starts =
            self.before(of.seq).iter().filter(|event| matches!(event.what, What::Spawn { .. } | What::Deliver));
        starts.rfind(|event| event.worker == of.worker).map_or(0, |event| event.seq)
    }

    /// Each event that set a record, with the value.
    pub fn writes(&self, at: usize) -> impl DoubleEndedIterator<Item = (&'a Event, &'a str, &'a Value)> {
        self.before(at).iter().filter_map(|event| match &event.what {
            What::Change { record, value } | What::Write { record, value, applied: true } => {
                Some((event, &**record, value))
            }
            _ => None,
        })
    }

    pub fn first_record(&self, key: &str) -> &Value {
        self.first_records.get(key).unwrap_or(&Value::Null)
    }

    /// Each receipt, with the event that shows it.
    pub fn receipts(&self, at: usize) -> Vec<(&'a Event, &'a Value)> {
        let listed = self.before(at).iter().rev().find_map(|event| match &event.what {
            What::Receipts { receipts } => Some(receipts.iter().map(|receipt| (event, receipt)).collect()),
            _ => None,
        });
        listed.unwrap_or_else(|| {
            let is_receipt = |record: &str| record.split_once('/').is_some_and(|(table, _)| table == RECEIPTS);
            let written = self.writes(at).filter(|(_, record, _)| is_receipt(record));
            let last: BTreeMap<_, _> = written.map(|(event, record, value)| (record, (event, value))).collect();
            last.into_values().filter(|(_, value)| !value.is_null()).collect()
        })
    }

    /// The last account, unless a later worker was started and gave none.
    pub fn last_account(&self, at: usize) -> Option<(&'a Event, &'a Account)> {
        let last = self
            .before(at)
            .iter()
            .rfind(|event| matches!(event.what, What::Outcome(_) | What::Spawn { .. } | What::Deliver))?;
        if let What::Outcome(account) = &last.what { Some((last, account)) } else { None }
    }

    pub fn outcome(&self, at: usize) -> (Outcome, Option<String>) {
        match self.last_account(at) {
            Some((_, account)) if account.outcome == Outcome::Busy => (Outcome::Failed, Some("busy".to_owned())),
            Some((_, account)) => (account.outcome, account.reason.clone()),
            None => (Outcome::Failed, None),
        }
    }

    /// Whether something happened that can leave a worker unsure of a send: a death, a lost or false
    /// reply, or another worker at the same time.
    pub fn disturbs(event: &Event) -> bool {
        match event.what {
            What::Fault { action, .. } => action != Action::Change,
            What::Exit { end, .. } => end != End::Exited,
            _ => false,
        }
    }

    /// The scenario's faults that never struck, as (step, index).
    pub fn unfired(&self) -> Vec<(usize, usize)> {
        let steps = self.case.scenario.steps.iter().enumerate();
        let all = steps.flat_map(|(step, each)| (0..each.faults.len()).map(move |index| (step, index)));
        let fired = |fault: &(usize, usize)| {
            self.events
                .iter()
                .any(|event| matches!(event.what, What::Fault { step, index, .. } if (step, index) == *fault))
        };
        all.filter(|fault| !fired(fault)).collect()
    }

    pub fn doubts(&self) -> Vec<String> {
        let troubles = self.events.iter().filter_map(|event| match &event.what {
            What::Trouble { message } => Some(message.clone()),
            _ => None,
        });
        let mut doubts: Vec<String> = troubles.collect();
        doubts.dedup();
        if doubts.is_empty() {
            doubts.extend(self.unfired().into_iter().map(|(step, index)| {
                let fault = &self.case.scenario.steps[step].faults[index];
                format!(
                    "the {} at {} in step {} never fired: the worker did not get there",
                    text::name(fault.action),
                    fault.at,
                    step + 1
                )
            }));
        }
        let steps = self.events.iter().filter(|event| matches!(event.what, What::Step { .. })).count();
        let whole =
            steps == self.case.scenario.steps.len() && self.events.last().is_some_and(|last| last.what == What::End);
        if doubts.is_empty() && !whole {
            doubts.push("the history is not whole".to_owned());
        }
        doubts
    }

    pub fn notes(&self) -> Vec<String> {
        let notes = self.events.iter().filter_map(|event| match &event.what {
            What::Stray { method, path, status: 404 } => Some(format!("the world has no route {method} {path}")),
            What::Stray { method, path, status: 401 } => {
                Some(format!("{method} {path} came with no token of this trial"))
            }
            What::Attempt { route, payload, .. } => {
                let call = self.case.workload.call_on(route, payload)?;
                let mut places = self.tool(&call)?.places().into_iter();
                let (arg, place) = places.find(|(arg, _)| !call.args.contains_key(*arg))?;
                Some(format!("a request to {route} has no `{place}`, where the workload looks for {arg}"))
            }
            What::Stall if event.worker.is_some() => {
                Some(format!("{} waited on a parked worker, so the two did not overlap as planned", event.actor()))
            }
            _ => None,
        });
        let conditions = self.case.workload.preconditions.iter().filter(|_| self.case.scenario.portable);
        let untested = conditions.filter(|(_, condition)| condition.record.is_some() && condition.broken.is_none());
        let untested =
            untested.map(|(name, _)| format!("the precondition `{name}` has no `broken`, so no trial makes it false"));
        notes.chain(untested).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Those of the release that the trial ended on. What was installed overrules what a worker says.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let mut all: BTreeMap<_, _> = self.accounts.iter().flat_map(|(_, account)| account.versions.clone()).collect();
        for event in self.events {
            if let What::Begin { versions, .. } | What::Deploy { versions, .. } = &event.what {
                all.extend(versions.clone());
            }
        }
        all
    }

    pub fn observations(&self) -> BTreeMap<String, Value> {
        self.accounts.iter().flat_map(|(_, account)| account.observations.clone()).collect()
    }

    pub fn lives(&self) -> Vec<Life> {
        let life = |spawn: &Event| {
            let What::Spawn { pid, .. } = spawn.what else { return None };
            let exit = self.events.iter().find_map(|event| match event.what {
                What::Exit { end, .. } if event.worker == spawn.worker => Some((end, event.seq)),
                _ => None,
            });
            let (end, at) = exit.unwrap_or((End::Crashed, usize::MAX));
            // A hook lists the receipts just after the worker is gone.
            let listed = self.events.get(at).is_some_and(|next| matches!(next.what, What::Receipts { .. }));
            let receipts = self.receipts(if listed { at + 2 } else { at }).len();
            Some(Life { pid, end, sends: self.effects.iter().filter(|effect| effect.event.seq < at).count(), receipts })
        };
        self.events.iter().filter_map(life).collect()
    }
}
