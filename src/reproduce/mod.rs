//! Saved reports: checking, comparing, packing and running them again.

mod archive;
pub mod bisect;
pub mod change;
pub mod compare;
pub mod pack;
pub mod rerun;
mod saved;
mod table;
mod trust;
pub mod verify;

pub use saved::Saved;
