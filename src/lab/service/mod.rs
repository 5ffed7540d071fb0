//! The product service: the code that a product needs around an SDK's gate. docs/lab/sdks.md lists its
//! guards. It runs in a worker's process group, and knows only what the protocol tells it.

mod account;
mod api;
mod guards;
mod host;
mod mcp;
mod product;
mod sending;
mod tools;
mod world;

pub use account::Turn;
pub use host::host;
pub use product::Service;
pub use world::WorldClient;
