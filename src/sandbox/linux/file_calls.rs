//! The system calls by which an app changes its files, for a tap that tells which of them are commits.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::call::{Call, resolve};
use super::desk::Desk;
use super::filter::{Change, Edit, Trap, traps_of};
use super::held::HeldCall;

pub trait FileTap: Send + Sync {
    /// It runs on the supervisor's thread, which sees the app's files, and it must not block.
    /// The call proceeds unless it is held.
    fn see(&self, call: &mut FileCall<'_>) -> Option<()>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Open {
        flags: i32,
    },
    /// `at` is given by those calls that do not use the file's own position.
    Write {
        size: u64,
        at: Option<u64>,
    },
    Truncate {
        size: u64,
    },
    Rename,
    Remove,
    /// `kind` is `F_RDLCK`, `F_WRLCK` or `F_UNLCK`.
    Lock {
        kind: i32,
        start: u64,
        length: u64,
    },
}

pub struct FileCall<'a> {
    pub operation: Operation,
    desk: &'a Arc<Desk>,
    call: &'a Call<'a>,
    /// The last of the call's traps, which names the file that it changes.
    trap: Trap,
    data: u64,
    pub(super) is_held: bool,
}

impl<'a> FileCall<'a> {
    pub(super) fn of(desk: &'a Arc<Desk>, call: &'a Call<'a>) -> Option<Self> {
        let (trap, [_, mut data, size, at, ..]) = (traps_of(call.number).last()?, call.args);
        let operation = match trap {
            Trap::File(Change::Open, path, _) => Operation::Open { flags: call.args[path + 1] as i32 },
            Trap::File(Change::Replace, ..) => Operation::Rename,
            Trap::File(Change::Remove, ..) => Operation::Remove,
            Trap::Edit(Edit::Write) => Operation::Write { size, at: None },
            Trap::Edit(Edit::WriteAt) => Operation::Write { size, at: Some(at) },
            Trap::Edit(Edit::WriteParts) => {
                let [first, size] = call.words(data).ok()?;
                data = first;
                Operation::Write { size, at: None }
            }
            Trap::Edit(Edit::Truncate) => Operation::Truncate { size: data },
            Trap::Edit(Edit::Lock) => {
                let [kind, start, length] = call.words(size).ok()?;
                Operation::Lock { kind: i32::from(kind as u16), start, length }
            }
            _ => return None,
        };
        Some(Self { operation, desk, call, trap, data, is_held: false })
    }

    /// The file that it changes, with no link in it. A socket or a pipe has a name that is no whole path.
    pub fn file(&self) -> io::Result<PathBuf> {
        match self.trap {
            Trap::File(change, at, has_folder) => Ok(resolve(&self.call.path(at, has_folder)?, change == Change::Open)),
            _ => self.call.open_file(),
        }
    }

    /// The file that is renamed.
    pub fn source(&self) -> Option<PathBuf> {
        let Some(Trap::File(_, at, has_folder)) = traps_of(self.call.number).next() else { return None };
        Some(resolve(&self.call.path(at, has_folder).ok()?, false))
    }

    /// At most this many of the bytes that it writes.
    pub fn data(&self, most: u64) -> Vec<u8> {
        let Operation::Write { size, .. } = self.operation else { return Vec::new() };
        self.call.read(self.data, size.min(most) as usize).unwrap_or_default()
    }

    pub fn process(&self) -> Option<i32> {
        self.call.process().ok()
    }

    pub fn hold(&mut self) -> HeldCall {
        self.is_held = true;
        HeldCall::new(self.desk, self.call)
    }
}
