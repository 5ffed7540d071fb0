//! Everything outside the worker: the model, the provider and the records, served on loopback.
//! The world remembers and answers. It never enforces the product's rules.

mod ask;
mod call;
mod form;
mod http;
mod listeners;
pub mod live;
pub mod mime;
mod model;
mod provider;
mod records;
mod signature;
mod state;
mod tables;
#[cfg(test)]
mod testing;
mod thinker;
pub mod wire;

pub use ask::{Ask, Refusal};
pub use call::ProviderCall;
pub use http::{Answer, Incoming, OwnAddress, Reply, Request, serve_http};
pub use listeners::Listeners;
pub use model::{Chosen, LAST_WORD, Model, Schema, may_say};
pub use provider::{Letter, Provider, links};
pub use records::Records;
pub use signature::Signer;
pub use state::{SavedWorld, World};
pub use thinker::{Thinker, Thought};
