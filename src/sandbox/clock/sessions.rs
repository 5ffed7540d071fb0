//! The processes that serve one trial from outside it: PostgreSQL's sessions, and other servers. Each has an offset of its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use super::page::Words;
use super::system::Thread;

/// The file that the server's processes map: nanoseconds to add to the wall clock, by process id.
pub struct Offsets(Words);

impl Offsets {
    pub fn new(file: &File) -> io::Result<Self> {
        Words::new(file).map(Self)
    }

    fn set(&self, process: i32, nanos: i64) {
        self.0.all().get(process as usize).inspect(|word| word.store(nanos, SeqCst));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Doing {
    /// It waits for its client.
    Resting,
    Working,
    /// The trial holds its commit.
    Held,
}

struct Backend {
    offsets: Arc<Offsets>,
    doing: Doing,
    /// The proxy's connection to it.
    link: OwnedFd,
}

#[derive(Default)]
struct State {
    offset: i64,
    backends: BTreeMap<i32, Backend>,
    followers: Vec<(i32, Offsets)>,
}

#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<State>>);

/// A session is on the clock until this is dropped.
pub struct Session {
    all: Sessions,
    process: i32,
}

impl Sessions {
    pub fn open(&self, process: i32, offsets: Arc<Offsets>, link: OwnedFd) -> Session {
        let mut state = self.0.lock().unwrap();
        offsets.set(process, state.offset);
        state.backends.insert(process, Backend { offsets, doing: Doing::Working, link });
        Session { all: self.clone(), process }
    }

    /// Gives a whole server the world's date. Its relay tells when it is at work.
    pub fn follow(&self, process: i32, offsets: Offsets) {
        let mut state = self.0.lock().unwrap();
        offsets.set(process, state.offset);
        state.followers.push((process, offsets));
    }

    pub fn unfollow(&self) {
        self.0.lock().unwrap().followers.clear();
    }

    pub(super) fn shift(&self, nanos: i64) {
        let mut state = self.0.lock().unwrap();
        state.offset = state.offset.saturating_add(nanos);
        state.backends.iter().for_each(|(&process, backend)| backend.offsets.set(process, state.offset));
        state.followers.iter().for_each(|(process, offsets)| offsets.set(*process, state.offset));
    }

    /// A resting session may be woken by another's `NOTIFY`, so all must be seen asleep.
    pub(super) fn threads(&self) -> Vec<Thread> {
        self.0.lock().unwrap().backends.keys().map(|&process| Thread::main(process)).collect()
    }

    /// A query that waits for a lock will not be answered until the app moves.
    pub(super) fn owe_a_reply(&self) -> bool {
        self.0.lock().unwrap().backends.iter().filter(|(_, backend)| backend.doing != Doing::Held).any(
            |(&process, backend)| {
                let title = || Thread::main(process).read("cmdline").unwrap_or_default();
                rustix::io::ioctl_fionread(&backend.link).is_ok_and(|unread| unread > 0)
                    || backend.doing == Doing::Working && !title().trim_end_matches([' ', '\0']).ends_with(" waiting")
            },
        )
    }
}

impl Session {
    pub fn set(&self, doing: Doing) {
        self.all.0.lock().unwrap().backends.entry(self.process).and_modify(|backend| backend.doing = doing);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.all.0.lock().unwrap().backends.remove(&self.process);
    }
}
