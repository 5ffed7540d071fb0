//! Watches a person use their app once, and writes the project that does the same in a trial.
//!
//! A session fills a recording: the user's requests, the model's turns and what the app sent out. `learn` is a
//! pure function from that to the project's files. `replay` plays drafts of those, so that `learn` need not guess.

pub mod answers;
mod app;
mod arguments;
pub mod endpoints;
mod fence;
mod follow_up;
pub mod kept;
pub mod keyboard;
mod learn;
mod listening;
mod prompter;
mod proxy;
mod recording;
mod replay;
mod session;
mod stand_in;
mod terminal;

pub use learn::{FILES, LearntProject, Lessons, Question, error_in, exception, learn};
pub use recording::{AppLaunch, AppRecording, SideProcess};
pub use replay::Replayer;
pub use session::{Cues, record};
