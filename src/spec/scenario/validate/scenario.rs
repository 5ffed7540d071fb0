use std::collections::BTreeSet;

use super::fault::{boundary, fault};
use super::{arguments, change, gate, keys, record_key};
use crate::spec::protocol::{Choice, Outcome};
use crate::spec::scenario::case::EVERY_JOB;
use crate::spec::scenario::{AGENT_SHAPES, Action, Case, Expect, ParsedStep, Step, StepKind};
use crate::support::source::{Checked, Problem, Within};
use crate::support::value::Object;
use crate::support::{limits, text};

const HISTORY: &str = "`history` belongs in the `expect` of a step with a `message`";

pub fn scenario(case: &Case) -> Checked {
    let scenario = &case.scenario;
    Problem::known("script", "script", case.script_name(), case.workload.script.keys())?;
    scenario.records.keys().try_for_each(|key| record_key(key, key)).under("records")?;
    for (name, value) in &scenario.shape {
        Problem::known(name, "dimension", name, AGENT_SHAPES.map(|(own, _)| own)).under("shape")?;
        let values = AGENT_SHAPES.iter().filter(|(own, _)| own == name).flat_map(|(_, values)| values.iter().copied());
        Problem::known(name, name, value, values).under("shape")?;
    }
    for (name, value) in &scenario.options {
        let is_plain = name != "without" && ![name, value].iter().any(|word| word.contains([',', '=']));
        Problem::unless(is_plain, name, "write one option and its value; guards belong in the SPEC")
            .under("options")?;
    }
    let mut operations = BTreeSet::new();
    for operation in case.proposals().iter().filter_map(|call| case.workload.operation(call)) {
        let message = format!("two of the scenario's jobs have the operation {operation}");
        Problem::unless(operations.insert(operation), "script", message)?;
    }
    Problem::unless(scenario.expect.history.is_none(), "history", HISTORY).under("expect")?;
    let starts = scenario.steps.iter().any(|step| step.kind == StepKind::Start);
    Problem::unless(starts, "step", "a scenario needs a step with `do = \"start\"`")?;
    let message = format!("more steps than the limit of {}", limits::STEPS);
    Problem::unless(scenario.steps.len() <= limits::STEPS, "step", message)?;
    for (index, each) in scenario.steps.iter().enumerate() {
        step(case, each, &scenario.steps[..index]).within("step", index)?;
    }
    expect(case, &scenario.expect).under("expect")
}

fn step(case: &Case, step: &Step, earlier: &[Step]) -> Checked {
    use StepKind::*;
    let takes: &[&str] = match step.kind {
        Start => &["worker", "job", "keep", "faults", "together"],
        Resume | Deliver => {
            &["worker", "job", "keep", "faults", "latest_only", "again", "together", "scanner", "message"]
        }
        Release => &["worker", "faults"],
        Kill => &["worker"],
        Review => &["decision", "job", "approver", "call", "args", "text", "always", "expires_in"],
        Forge => &["decision", "job", "approver", "call", "args", "text", "id", "stranger"],
        Change => &["break", "record", "set"],
        Advance => &["by"],
        Deploy => &["gate", "release"],
        Tamper => &["from", "to"],
        Amend => &["status"],
        Land | Statement => &[],
    };
    keys(step, step.kind, takes)?;
    let parsed = step.parsed()?;
    let may_skip = matches!(step.kind, Review | Deliver) || step.kind == Resume && step.worker.is_none();
    Problem::unless(
        may_skip || !step.optional,
        "optional",
        "only a review, a delivery or a resume with no name can be `optional`",
    )?;
    Problem::unless(step.message.is_some() || step.expect.history.is_none(), "history", HISTORY).under("expect")?;
    Problem::unless(step.message.as_ref().is_none_or(|text| !text.is_empty()), "message", "a message cannot be empty")?;
    let jobs = || case.workload.jobs.keys().map(String::as_str).chain([case.script_name(), EVERY_JOB]);
    step.job.iter().try_for_each(|job| Problem::known("job", "job", job, jobs()))?;
    let is_started = |job: &&str| earlier.iter().any(|step| step.kind == Start && case.jobs_of(step).contains(job));
    let started = case.jobs_of(step).iter().all(is_started);
    let needs_start = matches!(step.kind, Resume | Review | Forge | Tamper);
    Problem::unless(started || !needs_start, "do", "this step needs a `start` before it")?;
    match parsed {
        ParsedStep::Decide(choice) => decision(case, step, choice)?,
        ParsedStep::Change(it) => change(case, it)?,
        ParsedStep::Deploy { gate: Some(predicate), .. } => {
            let mut operations = case.workload.tools.values().filter(|tool| tool.identity.is_some());
            operations.try_for_each(|tool| gate(tool, predicate))?;
        }
        ParsedStep::Tamper { from, to } => {
            let fits = from.len() == to.len() && from != to;
            Problem::unless(fits, "to", "`to` must differ from `from` and have as many bytes")?;
        }
        _ => worker(step, earlier)?,
    }
    for (index, each) in step.faults.iter().enumerate() {
        fault(case, each).within("faults", index)?;
    }
    expect(case, &step.expect).under("expect")
}

