//! Adapters: a manifest, the options of a SPEC, and the environment in which its workers start.

mod manifest;
mod ready;
mod spec;
mod variables;

pub use manifest::Manifest;
pub use ready::{Ready, Versions};
pub use spec::{Adapter, built_in_adapters};
