//! From a selection to a report: plan, install, play in parallel, publish.

mod conductor;
mod control;
mod diagnosis;
mod execute;
pub mod explore;
mod finished;
mod fleet;
pub mod gate;
mod interrupt;
mod models;
pub mod moves;
mod options;
mod overlooked;
mod plain;
mod plan;
mod pool;
mod progress;
mod project;
pub mod reproduce;
mod resume;
mod sweep;
mod withheld;

pub use execute::{conduct, execute};
pub use finished::{Finished, Unpublished};
pub use fleet::Fleet;
pub use interrupt::Interrupt;
pub use models::ModelFlags;
pub use options::Options;
pub use plain::plain_case;
pub use plan::{Plan, Selection};
pub use pool::{Jobs, play_all};
pub use project::Project;
