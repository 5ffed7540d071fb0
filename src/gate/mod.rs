//! What CI relies on: judging a run against a baseline, and joining the shards of a run.

mod judge;
mod merge;

pub use judge::{Ruling, Standing, judge, read};
pub use merge::merge;
