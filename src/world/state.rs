//! All that one trial's world remembers.

use std::sync::Arc;

use anyhow::Result;

use super::{Provider, Records, Thinker};
use crate::spec::scenario::Case;
use crate::world::live::Source;

pub struct World<'a> {
    pub records: Records,
    pub provider: Provider<'a>,
    pub model: Thinker,
    /// In seconds since 1970.
    pub now: u64,
}

impl<'a> World<'a> {
    pub fn new(case: &'a Arc<Case>, live: Option<Source>, now: u64) -> Result<Self> {
        let mut records = Records::new()?;
        for (key, value) in case.first_records() {
            records.put(&key, &value, None)?;
        }
        Ok(Self { records, provider: Provider::new(case, now)?, model: Thinker::start(case.clone(), live), now })
    }
}
