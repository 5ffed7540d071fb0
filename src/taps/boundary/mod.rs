//! Boundaries: whatever an app does that can be held just before it and just after it. Each kind is
//! one module that turns its protocol into an [`Exchange`]. The trial knows nothing else about it.

mod exchange;
pub mod http;
mod refusal;

pub use exchange::{Applied, Arrival, Context, Ending, Exchange, Inbox, Occasion, Sender, Wait};
