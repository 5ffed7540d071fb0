//! Small parts that every other module may use, and that know nothing of trials.

pub mod activity;
pub mod client;
pub mod console;
pub mod exit;
pub mod limits;
pub mod period;
pub mod place;
pub mod secrets;
pub mod source;
pub mod text;
pub mod value;
