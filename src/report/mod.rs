//! The report: its format, how it is written and read, and the views drawn from it.

pub mod baseline;
pub mod coverage;
mod format;
mod journal;
mod output;
mod rates;
pub mod read;
pub mod views;

pub use format::{AdapterRecord, FORMAT, Header, Identity, LiveModel, OWN_FOLDER, Report, Run, Shard, Trial};
pub use journal::Journal;
pub use output::Output;
pub use views::terminal;
