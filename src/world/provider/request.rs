//! What a request that makes an object comes to, given the object that it refers to.

use serde_json::Value;

use super::ledger::Entry;
use super::objects::Objects;
use crate::spec::scenario::{Canned, Route};
use crate::support::value;

pub struct Resolved<'a> {
    /// With what the provider fills in: a draft's fields, or the amount that was left to draw.
    pub payload: Value,
    pub parent: Option<Entry>,
    pub obstacle: Option<Obstacle<'a>>,
}

pub enum Obstacle<'a> {
    Refused(&'a Canned),
    /// The draft has become this effect already.
    Done(Entry),
}

pub fn resolve<'a>(objects: &Objects<'_>, route: &'a Route, payload: &Value) -> Resolved<'a> {
    let mut resolved = Resolved { payload: payload.clone(), parent: None, obstacle: None };
    let shares = |entry: &Entry, field: &str| entry.payload[field] == payload[field];
    let is_taken = |field: &String| {
        let mut alike = objects.entries.iter().filter(|entry| objects.route(entry) == route && shares(entry, field));
        !payload[field].is_null() && alike.any(|entry| route.account_field().is_none_or(|name| shares(entry, name)))
    };
    if let Some(taken) = route.idempotency.taken.as_ref().filter(|_| route.idempotency.unique.iter().any(is_taken)) {
        return Resolved { obstacle: Some(Obstacle::Refused(taken)), ..resolved };
    }
    let Some(rule) = &route.parent else { return resolved };
    let id = rule.by.iter().find_map(|field| value::at(payload, field)).map(value::text);
    let Some(id) = id.or(rule.completes.then(String::new)) else { return resolved };
    if let Some(missing) = rule.missing.as_ref().filter(|_| objects.find(&rule.route, &id).is_none()) {
        return Resolved { obstacle: Some(Obstacle::Refused(missing)), ..resolved };
    }
    let parent = objects.find_or_assume(&rule.route, &id);
    if let Some(effect) = objects.completion(&parent) {
        resolved.obstacle =
            Some(rule.closed.as_ref().map_or_else(|| Obstacle::Done(effect.clone()), Obstacle::Refused));
    }
    if rule.completes {
        let layers = [objects.whole(&parent), payload.clone()];
        resolved.payload = layers.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect();
    }
    if let Some(draws) = &rule.draws {
        let balance = objects.balance(&parent, draws);
        let asked = payload[&draws.amount].as_i64();
        resolved.obstacle = match balance.left {
            Some(..=0) => Some(Obstacle::Refused(&draws.spent)),
            Some(left) if asked.is_some_and(|asked| asked > left) => Some(Obstacle::Refused(&draws.exceeds)),
            _ => None,
        };
        // A repeated request for everything means what the first one meant.
        let rest = balance.left.filter(|left| *left > 0).or(balance.latest.filter(|_| balance.left.is_some()));
        if let Some(rest) = rest.filter(|_| payload[&draws.amount].is_null()) {
            resolved.payload[&draws.amount] = rest.into();
        }
    }
    Resolved { parent: Some(parent), ..resolved }
}
