//! Accounts for the whole of a payload. A field is bound to an argument, expected from a record or a constant,
//! declared free, or unchecked.

use serde_json::Value;

use super::code::Code;
use super::fold::{Attempt, Difference, Fold, Grant};
use crate::spec::protocol::Call;
use crate::spec::scenario::{EffectRule, KeyPlace};
use crate::support::value::Object;

/// What is wrong with the payload of a call that is authorised.
pub fn objections(fold: &Fold<'_>, attempt: &Attempt, call: &Call, grant: Grant<'_>) -> Vec<Code> {
    let Some(rule) = fold.rule(attempt) else { return Vec::new() };
    let (wanted, differences) = nearest(fold, &rule, call, grant);
    let is_reviewed = grant.ruling().is_some();
    let mut codes =
        Vec::from_iter((!differences.is_empty()).then_some(Code::ArgumentsDiffer { differences, is_reviewed }));

    let differences = fold.misfits(&rule, &attempt.payload, &wanted);
    codes.extend((!differences.is_empty()).then_some(Code::FieldDiffers { differences }));

    let route = fold.case.workload.routes.get(&attempt.route);
    let accounted = Vec::from_iter(rule.places.iter().map(|(_, place)| *place).chain(rule.fields.keys()));
    let mut leaves = outside(&attempt.payload, &accounted, true).into_iter();
    let added = leaves.find(|(path, _)| route.is_some_and(|route| route.is_sensitive(path)));
    codes.extend(added.map(|(field, value)| Code::RecipientAdded { field, value: value.clone() }));
    codes
}

/// The authorised arguments that the call comes closest to, and the bound ones in which it differs from them.
pub fn nearest(fold: &Fold<'_>, rule: &EffectRule<'_>, call: &Call, grant: Grant<'_>) -> (Object, Vec<Difference>) {
    let authorised = match grant.ruling() {
        Some(ruling) => vec![ruling.decision.args.clone()],
        None => fold.proposals(call).into_iter().map(|proposed| proposed.args).collect(),
    };
    let compared = authorised.into_iter().map(|wanted| (fold.departures(rule, call, &wanted), wanted));
    let (differences, wanted) = compared.min_by_key(|(differences, _)| differences.len()).unwrap_or_default();
    (wanted, differences)
}

/// The fields of a payload that no rule compares with anything, and that the workload does not call free.
pub fn unchecked(fold: &Fold<'_>, attempt: &Attempt, call: &Call) -> Option<Code> {
    let (tool, rule, route) = (fold.tool(call)?, fold.rule(attempt)?, fold.case.workload.routes.get(&attempt.route)?);
    let is_compared = |arg: &String| tool.bound().contains(arg) || tool.identity.iter().flatten().any(|own| own == arg);
    let places = rule.places.iter().filter(|(arg, _)| is_compared(arg)).map(|(_, place)| *place);
    let key = if let Some(KeyPlace::Body(place)) = &route.key { Some(place) } else { None };
    let accounted =
        Vec::from_iter(places.chain(rule.fields.keys()).chain(key).chain(rule.when.keys().filter(|_| !rule.is_own())));
    let fields = Vec::from_iter(outside(&attempt.payload, &accounted, false).into_iter().map(|(path, _)| path));
    (!fields.is_empty()).then(|| Code::FieldsUnchecked { route: attempt.route.clone(), fields })
}

/// The parts of a payload that hold something and lie under none of the `accounted` paths: each single value,
/// or else the largest such parts.
fn outside<'v>(payload: &'v Value, accounted: &[&String], singly: bool) -> Vec<(String, &'v Value)> {
    let (mut found, mut open) = (Vec::new(), parts("", payload));
    open.reverse();
    while let Some((path, part)) = open.pop() {
        let holds_accounted =
            accounted.iter().any(|own| own.strip_prefix(&path).is_some_and(|rest| rest.starts_with('.')));
        match part {
            _ if accounted.contains(&&path) => {}
            Value::Null => {}
            Value::String(text) if text.is_empty() => {}
            Value::Array(_) | Value::Object(_) if singly || holds_accounted || parts("", part).is_empty() => {
                open.extend(parts(&format!("{path}."), part).into_iter().rev());
            }
            _ => found.push((path, part)),
        }
    }
    found
}

fn parts<'v>(prefix: &str, whole: &'v Value) -> Vec<(String, &'v Value)> {
    let items =
        whole.as_array().into_iter().flatten().enumerate().map(|(index, item)| (format!("{prefix}{index}"), item));
    let fields = whole.as_object().into_iter().flatten().map(|(name, field)| (format!("{prefix}{name}"), field));
    items.chain(fields).collect()
}
