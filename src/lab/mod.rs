//! What only compares SDKs and models. Someone who tests their own app needs none of it.

pub mod bisect;
pub mod grades;
pub mod grading;
pub mod rates;
pub mod reference;
pub mod service;
pub mod shapes;
pub mod shrink_shapes;
