//! A system call that is answered later, from any thread. The supervisor goes on meanwhile.

use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

use super::call::{self, Answer, Call, Outcome, fail};
use super::desk::Desk;
use crate::sandbox::process::Hold;
use crate::support::activity::{Activity, Work};

/// How often a stopped thread is looked at, since it cannot finish dying while it is traced.
const LOOK: Duration = Duration::from_millis(2);

/// Dropping it fails the call with an I/O error.
pub struct HeldCall {
    desk: Arc<Desk>,
    id: u64,
    pub thread: i32,
    /// None once it is answered.
    hold: Option<Hold>,
}

/// The thread goes on when this is dropped.
pub struct Stopped {
    _hold: Hold,
    activity: Activity,
    working: mpsc::Sender<Work>,
}

impl HeldCall {
    pub(super) fn new(desk: &Arc<Desk>, call: &Call<'_>) -> Self {
        Self { desk: desk.clone(), id: call.id, thread: call.thread, hold: Some(Hold::new(call.thread)) }
    }

    fn answer(&mut self, answer: Answer) {
        if self.hold.take().is_some() {
            call::answer(self.desk.file.as_fd(), self.id, answer);
        }
    }

    pub fn proceed(mut self) {
        self.answer(Ok(Outcome::Proceeds));
    }

    /// Lets the call happen, and stops its thread, and no other, before that sees the result. Seccomp has no event
    /// for the end of a call, so the thread is traced for that long.
    pub async fn finish(self) -> io::Result<Stopped> {
        let (thread, activity) = (self.thread, Activity::current());
        let ((tell, stopped), (working, released)) = (oneshot::channel(), mpsc::channel());
        let _work = activity.work();
        // A trace belongs to the thread that began it.
        std::thread::Builder::new().name("tracer".to_owned()).spawn(move || {
            let traced =
                trace(libc::PTRACE_SEIZE as _, thread).and_then(|()| trace(libc::PTRACE_INTERRUPT as _, thread));
            self.proceed();
            let is_stopped = traced.is_ok() && !has_ended(thread, libc::WSTOPPED);
            // Whoever else waits for the process must not take the stop for its end.
            wait(thread, libc::WSTOPPED | libc::WNOHANG);
            let _ = tell.send(traced);
            let mut last = Err(mpsc::RecvTimeoutError::Timeout);
            while is_stopped
                && matches!(last, Err(mpsc::RecvTimeoutError::Timeout))
                && !has_ended(thread, libc::WNOHANG)
            {
                last = released.recv_timeout(LOOK);
            }
            let _ = trace(libc::PTRACE_DETACH as _, thread);
        })?;
        stopped.await.map_err(io::Error::other)??;
        Ok(Stopped { _hold: Hold::new(thread), activity, working })
    }
}

impl Drop for HeldCall {
    fn drop(&mut self) {
        self.answer(fail(libc::EIO));
    }
}

impl Drop for Stopped {
    /// Until the thread runs again, the trial has work in hand.
    fn drop(&mut self) {
        let _ = self.working.send(self.activity.work());
    }
}

fn trace(request: libc::c_long, thread: i32) -> io::Result<()> {
    // SAFETY: these requests take only numbers.
    let result = unsafe { libc::syscall(libc::SYS_ptrace, request, libc::c_long::from(thread), 0_usize, 0_usize) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// It leaves the news of that end for the thread's parent.
fn has_ended(thread: i32, flags: i32) -> bool {
    wait(thread, libc::WEXITED | libc::WNOWAIT | flags).is_none_or(|code| code != 0 && code != libc::CLD_TRAPPED)
}

/// What has happened to the thread, or 0.
fn wait(thread: i32, flags: i32) -> Option<i32> {
    loop {
        // SAFETY: the structure holds only numbers, and is what the call fills.
        let mut news: libc::siginfo_t = unsafe { std::mem::zeroed() };
        if unsafe { libc::waitid(libc::P_PID, thread as u32, &mut news, flags | libc::__WALL) } == 0 {
            return Some(news.si_code);
        }
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
}
