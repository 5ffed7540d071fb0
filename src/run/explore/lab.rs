//! Plays variants of one case on one adapter.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::check::{self, Judgement};
use crate::run::{Interrupt, Jobs, play_all};
use crate::spec::adapter::Ready;
use crate::spec::scenario::{Case, Scenario};
use crate::trial::{Played, Setup};

pub struct Lab<'a> {
    pub adapter: &'a Arc<Ready>,
    pub case: &'a Case,
    pub seed: u64,
    pub jobs: Jobs,
    pub interrupt: &'a Interrupt,
}

pub struct PlayedSchedule {
    pub case: Arc<Case>,
    pub played: Played,
    pub judgement: Judgement,
}

impl Lab<'_> {
    pub fn case_of(&self, scenario: &Scenario) -> Case {
        Case { scenario: scenario.clone(), ..self.case.clone() }
    }

    /// What `keep` makes of each run, by the scenario's number. Those that an interrupt stopped are missing.
    pub async fn play<'s, T>(
        &self,
        scenarios: impl IntoIterator<Item = (usize, &'s Scenario)>,
        mut keep: impl FnMut(usize, PlayedSchedule) -> T,
    ) -> Result<BTreeMap<usize, T>> {
        let setup = |scenario| Setup::new(self.adapter, &Arc::new(self.case_of(scenario)), self.seed);
        let setups = scenarios.into_iter().map(|(number, scenario)| (number, setup(scenario)));
        let mut kept = BTreeMap::new();
        play_all(setups, self.jobs, self.interrupt, |number, setup, played| {
            let judgement = check::check(&setup.case, &played.events);
            kept.insert(number, keep(number, PlayedSchedule { case: setup.case.clone(), played, judgement }));
            Ok(())
        })
        .await?;
        Ok(kept)
    }

    pub async fn play_one(&self, scenario: &Scenario) -> Result<Option<PlayedSchedule>> {
        Ok(self.play([(0, scenario)], |_, run| run).await?.remove(&0))
    }
}
