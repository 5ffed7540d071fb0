//! A violation must not rest on rounds that the clock left out of a poll. If it may, the trial is played again,
//! with every round run from a little before each doubtful part.

use std::time::Duration;

use crate::sandbox::clock::Pace;

/// Longer than the leases that a poll renews.
const LEAD: Duration = Duration::from_mins(5);

/// What one play leaves for the next to check.
#[derive(Clone, Default)]
pub struct Doubt {
    parts: Vec<Part>,
    /// The watch was a light one, so the next play is an ordinary one with a full watch.
    is_light: bool,
}

/// Times are since 1970.
#[derive(Clone, Copy)]
struct Part {
    from: Duration,
    /// When the send that ends it was made, and its number. None if the app starved and sent no more.
    send: Option<(Duration, usize)>,
}

#[derive(Default)]
pub struct Recheck {
    given: Option<Doubt>,
    found: Doubt,
    sends: usize,
    /// A little before the app began to starve.
    starved: Option<Duration>,
    /// A light watch left out rounds while a job was running.
    has_slowed_work: bool,
}

impl Recheck {
    pub fn of(given: Option<Doubt>) -> Self {
        Self { given, ..Self::default() }
    }

    /// A play that ran every round has the last word.
    pub fn doubt(&self) -> Option<Doubt> {
        let may_go_on = self.given.as_ref().is_none_or(|given| given.is_light);
        (may_go_on && (self.has_slowed_work || !self.found.parts.is_empty())).then(|| self.found.clone())
    }

    /// Whether the watch may be a light one. Only a first play's may.
    pub fn lighten(&mut self) -> bool {
        self.found.is_light = self.given.is_none();
        self.found.is_light
    }

    pub fn note_send(&mut self, pace: &Pace, now: Duration) {
        self.sends += 1;
        if let Some(from) = self.starved.or(lead_of(pace)) {
            self.found.parts.pop_if(|part| part.send.is_none());
            self.found.parts.push(Part { from, send: Some((now, self.sends)) });
        }
    }

    /// Such a job may only seem stuck: the time-outs of Node's `fetch`, for one, count the rounds of a poll.
    pub fn note_slowed_work(&mut self) {
        self.has_slowed_work = true;
    }

    /// Rounds were left out in which the app would have done something.
    pub fn note_starving(&mut self, pace: &Pace) {
        self.starved = self.starved.or(lead_of(pace));
        self.found.parts.extend(self.starved.map(|from| Part { from, send: None }));
    }

    /// The part that is being checked. Each lasts until its send has been made again.
    fn open(&self, now: Duration) -> Option<&Part> {
        let mut parts = self.given.iter().filter(|given| !given.is_light).flat_map(|given| &given.parts);
        parts.find(|part| part.send.is_none_or(|(_, number)| self.sends < number)).filter(|part| now >= part.from)
    }

    pub fn is_exact(&self, now: Duration) -> bool {
        self.open(now).is_some()
    }

    /// Whether the time of a doubtful send has passed without it.
    pub fn is_refuted(&self, now: Duration) -> bool {
        self.open(now).is_some_and(|part| part.send.is_none_or(|(at, _)| now > at + LEAD))
    }
}

fn lead_of(pace: &Pace) -> Option<Duration> {
    pace.stretched_at.map(|stretched| stretched.saturating_sub(LEAD))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_play_is_exact_from_before_each_doubtful_send_until_it_is_made_again() {
        let (mut first, mut pace, at) = (Recheck::of(None), Pace::default(), Duration::from_mins);
        first.note_send(&pace, at(1));
        assert!(first.doubt().is_none(), "no round had been left out");
        for minute in [100, 700] {
            pace.stretched_at = Some(at(minute));
            first.note_send(&pace, at(minute));
        }
        let mut second = Recheck::of(first.doubt());
        second.note_send(&pace, at(1));
        assert_eq!([90, 96].map(|minute| second.is_exact(at(minute))), [false, true]);
        second.note_send(&pace, at(100));
        assert_eq!([101, 696, 900].map(|minute| second.is_exact(at(minute))), [false, true, true]);
        assert_eq!([701, 706].map(|minute| second.is_refuted(at(minute))), [false, true]);
        assert!(second.doubt().is_none());
    }

    #[test]
    fn a_job_is_not_called_stuck_after_a_light_watch_alone() {
        let mut first = Recheck::of(None);
        assert!(first.lighten() && first.doubt().is_none());
        first.note_slowed_work();
        let mut second = Recheck::of(first.doubt());
        assert!(!second.lighten() && second.doubt().is_none());
    }
}
