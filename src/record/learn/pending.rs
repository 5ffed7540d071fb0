//! Finds where the app shows its reviewer the call.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::state::StateReplies;
use super::{places, request, tree};
use crate::support::value::{self, Object};
use crate::trial::client::server::{self, path};

/// The keys by which the items of a list or a stream say what they are.
const KINDS: [&str; 5] = ["type", "event", "kind", "status", "state"];

pub struct PendingPlace {
    /// As `outcome.pending` has it.
    pub calls: Object,
    field: String,
    when: Object,
    /// The arguments that are shown with another value than the model gave them.
    pub altered: Vec<String>,
}

impl PendingPlace {
    /// Without a status, a job counts as paused for as long as a reply shows a call, so no decision's reply may.
    /// `sent` are the payloads of the effects.
    pub fn of(courses: &[StateReplies<'_>; 2], is_polled: bool, sent: &[&Value]) -> Option<Self> {
        let first = Some(&courses[0]).filter(|first| first.job.is_reviewed())?;
        let (reply, decision) = (first.paused(), request::parts(first.job.first_decision()));
        let ids = Vec::from_iter(
            request::contents(&decision).filter_map(|(_, sent)| sent.as_str().filter(|it| tree::is_id(it))),
        );
        let mut found = Vec::new();
        for (place, item) in tree::nodes(reply).into_iter().filter(|(_, item)| item.is_object()) {
            let field = Some(tree::general(&place)).filter(|field| !field.is_empty() || reply.is_object());
            let Some((shown, count, altered)) = arguments(item, &first.job.args, sent) else { continue };
            let kinds =
                KINDS.into_iter().filter_map(|key| Some(value::object([(key, item.get(key)?.as_str()?.into())])));
            for when in [Object::new()].into_iter().chain(kinds) {
                let field = field.clone().unwrap_or_else(|| "*".to_owned());
                let mut calls = value::object([("field", json!(field))]);
                calls.extend((!when.is_empty()).then(|| ("when".to_owned(), json!(when))));
                calls.extend(shown.clone());
                let pending = Self { calls, field, when, altered: altered.clone() };
                let goes = pending.items(&first.last().reply).is_empty()
                    && (is_polled || pending.items(&courses[1].last().reply).is_empty());
                if pending.items(reply) != [item] || !goes && !is_polled {
                    continue;
                }
                let names = format!("{place} {}", json!(KINDS.map(|key| item.get(key))));
                let is_review = tree::names_review(&names);
                let has_id = tree::leaves(item).iter().any(|(_, leaf)| ids.iter().any(|id| **leaf == **id));
                let is_part = !place.is_empty();
                // Other runs may have other events in a stream, so its items are better named.
                let is_named =
                    pending.when.is_empty() != (pending.field == "*" || reply.is_array() && place.contains(".data"));
                found.push((
                    (is_part, goes, is_review, count, has_id, is_named, Reverse(item.to_string().len())),
                    pending,
                ));
            }
        }
        found.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, pending)| pending)
    }

    /// The arguments as a reply shows them.
    pub fn seen(&self, reply: &Value, mut args: Object) -> Object {
        let Some(item) = self.items(reply).pop() else { return args };
        let at = |way: &Value| path::last(item, way.as_str()?).cloned();
        match self.calls.get("shows").and_then(Value::as_object) {
            Some(shows) => args.extend(shows.iter().filter_map(|(name, way)| Some((name.clone(), at(way)?)))),
            None => args.extend(
                whole(&self.calls.get("args").and_then(at).unwrap_or_else(|| item.clone())).unwrap_or_default(),
            ),
        }
        args
    }

    pub fn items<'v>(&self, reply: &'v Value) -> Vec<&'v Value> {
        let shows = self.calls.get("shows").and_then(Value::as_object).into_iter().flat_map(Object::values);
        let shown = Vec::from_iter(shows.chain(self.calls.get("args")).filter_map(Value::as_str));
        server::calls_at(reply, &self.field, &self.when, &shown)
    }
}

