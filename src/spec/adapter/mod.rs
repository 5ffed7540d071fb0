//! Adapters: a manifest, the options of a SPEC, and the environment in which its workers start.

mod in_place;
mod manifest;
mod pause;
mod preset;
mod processes;
mod reading;
mod ready;
mod request;
mod secrets;
mod server;
mod shortcuts;
mod spec;
mod variables;
mod variant;

pub use manifest::Manifest;
pub use processes::MAIN;
pub use reading::{Calls, Reading};
pub use ready::{Ready, Versions};
pub use request::{AppRequest, optional};
pub use secrets::{read_secret, secret_variable};
pub use server::Server;
pub use shortcuts::{Leave, Shortcuts};
pub use spec::{Adapter, built_in_adapters};
