//! `explore`: the search for kill points and races that no scenario names.
//!
//! A schedule is an ordinary scenario. Playing one shows its stops, a move at a stop makes a longer
//! schedule, and a schedule that breaks an invariant is shrunk and written to a file.

mod cause;
mod files;
mod frontier;
mod lab;
mod ledger;
mod rules;
mod search;
mod session;
mod shrink;

pub use files::Folder;
pub use search::Budget;
pub use session::{SearchOrder, explore};
