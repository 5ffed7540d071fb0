//! The app's own commits, as boundaries: each waits until the trial lets it be applied, and again
//! until the trial lets the app know.

mod exchange;
#[cfg(target_os = "linux")]
pub mod files;
mod listener;
#[cfg(target_os = "linux")]
mod pages;
pub mod postgres;
pub mod relay;
mod sql;
#[cfg(target_os = "linux")]
mod sqlite;
#[cfg(target_os = "linux")]
mod state_names;
mod tasks;
mod temporal;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use exchange::Inbox;
pub use listener::listen;
