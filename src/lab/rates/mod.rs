//! How often the repeats of a trial fail, as a report shows it and as the gate compares it.

mod gate;
mod stats;
mod table;
mod view;

pub use gate::compare_rates;
pub use table::Rates;
