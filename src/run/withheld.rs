//! A report and a search's findings hold a workload's variables without their credentials. A run puts them back.

use std::sync::Arc;

use super::project::Project;
use crate::spec::adapter::{read_secret, secret_variable};
use crate::spec::scenario::{self, Case, Workload};
use crate::support::console::warn;
use crate::support::secrets::{self, MASK};

/// `given` is the run's `--workload`.
pub fn restore(cases: &mut [Arc<Case>], given: Option<&str>) {
    let is_masked = |case: &&mut Arc<Case>| case.workload.env.values().any(|value| value.contains(MASK));
    let mut originals = None;
    for case in cases.iter_mut().filter(is_masked) {
        let originals = originals.get_or_insert_with(|| at_hand(given));
        for (name, value) in Arc::make_mut(case).workload.env.iter_mut().filter(|(_, value)| value.contains(MASK)) {
            let mut own = originals.iter().filter_map(|workload| workload.env.get(name));
            match read_secret(name).or_else(|| own.find(|own| secrets::fits_masked(value, own)).cloned()) {
                Some(original) => *value = original,
                None => warn(format!(
                    "the workload's {name} was masked, so the app gets {MASK}. If it needs the real value, set {}",
                    secret_variable(name)
                )),
            }
        }
    }
}

fn at_hand(given: Option<&str>) -> Vec<Workload> {
    let own = Project::find().ok().and_then(|it| scenario::load_workload_from(it.workload.as_ref()?, it.root()).ok());
    given.and_then(|name| scenario::load_workload(name).ok()).into_iter().chain(own).collect()
}
