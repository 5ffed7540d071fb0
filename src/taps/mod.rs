//! Where a trial can hold an app: its requests, its mail and its commits.

pub mod boundary;
pub mod commit;
pub mod intercept;
