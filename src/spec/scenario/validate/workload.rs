use super::effects::{effects, jobs};
use super::route::route;
use super::webhook::webhook;
use super::{arguments, gate, headers, parameters, record_key};
use crate::spec::scenario::{Precondition, Rule, Tool, Workload};
use crate::support::source::{Checked, Problem, Within};
use crate::support::{limits, value};

/// Before the plain provider's routes are added, which would replace one of the same name.
pub fn route_names(workload: &Workload) -> Checked {
    for (name, tool) in &workload.tools {
        let clashes = tool.route.is_none() && workload.routes.contains_key(name);
        let message = format!("a route has this tool's name: add `route = \"{name}\"` to use it");
        Problem::unless(!clashes, name, message).under("tools")?;
    }
    Ok(())
}

pub fn workload(workload: &Workload) -> Checked {
    let has_operation = workload.tools.values().any(|tool| tool.identity.is_some());
    Problem::unless(has_operation, "tools", "no tool has an `identity`, so there is no effect to check")?;
    workload.records.keys().try_for_each(|key| record_key(key, key)).under("records")?;
    headers(&workload.policy.stranger).within("policy", "stranger")?;
    let lives = workload.policy.approval_lives.is_none_or(|span| span.secs() > 0);
    Problem::unless(lives, "approval_lives", "an approval must live for a second at least").under("policy")?;
    for (name, each) in &workload.tools {
        effects(workload, name).and_then(|()| tool(each)).within("tools", name)?;
    }
    for (name, each) in &workload.routes {
        route(workload, name, each).within("routes", name)?;
    }
    for (name, each) in &workload.webhooks {
        webhook(workload, name, each).within("webhooks", name)?;
    }
    for (index, notice) in workload.notices.iter().enumerate() {
        let effects = workload.routes.iter().filter(|(_, route)| route.effect).map(|(name, _)| name);
        Problem::known("route", "effect route", &notice.route, effects).within("notices", index)?;
        let hides_all = notice.when.is_empty() && workload.rules().any(|rule| *rule.route == notice.route);
        Problem::unless(!hides_all, "route", "a tool calls this route too: add `when`").within("notices", index)?;
    }
    for (name, each) in &workload.preconditions {
        precondition(workload, name, each).within("preconditions", name)?;
    }
    for (name, rules) in &workload.script {
        for (index, each) in rules.iter().enumerate() {
            rule(workload, each).within(name, index).under("script")?;
        }
    }
    jobs(workload).under("jobs")
}

fn tool(tool: &Tool) -> Checked {
    let effectful = tool.identity.is_some();
    parameters("payload", tool, tool.places().into_iter().map(|(arg, _)| &**arg))?;
    parameters("reads", tool, tool.reads.iter().flat_map(|record| value::placeholders(record)))?;
    gate(tool, &tool.gate)?;
    arguments(tool, &tool.defaults).map_err(|problem| Problem::at("defaults", problem.message))?;
    let numbers = || tool.parameters.iter().filter(|(_, kind)| kind.fits(&1.into())).map(|(name, _)| name);
    tool.scales.keys().try_for_each(|name| Problem::known("scales", "numeric parameter", name, numbers()))?;
    let gate_fields: Vec<String> = tool.gate.tests().map(|test| value::root(&test.field).to_owned()).collect();
    for (key, args) in [("identity", &tool.identity), ("binds", &tool.binds), ("gate", &Some(gate_fields))] {
        for arg in args.iter().flatten() {
            Problem::known(key, "parameter", arg, tool.parameters.keys())?;
            let sent =
                tool.places().iter().any(|(sent, _)| *sent == arg) || key == "binds" && tool.sent().contains(arg);
            Problem::unless(sent, key, format!("`{arg}` is not in `payload`, so no effect could be checked for it"))?;
        }
    }
    for arg in tool.parameters.keys().filter(|_| effectful && tool.binds.is_none()) {
        let message =
            format!("`{arg}` has no place here, so a wrong one would pass: add it, or list `binds` without it");
        Problem::unless(tool.bound().contains(arg), "payload", message)?;
    }
    Problem::unless(tool.effects != Some(0), "effects", "an operation must be allowed at least one effect")?;
    Problem::unless(!effectful || tool.reads.is_none(), "reads", "a tool with an `identity` sends; it cannot read")?;
    let message = format!("a call needs from 1 to {} approvals. For none, write `gate = \"never\"`", limits::APPROVALS);
    Problem::unless(tool.approvals.is_none_or(|count| (1..=limits::APPROVALS).contains(&count)), "approvals", message)?;
    let is_gated = tool.approvals.is_none() || !tool.gate.any.is_empty();
    Problem::unless(is_gated, "approvals", "`gate` says that no call needs an approval")?;
    for (key, set) in [
        ("binds", tool.binds.is_some()),
        ("effects", tool.effects.is_some()),
        ("verb", tool.verb.is_some()),
        ("then", !tool.then.is_empty()),
        ("later", tool.later),
        ("approvals", tool.approvals.is_some()),
    ] {
        Problem::unless(
            effectful || !set,
            key,
            format!("`{key}` needs an `identity`, which makes a tool an operation"),
        )?;
    }
    Problem::unless(tool.route.is_some() || tool.payload.is_none(), "payload", "`payload` needs a `route`")
}

