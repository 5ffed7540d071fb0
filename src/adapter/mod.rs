//! Adapters: a manifest, the options of a SPEC, and the environment in which its workers start.

mod manifest;
mod ready;
mod server;
mod spec;
mod variables;

pub use manifest::Manifest;
pub use ready::{Ready, Versions};
pub use server::{Calls, Reading, Request, Server};
pub use spec::{Adapter, built_in_adapters};
