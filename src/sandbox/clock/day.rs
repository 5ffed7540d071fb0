//! The watch on an app whose job is at rest, or stuck. Running a poller in each minute of a day costs more than the
//! rest of a trial, so a run does that until it has seen one silent day after each kind of ending.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

/// What an app does this soon is the end of its job.
const AFTERMATH: Duration = Duration::from_mins(1);

/// The endings after which an app has done nothing for a day, although it ran in every minute.
#[derive(Default)]
pub struct SilentDays(Mutex<HashSet<String>>);

/// Times are since 1970.
pub struct Day {
    ending: String,
    began: Duration,
    is_silent: bool,
}

impl Day {
    pub fn new(ending: String, now: Duration) -> Self {
        Self { ending, began: now, is_silent: true }
    }

    pub fn note_news(&mut self, now: Duration) {
        self.is_silent &= now < self.began + AFTERMATH;
    }

    /// Whether such a day has been seen. Call it before each jump.
    pub fn is_known(&self, known: &SilentDays, now: Duration) -> bool {
        let mut known = known.0.lock().unwrap();
        if self.is_silent && now >= self.began + Duration::from_hours(24) {
            known.insert(self.ending.clone());
        }
        self.is_silent && known.contains(&self.ending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_silent_day_after_the_same_ending_lightens_the_watch() {
        let (known, hours) = (SilentDays::default(), Duration::from_hours);
        let day = |ending: &str| Day::new(ending.to_owned(), Duration::ZERO);
        let mut stirred = day("sent");
        stirred.note_news(hours(1));
        assert!(!stirred.is_known(&known, hours(26)));
        assert!(!day("sent").is_known(&known, hours(23)));
        day("sent").is_known(&known, hours(24));
        assert!(day("sent").is_known(&known, hours(0)));
        assert!(!day("declined").is_known(&known, hours(0)));
        assert!(!stirred.is_known(&known, hours(2)));
    }
}
