//! How far time jumps when all are idle.
//!
//! To the next deadline, but an app that polls five times a second would then take 432,000 jumps to
//! reach tomorrow. So some rounds of a poll are left out once it has shown that it finds nothing to do.
//! It still runs at the start of every minute, and every other timer ends on time.

use std::collections::HashMap;
use std::time::Duration;

use super::page::{Kind, Timer};
use super::policy::{A_WHILE, TOMORROW};

const MINUTE: i64 = 60_000_000_000;
const HOUR: i64 = 60 * MINUTE;
/// A poller is woken this long into a minute, so that the start of its next wait is clearly in that minute.
const MARGIN: i64 = 100_000_000;
/// The rounds before a wait counts as a poll. A poll is also stretched to this share of the time without news.
const ROUNDS: u32 = 8;
/// The same while a job is running: its heartbeats and countdowns may do what Killpoint cannot see.
const ROUNDS_OF_A_JOB: u32 = 1000;
/// What has happened this often in one wait is routine, and no news.
const REPEATS: u32 = 16;
/// An app that had work to do after so many stretched waits in a row had it in the rounds between them too.
const STARVED: u32 = 4;
/// Temporal takes several short waits to act on a timer, so a long jump is followed by this many of this length.
const SETTLING: (u32, i64) = (4, MINUTE / 12);

#[derive(Clone, Copy, PartialEq)]
pub enum Care {
    /// No round is left out.
    Exact,
    /// A job is running, or is at rest.
    Running,
    Resting,
    /// A day like this one was silent in every minute.
    Light,
}

#[derive(Default)]
pub struct Pace {
    /// Time skipped since the last news.
    quiet: Duration,
    seen: HashMap<String, u32>,
    /// By the logarithm of the wait's length.
    rounds: HashMap<u32, u32>,
    stretch: Option<Stretch>,
    /// Whether the last jump led to a short timer, and whether anything came of one since the last stretch.
    is_short: bool,
    has_worked: bool,
    hunger: u32,
    settling: u32,
    /// When a poller was last woken late, as a time since 1970.
    pub stretched_at: Option<Duration>,
}

/// The last jump that ended at a poller's late round.
struct Stretch {
    /// From its end to the next jump, in nanoseconds since 1970.
    woken: std::ops::Range<i64>,
    spans: Vec<i64>,
}

impl Pace {
    /// Something happened, so the next waits are likely to be parts of one piece of work.
    pub fn note(&mut self, what: &str, care: Care) {
        let count = self.seen.entry(what.to_owned()).or_default();
        *count += 1;
        self.has_worked |= self.is_short;
        if care == Care::Exact || *count <= if care == Care::Running { ROUNDS_OF_A_JOB } else { REPEATS } {
            self.quiet = Duration::ZERO;
        }
    }

    /// Whether rounds were left out in which the app would have done something, such as renew a lease.
    pub fn has_starved(&self) -> bool {
        self.hunger >= STARVED
    }

    /// The next jump, which goes no further than `most`. `now` is the time since 1970.
    pub fn jump(&mut self, timers: &[Timer], now: Duration, most: Duration, care: Care) -> Duration {
        let date = now.as_nanos() as i64;
        self.stretch.iter_mut().for_each(|stretch| stretch.woken.end = stretch.woken.end.min(date));
        let settled_by = i64::try_from(most.as_nanos()).unwrap_or(i64::MAX) - i64::from(SETTLING.0) * SETTLING.1;
        let end_of = |timer: &Timer| match timer.kind {
            Kind::Durable => self.end_of(timer, date, care).min(timer.deadline.max(settled_by)),
            _ => self.end_of(timer, date, care),
        };
        let next = timers.iter().map(|timer| (end_of(timer), timer)).min_by_key(|(end, _)| *end);
        let next = next.filter(|(end, _)| i128::from(*end) < most.as_nanos() as i128);
        let jump = next.map_or(most, |(end, _)| Duration::from_nanos(end.max(0) as u64));

        let by = i64::try_from(jump.as_nanos()).unwrap_or(i64::MAX);
        let due = Vec::from_iter(timers.iter().filter(|it| it.kind != Kind::Listens && it.deadline <= by));
        due.iter()
            .filter(|timer| !matches!(timer.kind, Kind::Serves | Kind::Durable))
            .for_each(|timer| *self.rounds.entry(class(timer)).or_default() += 1);
        if due.iter().any(|timer| timer.deadline.max(0) < by - MARGIN) {
            self.stretched_at = Some(now + jump);
        }
        self.settling = if by > MINUTE / 2 { SETTLING.0 } else { self.settling.saturating_sub(1) };
        self.is_short = next.is_some_and(|(_, timer)| timer.span() < MINUTE);
        if next.is_some_and(|(end, timer)| end > timer.deadline) && !due.is_empty() {
            let spans = due.iter().map(|timer| timer.span()).collect();
            self.stretch = Some(Stretch { woken: date + by..i64::MAX, spans });
            let has_worked = std::mem::take(&mut self.has_worked);
            self.hunger = if has_worked || self.has_starved() { self.hunger + 1 } else { 0 };
        }
        // A poller that is always due already would otherwise never be stretched.
        let waited = timers.iter().filter(|timer| timer.deadline <= 0).map(|timer| -timer.since).min();
        self.quiet += jump + Duration::from_nanos(waited.unwrap_or(0).max(0) as u64);
        jump
    }