/// Model APIs write arguments as JSON in a string, and apps pass that on.
fn whole(node: &Value) -> Option<Object> {
    let decoded = node.as_str().and_then(|text| value::parse(text.as_bytes()).ok());
    decoded.as_ref().unwrap_or(node).as_object().cloned()
}

/// The keys that say where an item has the arguments, how many it has, and those that it shows altered.
fn arguments(item: &Value, args: &Object, sent: &[&Value]) -> Option<(Object, usize, Vec<String>)> {
    let is_prose = |node: &Value| node.as_str().is_some_and(|text| text.trim().contains(' '));
    let is_sent = |node: &Value| {
        let mut texts = sent.iter().flat_map(|payload| tree::leaves(payload)).filter_map(|(_, leaf)| leaf.as_str());
        node.as_str().is_some_and(|own| texts.any(|text| text.contains(own.trim())))
    };
    // The app may have had the model's draft rewritten before the review.
    let is_rewritten = |arg: &Value, node: &Value| is_prose(arg) && is_prose(node) && arg != node && is_sent(node);
    let rewritten_in = |node: &Value| {
        let shown = whole(node).filter(|shown| shown.len() == args.len())?;
        let differing =
            Vec::from_iter(args.iter().filter(|(name, arg)| !shown.get(*name).is_some_and(|it| value::same(it, arg))));
        let is_explained = |(name, arg): &(&String, &Value)| {
            shown.get(*name).is_some_and(|it| {
                is_rewritten(arg, it) || is_prose(arg) && is_prose(it) && differing.len() < args.len()
            })
        };
        differing.iter().all(is_explained).then_some(differing.len())
    };
    let nodes = tree::nodes(item);
    let near = Vec::from_iter(nodes.iter().filter(|(place, _)| place.split('.').count() <= 3));
    let way = |place: &str, node: &Value| {
        [tree::general(place), place.to_owned()].into_iter().find(|way| path::last(item, way) == Some(node))
    };
    let wholes =
        near.iter().filter(|_| !args.is_empty()).filter_map(|(place, node)| Some((place, node, rewritten_in(node)?)));
    if let Some((place, node, rewritten)) = wholes.min_by_key(|(.., rewritten)| Reverse(*rewritten)) {
        let at = way(place, node).filter(|way| !way.is_empty());
        return Some((
            at.into_iter().map(|at| ("args".to_owned(), at.into())).collect(),
            args.len() + rewritten,
            Vec::new(),
        ));
    }
    let (mut shows, mut altered) = (Object::new(), Vec::new());
    for (name, arg) in args {
        let is_named = |place: &str| tree::name(place) == name.to_lowercase();
        let is_telling = value::text(arg).len() > 2 && !arg.is_boolean();
        let same = near.iter().filter(|(place, node)| value::same(node, arg) && (is_telling || is_named(place)));
        // A number under the argument's own name that is not the argument in any unit misleads the reviewer.
        let misleads = |node: &Value| node.is_number() && arg.is_number() && places::unit(arg, node).is_none();
        let other = near.iter().find(|(place, node)| place == name && misleads(node));
        let is_own =
            |node: &Value| is_rewritten(arg, node) && !is_sent(arg) && args.values().all(|other| other != node);
        let rewritten = near
            .iter()
            .filter(|(_, node)| is_own(node))
            .max_by_key(|(place, node)| (is_named(place), value::text(node).len()));
        let Some((place, node)) = rewritten.or(same.max_by_key(|(place, _)| is_named(place))).or(other) else {
            continue;
        };
        altered.extend((node.is_number() && !value::same(node, arg)).then(|| name.clone()));
        shows.extend(way(place, node).map(|way| (name.clone(), way.into())));
    }
    let count = shows.len();
    (count > altered.len()).then(|| (value::object([("shows", shows.into())]), count, altered))
}
