//! A cheap way to see that an app is idle just as it was at the last scan. A day of a poller takes thousands of
//! jumps, and a scan costs more than the poller's round does.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::system::{self, Thread};

/// How many threads all trials together may keep two files open for.
static THREADS: Semaphore = Semaphore::const_new(128);

pub enum Seen {
    Busy,
    /// Only a scan can tell.
    Changed,
    /// Every thread is asleep where it was, and none has started a thread or a process.
    Same,
}

pub struct Glance {
    /// Each thread's files `syscall` and `children`.
    threads: Vec<[File; 2]>,
    /// Each process, and its folder of threads.
    processes: Vec<(i32, File)>,
    pub sockets: BTreeSet<u32>,
    picture: Vec<u8>,
    _permit: SemaphorePermit<'static>,
}

impl Glance {
    /// It is good only if the threads are then found not to have run since they were seen idle.
    pub fn new(threads: &[Thread], sockets: BTreeSet<u32>) -> Option<Self> {
        let _permit = THREADS.try_acquire_many(threads.len() as u32).ok()?;
        let folder = |of: &[Thread]| Some((of[0].process, File::open(format!("/proc/{}/task", of[0].process)).ok()?));
        let processes = threads.chunk_by(|one, other| one.process == other.process).map(folder);
        let files = |thread: &Thread| Some([thread.open("syscall").ok()?, thread.open("children").ok()?]);
        let mut glance = Self {
            threads: threads.iter().map(files).collect::<Option<_>>()?,
            processes: processes.collect::<Option<_>>()?,
            sockets,
            picture: Vec::new(),
            _permit,
        };
        glance.picture = glance.draw().ok()?;
        Some(glance)
    }

    /// It changes whenever one of the threads has run.
    pub fn work(&self) -> Option<i64> {
        self.processes.iter().map(|(process, _)| system::processor_time(*process)).sum()
    }

    pub fn look(&self) -> Seen {
        match self.draw() {
            Ok(picture) if picture == self.picture => Seen::Same,
            Ok(_) => Seen::Changed,
            Err(seen) => seen,
        }
    }

    fn draw(&self) -> Result<Vec<u8>, Seen> {
        let (mut picture, mut buffer) = (Vec::with_capacity(self.picture.len()), [0; 1024]);
        for [call, children] in &self.threads {
            let size = call.read_at(&mut buffer, 0).map_err(|_| Seen::Changed)?;
            if buffer.starts_with(b"running") {
                return Err(Seen::Busy);
            }
            // The call's number, and where it was made. Its arguments hold the time that is left.
            let words = || buffer[..size].split(|byte| *byte == b' ');
            words().take(1).chain(words().rev().take(2)).for_each(|word| picture.extend_from_slice(word));
            let size = children.read_at(&mut buffer, 0).map_err(|_| Seen::Changed)?;
            picture.extend_from_slice(&buffer[..size]);
        }
        for (_, folder) in &self.processes {
            picture.extend(folder.metadata().map_err(|_| Seen::Changed)?.nlink().to_ne_bytes());
        }
        Ok(picture)
    }
}
