//! Everything outside the worker: the model, the provider and the records, served on loopback.
//! The world remembers and answers. It never enforces the product's rules.

mod ask;
mod form;
mod http;
mod model;
mod provider;
mod records;
mod state;
mod thinker;

pub use ask::{Ask, Refusal};
pub use http::{Answer, Incoming, Reply, Request, Server};
pub use model::Model;
pub use provider::{Provider, ProviderCall};
pub use records::Records;
pub use state::World;
pub use thinker::{Thinker, Thought};
