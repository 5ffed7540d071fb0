//! Counts what becomes of each schedule.

use indexmap::IndexMap;

use crate::report::coverage::{Ending, Fate, Listed, Row, Search, Tally};
use crate::run::moves::Move;
use crate::support::text;

/// Schedules that the report names one by one. The counts and the digest cover them all.
pub const LISTED: usize = 1_000;

const UNSEEN_WRITES: &str = "faults between the app's own writes, since none was seen: \
    Killpoint sees only writes to the stores that the trial starts, and to files in the sandbox on Linux";

#[derive(Default)]
pub struct Ledger {
    pub total: Tally,
    /// The scenario's own run showed none of the app's writes.
    pub is_blind: bool,
    levels: Vec<Tally>,
    rows: IndexMap<(String, Option<String>), Row>,
    listed: Vec<Listed>,
    digest: String,
}

impl Ledger {
    fn tallies(&mut self, of: &Move) -> [&mut Tally; 3] {
        let level = of.from.moves.len();
        self.levels.resize(self.levels.len().max(level + 1), Tally::default());
        let key = (of.stop.worker.clone(), of.stop.point.as_ref().map(ToString::to_string));
        let row = self.rows.entry(key).or_insert_with_key(|(worker, point)| Row {
            worker: worker.clone(),
            point: point.clone(),
            moves: Default::default(),
        });
        [&mut self.total, &mut self.levels[level], row.moves.entry(of.kind()).or_default()]
    }

    /// Every move starts as untried.
    pub fn open(&mut self, each: &Move) {
        self.tallies(each).into_iter().for_each(|tally| tally.untried += 1);
    }

    pub fn settle(&mut self, each: &Move, fate: Fate, doubt: Option<String>) {
        for tally in self.tallies(each) {
            tally.untried -= 1;
            *tally.of(fate) += 1;
        }
        if fate == Fate::Equivalent {
            return;
        }
        let moves = Vec::from_iter(each.from.moves.iter().cloned().chain([each.describe()]));
        if fate != Fate::Untried {
            self.digest = text::fingerprint(format!("{} {} {}", self.digest, moves.join("; "), text::name(fate)));
        }
        if self.listed.len() < LISTED || fate == Fate::Inconclusive && self.total.inconclusive <= LISTED {
            self.listed.push(Listed { moves, result: fate, doubt });
        }
    }

    pub fn close(self, adapter: &str, case: String, ending: Ending, mut omitted: Vec<String>) -> Search {
        let Self { total, is_blind, levels, rows, listed, digest } = self;
        let mut points = Vec::from_iter(rows.into_values());
        points.sort_by_cached_key(|row| (!row.worker.starts_with("start"), row.worker.len(), row.worker.clone()));
        let complete = Search::is_complete(ending, total) && !is_blind;
        omitted.extend(is_blind.then(|| UNSEEN_WRITES.to_owned()));
        Search {
            adapter: adapter.to_owned(),
            case,
            ending,
            complete,
            blind: is_blind,
            omitted,
            total,
            levels,
            points,
            findings: Vec::new(),
            schedules: listed,
            digest,
        }
    }
}
