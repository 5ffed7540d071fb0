//! From a selection to a report: plan, install, play in parallel, publish.

mod control;
mod diagnosis;
mod execute;
pub mod explore;
mod finished;
mod fleet;
pub mod gate;
mod interrupt;
mod models;
mod overlooked;
mod plain;
mod plan;
mod pool;
mod progress;
mod project;
pub mod reproduce;
mod resume;
mod withheld;

pub use execute::{Options, conduct, execute};
pub use finished::{Finished, Unpublished};
pub use fleet::Fleet;
pub use interrupt::Interrupt;
pub use models::ModelFlags;
pub use plain::plain_case;
pub use plan::{Plan, Selection};
pub use pool::{Jobs, play_all};
pub use project::Project;
