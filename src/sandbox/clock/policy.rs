//! How much of its own time an app gets. These are the numbers of docs/clock.md.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The day on which the clock starts, in seconds since 1970.
const FIRST_DAY: u64 = 1_799_971_200;
const DAY: u64 = 24 * 3600;

/// Long enough for leases, time-outs and retries. Several of these pass before a 12-hour approval does.
pub const A_WHILE: Duration = Duration::from_mins(75);
/// Long enough for whatever an app does once a day.
pub const TOMORROW: Duration = Duration::from_hours(26);
/// The part of that which is skipped, however much of it passed in real time.
pub const A_DAY: Duration = Duration::from_secs(DAY);
/// A reviewer comes soon, and so does a scenario's next step.
pub const A_MOMENT: Duration = Duration::from_secs(5);
/// Shorter than the five seconds after which SQLite's usual clients give up on a lock.
pub const PATIENCE: Duration = Duration::from_secs(4);
/// The real time for which an app outside the clock is watched.
pub const REAL_WATCH: Duration = Duration::from_millis(500);
/// How the reason begins for which a watch ran off the clock.
pub const REAL_TIME: &str = "time was real";

/// Where the clock starts, in seconds since 1970. An app that `meets_real_hosts` must find their certificates valid.
pub fn start(is_near_midnight: bool, meets_real_hosts: bool) -> u64 {
    // All trials of a run start alike.
    static TODAY: LazyLock<u64> =
        LazyLock::new(|| SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
    first_after(if meets_real_hosts { *TODAY } else { FIRST_DAY }, is_near_midnight)
}

/// A server starts at 23:45 UTC, so that the next day comes long before a key or an approval expires.
fn first_after(time: u64, is_near_midnight: bool) -> u64 {
    let time_of_day = if is_near_midnight { DAY - 15 * 60 } else { 8 * 3600 };
    time + (time_of_day + DAY - time % DAY) % DAY
}

/// A server that replaces another starts on the next calendar day, or else in a later minute.
pub fn downtime(now: u64, approval_lives: Option<Duration>) -> Duration {
    let to_midnight = DAY - now % DAY;
    let most = approval_lives.map_or(A_WHILE, |lives| A_WHILE.min(lives / 4)).as_secs();
    Duration::from_secs(if to_midnight < most { to_midnight + 61 } else { most.clamp(2, 61) })
}

/// Where a trial stands when the driver begins a visit to a server.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    pub approval_lives: Option<Duration>,
    /// Nothing that the trial does later could help a job that is still running: no step and no `recover` request.
    pub is_last_chance: bool,
    /// The recovery has more chances to give, and in each the reviewer repeats a decision that got no answer.
    pub has_more_chances: bool,
    /// It has had that chance on this server, and is still running.
    pub is_spent: bool,
    /// For how long it has been running, if earlier visits to this server found it so.
    pub has_run: Duration,
    /// No fault has struck and nothing was sent, so no key can expire while the job waits.
    pub is_undisturbed: bool,
    /// No other worker or step follows a job that ends now.
    pub is_last: bool,
    /// Nor one that fails, or is in doubt.
    pub is_last_word: bool,
    /// The app may report its job's end and then make an effect that it still owes.
    pub awaits_later: bool,
}

impl Allowance {
    /// How long a job may run, if this visit's first fault or send came after `calm`. Killpoint does not wait a day
    /// with help in hand: keys and approvals would expire, and the app would be blamed for that.
    pub fn finish(&self, calm: Option<Duration>) -> Duration {
        let a_while = self.approval_lives.map_or(A_WHILE, |lives| A_WHILE.min(lives / 8));
        match calm {
            _ if self.is_spent => A_MOMENT,
            _ if self.is_last_chance => TOMORROW + calm.unwrap_or_default(),
            None if self.is_undisturbed => TOMORROW,
            Some(calm) if self.is_undisturbed => calm + a_while,
            _ => a_while,
        }
    }

    /// For a visit in which a decision got no answer. The reviewer does not wait a day to try again.
    pub fn unanswered(self) -> Self {
        if self.has_more_chances { Self { is_last_chance: false, is_undisturbed: false, ..self } } else { self }
    }

    /// How long the server is watched once the job has ended.
    pub fn watch(&self, may_be_mended: bool) -> Duration {
        if self.is_last && (self.is_last_word || !may_be_mended) || self.awaits_later && !may_be_mended {
            TOMORROW
        } else {
            A_MOMENT
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_starts_at_one_time_of_day_and_near_today_only_for_real_hosts() {
        assert_eq!([start(false, false), start(true, false)], [1_800_000_000, 1_800_056_700]);
        for today in [1_700_000_000, 1_800_056_700, 1_800_056_701, 2_000_000_000] {
            let start = first_after(today, true);
            assert!((today..today + DAY).contains(&start) && start % DAY == 1_800_056_700 % DAY);
        }
    }

    #[test]
    fn a_job_gets_a_day_unless_that_could_expire_a_key_before_help_comes() {
        let (nine_hours, usual) = (Duration::from_hours(9), Allowance::default());
        let fresh = Allowance { is_undisturbed: true, ..usual };
        assert_eq!(usual.finish(None), A_WHILE);
        assert_eq!(fresh.finish(None), TOMORROW);
        assert_eq!(fresh.finish(Some(nine_hours)), nine_hours + A_WHILE);
        assert_eq!(Allowance { is_last_chance: true, ..usual }.finish(Some(nine_hours)), nine_hours + TOMORROW);
        assert_eq!(Allowance { approval_lives: Some(Duration::from_mins(8)), ..usual }.finish(None).as_secs(), 60);
    }

    #[test]
    fn a_decision_that_got_no_answer_is_repeated_before_the_day_is_spent() {
        let last = Allowance { is_last_chance: true, is_undisturbed: true, ..Allowance::default() };
        assert_eq!(Allowance { has_more_chances: true, ..last }.unanswered().finish(None), A_WHILE);
        assert_eq!(last.unanswered().finish(None), TOMORROW);
    }
}
