//! What happened in a trial, as numbered events.

mod describe;
mod event;
mod normal;

pub use event::{End, Event, EventKind, Shows};
pub use normal::{digest, first_parting};
