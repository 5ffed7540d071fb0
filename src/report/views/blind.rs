//! What Killpoint cannot see of a user's app, each with the line that would show it.

use indexmap::IndexSet;

use crate::check::{Invariant, Remark};
use crate::report::{Header, Trial};
use crate::support::text;

/// A thing unseen, and the line to add with its place. The text is not yet safe for any medium.
pub type BlindSpot = (String, String);

pub fn blind_spots(header: &Header, trials: &[Trial]) -> IndexSet<BlindSpot> {
    let whole =
        trials.iter().filter(|trial| trial.judgement.verdict.is_concluded() && trial.judgement.doubts.is_empty());
    let mut spots = IndexSet::new();
    for trial @ Trial { id, judgement, .. } in whole.filter(|trial| is_users(header, trial)) {
        spots.extend(judgement.unchecked.iter().filter_map(|remark| spot(header, trial, remark)));
        if judgement.unchecked().any(|invariant| invariant == Invariant::Receipted) {
            let line = "receipts = [\"PROGRAM\", \"ARGUMENT\"] under [hooks] in adapter.toml. \
                        It prints the provider's ids, as in [{\"id\": \"effect_1\"}]";
            spots.insert(("whether the app notes what it sent".to_owned(), line.to_owned()));
        }
        let Some(case) = header.cases.get(&id.case_key()).filter(|_| id.suite == "standard") else { continue };
        if case.workload.preconditions.is_empty() {
            let line = "a precondition to the workload, and `records` under [rows] or a `change` hook to adapter.toml: \
                        see \"Preconditions\" in docs/workloads.md";
            spots.insert(("what must still be true at the send".to_owned(), line.to_owned()));
        }
        if case.workload.jobs.is_empty() {
            let line = "a second job under [jobs] in the workload: see \"Several jobs\" in docs/workloads.md";
            spots.insert(("whether two jobs share an idempotency key or a decision".to_owned(), line.to_owned()));
        }
    }
    spots
}

/// For something that a trial left unchecked, if a line would mend that.
pub fn spot(header: &Header, trial: &Trial, Remark { code, facts, .. }: &Remark) -> Option<BlindSpot> {
    let workload = &header.cases.get(&trial.id.case_key()).filter(|_| is_users(header, trial))?.workload;
    let fact = |name: &str| facts.get(name).unwrap_or_default();
    Some(match &**code {
        "fields_unchecked" => {
            let (rule, field) = (workload.rules().find(|rule| fact("route") == rule.route)?, fact("fields").get(0)?);
            let tool = if rule.is_own() { rule.tool.clone() } else { format!("{}.then.{}", rule.tool, rule.name) };
            let line = format!("{field} = {{ is = VALUE }} under [tools.{tool}.fields] in the workload");
            ("whether the request's other fields are right".to_owned(), line)
        }
        "review_not_shown" => {
            let line = "pending = { field = \"PATH\" } under [server.outcome] in adapter.toml, \
                        or without a server \"pending\": [CALL] to the worker's report of `paused`";
            ("what the reviewer is shown".to_owned(), line.to_owned())
        }
        "condition_unobservable" => {
            let line = "world_records = true in adapter.toml, if the app reads its data from the world";
            ("when the app reads its own data".to_owned(), line.to_owned())
        }
        "outcome_inferred" => {
            let word = fact("word").as_str()?;
            let line = format!(
                "{word:?} = \"OUTCOME\" under [server.outcome.words] in adapter.toml, if that word says how the job ended"
            );
            (format!("whether it is right to say `{}`", text::line(word)), line)
        }
        _ => return None,
    })
}

fn is_users(header: &Header, trial: &Trial) -> bool {
    header.adapters.get(&trial.id.adapter).is_some_and(|adapter| !adapter.built_in)
}
