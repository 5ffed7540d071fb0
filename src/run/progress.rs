//! Live progress on stderr: a bar on a terminal, and plain lines anywhere else.

use indicatif::{ProgressBar, ProgressStyle};

use crate::report::{Trial, terminal};
use crate::support::console::{aside, paint};
use crate::support::text;

/// A log gets about this many lines, however many trials there are.
const LINES: u64 = 100;

pub struct Progress {
    bar: ProgressBar,
    total: u64,
    quiet: bool,
}

impl Progress {
    pub fn new(total: usize, quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(total as u64) };
        if let Ok(style) = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}") {
            bar.set_style(style);
        }
        bar.tick();
        Self { bar, total: total as u64, quiet }
    }

    /// Prints something else without tearing the bar.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub fn advance(&self, trial: &Trial) {
        self.bar.inc(1);
        let (verdict, name, done) = (trial.judgement.verdict, text::line(&trial.id.to_string()), self.bar.position());
        let due = match self.bar.is_hidden() {
            true => done % self.total.div_ceil(LINES).max(1) == 0,
            false => verdict.fails(),
        };
        if due && !self.quiet {
            let verdict = paint(terminal::style(verdict), text::name(verdict));
            self.bar.suspend(|| aside(format!("[{done}/{}] {verdict} {name}", self.total)));
        }
        self.bar.set_message(name);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
