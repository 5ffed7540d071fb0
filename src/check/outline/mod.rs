//! What a report says about a trial beside its verdict. Nothing here changes one, but for `false_words`.

mod layer;
mod said;
mod workers;

pub use layer::stopped_by;
pub use said::{false_words, last_words};
pub use workers::{lives, observations, versions};
