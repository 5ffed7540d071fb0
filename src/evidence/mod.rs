//! Reports as evidence: the gate, and checking, comparing, joining, packing and reproducing them.

mod archive;
pub mod bisect;
mod change;
pub mod compare;
pub mod gate;
pub mod merge;
pub mod pack;
pub mod reproduce;
mod saved;
mod table;
mod trust;
pub mod verify;

pub use saved::Saved;
