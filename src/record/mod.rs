//! Watches a person use their app once, and writes the project that does the same in a trial.
//!
//! A session fills a recording: the user's requests, the model's turns and what the app sent out. `learn` is a
//! pure function from that to the project's files.

mod app;
mod arguments;
mod learn;
mod listening;
mod prompter;
mod proxy;
mod recording;
mod session;
mod stand_in;

pub use learn::{FILES, LearntProject, learn};
pub use recording::{AppLaunch, SideProcess};
pub use session::{Cues, record};
