//! Live progress on stderr: a bar on a terminal, and plain lines anywhere else. Each finding is printed when it is
//! first made, so that nobody has to wait for the end of a long run.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::check::Judgement;
use crate::report::{Trial, cause, terminal};
use crate::support::console::{aside, paint};
use crate::support::period::Period;
use crate::support::{secrets, text};

/// A log gets about this many lines, however many trials there are.
const LINES: u64 = 100;
/// A run that is younger, or that has less left, is told no time.
const SHORT: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    /// The adapter and the symptom of each violation that has been printed.
    found: RefCell<BTreeSet<(String, String)>>,
}

impl Progress {
    pub fn new(total: usize, quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.set_length(total as u64);
        if let Ok(style) = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed}{left} {wide_msg}") {
            bar.set_style(style.with_key("left", |state: &ProgressState, line: &mut dyn std::fmt::Write| {
                let _ = line.write_str(&time_left(state.elapsed(), state.pos(), state.len().unwrap_or_default()));
            }));
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_secs(1));
        }
        Self { bar, quiet, found: RefCell::default() }
    }

    /// More trials have been planned.
    pub fn grow(&self, more: usize) {
        self.bar.inc_length(more as u64);
    }

    /// Prints something else without tearing the bar.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub fn advance(&self, trial: &Trial) {
        self.bar.inc(1);
        let (verdict, name) = (trial.judgement.verdict, text::line(&trial.id.to_string()));
        let (done, total) = (self.bar.position(), self.bar.length().unwrap_or_default());
        let news = self.news(&trial.id.adapter, &trial.judgement);
        let (is_due, left) = match self.bar.is_hidden() {
            true => (done % total.div_ceil(LINES).max(1) == 0, time_left(self.bar.elapsed(), done, total)),
            false => (verdict.fails() && trial.judgement.violations.is_empty(), String::new()),
        };
        if (is_due || !news.is_empty()) && !self.quiet {
            let verdict = paint(terminal::style(verdict), text::name(verdict));
            self.bar.suspend(|| aside(format!("[{done}/{total}] {verdict} {name}{left}{news}")));
        }
        self.bar.set_message(secrets::mask(&name).to_string());
    }

    /// A line for each violation of a kind that the adapter has not shown yet.
    fn news(&self, adapter: &str, judgement: &Judgement) -> String {
        let mut found = self.found.borrow_mut();
        let news = cause::symptoms(judgement)
            .into_iter()
            .filter(|(symptom, _)| found.insert((adapter.to_owned(), symptom.clone())));
        news.map(|(_, violation)| format!("\n  found: {}", text::line(&violation.message))).collect()
    }

    /// A search of this name has played a schedule.
    pub fn searched(&self, name: &str, judgement: &Judgement) {
        self.bar.set_position((self.bar.position() + 1).min(self.bar.length().unwrap_or_default()));
        let news = self.news(name, judgement);
        if !news.is_empty() && !self.quiet {
            self.bar.suspend(|| aside(format!("{}:{news}", text::line(name))));
        }
    }

    /// A search learns its size as it goes. Where no bar shows, `words` are printed.
    pub fn reach(&self, done: usize, total: usize, words: Option<String>) {
        self.bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        let Some(words) = words.filter(|_| !self.quiet) else { return };
        match self.bar.is_hidden() {
            true => aside(words + &time_left(self.bar.elapsed(), done as u64, total as u64)),
            false => self.bar.set_message(words),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// At the pace of the run so far.
fn time_left(elapsed: Duration, done: u64, total: u64) -> String {
    let left = (elapsed.as_secs_f64() * total.saturating_sub(done) as f64 / done.max(1) as f64) as u64;
    let step = if left < 120 { SHORT.as_secs() } else { 60 };
    let left = Duration::from_secs(left / step * step);
    if done == 0 || elapsed.min(left) < SHORT { String::new() } else { format!(", about {} left", Period(left)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_is_told_once_there_is_a_pace_and_a_wait() {
        let left = |seconds, done| time_left(Duration::from_secs(seconds), done, 100);
        assert_eq!([left(21, 50), left(30, 10)], [", about 20s left", ", about 4m left"]);
        assert_eq!([left(60, 0), left(2, 1), left(60, 99)], ["", "", ""]);
    }
}
