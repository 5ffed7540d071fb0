//! Cases for a model that follows no script.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::spec::scenario::{Case, Expect, Scenario};

/// Drops the expectations, which say what the script leads to, and leaves the invariants to judge.
/// Cases that differ only in their script become one, without the parameter that chose it.
pub fn unscripted(cases: &[Arc<Case>], instructions: Option<&str>, prompt: Option<&str>) -> Vec<Arc<Case>> {
    let mut kept: IndexMap<String, Case> = IndexMap::new();
    for scripted in cases {
        let mut case = Case::clone(scripted);
        instructions.into_iter().for_each(|text| text.clone_into(&mut case.workload.instructions));
        prompt.into_iter().for_each(|text| text.clone_into(&mut case.workload.prompt));
        let steps = case.scenario.steps.iter_mut().map(|step| &mut step.expect);
        for expect in steps.chain([&mut case.scenario.expect]) {
            // This one is about the SDK's order of work, whatever the model says.
            *expect = Expect { none_while_held: std::mem::take(&mut expect.none_while_held), ..Expect::default() };
        }
        case.params.retain(|_, label| Some(&*label) != scripted.scenario.script.as_ref());
        let unchosen = |case: &Case| Scenario { script: None, ..case.scenario.clone() };
        if kept.get(&case.key()).is_some_and(|first| unchosen(first) != unchosen(&case)) {
            case.params = scripted.params.clone();
        }
        kept.entry(case.key()).or_insert(case);
    }
    kept.into_values().map(Arc::new).collect()
}
