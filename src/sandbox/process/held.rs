//! Threads that the controller holds in a system call. The kernel does not always show such a thread as asleep.

use std::sync::Mutex;

static HELD: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// The thread counts as held until this is dropped.
pub struct Hold(i32);

impl Hold {
    #[cfg(target_os = "linux")]
    pub fn new(thread: i32) -> Self {
        HELD.lock().unwrap().push(thread);
        Self(thread)
    }

    pub fn is_on(thread: i32) -> bool {
        HELD.lock().unwrap().contains(&thread)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut held = HELD.lock().unwrap();
        held.iter().position(|thread| *thread == self.0).map(|at| held.swap_remove(at));
    }
}
