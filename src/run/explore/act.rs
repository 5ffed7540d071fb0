//! What a search can do to a trial at one of its stops.

use crate::report::coverage::MoveKind;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Act {
    /// The replacement starts at once, or after the lease.
    Kill {
        wait: bool,
    },
    /// A kill that leaves the request on its way.
    Late,
    /// That request arrives.
    Land,
    Drop,
    /// The provider answers with this status.
    Error(u16),
    /// Breaks the precondition of this name.
    Change(String),
    /// Breaks it while a 429 holds the send back.
    BackOff(String),
    /// A server gets each decision twice at the same instant.
    Together,
    /// The worker is parked while a rival runs.
    Preempt(Rival),
    /// The rival is parked in its turn, while the first worker goes on.
    Yield,
    /// A second reviewer disagrees before any worker has the first decision.
    Dissent,
    /// The first reviewer decides the other way, and a second one as the scenario says.
    Reverse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rival {
    /// It has the same decision.
    Twin,
    /// It starts after the lease, as a replacement for a worker that is taken for dead.
    Heir,
    /// It has only the opposite decision of a second reviewer.
    Dissenter,
}

impl Act {
    pub fn kind(&self) -> MoveKind {
        match self {
            Self::Kill { .. } => MoveKind::Kill,
            Self::Late | Self::Land => MoveKind::Late,
            Self::Drop => MoveKind::Drop,
            Self::Error(_) => MoveKind::Error,
            Self::Change(_) | Self::BackOff(_) => MoveKind::Change,
            Self::Together | Self::Preempt(_) | Self::Yield | Self::Dissent | Self::Reverse => MoveKind::Race,
        }
    }
}
