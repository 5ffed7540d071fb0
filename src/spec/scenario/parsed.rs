//! Steps as an enum, in which each `do` has the keys that it needs. Files hold them as flat tables.

use super::change::{RecordChange, needed};
use super::{Predicate, Step, StepKind};
use crate::spec::protocol::Choice;
use crate::support::period::Period;
use crate::support::source::{Checked, Problem};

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
