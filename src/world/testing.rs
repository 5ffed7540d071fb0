//! Cases for the tests of the world.

use crate::spec::scenario::{self, Case};

/// A case of this workload, whose scenario has these keys.
pub fn case(workload: &str, scenario: &str) -> Case {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("case.toml");
    std::fs::write(folder.path().join("workload.toml"), workload).unwrap();
    std::fs::write(&file, format!("workload = 'workload.toml'\nstep = [{{ do = 'start' }}]\n{scenario}")).unwrap();
    scenario::load_scenario(
        &crate::support::source::Source::read(&crate::support::place::Place::Disk(file)).unwrap(),
        None,
    )
    .unwrap()
    .remove(0)
}
