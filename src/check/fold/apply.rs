//! What each event does to the fold.

use serde_json::Value;

use super::{Attempt, Effect, Entry, Fold, Operation, Sender};
use crate::check::history::{End, Event, EventKind};
use crate::spec::protocol::{Call, Outcome, REVIEWS, TOOL_MARK, Task};
use crate::spec::scenario::{Access, Action, Point, names};

impl Fold<'_> {
    pub fn apply(&mut self, event: &Event) {
        let seq = event.seq;
        self.seq = seq;
        self.truth.apply(event);
        self.receipts.apply(event);
        self.follow_sender(event);
        self.follow_job(event);
        match &event.what {
            EventKind::Begin { now, shows, .. } => (self.shows, self.clock) = (*shows, vec![(seq, *now)]),
            EventKind::Clock { now } => self.clock.push((seq, *now)),
            EventKind::Deploy { gate, release, .. } => {
                self.gate = gate.clone().or(self.gate.take());
                self.release = release.clone().or(self.release.take());
            }
            EventKind::Tamper { from, to } => {
                self.tampered.extend([from.clone(), to.clone()]);
                self.may_refuse_job = true;
            }
            EventKind::Publish => self.statement = Some(seq),
            EventKind::Trouble { .. } => self.trouble = self.trouble.or(Some(seq)),
            EventKind::Restart { .. } => {
                self.has_died = true;
                self.unsettle();
            }
            EventKind::Model { reply: Some(reply), .. } => {
                for call in reply.calls.iter().filter_map(|call| call.call()).map(|call| self.case.meant(call)) {
                    self.calls.push(call.clone());
                    self.meet(&call).into_iter().for_each(|operation| operation.last_proposed = Some(seq));
                }
            }
            EventKind::Review { decision } => {
                // The app has got as far as its pause, so it has got over what came before.
                self.hardship = None;
                self.decide(decision, false);
            }
            EventKind::Forge { decision } => self.decide(decision, true),
            EventKind::Job { task: Task::Resume, .. } if !self.takes_requests => {
                let case = self.case;
                self.arrive(|own| case.job_of(&own.operation) == event.job);
            }
            EventKind::Click { decision, forged, .. } => {
                self.takes_requests = true;
                decision.iter().filter(|_| !forged).for_each(|sent| self.deliver(event, sent));
            }
            EventKind::Webhook { id, about, is_failure: true, .. } => {
                self.told.entry(id.clone()).or_insert((seq, about.clone()));
            }
            EventKind::WebhookLost { id, .. } => drop(self.told.remove(id)),
            EventKind::Clicked { status, .. } => self.take_answer(event, *status),
            // Reading a withdrawal opens no window, so only an approval arrives this way.
            EventKind::Read { records } => self.arrive(|own| {
                let is_read = |name: &String| records.get(&format!("{REVIEWS}/{name}")).is_some_and(|it| !it.is_null());
                own.decision.allows() && (is_read(&own.operation) || own.always && is_read(&own.tool))
            }),
            EventKind::Outcome(account) => self.hear(event, account),
            EventKind::Mark { name, data } if name == TOOL_MARK => {
                let call = Call::entered(data).filter(|call| self.meet(call).is_some());
                self.may_refuse_job &= call.is_none();
                self.entries.extend(call.map(|call| Entry { seq, worker: event.worker, call }));
            }
            EventKind::Attempt { route, key, payload } => self.attempt(event, route, key.clone(), payload),
            EventKind::Effect { route, id, payload } => {
                // A row that a hook found comes with no request.
                if self.request(event).is_none() {
                    self.attempt(event, route, None, payload);
                }
                let index = self.request(event).unwrap_or(self.attempts.len() - 1);
                self.attempts[index].effect = Some(Effect { seq, id: id.clone() });
            }
            EventKind::Answer { status, replayed, .. } => self.answer(event, *status, *replayed),
            EventKind::Fault { step, index, point, action, .. } => {
                let fault = self.case.scenario.steps.get(*step).and_then(|step| step.faults.get(*index));
                self.hardship = fault.filter(|fault| fault.is_hardship()).map(|fault| (seq, fault)).or(self.hardship);
                self.has_repeated |= *action == Action::Repeat && point.name == names::MODEL;
                self.strike(event, point, *action);
            }
            _ => {}
        }
    }

    /// The call's operation, which this may be the first sign of.
    pub(super) fn meet(&mut self, call: &Call) -> Option<&mut Operation> {
        let name = self.case.workload.operation(call)?;
        let operation = Operation {
            name: name.clone(),
            job: self.case.job_of(&name).to_owned(),
            call: call.clone(),
            first: self.seq,
            was_gated: self.exemption(call, self.seq).is_none(),
            last_proposed: None,
            is_shown: false,
            rulings: Vec::new(),
            decided: Vec::new(),
            is_forged: false,
            doubt: None,
        };
        Some(self.operations.entry(name).or_insert(operation))
    }

    fn follow_sender(&mut self, event: &Event) {
        let Some(worker) = event.worker else { return };
        let sender = self.senders.entry(worker).or_default();
        match &event.what {
            EventKind::Spawn { .. } | EventKind::Deliver => {
                *sender = Sender { began: event.seq, ..Sender::default() };
                if self.senders.values().any(|other| other.is_active && !other.is_done && !other.is_gone) {
                    self.unsettle();
                }
            }
            EventKind::Exit { end, .. } => {
                sender.is_gone = true;
                if sender.is_active && (*end != End::Exited || !sender.is_done) {
                    self.unsettle();
                }
                self.has_died |= *end != End::Exited;
                self.disturbed = (*end != End::Exited).then_some(event.seq).or(self.disturbed);
            }
            EventKind::Fault { .. } | EventKind::Stall | EventKind::Trouble { .. } => {}
            what => {
                sender.is_active = true;
                sender.fetched = sender.fetched.or(matches!(what, EventKind::Job { .. }).then_some(event.seq));
                sender.is_done |= matches!(what, EventKind::Outcome(account) if account.outcome != Outcome::Busy);
            }
        }
    }

    /// Puts in doubt each operation that the app could have been sending.
    fn unsettle(&mut self) {
        let is_open = |operation: &Operation| {
            let approvals = operation.rulings.iter().filter(|ruling| ruling.decision.decision.allows());
            approvals.into_iter().any(|ruling| ruling.arrived.is_some())
                || self.exemption(&operation.call, self.seq).is_some()
                || self.attempts_of(operation).next().is_some()
        };
        let open = Vec::from_iter(self.operations.values().map(is_open));
        for (operation, _) in self.operations.values_mut().zip(open).filter(|(_, open)| *open) {
            operation.doubt.get_or_insert(self.seq);
        }
    }

    fn attempt(&mut self, event: &Event, route: &str, key: Option<String>, payload: &Value) {
        let (call, index) = self.meaning(route, payload).unzip();
        let named = call.as_ref().filter(|call| self.tool(call).is_some_and(|tool| tool.lacks(call).is_none()));
        let operation = named.and_then(|call| Some(self.meet(call)?.name.clone()));
        self.may_refuse_job = false;
        self.attempts.push(Attempt {
            seq: event.seq,
            worker: event.worker,
            boundary: event.boundary.clone(),
            window: call.as_ref().map_or(0, |call| self.window(call, event.worker)),
            route: route.to_owned(),
            key,
            payload: payload.clone(),
            call,
            operation,
            index: index.unwrap_or_default(),
            effect: None,
            answer: None,
            is_replayed: false,
            spoiled: None,
            fails_later: false,
        });
    }

    /// The attempt that an event belongs to, if it is not over.
    pub(super) fn request(&self, event: &Event) -> Option<usize> {
        let is_its = |attempt: &Attempt| (attempt.worker, &attempt.boundary) == (event.worker, &event.boundary);
        let is_open =
            |index: &usize| self.attempts[*index].effect.is_none() || !matches!(event.what, EventKind::Effect { .. });
        self.attempts.iter().rposition(is_its).filter(|_| event.boundary.is_some()).filter(is_open)
    }

    fn answer(&mut self, event: &Event, status: u16, replayed: bool) {
        let Some(index) = self.request(event) else { return };
        let attempt = &mut self.attempts[index];
        (attempt.answer, attempt.is_replayed) = (Some((event.seq, status)), replayed);
        if attempt.turned_down().is_none() && (status >= 300 || attempt.spoiled.is_some()) {
            self.doubt(index);
        }
    }

    fn strike(&mut self, event: &Event, point: &Point, action: Action) {
        // A false answer from a look-up tool is the agent's to deal with, and leaves nothing to recover.
        if action == Action::Change || action == Action::Reply && self.truth.is_look(&self.case.workload, event) {
            return;
        }
        self.disturbed = Some(event.seq);
        let loses_answer = !matches!(action, Action::Kill | Action::Term | Action::Park) && !action.is_aside();
        match self.request(event) {
            Some(index) if action == Action::Reply => self.attempts[index].spoiled = Some(point.edge),
            Some(index) if action == Action::Fail => {
                let route = self.case.workload.routes.get(&self.attempts[index].route);
                self.attempts[index].fails_later = route.is_some_and(|route| route.settles.is_some());
            }
            Some(index) if loses_answer => self.doubt(index),
            // The write may have been its claim on the work.
            None if loses_answer && point.access() == Access::Writes => self.unsettle(),
            _ => {}
        }
    }

    fn doubt(&mut self, attempt: usize) {
        if let Some(operation) =
            self.attempts[attempt].operation.as_ref().and_then(|name| self.operations.get_mut(name))
        {
            operation.doubt.get_or_insert(self.seq);
        }
    }
}
