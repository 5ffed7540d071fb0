//! All that one trial's world remembers.

use std::sync::Arc;

use anyhow::Result;

use super::tables::Tables;
use super::wire::ModelCall;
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

/// With which another trial's world can go on.
pub struct SavedWorld {
    records: (Tables, u32),
    ledger: Tables,
    questions: Vec<(ModelCall, bool)>,
    now: u64,
}

impl<'a> World<'a> {
    pub fn new(case: &'a Arc<Case>, live: Option<Source>, now: u64) -> Result<Self> {
        let mut records = Records::new()?;
        for (key, value) in case.first_records() {
            records.put(&key, &value, None)?;
        }
        Ok(Self { records, provider: Provider::new(case, now)?, model: Thinker::start(case.clone(), live), now })
    }

    pub fn save(&self) -> Result<SavedWorld> {
        let Self { records, provider, model, now } = self;
        let questions = model.asked.lock().unwrap().clone();
        Ok(SavedWorld { records: records.save()?, ledger: provider.save()?, questions, now: *now })
    }

    /// Its model must be a script that has not been asked yet.
    pub fn restore(&mut self, saved: &SavedWorld) -> Result<()> {
        self.now = saved.now;
        saved.questions.iter().cloned().for_each(|(call, repeats)| drop(self.model.ask(call, repeats)));
        Ok(self.records.restore(&saved.records).and_then(|()| self.provider.restore(&saved.ledger))?)
    }
}
