//! The nemesis strikes at a held boundary. `aim` decides what strikes where, and `crossing` carries that out.

mod aim;
mod crossing;
mod passage;

pub use aim::Nemesis;
pub use passage::{Passage, Stage, Ticket};
