//! The report: its format, how it is written and read, and the views drawn from it.

pub mod baseline;
mod checks;
pub mod coverage;
pub mod escape;
mod format;
mod identity;
mod journal;
pub mod masking;
mod outline;
mod output;
mod reach;
pub mod read;
mod rerun;
pub mod ruling;
mod section;
pub mod views;

pub use checks::Checks;
pub use format::{AdapterRecord, FORMAT, Header, OWN_FOLDER, Report, Run, Trial};
pub use identity::{Identity, Shard};
pub use journal::Journal;
pub use output::Output;
pub use reach::Reach;
pub use ruling::Ruling;
pub use section::Section;
pub use views::terminal;
