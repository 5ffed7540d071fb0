//! The memory that one worker's processes share with the controller. preload/preload.h is the other half.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use memmap2::MmapRaw;

use super::system::{self, Thread};
use crate::sandbox::process::Scratch;

pub const NAME: &str = "killpoint-page";

const HAS_CLOCK: usize = 0;
const WALL: usize = 1;
const MONOTONIC: usize = 2;
const ATTACHED: usize = 3;
const PROCESSES: std::ops::Range<usize> = 4..4 + 1024;
const USED: usize = PROCESSES.end;
const OVERFLOWED: usize = USED + 1;
const CHANGES: usize = OVERFLOWED + 1;
const TIMERS: std::ops::Range<usize> = CHANGES + 1..CHANGES + 1 + 5 * 4096;
const GRACE: usize = TIMERS.end;
const ERA_COUNT: usize = GRACE + 1;
const ERAS: std::ops::Range<usize> = ERA_COUNT + 1..ERA_COUNT + 1 + (2 << 18);
/// The bytes of eras that are written at a time. A hole that a full disk cannot fill would end whoever touched it.
const PIECE: usize = 16 << 10;

/// From a time of the machine's on, the wall clock had an offset. Both are in nanoseconds.
#[derive(Clone, Copy)]
pub struct Era {
    pub began: i64,
    pub wall: i64,
}

/// A file as numbers that other processes read and write at the same time.
pub struct Words(MmapRaw);

impl Words {
    pub fn new(file: &File) -> io::Result<Self> {
        MmapRaw::map_raw(file).map(Self)
    }

    pub fn all(&self) -> &[AtomicI64] {
        // SAFETY: the mapping is aligned, lives as long as `self`, and is used only through atomics.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The thread is in a wait that has a time limit.
    Waits = 1,
    /// The same, but the thread only waits for input: it has no timers, or they are listed apart.
    Listens,
    /// A timer inside an event loop or a scheduler, as a hook has told it.
    Planned,
    /// The kernel will send the process a signal, in real time.
    Kernel,
    /// The process has given a socket a time-out, which runs in real time. The id is the socket's inode.
    Socket,
    /// A wait of a server that outlasts the app's own processes, and is never without chores. No process lists this.
    Serves,
    /// A wait of Temporal's server, or of its library in the app. Temporal keeps each timer, and fires it however late.
    Durable,
}

/// Something that a thread waits for. Both times are nanoseconds from now.
#[derive(Debug, Clone, Copy)]
pub struct Timer {
    pub thread: Thread,
    pub kind: Kind,
    pub id: i64,
    pub since: i64,
    pub deadline: i64,
}

impl Timer {
    pub fn is_wait(&self) -> bool {
        matches!(self.kind, Kind::Waits | Kind::Listens | Kind::Serves | Kind::Durable)
    }

    pub fn span(&self) -> i64 {
        self.deadline.saturating_sub(self.since)
    }
}

pub struct Page {
    pub file: tempfile::TempPath,
    open: File,
    words: Words,
    /// How many of the attached processes have been handed out.
    taken: i64,
    /// The machine's monotonic time at the last jump.
    jumped: i64,
}

impl Page {
    pub fn new(with_clock: bool) -> Result<Self> {
        let (open, file) = Scratch::named_file(NAME, &vec![0; ERAS.start * 8 + PIECE])?.into_parts();
        open.set_len(ERAS.end as u64 * 8)?;
        let words = Words::new(&open)?;
        words.all()[HAS_CLOCK].store(with_clock.into(), SeqCst);
        Ok(Self { file, open, words, taken: 0, jumped: system::monotonic() })
    }

    pub fn was_attached(&self) -> bool {
        self.words.all()[ATTACHED].load(SeqCst) > 0
    }

    /// Sets the wall clock. Once the list of eras is full, its last one stands for all later ones.
    pub fn begin(&self, era: Era) {
        let words = self.words.all();
        let mut count = (words[ERA_COUNT].load(SeqCst) as usize).min(ERAS.len() / 2 - 1);
        let begins_piece = count > 0 && (16 * count).is_multiple_of(PIECE);
        if begins_piece && self.open.write_all_at(&[0; PIECE], (8 * ERAS.start + 16 * count) as u64).is_err() {
            count -= 1;
        }
        words[ERAS][2 * count].store(era.began, SeqCst);
        words[ERAS][2 * count + 1].store(era.wall, SeqCst);
        words[ERA_COUNT].store(count as i64 + 1, SeqCst);
        words[WALL].store(era.wall, SeqCst);
    }

