//! Turns an adapter's command and locked environment into something that can be started.

mod bundle;
mod cache;
#[cfg(feature = "provision")]
mod conda;
mod doctor;
mod environment;
mod installer;
mod language;
mod lock;
mod npm;
mod once;
mod packages;
mod pin;
mod preload;
mod prepare;
mod snapshot;
mod sources;
mod stores;
mod tools;
mod uv;
mod warm;

pub use doctor::{Check, doctor};
pub use environment::Environment;
pub use installer::withhold;
pub use lock::{Lock, lock_hash};
pub use packages::{prune, releases};
pub use pin::Pin;
pub use preload::{hand_down, library, preload};
pub use prepare::{Facts, Launch, Needs, Startup, prepare};
pub use sources::survey;
pub use stores::{Database, MysqlLink, SavedDatabase, StoreKind, Stores, bson};
pub use tools::tool;
pub use warm::{Forked, Parents, Starts, warm_up};
