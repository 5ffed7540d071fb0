//! What the sweep and the search share. A history has stops, each stop admits some acts, and a move, which is an act
//! at a stop, makes a longer scenario.

mod act;
mod mishap;
mod schedule;
mod stops;

pub use act::{Act, Rival};
pub use mishap::Mishap;
pub use schedule::{Move, Schedule, without_expectations};
pub use stops::{Runner, Stop, stops};
