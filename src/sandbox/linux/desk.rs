//! A file on which an app's questions arrive, served by a thread of its own.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Desk {
    pub file: OwnedFd,
    /// A question has been taken, and is not yet answered.
    is_answering: AtomicBool,
}

impl Desk {
    pub fn new(file: OwnedFd) -> Arc<Self> {
        Arc::new(Self { file, is_answering: AtomicBool::new(false) })
    }

    /// Calls `answer` for each question, until nobody is left to ask.
    pub fn serve(&self, mut answer: impl FnMut()) {
        loop {
            let found = self.look(None);
            if found.intersects(PollFlags::HUP | PollFlags::NVAL) {
                return;
            }
            if found.contains(PollFlags::IN) {
                self.is_answering.store(true, SeqCst);
                answer();
                self.is_answering.store(false, SeqCst);
            }
        }
    }

    /// In this order, a question cannot slip from the one state to the other unseen.
    pub fn is_busy(&self) -> bool {
        self.look(Some(&Timespec::default())).contains(PollFlags::IN) || self.is_answering.load(SeqCst)
    }

    fn look(&self, patience: Option<&Timespec>) -> PollFlags {
        let mut files = [PollFd::new(&self.file, PollFlags::IN)];
        poll(&mut files, patience).map_or(PollFlags::empty(), |_| files[0].revents())
    }
}