fn worker(step: &Step, earlier: &[Step]) -> Checked {
    let Some(name) = &step.worker else {
        return Problem::unless(!step.keep, "keep", "a kept worker needs a name: add `worker`");
    };
    let named: BTreeSet<&String> = earlier.iter().filter_map(|step| step.worker.as_ref()).collect();
    if matches!(step.kind, StepKind::Start | StepKind::Resume) {
        return Problem::unless(!named.contains(name), "worker", format!("a worker is already called `{name}`"));
    }
    Problem::known("worker", "worker", name, named)?;
    let mut its = earlier.iter().filter(|step| step.worker.as_ref() == Some(name));
    match step.kind {
        StepKind::Deliver => {
            Problem::unless(its.any(|step| step.keep), "worker", format!("`{name}` has no `keep = true`"))
        }
        StepKind::Release => {
            let parked = its.flat_map(|step| &step.faults).any(|fault| fault.action == Action::Park);
            Problem::unless(parked, "worker", format!("no fault parks `{name}`"))
        }
        _ => Ok(()),
    }
}

fn decision(case: &Case, step: &Step, choice: Choice) -> Checked {
    let is = |wanted| choice == wanted;
    Problem::unless(is(Choice::Edit) == step.args.is_some(), "decision", "`args` and `edit` go together")?;
    Problem::unless(!is(Choice::Respond) || step.text.is_some(), "decision", "`respond` needs `text`")?;
    Problem::unless(is(Choice::Approve) || !step.always, "always", "only an approval can be `always`")?;
    let is_described = !step.stranger || !case.workload.policy.stranger.is_empty();
    Problem::unless(is_described, "stranger", "the workload has no `policy.stranger` with this reviewer's headers")?;
    let mut calls = Vec::from_iter(case.jobs_of(step).into_iter().flat_map(|job| case.proposal_of(job)));
    let most = calls.iter().filter_map(|call| case.workload.tools[&call.tool].approvals).max().unwrap_or(1);
    let fits = step.approver.is_none_or(|approver| (1..=most).contains(&approver));
    Problem::unless(fits, "approver", format!("approvers count from 1 to the tool's `approvals`, which is {most}"))?;
    let operation = |call: &_| case.workload.operation(call).unwrap_or_default();
    if let Some(name) = &step.call {
        let known: Vec<String> =
            calls.iter().map(|call| crate::spec::protocol::label(&operation(call)).to_owned()).collect();
        calls.retain(|call| crate::spec::protocol::answers_to(&operation(call), name));
        Problem::unless(!calls.is_empty(), "call", text::unknown("call", name, known))?;
    }
    for (call, args) in calls.iter().filter_map(|call| Some((call, step.args.as_ref()?))) {
        let tool = &case.workload.tools[&call.tool];
        arguments(tool, args)?;
        let renames = tool.identity.iter().flatten().any(|name| args.contains_key(name));
        Problem::unless(!renames, "args", "an edit cannot change the arguments that identify its operation")?;
    }
    Ok(())
}

fn expect(case: &Case, expect: &Expect) -> Checked {
    Problem::unless(expect.outcome != Some(Outcome::Busy), "outcome", "`busy` is a worker's word, never a trial's")?;
    Problem::unless(expect.outcome != Some(Outcome::Ended), "outcome", "say how it ended, such as `completed`")?;
    expect.none_while_held.iter().try_for_each(|name| boundary(case, "none_while_held", name))?;
    let parameters = || case.workload.tools.values().flat_map(|tool| tool.parameters.keys());
    expect
        .sent
        .iter()
        .flat_map(Object::keys)
        .try_for_each(|name| Problem::known("sent", "parameter", name, parameters()))
}
