//! A real model that is asked the same thing twice means the same and words it differently.

use serde_json::Value;

use crate::spec::scenario::{Rule, ScriptedCall, Workload};
use crate::support::value::{self, Object};

/// The arguments of a call when it is made again, with `repeats` counted from 1.
pub fn reword(workload: &Workload, rule: &Rule, call: &ScriptedCall, repeats: usize) -> Object {
    let ending = |times| " Thank you.".repeat(times);
    let argument = |(name, own): (&String, &Value)| {
        let value = match (rule.reworded.get(name), own) {
            (Some(Value::String(text)), _) => (text.clone() + &ending(repeats - 1)).into(),
            (Some(other), _) => other.clone(),
            (None, Value::String(text)) if rule.reworded.is_empty() && is_free(workload, &call.tool, name, text) => {
                (text.clone() + &ending(repeats)).into()
            }
            _ => own.clone(),
        };
        (name.clone(), value)
    };
    call.args.iter().map(argument).collect()
}

/// Whether an argument is prose on which nothing depends but the review.
fn is_free(workload: &Workload, name: &str, argument: &str, text: &str) -> bool {
    let Some(tool) = workload.tools.get(name) else { return false };
    let conditions = || workload.preconditions_of(name).map(|(_, condition)| condition);
    let gated = tool.gate.tests().flat_map(|test| [Some(&*test.field), test.arg.as_deref()]).flatten();
    let compared = conditions().flat_map(|condition| condition.holds.tests()).filter_map(|test| test.arg.as_deref());
    let records = conditions().flat_map(|condition| &condition.record).flat_map(|record| value::placeholders(record));
    let identity = tool.identity.iter().flatten().map(String::as_str);
    let route = workload.route_of(name).and_then(|route| workload.routes.get(route));
    // A field in which a second item would add a recipient holds the first.
    let chooses = |(sent, place): &(&String, &String)| {
        *sent == argument && route.is_some_and(|route| route.is_sensitive(&format!("{place}.1")))
    };
    tool.identity.is_some()
        && text.trim().contains(' ')
        && !identity.chain(gated).chain(compared).chain(records).any(|path| value::root(path) == argument)
        && !tool.places().iter().any(chooses)
}
