//! A violation must not rest on rounds that the clock left out of a poll. If it may, the trial is played again,
//! with every round run from a little before the doubtful part.

use std::time::Duration;

use crate::clock::Pace;

/// Longer than the leases that a poll renews.
const LEAD: Duration = Duration::from_mins(5);

/// The doubtful part of a trial. Times are since 1970.
#[derive(Clone, Copy)]
pub struct Doubt {
    from: Duration,
    /// When the last doubtful send was made, and how many had been by then. None if a job never finished.
    last_send: Option<(Duration, usize)>,
    /// The watch was a light one, so the next play is an ordinary one with a full watch.
    is_light: bool,
}

#[derive(Default)]
pub struct Recheck {
    /// What an earlier play left to be checked, if this is a later one.
    given: Option<Doubt>,
    found: Option<Doubt>,
    is_light: bool,
    sends: usize,
}

impl Recheck {
    pub fn of(given: Option<Doubt>) -> Self {
        Self { given, ..Self::default() }
    }

    /// What another play should check. One that ran every round has the last word.
    pub fn doubt(&self) -> Option<Doubt> {
        self.found.filter(|_| self.given.is_none_or(|given| given.is_light))
    }

    /// Whether the watch may be a light one. Only a first play's may.
    pub fn lighten(&mut self) -> bool {
        self.is_light = self.given.is_none();
        self.is_light
    }

    pub fn note_send(&mut self, pace: &Pace, now: Duration) {
        self.sends += 1;
        if let Some(from) = self.begin(pace) {
            self.found = Some(Doubt { from, last_send: Some((now, self.sends)), is_light: self.is_light });
        }
    }

    /// Rounds were left out in which the app would have done something.
    pub fn note_starving(&mut self, pace: &Pace) {
        self.found = self.begin(pace).map(|from| Doubt { from, last_send: None, is_light: self.is_light });
    }

    fn begin(&self, pace: &Pace) -> Option<Duration> {
        let stretched = pace.stretched_at?;
        Some(self.found.map_or(stretched.saturating_sub(LEAD), |found| found.from))
    }

    /// It ends once the doubtful sends have all been made again.
    pub fn is_exact(&self, now: Duration) -> bool {
        let is_open = |doubt: Doubt| doubt.last_send.is_none_or(|(_, all)| self.sends < all);
        self.given.is_some_and(|doubt| !doubt.is_light && now >= doubt.from && is_open(doubt))
    }

    /// Whether the time of the doubtful sends has passed without them.
    pub fn is_refuted(&self, now: Duration) -> bool {
        self.is_exact(now) && self.given.is_some_and(|doubt| doubt.last_send.is_none_or(|(at, _)| now > at + LEAD))
    }
}
