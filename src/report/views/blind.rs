//! What Killpoint cannot see of a user's app, each with the line that would show it.

use indexmap::IndexSet;

use crate::check::{Invariant, Remark};
use crate::report::{Header, Trial};
use crate::support::text;

/// Each is a thing unseen, and the line to add with its place. The text is not yet safe for any medium.
pub fn blind_spots(header: &Header, trials: &[Trial]) -> IndexSet<(String, String)> {
    let is_users = |trial: &&Trial| header.adapters.get(&trial.id.adapter).is_some_and(|adapter| !adapter.built_in);
    let whole =
        trials.iter().filter(|trial| trial.judgement.verdict.is_concluded() && trial.judgement.doubts.is_empty());
    let mut spots = IndexSet::new();
    for Trial { id, judgement, .. } in whole.filter(is_users) {
        let Some(workload) = header.cases.get(&id.case_key()).map(|case| &case.workload) else { continue };
        let tool_on = |route: &str| {
            let rule = workload.rules().find(|rule| rule.route == route)?;
            Some(if rule.is_own() { rule.tool.clone() } else { format!("{}.then.{}", rule.tool, rule.name) })
        };
        for Remark { code, facts, .. } in &judgement.unchecked {
            let fact = |name: &str| facts.get(name).unwrap_or_default();
            match (&**code, fact("route").as_str().and_then(tool_on), fact("fields").get(0)) {
                ("fields_unchecked", Some(tool), Some(field)) => {
                    let line = format!("{field} = {{ is = VALUE }} under [tools.{tool}.fields] in the workload");
                    spots.insert(("whether the request's other fields are right".to_owned(), line));
                }
                ("review_not_shown", ..) => {
                    let line = match header.adapters[&id.adapter].server {
                        true => "pending = { field = \"PATH\" } under [server.outcome] in adapter.toml",
                        false => "\"pending\": [CALL] to the worker's report of `paused`",
                    };
                    spots.insert(("what the reviewer is shown".to_owned(), line.to_owned()));
                }
                ("condition_unobservable", ..) => {
                    let line = "world_records = true in adapter.toml, if the app reads its data from the world";
                    spots.insert(("when the app reads its own data".to_owned(), line.to_owned()));
                }
                ("outcome_inferred", ..) if let Some(word) = fact("word").as_str() => {
                    let line = format!(
                        "{word:?} = \"OUTCOME\" under [server.outcome.words] in adapter.toml, if that word says how the job ended"
                    );
                    spots.insert((format!("whether it is right to say `{}`", text::line(word)), line));
                }
                _ => {}
            }
        }
        if judgement.unchecked().any(|invariant| invariant == Invariant::Receipted) {
            let line = "receipts = [\"PROGRAM\", \"ARGUMENT\"] under [hooks] in adapter.toml. \
                        It prints the provider's ids, as in [{\"id\": \"effect_1\"}]";
            spots.insert(("whether the app notes what it sent".to_owned(), line.to_owned()));
        }
        if workload.preconditions.is_empty() && id.suite == "standard" {
            let line = "a precondition to the workload, and the hooks `setup` and `change` to adapter.toml: \
                        see \"Preconditions\" in docs/workloads.md";
            spots.insert(("what must still be true at the send".to_owned(), line.to_owned()));
        }
    }
    spots
}
