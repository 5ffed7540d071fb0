//! What users write: manifests, workloads and scenarios, and the messages of the worker protocol.

pub mod adapter;
pub mod protocol;
pub mod scenario;