    /// The latest that a timer may fire.
    fn end_of(&self, timer: &Timer, date: i64, care: Care) -> i64 {
        let (share, grid) = match timer.kind {
            // Each round sets all of the server's chores going, which takes a tenth of a second or more.
            Kind::Durable => match care {
                Care::Exact => return timer.deadline,
                _ if self.settling > 0 => return timer.deadline.max(timer.since + SETTLING.1),
                Care::Running => (4, if self.quiet < A_WHILE { 5 * MINUTE } else { HOUR / 2 }),
                Care::Resting | Care::Light => (1, 4 * HOUR),
            },
            _ if timer.span() >= MINUTE => return timer.deadline,
            Kind::Listens => (2, HOUR),
            _ if !self.is_poll(timer, date, care) => return timer.deadline,
            // Each minute of the day has had its turn, or the watch is known to be incomplete anyway.
            _ if self.quiet > TOMORROW || self.has_starved() => (ROUNDS, HOUR),
            _ if care == Care::Light => (ROUNDS, 15 * MINUTE),
            _ => (ROUNDS, MINUTE),
        };
        let stride = (self.quiet / share).as_nanos().min(grid as u128) as i64;
        let on_grid = ((date + timer.since - MARGIN / 2) / grid + 1) * grid + MARGIN - date;
        timer.deadline.max(timer.since.saturating_add(stride).min(on_grid))
    }

    fn is_poll(&self, timer: &Timer, date: i64, care: Care) -> bool {
        let needed = match care {
            Care::Exact => return false,
            _ if timer.kind == Kind::Serves => return true,
            Care::Running => ROUNDS_OF_A_JOB,
            Care::Resting | Care::Light => ROUNDS,
        };
        // A scheduler that is woken late may drop that round, and wait for the exact time of the next.
        let is_catching_up = self.stretch.as_ref().is_some_and(|stretch| {
            let is_usual = |span: &i64| (span - timer.span()).abs() <= span / 50;
            stretch.woken.contains(&(date + timer.since)) && !stretch.spans.iter().any(is_usual)
        });
        !is_catching_up && self.rounds.get(&class(timer)).is_some_and(|rounds| *rounds >= needed)
    }
}

