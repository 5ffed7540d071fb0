//! The plain case: one request, approved, with no fault. On a user's app it is played before any other, so that a
//! manifest which does not fit is not mistaken for an app that cannot recover.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::diagnosis::Diagnosis;
use super::{Interrupt, Jobs, play_all};
use crate::check::Verdict;
use crate::report::{Header, Identity, Trial};
use crate::scenario::{self, Case, Workload};
use crate::support::console::{DOUBT, aside, paint};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::trial::Setup;

const SUITE: &str = "standard";
const SCENARIO: &str = "approve";

pub fn plain_case(workload: &Workload) -> Result<Case> {
    let file = Place::embedded("scenarios").join(SUITE).join(format!("{SCENARIO}.toml"));
    scenario::load_scenario(&Source::read(&file)?, Some(workload))?.pop().context("there is no plain case")
}

/// Whether this is the plain case on a user's app.
pub fn is_plain(header: &Header, id: &Identity) -> bool {
    let is_case = (&*id.suite, &*id.scenario, id.repeat) == (SUITE, SCENARIO, 0);
    is_case && is_users(header, id) && header.cases.get(&id.case_key()).is_some_and(|case| case.built_in)
}

/// A live model may fail the plain case by chance, so with one no app counts.
fn is_users(header: &Header, id: &Identity) -> bool {
    header.run.model.is_none() && header.adapters.get(&id.adapter).is_some_and(|adapter| !adapter.built_in)
}

/// The apps on which nothing has concluded. A run that leaves the plain case out plays it for those, to say why.
#[derive(Default)]
pub(super) struct Doubted {
    /// By SPEC: one of its trials, or nothing once one has concluded.
    apps: IndexMap<String, Option<Setup>>,
}

impl Doubted {
    pub fn note(&mut self, trial: &Trial, setup: &Setup) {
        let (spec, verdict) = (trial.id.adapter.clone(), trial.judgement.verdict);
        if verdict.is_concluded() {
            self.apps.insert(spec, None);
        } else if verdict == Verdict::Inconclusive && setup.case.suite == SUITE {
            self.apps.entry(spec).or_insert_with(|| Some(setup.clone()));
        }
    }

    pub async fn explain(self, header: &Header, jobs: Jobs, interrupt: &Interrupt) -> Result<()> {
        let mut setups = Vec::new();
        for (spec, setup) in self.apps.into_iter().filter_map(|(spec, setup)| Some((spec, setup?))) {
            let case = plain_case(&setup.case.workload)?;
            let id = Identity::new(&spec, &case, 0);
            if is_users(header, &id) && !header.cases.contains_key(&id.case_key()) {
                setups.push((id, Setup::new(&setup.adapter, &case.into(), setup.seed)));
            }
        }
        play_all(setups, jobs, interrupt, |id, setup, played| {
            explain(&setup.case, &Trial::judge(id, &setup.case, played.events));
            Ok(())
        })
        .await
    }
}

/// Says where a plain case broke, if it did.
pub(super) fn explain(case: &Case, trial: &Trial) {
    let Some(Diagnosis { link, seen, change }) = Diagnosis::of(case, trial) else { return };
    let heading = format!("The plain case breaks on {} at: {link}", text::line(&trial.id.adapter));
    aside(format!("\n{}\n  path:   {}", paint(DOUBT, heading), link.path()));
    aside(format!("  seen:   {}\n  change: {}\n", text::block(&seen, "          "), text::line(&change)));
}

/// Whether a trial has only the violations that the plain case has on the same app, and so tells nothing new.
pub fn echoes(plain: &Trial, trial: &Trial) -> bool {
    let is_known = |code: &String| plain.judgement.violations.iter().any(|known| known.code == *code);
    let Trial { id, judgement, .. } = trial;
    (id.adapter == plain.id.adapter && *id != plain.id)
        && judgement.verdict == Verdict::Violation
        && judgement.violations.iter().all(|violation| is_known(&violation.code))
}
