//! What only compares SDKs and models. Someone who tests their own app needs none of it.

pub mod reference;
pub mod service;
pub mod shapes;
pub mod stats;
