//! What happened in a trial, as numbered events.

mod content;
mod describe;
mod event;
mod normal;

pub use content::{Rewording, first_rewording};
pub use event::{End, Event, EventKind, FileChange, Shows};
pub use normal::{digest, first_parting};
