//! What a report says about a trial beside its verdict. Nothing here changes one, but for `false_words`.

mod grade;
mod layer;
mod workers;

pub use grade::{false_words, grade, original_incorrect};
pub use layer::stopped_by;
pub use workers::{lives, observations, versions};
