//! Saved reports: checking, comparing, packing and running them again.

mod archive;
pub mod change;
pub mod compare;
mod ignored;
mod masked_sources;
mod pack;
pub mod packing;
mod rejudge;
pub mod rerun;
mod saved;
mod side;
mod table;
mod trust;
pub mod verify;
mod worker_files;

pub use saved::Saved;
pub use side::{Side, facts};
