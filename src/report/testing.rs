//! Reports for unit tests, with no process behind them.

use serde_json::{Value, json};

use super::{Header, Trial};
use crate::spec::scenario::{Case, Suite};

/// A trial on `app`, by a label such as `sweep[at=a,fault=kill]`. Its result is a verdict, or else its violations'
/// codes and then its triggers, as in `duplicate no_receipt/crash`.
pub fn trial((label, result): (&str, &str)) -> Trial {
    let (scenario, params) = label.trim_end_matches(']').split_once('[').unwrap_or((label, ""));
    let params = Value::from_iter(params.split(',').filter_map(|pair| pair.split_once('=')));
    let (codes, triggers) = result.split_once('/').unwrap_or(("", ""));
    let violations = codes.split_whitespace().map(|code| {
        let invariant = match code {
            "field_differs" => "approved_only",
            "duplicate" => "at_most_once",
            "no_receipt" => "receipted",
            _ => "progress",
        };
        json!({"invariant": invariant, "code": code, "message": code, "events": []})
    });
    let trial = json!({
        "adapter": "app", "suite": "standard", "scenario": scenario, "params": params, "repeat": 0,
        "verdict": if codes.is_empty() { result } else { "violation" }, "violations": Vec::from_iter(violations),
        "triggers": Vec::from_iter(triggers.split_whitespace()), "sends": 1 + codes.matches("duplicate").count(),
        "outcome": "completed", "attempts": 1, "receipts": 1, "invariants": {}, "doubts": [], "notes": [],
        "versions": {}, "observations": {}, "workers": [], "digest": "", "events": [],
    });
    serde_json::from_value(trial).unwrap()
}

/// That of a run with these trials. A name that `standard` lacks gets the steps of `approve`.
pub fn header(trials: &[Trial]) -> Header {
    let cases = trials.iter().map(|Trial { id, .. }| {
        (id.case_key(), Case { name: id.scenario.clone(), params: id.params.clone(), ..case(&id.scenario) })
    });
    let environment = crate::runtime::Facts::default();
    let header = json!({
        "format": 1, "killpoint": "", "partial": false, "run": super::Run { repeat: 1, ..Default::default() },
        "adapters": {"app": {"argument": "app", "built_in": false, "environment": environment}}, "cases": {},
    });
    Header { cases: cases.collect(), ..serde_json::from_value(header).unwrap() }
}

pub fn case(name: &str) -> Case {
    static STANDARD: std::sync::LazyLock<Suite> = std::sync::LazyLock::new(|| Suite::load("standard", None).unwrap());
    let named = |name: &str| STANDARD.cases.iter().find(|case| case.name == name);
    named(name).or(named("approve")).unwrap().clone()
}