fn precondition(workload: &Workload, name: &str, condition: &Precondition) -> Checked {
    let one = condition.record.is_some() != condition.observed.is_some();
    Problem::unless(one, "record", "a precondition has either `record` or `observed`")?;
    condition.record.iter().try_for_each(|record| record_key("record", record))?;
    let draws = !condition.draws || condition.record.is_some() && condition.drawn().next().is_some();
    Problem::unless(draws, "draws", "`draws` needs a `record`, and a test such as `balance >= args.amount`")?;
    if let Some(observed) = &condition.observed {
        let looks_up = |name: &&String| workload.route_of(name).is_some() && workload.tools[*name].identity.is_none();
        Problem::known("observed", "look-up tool", observed, workload.tools.keys().filter(looks_up))?;
        Problem::unless(condition.broken.is_none(), "broken", "only a `record` can be broken")?;
    }
    condition
        .tools
        .iter()
        .flatten()
        .try_for_each(|tool| Problem::known("tools", "tool", tool, workload.tools.keys()))?;
    let applies = |tool: &str| workload.preconditions_of(tool).any(|(other, _)| other == name);
    for (_, tool) in workload.tools.iter().filter(|(name, _)| applies(name)) {
        parameters("record", tool, condition.record.iter().flat_map(|record| value::placeholders(record)))?;
        parameters("holds", tool, condition.holds.tests().filter_map(|test| test.arg.as_deref()))?;
        subject(workload, condition, tool)?;
    }
    // A condition on a misspelt record or field is always false, which would excuse every `blocked`.
    let calls = workload
        .script
        .values()
        .flatten()
        .flat_map(|rule| &rule.calls)
        .filter(|call| !call.is_ill_formed())
        .filter(|call| applies(&call.tool));
    for (call, template) in calls.filter_map(|call| Some((call, condition.record.as_ref()?))) {
        let key = value::fill(template, &call.args);
        Problem::known("record", "record", &key, workload.records.keys())?;
        let mut record = workload.records[&key].clone();
        for test in condition.holds.tests().filter(|test| value::field(&record, &test.field).is_none()) {
            Problem::known("holds", "field", &test.field, record.keys())?;
        }
        if let Some(broken) = &condition.broken {
            record.extend(broken.clone());
            let message = format!("`{}` is still true of {key} with these fields", condition.holds);
            Problem::unless(!condition.holds.holds(&record.into(), &call.args), "broken", message)?;
        }
    }
    Ok(())
}

/// Without an argument in common, a look-up of one order would speak for every order.
fn subject(workload: &Workload, condition: &Precondition, tool: &Tool) -> Checked {
    let Some(look) = condition.observed.as_ref().map(|name| &workload.tools[name].parameters) else {
        return Problem::unless(condition.matching.is_none(), "matching", "`matching` needs `observed`");
    };
    let Some(matching) = &condition.matching else {
        let is_tied = look.is_empty() || look.keys().any(|name| tool.parameters.contains_key(name));
        let message = "the two tools share no parameter: add `matching = { LOOK_UP_ARGUMENT = \"CALL_ARGUMENT\" }`, \
                       or `matching = {}` if any look-up will do";
        return Problem::unless(is_tied, "observed", message);
    };
    matching.iter().try_for_each(|(its, own)| {
        Problem::known("matching", "parameter", its, look.keys())?;
        Problem::known("matching", "parameter", own, tool.parameters.keys())
    })
}

fn rule(workload: &Workload, rule: &Rule) -> Checked {
    Problem::unless(rule.say.is_some() || !rule.calls.is_empty(), "say", "a rule needs `calls` or `say`")?;
    Problem::unless(rule.turn != Some(0), "turn", "turns count from 1")?;
    let conditional = rule.turn.is_some() || rule.after.is_some() || rule.saw.is_some();
    Problem::unless(conditional || rule.calls.is_empty(), "calls", "this would be called for ever: add `turn = 1`")?;
    for (key, name) in [("offered", &rule.offered), ("after", &rule.after)] {
        name.iter().try_for_each(|name| Problem::known(key, "tool", name, workload.tools.keys()))?;
    }
    let is_alike = rule.calls.windows(2).all(|pair| pair[0].as_text.is_some() == pair[1].as_text.is_some());
    Problem::unless(is_alike, "calls", "either every call of a rule has `as_text`, or none has")?;
    let given = || rule.calls.iter().flat_map(|call| call.args.keys());
    rule.reworded.keys().try_for_each(|name| Problem::known("reworded", "argument", name, given()))?;
    for (index, call) in rule.calls.iter().enumerate().filter(|(_, call)| !call.is_ill_formed()) {
        Problem::known("tool", "tool", &call.tool, workload.tools.keys()).within("calls", index)?;
        let tool = &workload.tools[&call.tool];
        arguments(tool, &call.args).within("calls", index)?;
        for needed in tool.identity.iter().flatten() {
            let message = format!("the call needs `{needed}`, which identifies its operation");
            Problem::unless(call.args.contains_key(needed), "args", message).within("calls", index)?;
        }
    }
    Ok(())
}
