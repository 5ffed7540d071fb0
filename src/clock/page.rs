//! The memory that one worker's processes share with the controller. preload/preload.h is the other half.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use memmap2::MmapRaw;

use super::system::{self, Thread};
use crate::process::MemoryFile;

pub const NAME: &str = "killpoint-page";

const WANTED: usize = 0;
const ANNOUNCED: usize = 1;
const WALL: usize = 2;
const MONOTONIC: usize = 3;
const ATTACHED: usize = 4;
const PROCESSES: std::ops::Range<usize> = 5..5 + 1024;
const SLEEPERS: std::ops::Range<usize> = PROCESSES.end..PROCESSES.end + 3 * 1024;

/// A job of the preloaded library.
#[derive(Debug, Clone, Copy)]
pub enum Layer {
    Clock = 1,
    Commits = 2,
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

/// A thread in a wait that has a time limit. Both times are nanoseconds from now.
#[derive(Debug, Clone, Copy)]
pub struct Sleeper {
    pub thread: Thread,
    pub since: i64,
    pub deadline: i64,
}

pub struct Page {
    pub file: MemoryFile,
    words: Words,
    /// How many of the attached processes have been handed out.
    taken: i64,
}

impl Page {
    pub fn new(with_clock: bool) -> Result<Self> {
        let file = MemoryFile::new(NAME)?;
        file.file.set_len(SLEEPERS.end as u64 * 8)?;
        let words = Words::new(&file.file)?;
        words.all()[WANTED].store(if with_clock { Layer::Clock as i64 } else { 0 }, SeqCst);
        Ok(Self { file, words, taken: 0 })
    }

    pub fn has_announced(&self, layer: Layer) -> bool {
        self.words.all()[ANNOUNCED].load(SeqCst) & layer as i64 != 0
    }

    /// Adds nanoseconds to the two clocks.
    pub fn shift(&self, wall: i64, monotonic: i64) {
        self.words.all()[WALL].fetch_add(wall, SeqCst);
        self.words.all()[MONOTONIC].fetch_add(monotonic, SeqCst);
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

    pub fn sleepers(&self) -> Vec<Sleeper> {
        let now = system::monotonic().saturating_add(self.words.all()[MONOTONIC].load(SeqCst));
        let from_now = |word: &AtomicI64| word.load(SeqCst).saturating_sub(now);
        self.places()
            .map(|(thread, place)| Sleeper { thread, since: from_now(&place[1]), deadline: from_now(&place[2]) })
            .collect()
    }

    /// Has each sleeper look at the clock again, and frees the places of those that died in their sleep.
    pub fn wake(&self) {
        for (_, place) in self.places().filter(|(thread, _)| !system::wake(*thread)) {
            place[0].store(0, SeqCst);
        }
    }

    fn places(&self) -> impl Iterator<Item = (Thread, &[AtomicI64])> {
        self.words.all()[SLEEPERS].chunks(3).filter_map(|place| {
            let word = place[0].load(SeqCst);
            (word != 0).then_some((Thread { process: (word >> 32) as i32, id: word as i32 }, place))
        })
    }
}
