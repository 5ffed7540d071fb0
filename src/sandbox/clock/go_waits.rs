//! The waits of Go programs, which list none on the page. The kernel shows how long each was to last, and it is taken
//! to have begun when it was first seen.

use std::collections::BTreeMap;

use super::page::{Kind, Timer};
use super::system::{self, GoWait, Thread};
use crate::sandbox::GoClock;

const SECOND: i64 = 1_000_000_000;
/// A wait that ends this close to an earlier one is that one, begun again after a jump.
const SAME: i64 = SECOND / 20;
/// Go's monitor thread naps for at least this long. A shorter nap is that of a thread which has work.
const MONITOR: i64 = 20_000;

#[derive(Default)]
pub struct GoWaits {
    /// Each with a text that changes whenever its thread has run. Times are on the app's monotonic clock.
    seen: BTreeMap<Thread, (String, Timer)>,
    /// No jump has come since they were listed.
    is_fresh: bool,
}

impl GoWaits {
    /// Of one process, with times from `now`. None if a thread is at work.
    pub fn list(&mut self, go: &GoClock, threads: &[Thread], now: i64) -> Option<Vec<Timer>> {
        let process = threads.first()?.process;
        let span =
            |at| go.read(process, Some(at)).map(|[whole, part]| whole.saturating_mul(SECOND).saturating_add(part));
        let waits = threads.iter().map(|thread| Some((*thread, thread.go_wait()?))).collect::<Option<Vec<_>>>()?;
        let is_in_call = waits.iter().any(|(_, wait)| matches!(wait, GoWait::Other));
        let (mut seen, mut timers) = (Vec::new(), Vec::new());
        for (thread, wait) in waits {
            let span = match wait {
                GoWait::Span(at) => span(at)?,
                GoWait::Millis(millis) => millis * 1_000_000,
                // The monitor has work only when it must take over from a thread that is in a system call.
                GoWait::Nap(at) if is_in_call || span(at)? < MONITOR => return None,
                GoWait::Nap(_) => {
                    timers.push(Timer { thread, kind: Kind::Listens, id: 0, since: 0, deadline: i64::MAX / 4 });
                    continue;
                }
                GoWait::Parked | GoWait::Other => continue,
            };
            let (runs, deadline) = (thread.rest()?.1, now.saturating_add(span));
            let own = self.seen.values().map(|(_, timer)| timer).filter(|it| it.thread.process == process);
            let since =
                own.filter(|it| it.deadline > now && (it.deadline - deadline).abs() < SAME).map(|it| it.since).min();
            let timer = match self.seen.get(&thread) {
                Some((earlier, timer)) if *earlier == runs => *timer,
                _ => Timer { thread, kind: Kind::Waits, id: 0, since: since.unwrap_or(now), deadline },
            };
            timers.push(Timer { since: timer.since - now, deadline: timer.deadline - now, ..timer });
            seen.push((thread, (runs, timer)));
        }
        self.seen.retain(|thread, _| thread.process != process);
        self.seen.extend(seen);
        self.is_fresh = true;
        Some(timers)
    }

    /// Go takes this signal as a request to yield, and then looks at the clock again.
    pub fn wake(&mut self, threads: impl FnOnce() -> Vec<Thread>) {
        let sleepers = if std::mem::take(&mut self.is_fresh) { self.seen.keys().copied().collect() } else { threads() };
        sleepers.into_iter().for_each(|it| _ = system::signal(it, libc::SIGURG));
    }
}
