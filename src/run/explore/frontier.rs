//! The moves that wait to be tried, and the order in which they are.
//!
//! Batches have a fixed size and their results are taken in order, so the sequence of schedules
//! depends on neither `--jobs` nor timing.
//!
//! For an app that keeps its data in the world's records, a move after the first is made only once in each state. The
//! world sees neither a worker's memory nor its state folder. So this assumes that saved state which makes no difference
//! to an undisturbed recovery makes none to a disturbed one. `--no-reduce` and `--random` do without that assumption.

use std::collections::{BTreeMap, HashSet, VecDeque};

use indexmap::IndexMap;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::report::coverage::{MoveKind, Scope};
use crate::run::moves::Move;
use crate::support::limits;

pub trait Frontier {
    /// Takes the moves of one schedule, and returns any that others stand for.
    fn offer(&mut self, moves: Vec<Move>) -> Vec<Move>;
    fn take(&mut self, most: usize) -> Vec<Move>;
}

pub fn frontier(scope: &Scope, merge: bool, seed: u64) -> Box<dyn Frontier> {
    if scope.random {
        Box::new(Random { generator: ChaCha8Rng::seed_from_u64(seed), pools: BTreeMap::new() })
    } else {
        Box::new(Exhaustive { merge, ..Exhaustive::default() })
    }
}

/// Shorter schedules first.
#[derive(Default)]
struct Exhaustive {
    merge: bool,
    level: VecDeque<Move>,
    /// By signature, or without merging by a running number.
    next: IndexMap<u64, Move>,
    taken: HashSet<u64>,
}

impl Frontier for Exhaustive {
    fn offer(&mut self, moves: Vec<Move>) -> Vec<Move> {
        let mut covered = Vec::new();
        // What does not fit stays untried.
        let room = limits::TRIALS.saturating_sub(self.taken.len() + self.next.len());
        for each in moves.into_iter().take(room) {
            let signature = if self.merge { each.signature() } else { (self.taken.len() + self.next.len()) as u64 };
            // The later of two stays: its earlier workers got further, and may have saved more where we cannot see.
            covered.extend(if self.taken.contains(&signature) {
                Some(each)
            } else {
                self.next.insert(signature, each)
            });
        }
        covered
    }

    fn take(&mut self, most: usize) -> Vec<Move> {
        if self.level.is_empty() {
            self.taken.extend(self.next.keys());
            self.level = std::mem::take(&mut self.next).into_values().collect();
        }
        self.level.drain(..most.min(self.level.len())).collect()
    }
}

/// Draws a length, then a schedule of that length, a kind of move and a move, none twice.
struct Random {
    generator: ChaCha8Rng,
    /// By length: schedules, each with its open moves by kind.
    pools: BTreeMap<usize, Vec<Vec<Vec<Move>>>>,
}

impl Random {
    /// Schedules that are kept for each length.
    const POOL: usize = 512;

    /// By plain arithmetic on the generator's output, since `rand`'s ranges may change between releases.
    fn below(generator: &mut ChaCha8Rng, bound: usize) -> usize {
        (generator.next_u64() % bound as u64) as usize
    }

    fn draw(&mut self) -> Option<Move> {
        self.pools.retain(|_, pool| !pool.is_empty());
        let mut below = |bound: usize| Self::below(&mut self.generator, bound.max(1));
        let length = below(self.pools.len());
        let pool = self.pools.values_mut().nth(length)?;
        let schedule = below(pool.len());
        let kinds = &mut pool[schedule];
        let kind = below(kinds.len());
        let index = below(kinds[kind].len());
        let drawn = kinds[kind].swap_remove(index);
        kinds.retain(|moves| !moves.is_empty());
        pool.retain(|kinds| !kinds.is_empty());
        Some(drawn)
    }
}

impl Frontier for Random {
    fn offer(&mut self, moves: Vec<Move>) -> Vec<Move> {
        if let Some(first) = moves.first() {
            let pool = self.pools.entry(first.from.moves.len()).or_default();
            if pool.len() == Self::POOL {
                pool.swap_remove(Self::below(&mut self.generator, Self::POOL));
            }
            let mut kinds: BTreeMap<MoveKind, Vec<Move>> = BTreeMap::new();
            moves.into_iter().for_each(|each| kinds.entry(each.kind()).or_default().push(each));
            pool.push(kinds.into_values().collect());
        }
        Vec::new()
    }

    fn take(&mut self, most: usize) -> Vec<Move> {
        std::iter::from_fn(|| self.draw()).take(most).collect()
    }
}
