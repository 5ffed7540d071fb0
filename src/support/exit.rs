//! The exit codes, which scripts rely on.

use std::{fmt, io};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed,
    /// A violation, a regression or a mismatch.
    Failed,
    /// Bad usage or input. Any error without a [`Fatal`] means this, but for a full disk.
    BadInput,
    /// Inconclusive, or nothing ran.
    Inconclusive,
    Signal(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Inconclusive => 3,
            Self::Signal(number) => 128 + number,
        }
    }

    pub fn of(error: &anyhow::Error) -> Self {
        let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
        if causes.any(|cause| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)) {
            return Self::Inconclusive;
        }
        // The cause knows better than the work that it stopped.
        error.root_cause().downcast_ref::<Fatal>().or(error.downcast_ref()).map_or(Self::BadInput, |fatal| fatal.0)
    }
}

/// An error, or the context of one, that decides the exit code.
#[derive(Debug)]
pub struct Fatal(pub Exit, pub String);

impl Fatal {
    /// The machine let us down, so nothing can be concluded.
    pub fn machine(what: impl Into<String>) -> Self {
        Self(Exit::Inconclusive, what.into())
    }

    /// The input is at fault, even if that shows only during an install.
    pub fn input(what: impl Into<String>) -> Self {
        Self(Exit::BadInput, what.into())
    }
}

impl fmt::Display for Fatal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Fatal {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_the_machines_fault_wherever_it_shows() {
        let failed = |code| Exit::of(&anyhow::Error::from(io::Error::from_raw_os_error(code)).context("cannot write"));
        assert_eq!([libc::ENOSPC, libc::EDQUOT].map(failed), [Exit::Inconclusive; 2]);
        assert_eq!(failed(libc::EACCES), Exit::BadInput);
    }
}
