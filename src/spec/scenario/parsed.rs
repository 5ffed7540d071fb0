//! Steps and faults as enums, in which each `do` has the keys that it needs. Files hold them as flat tables.

use serde::Serialize;

use super::{Action, Fault, Predicate, Step, StepKind};
use crate::spec::protocol::Choice;
use crate::support::period::Period;
use crate::support::source::{Checked, Problem};
use crate::support::text;
use crate::support::value::Object;

pub enum ParsedStep<'a> {
    Start,
    Resume,
    Deliver {
        worker: &'a str,
    },
    Release {
        worker: &'a str,
    },
    Kill {
        worker: &'a str,
    },
    /// A review, or a forgery of one.
    Decide(Choice),
    Change(RecordChange<'a>),
    Advance(Period),
    Deploy {
        gate: Option<&'a Predicate>,
        release: Option<&'a String>,
    },
    Tamper {
        from: &'a str,
        to: &'a str,
    },
    Land,
    Statement,
    Amend {
        status: &'a str,
    },
}

pub enum ParsedFault<'a> {
    /// The exchange goes on after each of these three.
    Change(RecordChange<'a>),
    Land,
    Restart {
        process: &'a str,
    },
    Strike(Strike),
}

/// A fault that holds or ends the exchange.
pub enum Strike {
    Kill { late: bool },
    Park,
    Hang,
    Delay(Period),
    Drop,
    Cut,
    Reply,
}

#[derive(Clone, Copy)]
pub enum RecordChange<'a> {
    Break { precondition: &'a str },
    Set { record: &'a str, fields: &'a Object },
}

impl Step {
    /// Fails only for a step that has not been validated.
    pub fn parsed(&self) -> Checked<ParsedStep<'_>> {
        let worker = || needed(self.kind, "worker", self.worker.as_deref());
        Ok(match self.kind {
            StepKind::Start => ParsedStep::Start,
            StepKind::Resume => ParsedStep::Resume,
            StepKind::Deliver => ParsedStep::Deliver { worker: worker()? },
            StepKind::Release => ParsedStep::Release { worker: worker()? },
            StepKind::Kill => ParsedStep::Kill { worker: worker()? },
            StepKind::Review | StepKind::Forge => ParsedStep::Decide(needed(self.kind, "decision", self.decision)?),
            StepKind::Change => ParsedStep::Change(RecordChange::of(&self.breaks, &self.record, &self.set)?),
            StepKind::Advance => ParsedStep::Advance(needed(self.kind, "by", self.by)?),
            StepKind::Deploy => {
                let (gate, release) = (self.gate.as_ref(), self.release.as_ref());
                Problem::unless(gate.is_some() || release.is_some(), "do", "`deploy` needs `gate` or `release`")?;
                ParsedStep::Deploy { gate, release }
            }
            StepKind::Tamper => ParsedStep::Tamper {
                from: needed(self.kind, "from", self.from.as_deref())?,
                to: needed(self.kind, "to", self.to.as_deref())?,
            },
            StepKind::Land => ParsedStep::Land,
            StepKind::Statement => ParsedStep::Statement,
            StepKind::Amend => ParsedStep::Amend { status: needed(self.kind, "status", self.status.as_deref())? },
        })
    }

    /// What it and its faults change.
    pub fn changes(&self) -> impl Iterator<Item = RecordChange<'_>> {
        let of_faults = self.faults.iter().map(|fault| RecordChange::of(&fault.breaks, &fault.record, &fault.set));
        of_faults.chain([RecordChange::of(&self.breaks, &self.record, &self.set)]).flatten()
    }
}

impl Fault {
    /// Fails only for a fault that has not been validated.
    pub fn parsed(&self) -> Checked<ParsedFault<'_>> {
        Ok(ParsedFault::Strike(match (self.action, &self.process) {
            (Action::Change, _) => {
                return RecordChange::of(&self.breaks, &self.record, &self.set).map(ParsedFault::Change);
            }
            (Action::Land, _) => return Ok(ParsedFault::Land),
            (Action::Kill, Some(process)) => return Ok(ParsedFault::Restart { process }),
            (Action::Kill, None) => Strike::Kill { late: self.late },
            (Action::Park, _) => Strike::Park,
            (Action::Hang, _) => Strike::Hang,
            (Action::Delay, _) => Strike::Delay(needed(self.action, "for", self.delay)?),
            (Action::Drop, _) => Strike::Drop,
            (Action::Cut, _) => Strike::Cut,
            (Action::Reply, _) => needed(self.action, "status", self.status).map(|_| Strike::Reply)?,
        }))
    }
}

impl<'a> RecordChange<'a> {
    fn of(breaks: &'a Option<String>, record: &'a Option<String>, set: &'a Option<Object>) -> Checked<Self> {
        match (breaks, record, set) {
            (Some(precondition), None, None) => Ok(Self::Break { precondition }),
            (None, Some(record), Some(fields)) => Ok(Self::Set { record, fields }),
            _ => Err(Problem::at("do", "`change` needs either `break`, or `record` and `set`")),
        }
    }
}

fn needed<T>(kind: impl Serialize, key: &str, value: Option<T>) -> Checked<T> {
    value.ok_or_else(|| Problem::at("do", format!("`{}` needs `{key}`", text::name(kind))))
}
