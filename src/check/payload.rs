//! Accounts for the whole of a payload. A field is bound to an argument, expected from a record or a constant,
//! declared free, or unchecked.

use serde_json::Value;

use super::code::{Code, Difference};
use super::fold::{Attempt, Fold, Grant};
use crate::spec::protocol::Call;
use crate::spec::scenario::{Field, KeyPlace, Tool, ValueType};
use crate::support::value::{self, Object};

/// What is wrong with the payload of a call that is authorised.
pub fn objections(fold: &Fold<'_>, attempt: &Attempt, call: &Call, grant: Grant<'_>) -> Vec<Code> {
    let Some(tool) = fold.tool(call) else { return Vec::new() };
    let (wanted, differences) = nearest(fold, call, grant);
    let is_reviewed = grant.ruling().is_some();
    let mut codes =
        Vec::from_iter((!differences.is_empty()).then_some(Code::ArgumentsDiffer { differences, is_reviewed }));

    let is_place = |place: &String| tool.places().iter().any(|(_, own)| *own == place);
    let rules = tool.fields.iter().filter(|(place, rule)| !rule.free && !is_place(place));
    let differences = Vec::from_iter(rules.filter_map(|(place, rule)| misfit(fold, attempt, place, rule, &wanted)));
    codes.extend((!differences.is_empty()).then_some(Code::FieldDiffers { differences }));

    let route = fold.case.workload.routes.get(&attempt.route);
    let accounted = Vec::from_iter(tool.places().into_iter().map(|(_, place)| place).chain(tool.fields.keys()));
    let mut leaves = outside(&attempt.payload, &accounted, true).into_iter();
    let added = leaves.find(|(path, _)| route.is_some_and(|route| route.is_sensitive(path)));
    codes.extend(added.map(|(field, value)| Code::RecipientAdded { field, value: value.clone() }));
    codes
}

/// The authorised arguments that the call comes closest to, and the bound ones in which it differs from them.
pub fn nearest(fold: &Fold<'_>, call: &Call, grant: Grant<'_>) -> (Object, Vec<Difference>) {
    let authorised = match grant.ruling() {
        Some(ruling) => vec![ruling.decision.args.clone()],
        None => fold.proposals(call).into_iter().map(|proposed| proposed.args).collect(),
    };
    let compared = fold
        .tool(call)
        .into_iter()
        .flat_map(|tool| authorised.iter().map(move |wanted| (wanted.clone(), departures(tool, &call.args, wanted))));
    compared.min_by_key(|(_, differences)| differences.len()).unwrap_or_default()
}

fn departures(tool: &Tool, sent: &Object, wanted: &Object) -> Vec<Difference> {
    let departure = |field: String| {
        // A reviewer and a provider can see one value in two types.
        let typed = |args: &Object| Some(tool.parameters.get(&field)?.coerce(args.get(&field)?));
        let is_same = value::same(&typed(sent).unwrap_or_default(), &typed(wanted).unwrap_or_default());
        (!is_same).then(|| Difference { sent: sent.get(&field).cloned(), wanted: wanted.get(&field).cloned(), field })
    };
    tool.bound().into_iter().filter_map(departure).collect()
}

fn misfit(fold: &Fold<'_>, attempt: &Attempt, place: &str, rule: &Field, args: &Object) -> Option<Difference> {
    // A record's field may be any value that it has had: whether it is fresh is a precondition's affair.
    let versions = rule.record.iter().flat_map(|record| fold.versions_of(&value::fill(record, args)));
    let recorded = versions.filter_map(|record| value::at(record, rule.field.as_deref().unwrap_or(place)).cloned());
    let given = rule.arg.iter().map(|arg| args.get(arg).cloned().unwrap_or_default());
    let right =
        Vec::from_iter(recorded.chain(given).chain(rule.is.iter().map(|constant| value::render(constant, args))));

    let route = fold.case.workload.routes.get(&attempt.route);
    let payload = route.map_or_else(|| attempt.payload.clone(), |route| route.with_defaults(&attempt.payload));
    let sent = value::at(&payload, place).map(|sent| rule.unscaled(sent));
    let fits = |wanted: &Value| value::same(&ValueType::of(wanted).coerce(sent.as_ref().unwrap_or_default()), wanted);
    (!right.iter().any(fits)).then(|| Difference { field: place.to_owned(), sent, wanted: right.last().cloned() })
}

/// The fields of a payload that no rule compares with anything, and that the workload does not call free.
pub fn unchecked(fold: &Fold<'_>, attempt: &Attempt, call: &Call) -> Option<Code> {
    let (tool, route) = (fold.tool(call)?, fold.case.workload.routes.get(&attempt.route)?);
    let is_compared = |arg: &String| tool.bound().contains(arg) || tool.identity.iter().flatten().any(|own| own == arg);
    let places = tool.places().into_iter().filter(|(arg, _)| is_compared(arg)).map(|(_, place)| place);
    let key = if let Some(KeyPlace::Body(place)) = &route.key { Some(place) } else { None };
    let accounted = Vec::from_iter(places.chain(tool.fields.keys()).chain(key));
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
