//! What CI relies on: judging a run against a baseline, and joining the shards of a run.

mod judge;
mod matching;
mod merge;
mod swept;
#[cfg(test)]
mod tests;
mod weaker;

pub use judge::judge;
pub use matching::require_match;
pub use merge::Shards;
