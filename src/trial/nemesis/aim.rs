//! Which fault strikes which request. It keeps count for one worker, and touches nothing.

use std::time::Duration;

use super::passage::{Stage, Ticket};
use crate::spec::scenario::{Action, Counts, Edge, Fault, Step};

#[derive(Default)]
pub struct Nemesis {
    armed: Vec<Armed>,
    pub counts: Counts,
}

/// A fault of the scenario, with its place there.
#[derive(Clone)]
pub struct Armed {
    pub step: usize,
    pub index: usize,
    pub fault: Fault,
    /// When it first struck, and at which service.
    first: Option<(Duration, Option<String>)>,
}

impl Nemesis {
    /// `step` is its index in the scenario.
    pub fn arm(&mut self, step: usize, Step { kind, faults, .. }: &Step) {
        self.counts.begin_step(*kind);
        for (index, mut fault) in faults.iter().cloned().enumerate() {
            fault.at.nth = fault.at.nth.saturating_add(self.counts.earlier(&fault.at.name));
            self.armed.push(Armed { step, index, fault, first: None });
        }
    }

    /// Counts a request that answers to these names.
    pub fn count(&mut self, names: Vec<String>) -> Vec<(String, u32)> {
        names.into_iter().map(|name| (name.clone(), self.counts.add(&name))).collect()
    }

    /// Whether a fault would strike the next request with these names at `before`.
    pub fn awaits(&self, names: &[String]) -> bool {
        let mut before = self.faults().filter(|fault| fault.at.edge == Edge::Before);
        before.any(|fault| names.iter().any(|name| fault.strikes(name, self.counts.next(name))))
    }

    /// The next fault that strikes a request where it stands. `now` is on the world's clock.
    pub fn strike(&mut self, ticket: &mut Ticket, now: Duration) -> Option<Armed> {
        let edge = if ticket.stage == Stage::After { Edge::After } else { Edge::Before };
        (edge == Edge::After || ticket.has_before).then_some(())?;
        let mut open = self.armed.iter_mut().enumerate().filter(|(at, _)| !ticket.struck.contains(at));
        let (at, armed) = open.find(|(_, armed)| armed.fault.at.edge == edge && armed.covers(ticket, now))?;
        armed.first.get_or_insert_with(|| (now, ticket.service.clone()));
        ticket.struck.push(at);
        Some(armed.clone())
    }

    /// The faults that are meant for a request, at either edge.
    pub fn meant_for(&self, ticket: &Ticket, now: Duration) -> impl Iterator<Item = &Fault> {
        self.armed.iter().filter(move |armed| armed.covers(ticket, now)).map(|armed| &armed.fault)
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.armed.iter().map(|armed| &armed.fault)
    }

    fn struck(&self) -> impl Iterator<Item = &Fault> {
        self.armed.iter().filter(|armed| armed.first.is_some()).map(|armed| &armed.fault)
    }

    /// Whether a fault has kept an answer from the worker.
    pub fn has_denied(&self) -> bool {
        self.struck().any(|fault| matches!(fault.action, Action::Drop | Action::Hang | Action::Reply | Action::Cut))
    }

    pub fn has_caused_hardship(&self) -> bool {
        self.struck().any(Fault::is_hardship)
    }
}

impl Armed {
    /// An outage goes on from its first request, at that request's service.
    fn covers(&self, ticket: &Ticket, now: Duration) -> bool {
        let outage = self.fault.outage().zip(self.first.as_ref());
        let is_on = outage.is_none_or(|(span, (began, service))| now < *began + span.0 && *service == ticket.service);
        is_on && ticket.names.iter().any(|(name, nth)| self.fault.strikes(name, *nth))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn armed(kind: &str, faults: Value, mut nemesis: Nemesis) -> Nemesis {
        nemesis.arm(0, &serde_json::from_value(json!({"do": kind, "faults": faults})).unwrap());
        nemesis
    }

    /// What strikes a request on its whole way, at this minute.
    fn cross(nemesis: &mut Nemesis, names: &[&str], service: &str, minute: u64) -> Vec<Action> {
        let names = nemesis.count(names.iter().map(|name| (*name).to_owned()).collect());
        let (mut ticket, mut struck) = (Ticket { names, service: Some(service.to_owned()), ..Ticket::new(0) }, vec![]);
        for stage in [Stage::Before, Stage::After] {
            ticket.stage = stage;
            while let Some(armed) = nemesis.strike(&mut ticket, Duration::from_mins(minute)) {
                struck.push(armed.fault.action);
            }
        }
        struck
    }

    #[test]
    fn each_name_has_its_own_count_and_each_fault_strikes_a_request_once() {
        let faults = json!([
            {"at": "db.commit.refunds:after", "do": "kill"},
            {"at": "db.commit:before#2", "do": "delay", "for": "1s", "times": 2},
        ]);
        let mut nemesis = armed("resume", faults, Nemesis::default());
        let mut commit = |table| cross(&mut nemesis, &["db.commit", table], "", 0);
        assert_eq!(commit("db.commit.audit"), []);
        assert_eq!(commit("db.commit.refunds"), [Action::Delay, Action::Kill]);
        assert_eq!(commit("db.commit.refunds"), [Action::Delay]);
        assert_eq!(commit("db.commit.audit"), []);
        assert!(!nemesis.has_denied() && !nemesis.has_caused_hardship());
    }

    #[test]
    fn only_a_resume_counts_afresh_on_a_worker_that_was_kept() {
        for (kind, expected) in [("resume", vec![Action::Drop]), ("deliver", vec![])] {
            let mut kept = Nemesis::default();
            cross(&mut kept, &["model"], "", 0);
            let mut kept = armed(kind, json!([{"at": "model:before", "do": "drop"}]), kept);
            assert_eq!(cross(&mut kept, &["model"], "", 0), expected, "{kind}");
            assert_eq!(kept.has_denied(), kind == "resume");
        }
    }

    #[test]
    fn an_outage_lasts_from_its_first_request_and_spares_other_models() {
        let outage = json!([{"at": "model:before#2", "do": "reply", "status": 503, "for": "5m"}]);
        let mut nemesis = armed("resume", outage, Nemesis::default());
        let requests = [("first", 0), ("first", 60), ("second", 61), ("first", 64), ("first", 65)];
        let struck = requests.map(|(model, minute)| cross(&mut nemesis, &["model"], model, minute).len());
        assert_eq!(struck, [0, 1, 0, 1, 0]);
        assert!(nemesis.has_caused_hardship());
    }
}
