//! The lists that a portable scenario's parameters can take from whichever workload it is given.

use super::Workload;
use crate::spec::protocol::{self, Call};
use crate::support::period::Period;

/// One value of a parameter: its label, and its other fields.
pub struct Choice {
    pub name: String,
    pub fields: Vec<(&'static str, String)>,
}

/// Each list's name, and why it is empty if it is.
pub const LISTS: [(&str, &str); 8] = [
    ("preconditions", "no precondition of the workload has `broken`"),
    ("batches", "no script of the workload makes several gated calls in one turn"),
    ("strangers", "the workload has no `policy.stranger`"),
    ("expiries", "the workload has no `policy.approval_lives`"),
    ("approvals", "no call of the workload needs several `approvals`"),
    ("jobs", "the workload has no `jobs`"),
    ("all-jobs", "the workload has no `jobs`"),
    ("notices", "the workload has no `notices`"),
];

/// A list is empty if the workload has no words for it, and the scenario is then left out.
pub fn list(name: &str, workload: &Workload) -> Option<Vec<Choice>> {
    let plain = |name: &str| Choice { name: name.to_owned(), fields: Vec::new() };
    let policy = &workload.policy;
    Some(match name {
        "preconditions" => workload.breakable().map(|name| plain(name)).collect(),
        "batches" => workload.script.keys().filter_map(|name| batch(workload, name)).collect(),
        "strangers" => Vec::from_iter((!policy.stranger.is_empty()).then(|| plain("stranger"))),
        "expiries" => Vec::from_iter(policy.approval_lives.map(|life| Choice {
            name: life.to_string().replace(' ', ""),
            fields: vec![("past", Period::from_secs(life.secs() + 60).to_string())],
        })),
        "approvals" => {
            let calls = workload.script.get("default").into_iter().flatten().flat_map(|rule| &rule.calls);
            let fewest =
                calls.filter_map(|call| call.meant()).map(|call| workload.approvals(&call)).filter(|it| *it > 0);
            Vec::from_iter(fewest.min().filter(|count| *count > 1).map(|count| plain(&count.to_string())))
        }
        "jobs" => workload.jobs.keys().map(|name| plain(name)).collect(),
        "all-jobs" => Vec::from_iter((!workload.jobs.is_empty()).then(|| plain("all"))),
        "notices" => Vec::from_iter((!workload.notices.is_empty()).then(|| plain("all"))),
        _ => return None,
    })
}

/// A script in which the model asks for several reviews in one turn, and for none in any other.
fn batch(workload: &Workload, script: &str) -> Option<Choice> {
    let gated = |call: &Call| workload.operation(call).filter(|_| workload.tools[&call.tool].gate.gates(&call.args));
    let turns = workload.script[script]
        .iter()
        .map(|rule| Vec::from_iter(rule.calls.iter().filter_map(|call| gated(&call.meant()?))));
    let turns = Vec::from_iter(turns.filter(|operations| !operations.is_empty()));
    let [operations] = &turns[..] else { return None };
    let (first, second) = (operations.first()?, operations.iter().find(|other| **other != operations[0])?);
    // Two tools may act on one thing, and then only the full names tell them apart.
    let is_clear = protocol::label(first) != protocol::label(second);
    let name = |operation: &str| if is_clear { protocol::label(operation) } else { operation }.to_owned();
    Some(Choice { name: script.to_owned(), fields: vec![("first", name(first)), ("second", name(second))] })
}
