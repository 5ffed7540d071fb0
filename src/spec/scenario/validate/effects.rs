//! A tool's effects, and the jobs that ask for them.

use super::{parameters, record_key};
use crate::spec::scenario::{EffectRule, Field, Workload};
use crate::support::source::{Checked, Problem, Within};
use crate::support::{limits, text, value};

pub fn effects(workload: &Workload, name: &str) -> Checked {
    let tool = &workload.tools[name];
    let message = format!("more effects than the limit of {}", limits::EFFECTS);
    Problem::unless(tool.then.len() < limits::EFFECTS, "then", message)?;
    let message = "`fields` needs an `identity`, which makes a tool an operation";
    Problem::unless(tool.identity.is_some() || tool.fields.is_empty(), "fields", message)?;
    for rule in workload.rules_of(name) {
        match rule.is_own() {
            true => request(workload, &rule)?,
            false => order(workload, &rule).and_then(|()| request(workload, &rule)).within("then", rule.name)?,
        }
    }
    Ok(())
}

fn order(workload: &Workload, rule: &EffectRule<'_>) -> Checked {
    let then = &workload.tools[rule.tool].then;
    Problem::unless(rule.name != rule.tool, "", "this is the name of the tool's own effect")?;
    let known = || then.keys().chain([rule.tool]);
    then[rule.name].after.iter().flatten().try_for_each(|name| Problem::known("after", "effect", name, known()))?;
    let others = workload.rules_of(rule.tool);
    let circle = rule.after.iter().map(|index| &others[*index]).filter(|other| other.after.contains(&rule.index));
    let circle = text::list(circle.map(|other| format!("`{}`", other.name)));
    let message = format!("this makes a circle, in which none of {circle} could come first");
    Problem::unless(!rule.after.contains(&rule.index), "after", message)?;
    parameters("payload", &workload.tools[rule.tool], rule.places.iter().map(|(arg, _)| arg.as_str()))
}

fn request(workload: &Workload, rule: &EffectRule<'_>) -> Checked {
    rule.fields.iter().try_for_each(|(place, each)| field(workload, rule, place, each).within("fields", place))?;
    let (route, has_effects) = (rule.route, workload.tools[rule.tool].identity.is_some());
    Problem::known("route", "route", route, workload.routes.keys())?;
    let message = match has_effects {
        true => "is not an effect: give it `effect = true`",
        false => "is an effect: give the tool an `identity`",
    };
    Problem::unless(workload.routes[route].effect == has_effects, "route", format!("the route `{route}` {message}"))?;
    if let Some(other) = &workload.routes[route].counts_as {
        return Err(Problem::at("route", format!("`{route}` is another form of `{other}`: name that route")));
    }
    // Where further effects of two tools look alike, the operation that is under way tells them apart.
    let is_twin = |other: &EffectRule<'_>| match other.tool == rule.tool {
        true => other.index < rule.index,
        false => other.is_own(),
    };
    let twin = workload.rules().filter(is_twin).find(|other| (other.route, other.when) == (route, rule.when));
    let Some(twin) = twin else { return Ok(()) };
    let both = if rule.is_own() { "two tools".to_owned() } else { format!("`{}` and `{}`", twin.name, rule.name) };
    Err(Problem::at("route", format!("{both} call `{route}`, so its requests cannot be told apart: add `when`")))
}

fn field(workload: &Workload, effect: &EffectRule<'_>, place: &str, rule: &Field) -> Checked {
    let (name, tool) = (effect.tool, &workload.tools[effect.tool]);
    let given = [rule.arg.is_some(), rule.record.is_some(), rule.is.is_some(), rule.free];
    let one = given.into_iter().filter(|&given| given).count() == 1;
    Problem::unless(one, "", "a field has exactly one of `arg`, `record`, `is` and `free = true`")?;
    Problem::unless(rule.field.is_none() || rule.record.is_some(), "field", "`field` needs a `record`")?;
    let scales = rule.times.is_none_or(|times| times > 0.0 && !rule.free);
    Problem::unless(scales, "times", "`times` is above zero, and goes with `arg`, `record` or `is`")?;
    rule.arg.iter().try_for_each(|arg| Problem::known("arg", "parameter", arg, tool.parameters.keys()))?;
    let holder = effect.places.iter().copied().find(|(arg, own)| *own == place && Some(*arg) != rule.arg.as_ref());
    if let Some((arg, _)) = holder {
        return Err(Problem::at("", format!("`{place}` is already the place of the argument `{arg}`")));
    }
    parameters("is", tool, rule.is.iter().flat_map(value::placeholders_in))?;
    let Some(template) = &rule.record else { return Ok(()) };
    record_key("record", template)?;
    parameters("record", tool, value::placeholders(template))?;
    let calls = workload.script.values().flatten().flat_map(|rule| &rule.calls).filter(|call| !call.is_ill_formed());
    for key in calls.filter(|call| call.tool == *name).map(|call| value::fill(template, &call.args)) {
        Problem::known("record", "record", &key, workload.records.keys())?;
        let (record, wanted) = (&workload.records[&key], rule.field.as_deref().unwrap_or(place));
        if value::field(record, wanted).is_none() {
            Problem::known("field", "field", wanted, record.keys())?;
        }
    }
    Ok(())
}

/// The model tells jobs apart by their prompts, and the checker by their operations.
pub fn jobs(workload: &Workload) -> Checked {
    let operations = |script: &str| {
        let calls = workload.script.get(script).into_iter().flatten().flat_map(|rule| &rule.calls);
        Vec::from_iter(calls.filter_map(|call| workload.operation(&call.meant()?)))
    };
    let mut earlier = vec![("default", &workload.prompt)];
    for (name, prompt) in &workload.jobs {
        Problem::unless(name != "default", name, "the prompt of the script `default` is the workload's `prompt`")?;
        Problem::known(name, "script", name, workload.script.keys())?;
        Problem::unless(!prompt.trim().is_empty(), name, "a job needs a prompt")?;
        Problem::unless(!operations(name).is_empty(), name, "its script calls no tool that has an `identity`")?;
        for (other, its_prompt) in &earlier {
            let message = format!("`{other}` has the same prompt, so the model could not tell the two jobs apart");
            Problem::unless(prompt != *its_prompt, name, message)?;
            if let Some(shared) = operations(name).iter().find(|own| operations(other).contains(own)) {
                let message = format!(
                    "`{other}` has the operation {shared} too, and that may happen only once. \
                     Add the argument in which the two jobs differ to the tool's `identity`"
                );
                return Err(Problem::at(name, message));
            }
        }
        earlier.push((name, prompt));
    }
    Ok(())
}
