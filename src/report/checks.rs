//! What one trial tried and checked, as lists of short terms that a later run must still have. A term is
//! made of a scenario's or a workload's keys and values. Titles, messages and line numbers play no part.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::check::history::{Event, EventKind};
use crate::check::{Judgement, Remark, Status};
use crate::spec::scenario::{Case, Expect, Fault, Need, Precondition, Promise, Scenario, Workload};
use crate::support::text;
use crate::support::value::{self, is_default};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// Those that were judged, whether they held or not.
    pub invariants: Vec<String>,
    /// What nothing checked, such as a field of the payload. A later run must have no more of these.
    #[serde(skip_serializing_if = "is_default")]
    pub unchecked: Vec<String>,
    /// What the adapter shows of the app's own data.
    pub shows: Vec<String>,
    /// The faults that struck.
    pub fired: Vec<String>,
    /// The scenario is Killpoint's own, and changes with its releases.
    #[serde(skip_serializing_if = "is_default")]
    pub built_in: bool,
    /// Its steps, faults and expectations. A term is there once for each time that it occurs.
    pub scenario: Vec<String>,
    /// The rules to which the app is held.
    pub workload: Vec<String>,
    /// By tool, the effects that one operation may have.
    pub effects: BTreeMap<String, usize>,
    /// In place of `effects`, where those are not known: the most sends that a pass may have.
    #[serde(skip_serializing_if = "is_default")]
    pub most_sends: Option<usize>,
}

impl Checks {
    pub fn of(case: &Case, judgement: &Judgement, events: &[Event]) -> Self {
        let judged = judgement.invariants.iter().filter(|(_, status)| **status != Status::NotChecked);
        let (mut shows, mut fired) = (Vec::new(), Vec::new());
        for event in events {
            match &event.what {
                EventKind::Begin { shows: shown, .. } => {
                    shows.extend(entries(shown).filter(|(_, is_shown)| *is_shown == true).map(|(name, _)| name));
                }
                EventKind::Fault { step, index, .. } => {
                    fired.extend(case.scenario.steps.get(*step).and_then(|step| step.faults.get(*index)).map(fault));
                }
                _ => {}
            }
        }
        // The app's word and the reason for a short watch are free text.
        // Notices and other writes are listed for the reader. They follow the app's requests, and no check of the test's.
        let is_listing = |remark: &&Remark| ["notice_unchecked", "write_unchecked"].contains(&&*remark.code);
        let unchecked = judgement.unchecked.iter().filter(|remark| !is_listing(remark)).flat_map(|remark| {
            std::iter::once(remark.code.clone()).chain(terms(&remark.code, &remark.facts, &["word", "why"]))
        });
        let operations = case.workload.tools.iter().filter(|(_, tool)| tool.identity.is_some());
        Self {
            invariants: judged.map(|(invariant, _)| text::name(invariant)).collect(),
            shows,
            unchecked: Vec::from_iter(BTreeSet::from_iter(unchecked)),
            fired: Vec::from_iter(BTreeSet::from_iter(fired)),
            built_in: case.built_in,
            most_sends: None,
            scenario: sorted(scenario(&case.scenario)),
            workload: sorted(workload(&case.workload)),
            effects: operations.map(|(name, tool)| (name.clone(), tool.effects.unwrap_or(1))).collect(),
        }
    }
}

fn sorted(mut terms: Vec<String>) -> Vec<String> {
    terms.sort();
    terms
}

/// The keys of a table that are set, so that a key which a later release adds is covered too.
fn entries(table: &impl Serialize) -> impl Iterator<Item = (String, Value)> {
    let mut table = json!(table);
    table.sort_all_objects();
    let entries = if let Value::Object(entries) = table { entries } else { Default::default() };
    entries.into_iter().filter(|(_, value)| !value.is_null())
}

/// `LEAD KEY=VALUE` for each key, and for each item of a list.
fn terms(lead: &str, table: &impl Serialize, except: &[&str]) -> Vec<String> {
    let terms = entries(table).filter(|(key, _)| !except.contains(&key.as_str())).flat_map(|(key, value)| {
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        items.into_iter().map(move |item| format!("{lead} {key}={}", value::text(&item)))
    });
    terms.collect()
}

fn fault(fault: &Fault) -> String {
    let manner = terms("", fault, &["do", "at", "body", "headers"]).concat();
    format!("{} at {}{manner}", text::name(fault.action), fault.at)
}

fn expectations(lead: &str, expect: &Expect) -> Vec<String> {
    let is_strict = expect.outcome.is_some() && !expect.may_be_busy;
    [terms(lead, expect, &["may_be_busy"]), Vec::from_iter(is_strict.then(|| format!("{lead} may_be_busy=false")))]
        .concat()
}

fn scenario(scenario: &Scenario) -> Vec<String> {
    let mut all = [expectations("expect", &scenario.expect), terms("provider", &scenario.provider, &[])].concat();
    all.extend(scenario.script.iter().map(|name| format!("script={name}")));
    all.extend((scenario.recover != Some(false)).then(|| "recover=true".to_owned()));
    for step in &scenario.steps {
        let lead = format!("step {}", text::name(step.kind));
        all.extend(terms(&lead, step, &["do", "worker", "text", "faults", "expect"]));
        all.extend(expectations(&format!("{lead} expect"), &step.expect));
        all.extend(step.faults.iter().map(fault).chain([lead]));
    }
    all
}

fn workload(workload: &Workload) -> Vec<String> {
    let policy = &workload.policy;
    let mut all =
        [terms("policy", policy, &["promise", "stranger"]), terms("provider", &workload.provider, &[])].concat();
    all.extend((policy.promise == Promise::ExactlyOnce).then(|| "policy promise=exactly-once".to_owned()));
    for (name, tool) in &workload.tools {
        let Some(identity) = &tool.identity else { continue };
        all.push(format!("{name} identity={}", sorted(identity.clone()).join(",")));
        all.push(format!("{name} gate={}", text::name(&tool.gate)));
        all.extend(tool.bound().iter().map(|argument| format!("{name} binds={argument}")));
        all.extend(tool.approvals.filter(|count| *count > 1).map(|count| format!("{name} approvals={count}")));
        for rule in workload.rules_of(name).iter().skip(1) {
            let lead = format!("{name} then={}", rule.name);
            all.extend((rule.need != Need::Optional).then(|| format!("{lead} need=best-effort")));
            all.extend((rule.need == Need::Required).then(|| format!("{lead} need=required")));
            all.extend(rule.after.iter().map(|first| format!("{lead} after={}", workload.rules_of(name)[*first].name)));
            all.push(lead);
        }
        let conditions = workload.preconditions_of(name).flat_map(|(_, condition)| tests(condition));
        all.extend(conditions.map(|test| format!("{name} needs {test}")));
    }
    all
}

/// Each test apart where all must pass, so that one more loses nothing.
fn tests(Precondition { record, observed, holds, .. }: &Precondition) -> Vec<String> {
    let subject = record.as_ref().or(observed.as_ref()).map_or("", String::as_str);
    let [all] = &holds.any[..] else { return vec![format!("{subject}: {}", text::name(holds))] };
    let tests = all.iter().map(|test| {
        let other = test.arg.as_ref().map_or_else(|| json!(test.value).to_string(), |arg| format!("args.{arg}"));
        format!("{subject}: {} {} {}", test.field, test.op, other.replace('"', "'"))
    });
    tests.collect()
}
