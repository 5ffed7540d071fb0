//! What happened in a trial, as numbered events.

mod describe;
mod event;
mod normal;

pub use event::{End, Event, Shows, What};
pub use normal::{digest, first_parting};
