//! The app's own commits, as boundaries: each waits until the trial lets it be applied, and again
//! until the trial lets the app know.

mod exchange;
mod pages;
pub mod postgres;
pub mod sqlite;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use exchange::Inbox;