fn class(timer: &Timer) -> u32 {
    timer.span().max(1).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::clock::system::Thread;

    const SECOND: i64 = MINUTE / 60;
    const START: i64 = 1_000 * HOUR + 1_234_567_890;

    /// A loop that is told the time and says how long it waits.
    struct Loop {
        kind: Kind,
        wait: Box<dyn Fn(i64) -> i64>,
        commits: bool,
        wakes: Vec<i64>,
    }

    fn every(span: i64) -> Loop {
        Loop { kind: Kind::Waits, wait: Box::new(move |_| span), commits: false, wakes: vec![START] }
    }

    /// Returns the number of jumps too.
    fn play(loops: &mut [Loop], span: i64, care: Care) -> (Pace, usize) {
        let (mut pace, mut now, mut jumps) = (Pace::default(), START, 0);
        let timer = |it: &Loop, now: i64| {
            let woke = it.wakes[it.wakes.len() - 1];
            Timer {
                thread: Thread::main(1),
                kind: it.kind,
                id: 0,
                since: woke - now,
                deadline: woke + (it.wait)(woke) - now,
            }
        };
        while now < START + span {
            let timers = Vec::from_iter(loops.iter().map(|it| timer(it, now)));
            let [date, left] = [now, START + span - now].map(|nanos| Duration::from_nanos(nanos as u64));
            now += pace.jump(&timers, date, left, care).as_nanos() as i64;
            for it in loops.iter_mut().filter(|it| timer(it, now).deadline <= 0) {
                it.wakes.push(now);
                it.commits.then(|| pace.note("db.commit", care));
            }
            // The round takes some real time.
            (now, jumps) = (now + 1000, jumps + 1);
        }
        (pace, jumps)
    }

    fn longest_gap(times: &[i64]) -> i64 {
        times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
    }

    #[test]
    fn a_poller_runs_in_the_first_second_of_every_minute_and_delays_no_long_wait() {
        let mut loops = [every(SECOND / 5), every(610 * MINUTE)];
        let (pace, jumps) = play(&mut loops, 24 * HOUR, Care::Resting);
        assert!(jumps < 1550 && !pace.has_starved(), "{jumps}");
        let minutes = loops[0].wakes.iter().filter(|at| *at % MINUTE < SECOND).map(|at| at / MINUTE);
        assert_eq!(std::collections::BTreeSet::from_iter(minutes).len(), 24 * 60);
        assert_eq!(loops[1].wakes[1], START + 610 * MINUTE);
    }

    #[test]
    fn a_loop_that_only_listens_is_cheap() {
        let (pace, jumps) = play(&mut [Loop { kind: Kind::Listens, ..every(SECOND / 10) }], 24 * HOUR, Care::Running);
        assert!(jumps < 75 && pace.stretched_at.is_none(), "{jumps}");
    }

    #[test]
    fn temporals_waits_are_thinned_however_long_and_delay_no_wait_of_the_apps() {
        let durable = |span| Loop { kind: Kind::Durable, ..every(span) };
        let mut loops = [durable(70 * SECOND), durable(SECOND), every(610 * MINUTE)];
        assert!(play(&mut loops, 24 * HOUR, Care::Resting).1 < 150);
        assert_eq!(loops[2].wakes[1], START + 610 * MINUTE);
        assert!(
            loops[1].wakes.iter().filter(|at| **at > START + 24 * HOUR - MINUTE).count() > 4,
            "the watch ends settled"
        );
        let mut running = [durable(SECOND)];
        play(&mut running, HOUR, Care::Running);
        let wakes = &running[0].wakes;
        assert!(longest_gap(wakes) <= 5 * MINUTE + MARGIN);
        assert!(
            wakes.windows(5).all(|five| five[4] - five[0] < 6 * MINUTE),
            "a timer's next steps are not put off too"
        );
    }

    #[test]
    fn a_scheduler_that_drops_late_rounds_gets_one_on_time_in_every_minute() {
        let beat = 7 * SECOND;
        let mut loops = [Loop { wait: Box::new(move |now| beat - now % beat), ..every(0) }, every(SECOND)];
        assert!(play(&mut loops, 5 * HOUR, Care::Resting).1 < 900);
        let on_time = Vec::from_iter(loops[0].wakes.iter().copied().filter(|at| at % beat < SECOND / 5));
        assert!(longest_gap(&on_time) < 75 * SECOND && on_time.len() > 290);
    }

    #[test]
    fn the_heartbeat_of_a_running_job_is_on_time_whether_or_not_its_work_is_seen() {
        for commits in [true, false] {
            let mut loops = [Loop { commits, ..every(5 * SECOND) }, every(SECOND / 5)];
            let (pace, _) = play(&mut loops, HOUR, Care::Running);
            assert!(longest_gap(&loops[0].wakes) < 5 * SECOND + MARGIN && !pace.has_starved());
        }
    }

    #[test]
    fn a_heartbeat_is_on_time_or_is_known_to_have_starved() {
        for (span, care, starves) in [(5, Care::Resting, true), (5, Care::Exact, false), (60, Care::Resting, false)] {
            let mut loops = [Loop { commits: true, ..every(span * SECOND) }, every(2 * SECOND)];
            let (pace, _) = play(&mut loops, 3 * HOUR, care);
            assert_eq!(pace.has_starved(), starves, "{span}");
            assert_eq!(longest_gap(&loops[0].wakes) > span * SECOND + MARGIN, starves, "{span}");
        }
    }
}
