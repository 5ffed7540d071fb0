//! Which operation a request is for, and where it differs from what that operation's effect must be.

use serde::Serialize;
use serde_json::Value;

use super::{Fold, Operation};
use crate::spec::protocol::Call;
use crate::spec::scenario::{EffectRule, Field, ValueType};
use crate::support::value::{self, Object};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub field: String,
    pub sent: Option<Value>,
    pub wanted: Option<Value>,
}

impl Fold<'_> {
    /// The call that a request stands for, and which of its effects it is.
    ///
    /// A further effect, such as a note in a chat, need not say what it is for. It is then for the operation that
    /// it fits best, and of several such for one that waits for it.
    pub(super) fn meaning(&self, route: &str, payload: &Value) -> Option<(Call, usize)> {
        let workload = &self.case.workload;
        let rules = workload.rules_for(route, payload);
        let stated = rules.first().map(|rule| (workload.call_in(rule, payload), rule.index))?;
        let candidates = rules.iter().filter(|rule| !rule.is_own()).flat_map(|rule| {
            self.operations.values().filter(|it| it.call.tool == *rule.tool).filter_map(move |operation| {
                let mut call = workload.call_in(rule, payload);
                for name in self.tool(&call)?.identity.iter().flatten() {
                    call.args.entry(name).or_insert(operation.call.args.get(name)?.clone());
                }
                let is_its = workload.operation(&call)? == operation.name;
                is_its.then(|| (self.distance(operation, rule, &call, payload), (call, rule.index)))
            })
        });
        Some(candidates.min_by_key(|(distance, _)| *distance).map_or(stated, |(_, meaning)| meaning))
    }

    fn distance(&self, operation: &Operation, rule: &EffectRule<'_>, call: &Call, payload: &Value) -> [usize; 3] {
        let wanted = self.as_decided(operation).args;
        let differences = self.departures(rule, call, &wanted).len() + self.misfits(rule, payload, &wanted).len();
        [differences, usize::from(!self.has_begun(operation)), usize::from(self.is_made(operation, rule))]
    }

    /// The bound arguments of one effect in which a call differs from the wanted ones.
    pub fn departures(&self, rule: &EffectRule<'_>, call: &Call, wanted: &Object) -> Vec<Difference> {
        let (tool, sent) = (&self.case.workload.tools[rule.tool], &call.args);
        let departure = |field: String| {
            // A reviewer and a provider can see one value in two types.
            let typed = |args: &Object| Some(value::unnamed(&tool.parameters.get(&field)?.coerce(args.get(&field)?)));
            let is_same = value::same(&typed(sent).unwrap_or_default(), &typed(wanted).unwrap_or_default());
            let (sent, wanted) = (sent.get(&field).cloned(), wanted.get(&field).cloned());
            (!is_same).then_some(Difference { field, sent, wanted })
        };
        let held = tool.bound().into_iter().filter(|name| rule.places.iter().any(|(arg, _)| *arg == name));
        held.filter_map(departure).collect()
    }

    /// The other fields of a payload that do not meet their rules, for a call with these arguments.
    pub fn misfits(&self, rule: &EffectRule<'_>, payload: &Value, args: &Object) -> Vec<Difference> {
        let route = self.case.workload.routes.get(rule.route);
        let payload = route.map_or_else(|| payload.clone(), |route| route.with_defaults(payload));
        let is_place = |place: &String| rule.places.iter().any(|(_, own)| *own == place);
        let fields = rule.fields.iter().filter(|(place, field)| !field.free && !is_place(place));
        fields.filter_map(|(place, field)| self.misfit(&payload, place, field, args)).collect()
    }

    fn misfit(&self, payload: &Value, place: &str, field: &Field, args: &Object) -> Option<Difference> {
        // A record's field may be any value that it has had: whether it is fresh is a precondition's affair.
        let versions = field.record.iter().flat_map(|record| self.versions_of(&value::fill(record, args)));
        let recorded = versions.filter_map(|it| value::at(it, field.field.as_deref().unwrap_or(place)).cloned());
        let given = field.arg.iter().map(|arg| args.get(arg).cloned().unwrap_or_default());
        let constant = field.is.iter().map(|constant| value::render(constant, args));
        let right = Vec::from_iter(recorded.chain(given).chain(constant));

        let sent = value::at(payload, place).map(|sent| field.unscaled(sent));
        let fits = |it: &Value| {
            let typed = ValueType::of(it).coerce(sent.as_ref().unwrap_or_default());
            value::same(&value::unnamed(&typed), &value::unnamed(it))
        };
        let texts = field.is.as_ref().and_then(Value::as_str).zip(sent.as_ref().and_then(Value::as_str));
        let fits_text = texts.is_some_and(|(template, text)| Field::fits_text(template, args, text));
        (!fits_text && !right.iter().any(fits)).then(|| Difference {
            field: place.to_owned(),
            sent,
            wanted: right.last().cloned(),
        })
    }
}
