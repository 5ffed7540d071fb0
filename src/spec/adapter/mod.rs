//! Adapters: a manifest, the options of a SPEC, and the environment in which its workers start.

mod endpoint;
mod hooks;
mod in_place;
mod manifest;
mod pause;
mod preset;
mod processes;
mod reading;
mod ready;
mod request;
mod rows;
mod secrets;
mod server;
mod shortcuts;
mod spec;
mod terminal;
mod variables;
mod variant;
mod webhooks;

pub use endpoint::Endpoint;
pub use manifest::Manifest;
pub use processes::{Companion, MAIN};
pub use reading::{Calls, Reading};
pub use ready::{Ready, Versions};
pub use request::{AppRequest, optional};
pub use rows::{ROWS_HOOK, Rows, STORES};
pub use secrets::{give_secret, read_secret, secret_variable};
pub use server::Server;
pub use shortcuts::{Leave, Shortcuts};
pub use spec::{Adapter, built_in_adapters};
pub use terminal::{TYPIST, Terminal};
