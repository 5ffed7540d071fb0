//! The report: its format, how it is written and read, and the views drawn from it.

mod advice;
pub mod baseline;
pub mod cause;
mod checks;
pub mod coverage;
pub mod earlier;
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
#[cfg(test)]
pub mod testing;
pub mod views;

pub use checks::Checks;
pub use format::{AdapterRecord, FORMAT, FileKind, Header, OWN_FOLDER, Report, Run, Trial};
pub use identity::{Identity, Shard};
pub use journal::Journal;
pub use output::Output;
pub use reach::EffectFaults;
pub use ruling::GateRuling;
pub use section::Section;
pub use views::terminal;
