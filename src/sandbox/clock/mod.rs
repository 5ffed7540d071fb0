//! The world's clock, which the app's processes share. It runs as real time does, and it jumps.

mod day;
mod glance;
mod go_waits;
mod idle;
mod member;
mod pace;
mod page;
pub mod policy;
mod probe;
mod sessions;
mod system;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use self::idle::Scanner;
use self::member::{Member, UNLOADED};
use self::page::{Era, Page};
use crate::sandbox::{GoClock, Sandbox};
use crate::support::activity::Activity;

pub use day::{Day, SilentDays};
pub use idle::Look;
pub use pace::{Care, Pace};
pub use page::Timer;
pub use probe::probe;
pub use sessions::{Doing, Offsets, Session, Sessions};
pub use system::is_asleep;

/// The longest time between two scans of a busy app that will soon be idle, and the shortest for any other.
const SCAN_EVERY: Duration = Duration::from_millis(16);
/// Right after a jump, a poller's round is over sooner than the runtime's shortest sleep.
const NAP: Duration = Duration::from_micros(60);
const NAPS: u32 = 6;
/// The most that a wait is made to run over.
const MOST_GRACE: Duration = Duration::from_millis(250);

/// Stands for the processes of one worker, or of the hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat(usize);

pub struct Clock {
    began: Instant,
    skipped: Duration,
    /// For how long it stood still, between being saved and being restored.
    stood: Duration,
    /// One from the start, and one from each jump. None at all if the app keeps real time.
    eras: Vec<Era>,
    members: BTreeMap<Seat, Member>,
    seats: usize,
    scanner: Scanner,
    /// How many naps the next look may still take.
    naps: u32,
    /// How many threads were in a wait before the last jump.
    waiting: usize,
    pub sessions: Sessions,
}

/// With which another trial's clock can go on.
pub struct SavedClock {
    at: Instant,
    run: Duration,
    skipped: Duration,
    stood: Duration,
    eras: Vec<Era>,
    wall: Duration,
}

fn nanos(span: Duration) -> i64 {
    // The library counts in 64 bits, and so must the sum of a date and every jump.
    span.min(Duration::from_hours(150 * 365 * 24)).as_nanos() as i64
}

