//! How far time jumps when all are idle.
//!
//! To the next deadline, but an app that polls five times a second would then take 432,000 jumps to
//! reach tomorrow. So the longer nothing happens, the more a short wait is stretched, as a busy machine
//! might stretch it. A long wait still ends on time, and a poller is awake on every full hour, which is
//! when schedules fire.

use std::collections::HashMap;
use std::time::Duration;

use super::page::Sleeper;

/// A wait is stretched to this share of the time for which nothing has happened.
const SHARE: u32 = 2;
const HOUR: Duration = Duration::from_hours(1);
/// What has happened this often in one wait is the poller's own beat, and no news.
const REPEATS: u32 = 16;

#[derive(Default)]
pub struct Pace {
    /// Time skipped since the last news.
    quiet: Duration,
    seen: HashMap<String, u32>,
}

impl Pace {
    /// Something happened, so the next waits are likely to be parts of one piece of work.
    pub fn note(&mut self, what: &str) {
        let count = self.seen.entry(what.to_owned()).or_default();
        *count += 1;
        if *count <= REPEATS {
            self.quiet = Duration::ZERO;
        }
    }

    /// The next jump, which goes no further than `most`. `now` is the time since 1970.
    pub fn jump(&mut self, sleepers: &[Sleeper], now: Duration, most: Duration) -> Duration {
        let to_hour = (HOUR.as_nanos() - now.as_nanos() % HOUR.as_nanos()) as i64;
        let stride = (self.quiet / SHARE).min(HOUR).as_nanos() as i64;
        let ends =
            sleepers.iter().map(|sleeper| sleeper.deadline.max(sleeper.since.saturating_add(stride).min(to_hour)));
        let jump = ends.min().map_or(most, |nanos| Duration::from_nanos(nanos.max(0) as u64).min(most));
        // A poller that is always due already would otherwise never be stretched.
        let waited = sleepers.iter().filter(|sleeper| sleeper.deadline <= 0).map(|sleeper| -sleeper.since).min();
        self.quiet += jump + Duration::from_nanos(waited.unwrap_or(0).max(0) as u64);
        jump
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::system::Thread;

    /// When a poller wakes in a day, in which another thread waits for `alarm`.
    fn day(tick: Duration, alarm: Duration, beat: Option<&str>) -> Vec<Duration> {
        let (mut pace, mut now, mut wakes) = (Pace::default(), Duration::ZERO, Vec::new());
        let nanos = |time: Duration| time.as_nanos() as i64;
        while let Some(left) = Duration::from_hours(24).checked_sub(now).filter(|left| !left.is_zero()) {
            let mut sleepers = vec![Sleeper { thread: Thread::main(1), since: 0, deadline: nanos(tick) }];
            let long = |left| Sleeper { thread: Thread::main(2), since: -nanos(now), deadline: nanos(left) };
            sleepers.extend(alarm.checked_sub(now).filter(|left| !left.is_zero()).map(long));
            now += pace.jump(&sleepers, now, left);
            beat.inspect(|beat| pace.note(beat));
            wakes.push(now);
        }
        wakes
    }

    #[test]
    fn a_poller_is_cheap_wakes_on_every_hour_and_delays_no_long_wait() {
        let (tick, alarm) = (Duration::from_millis(200), Duration::from_mins(610));
        for beat in [None, Some("db.commit")] {
            let wakes = day(tick, alarm, beat);
            assert!(wakes.len() < 75, "{}", wakes.len());
            assert_eq!(wakes[..3], [tick, 2 * tick, 3 * tick]);
            assert!(wakes.contains(&alarm));
            assert!((1..24).all(|hours| wakes.contains(&(hours * HOUR))));
        }
    }

    #[test]
    fn news_makes_short_waits_exact_again() {
        let (mut pace, most) = (Pace::default(), Duration::from_hours(9));
        let short = [Sleeper { thread: Thread::main(1), since: 0, deadline: 50 }];
        assert_eq!(pace.jump(&[], HOUR, most), most);
        assert_eq!(pace.jump(&short, HOUR, most), HOUR);
        pace.note("provider.send");
        assert_eq!(pace.jump(&short, HOUR, most), Duration::from_nanos(50));
    }
}