    /// Nanoseconds to add to the machine's wall clock, and to its monotonic one.
    pub fn offsets(&self) -> [i64; 2] {
        [WALL, MONOTONIC].map(|at| self.words.all()[at].load(SeqCst))
    }

    /// Moves the monotonic clock on.
    pub fn shift(&mut self, nanos: i64) {
        self.words.all()[MONOTONIC].fetch_add(nanos, SeqCst);
        self.jumped = system::monotonic();
    }

    /// Whether the wait's time had come by the end of the last jump. `seen` is a moment before it was listed.
    pub fn has_passed(&self, wait: &Timer, seen: i64) -> bool {
        wait.deadline <= self.jumped - seen
    }

    /// Makes each wait that begins from now on last this much longer, unless a jump ends it.
    pub fn set_grace(&self, nanos: i64) {
        self.words.all()[GRACE].store(nanos, SeqCst);
    }

    /// It grows whenever a process attaches, makes a socket, or sets a timer that runs in real time.
    pub fn changes(&self) -> i64 {
        self.words.all()[CHANGES].load(SeqCst).wrapping_add(self.words.all()[ATTACHED].load(SeqCst))
    }

    /// Whether some timer could not be listed.
    pub fn has_overflowed(&self) -> bool {
        self.words.all()[OVERFLOWED].load(SeqCst) != 0
    }

    /// The processes that have attached since the last call.
    pub fn newcomers(&mut self) -> Vec<i32> {
        let (ring, attached) = (&self.words.all()[PROCESSES], self.words.all()[ATTACHED].load(SeqCst));
        let mut found = Vec::new();
        self.taken = self.taken.max(attached.saturating_sub(ring.len() as i64));
        // A place is counted a moment before it is filled, and its process may be killed in between.
        for at in self.taken..attached {
            let pid = ring[at as usize % ring.len()].swap(0, SeqCst);
            found.extend((pid > 0).then_some(pid as i32));
            self.taken += i64::from(pid > 0 && at == self.taken);
        }
        found
    }

    pub fn timers(&self) -> Vec<Timer> {
        let machine = system::monotonic();
        let app = machine.saturating_add(self.words.all()[MONOTONIC].load(SeqCst));
        let timer = |(thread, place): (Thread, &[AtomicI64])| {
            let kinds = [Kind::Waits, Kind::Listens, Kind::Planned, Kind::Kernel, Kind::Socket];
            let kind = kinds.into_iter().find(|kind| *kind as i64 == place[1].load(SeqCst))?;
            let from_now =
                |at: usize| place[at].load(SeqCst).saturating_sub(if kind == Kind::Kernel { machine } else { app });
            Some(Timer { thread, kind, id: place[2].load(SeqCst), since: from_now(3), deadline: from_now(4) })
        };
        self.places().filter_map(timer).collect()
    }

    pub fn waits(&self) -> Vec<Timer> {
        self.timers().into_iter().filter(Timer::is_wait).collect()
    }

    /// How many threads are in a wait that the last jump has not ended.
    pub fn count_waiting(&self) -> usize {
        let seen = system::monotonic();
        self.timers().iter().filter(|timer| timer.is_wait() && !self.has_passed(timer, seen)).count()
    }

    /// Has the sleepers of some processes look at the clock again, and frees the places of those that have died.
    pub fn wake(&self, is_chosen: impl Fn(i32) -> bool) {
        for (thread, place) in self.places().filter(|(thread, _)| is_chosen(thread.process)) {
            let is_wait = place[1].load(SeqCst) <= Kind::Listens as i64;
            if !system::signal(thread, if is_wait { libc::SIGURG } else { 0 }) {
                place[1].store(0, SeqCst);
                place[0].store(0, SeqCst);
            }
        }
    }

    fn places(&self) -> impl Iterator<Item = (Thread, &[AtomicI64])> {
        let used = self.words.all()[USED].load(SeqCst) as usize;
        self.words.all()[TIMERS].chunks(5).take(used).filter_map(|place| {
            let word = place[0].load(SeqCst);
            (word != 0).then_some((Thread { process: (word >> 32) as i32, id: word as i32 }, place))
        })
    }
}