fn machine_time() -> i64 {
    nanos(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

impl Clock {
    /// `start` is in seconds since 1970. Unless the clock `is_shared`, the app sees nothing of it.
    pub fn new(start: u64, is_shared: bool) -> Self {
        let (began, sessions) = (machine_time(), Sessions::default());
        let eras = Vec::from_iter(is_shared.then(|| Era { began, wall: nanos(Duration::from_secs(start)) - began }));
        eras.iter().for_each(|era| sessions.shift(era.wall));
        let (skipped, stood, scanner) = Default::default();
        Self {
            began: Instant::now(),
            skipped,
            stood,
            eras,
            members: BTreeMap::new(),
            seats: 0,
            scanner,
            naps: 0,
            waiting: 0,
            sessions,
        }
    }

    pub fn save(&self) -> SavedClock {
        let Self { skipped, stood, .. } = *self;
        SavedClock {
            at: Instant::now(),
            run: self.began.elapsed(),
            skipped,
            stood,
            eras: self.eras.clone(),
            wall: self.wall(),
        }
    }

    /// Call it before any process is on the clock. The times of restored files stay right, since the eras are kept.
    pub fn restore(&mut self, saved: &SavedClock) {
        self.began = Instant::now() - saved.run;
        (self.skipped, self.stood) = (saved.skipped, saved.stood + saved.at.elapsed());
        let Some(own) = self.eras.pop() else { return };
        let began = machine_time();
        let era = Era { began, wall: nanos(saved.wall) - began };
        self.sessions.shift(era.wall - own.wall);
        self.eras = [&saved.eras[..], &[era]].concat();
    }

    /// Names the sandbox in which the app runs.
    pub fn watch(&mut self, sandbox: &Arc<Sandbox>) {
        self.scanner.sandbox = Some(sandbox.clone());
    }

    /// All jumps together.
    pub fn skipped(&self) -> Duration {
        self.skipped
    }

    /// Since the start, as the app sees it.
    pub fn elapsed(&self) -> Duration {
        self.began.elapsed() + self.skipped
    }

    /// Since 1970, as an app on the clock sees it.
    pub fn wall(&self) -> Duration {
        Duration::from_nanos(self.eras.last().map_or(0, |era| machine_time() + era.wall) as u64)
    }

    /// Also returns the value for `KILLPOINT_PAGE`.
    pub fn seat(&mut self) -> Result<(Seat, String)> {
        let mut page = Page::new(!self.eras.is_empty())?;
        self.eras.iter().for_each(|era| page.begin(*era));
        page.shift(nanos(self.skipped) - nanos(self.stood));
        self.seats += 1;
        let path = page.file.to_string_lossy().into_owned();
        self.members.insert(Seat(self.seats), Member::new(page));
        Ok((Seat(self.seats), path))
    }

    /// Says that its processes are no worker's.
    pub fn outlasts(&mut self, seat: Seat) {
        self.members.entry(seat).and_modify(|member| member.lasts = true);
    }

    /// For the cell of the same processes. None if the app keeps real time.
    pub fn for_go(&self, seat: Seat) -> Option<Arc<GoClock>> {
        self.members.get(&seat).filter(|_| !self.eras.is_empty()).map(|member| member.go.clone())
    }

    /// Names the process that the controller has started.
    pub fn started(&mut self, seat: Seat, process: u32) {
        self.members.entry(seat).and_modify(|member| member.root = Some(process as i32));
    }

    /// Names a further process that the controller has started on the same seat.
    pub fn joined(&mut self, seat: Seat, process: u32) {
        self.members.entry(seat).and_modify(|member| member.add(process as i32));
    }

    /// Says why the library did not serve all of these processes, if that was seen.
    pub fn leave(&mut self, seat: Seat) -> Option<String> {
        let member = self.members.remove(&seat)?;
        member
            .strangers
            .into_values()
            .next_back()
            .or((!member.page.was_attached() && !member.go.was_used()).then(|| format!("the app {UNLOADED}")))
    }

    /// A suspended worker's timers do not run down in a jump, so a request that the trial holds does not time out.
    pub fn suspend(&mut self, seat: Seat, is_suspended: bool) {
        self.members.entry(seat).and_modify(|member| member.is_suspended = is_suspended);
    }

    /// Jumps, and wakes every sleeper whose time has then come.
    pub fn skip(&mut self, span: Duration) {
        let by = nanos(self.skipped + span) - nanos(self.skipped);
        (self.skipped, self.naps) = (self.skipped + span, NAPS);
        let Some(era) = self.eras.last().map(|last| Era { began: machine_time(), wall: last.wall + by }) else {
            return;
        };
        self.waiting = self.members.values().map(|member| member.page.waits().len()).sum();
        self.eras.push(era);
        self.sessions.shift(by);
        self.members.values().for_each(|member| member.page.begin(era));
        // No thread is woken before every clock has moved.
        self.members.values_mut().filter(|member| !member.is_suspended).for_each(|member| member.page.shift(by));
        self.members.values().for_each(|member| member.go.set(member.page.offsets()));
        for member in self.members.values_mut().filter(|member| !member.is_suspended) {
            member.wake_children();
            member.wake_go();
        }
    }

    /// Waits until every process is asleep and the controller owes none of them anything. Use it in a
    /// `select!` beside all else that the trial's task waits for. Unless idleness `is_expected`, it scans seldom.
    pub async fn quiet(&mut self, is_expected: bool) -> Look {
        let (activity, mut pause) = (Activity::current(), if is_expected { Duration::ZERO } else { SCAN_EVERY });
        let mut graced = Graced { members: &mut self.members, is_kept: false };
        let (has_jumped, waiting) = (is_expected && self.naps > 0, self.waiting);
        let are_back = |members: &BTreeMap<Seat, Member>| {
            members.values().map(|member| member.page.count_waiting()).sum::<usize>() >= waiting
        };
        loop {
            if is_expected && self.naps > 0 {
                while self.naps > 0 {
                    self.naps -= 1;
                    std::thread::sleep(NAP * (NAPS - self.naps));
                    if are_back(graced.members) {
                        break;
                    }
                }
            } else {
                tokio::time::sleep(pause).await;
                let longest = if is_expected { SCAN_EVERY } else { 8 * SCAN_EVERY };
                pause = (pause + pause / 2 + Duration::from_micros(300)).min(longest);
            }
            // The round that the jump began is most likely still going, and a scan would only slow it.
            if has_jumped && pause < SCAN_EVERY / 8 && !are_back(graced.members) {
                continue;
            }
            let Some(mark) = activity.mark() else { continue };
            // What a task handed over before the mark is in the trial's inbox. Two turns let each other branch look.
            for _ in 0..2 {
                tokio::task::yield_now().await;
            }
            let (began, mut awake) = (Instant::now(), Vec::from_iter(graced.members.values_mut()));
            awake.retain(|member| !member.is_suspended);
            match self.scanner.look(&mut awake, &self.sessions, mark.stirs) {
                Some(look) if activity.mark() == Some(mark) => {
                    graced.is_kept = matches!(look, Look::Idle(_));
                    return look;
                }
                None if is_expected && pause >= SCAN_EVERY / 4 => graced.outlast(pause + began.elapsed()),
                _ => {}
            }
        }
    }
}

/// A thread that wakes more often than a scan takes would never be seen idle. So while the controller looks for
/// idleness, such an app's waits run over a little, as they might on a busy machine.
struct Graced<'a> {
    members: &'a mut BTreeMap<Seat, Member>,
    /// The app was idle, so the next look follows at once.
    is_kept: bool,
}

impl Graced<'_> {
    fn outlast(&self, scan: Duration) {
        let grace = nanos((3 * scan).min(MOST_GRACE));
        for Member { page, .. } in self.members.values().filter(|member| !member.is_suspended) {
            if page.waits().iter().any(|wait| wait.span() < grace) {
                page.set_grace(grace);
            }
        }
    }
}

impl Drop for Graced<'_> {
    fn drop(&mut self) {
        self.members.values().filter(|_| !self.is_kept).for_each(|member| member.page.set_grace(0));
    }
}
