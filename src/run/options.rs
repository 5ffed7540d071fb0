//! How a plan is run.

use super::Jobs;
use super::models::ModelFlags;
use crate::report::Shard;

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Recorded in the report. Each trial's workers get it, plus the repeat index, as KILLPOINT_SEED
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Run each trial this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Run only the Ith of N even parts; `merge` joins them
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Keep the trials that an unfinished run into the same --out concluded
    #[arg(long)]
    pub resume: bool,
    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    pub model: ModelFlags,
    /// On a user's app the plain case comes first, and no other trial follows if it proves nothing.
    #[arg(skip)]
    pub plain_first: bool,
}

impl Options {
    pub fn new(jobs: Jobs) -> Self {
        Self {
            jobs,
            seed: 0,
            repeat: 1,
            shard: None,
            resume: false,
            quiet: false,
            model: ModelFlags::default(),
            plain_first: false,
        }
    }
}
