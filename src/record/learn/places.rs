//! Finds a call's arguments in a payload, by their values.

use indexmap::IndexMap;
use serde_json::Value;

use super::tree;
use crate::spec::scenario::{Field, ValueType};
use crate::support::value::{self, Object};

/// Dollars as cents and the reverse, and likewise for thousandths and millionths.
const UNITS: [f64; 6] = [100.0, 0.01, 1000.0, 0.001, 1e6, 1e-6];

/// What was sent for one call.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub args: &'a Object,
    pub payload: &'a Value,
}

#[derive(Default)]
pub struct Places {
    /// Where each argument is, as it is.
    pub payload: IndexMap<String, String>,
    /// The fields that hold one in another unit or a second time, or that hold a part of one.
    pub fields: IndexMap<String, Field>,
    /// The arguments and the parts of arguments that have a field to themselves.
    pub held: Vec<String>,
}

/// Each argument and each part of one, by its dotted path.
pub fn parts(args: &Object) -> Vec<(String, &Value)> {
    let all = args.iter().flat_map(|(name, arg)| {
        let inner = tree::nodes(arg).into_iter().map(move |(path, part)| (tree::join(name, &path), part));
        inner.filter(move |(path, _)| path == name || value::placeholders(&format!("{{{path}}}")).next().is_some())
    });
    all.filter(|(_, part)| !part.is_null()).collect()
}

fn within(inner: &str, outer: &str) -> bool {
    format!("{inner}.").starts_with(&format!("{outer}."))
}

impl Places {
    /// A place counts only if it holds in the `others` too.
    pub fn of(sample: Sample<'_>, others: &[Sample<'_>]) -> Self {
        let mut places = Self::default();
        places.add(sample, others);
        places
    }

    /// Adds places for the arguments that have none yet, and gives the names of those.
    pub fn add(&mut self, Sample { args, payload }: Sample<'_>, others: &[Sample<'_>]) -> Vec<String> {
        let (nodes, mut parts, known) = (tree::nodes(payload), parts(args), self.held.len());
        parts.retain(|(name, _)| !self.held.iter().any(|own| within(name, own) || within(own, name)));
        let mut fits = Vec::new();
        for (name, arg) in &parts {
            let is_varied = others.iter().any(|other| value::field(other.args, name) != Some(arg));
            for (place, sent) in nodes.iter().filter(|(place, _)| !place.is_empty()) {
                let Some(times) = unit(arg, sent) else { continue };
                let follows = |other: &Sample<'_>| {
                    let both = value::field(other.args, name).zip(value::at(other.payload, place));
                    both.is_some_and(|(arg, sent)| unit(arg, sent) == Some(times))
                };
                let likeness = strsim::jaro_winkler(&tree::name(name), &tree::name(place));
                // A flag or a small number is in many places by chance.
                let is_telling = value::text(arg).len() > 1 && !arg.is_boolean() || likeness > 0.8;
                if (is_telling || is_varied) && others.iter().all(follows) {
                    fits.push((likeness, name, place, times, is_varied || tree::is_id(&value::text(arg))));
                }
            }
        }
        // A total counts before the parts that it is made of, and so does a whole argument.
        fits.sort_by_key(|(_, _, place, ..)| place.split('.').count());
        fits.sort_by(|a, b| a.3.is_some().cmp(&b.3.is_some()).then(b.0.total_cmp(&a.0)));
        fits.sort_by_key(|(_, name, ..)| name.split('.').count());
        // Each argument gets its best place before any gets a second.
        for again in [false, true] {
            for &(_, name, place, times, is_sure) in &fits {
                let is_placed = self.has(name);
                if self.covers(place) || is_placed && !(again && is_sure) {
                    continue;
                }
                if !args.contains_key(name) {
                    let is = Some(format!("{{{name}}}").into());
                    self.fields.insert(place.clone(), Field { is, times, ..Field::default() });
                } else if is_placed || times.is_some() {
                    self.fields.insert(place.clone(), Field { arg: Some(name.clone()), times, ..Field::default() });
                } else {
                    self.payload.insert(name.clone(), place.clone());
                }
                self.held.extend((!is_placed).then(|| name.clone()));
            }
        }
        self.held[known..].to_vec()
    }

    /// Whether the argument or the part has a field to itself, or lies in one that has.
    pub fn has(&self, name: &str) -> bool {
        self.held.iter().any(|own| within(name, own))
    }

    /// Whether a rule concerns the field, a part of it, or something that it is a part of.
    pub fn covers(&self, place: &str) -> bool {
        self.payload.values().chain(self.fields.keys()).any(|own| within(own, place) || within(place, own))
    }
}

/// Whether what was sent is the argument, and if so by what factor it differs, if any.
pub fn unit(arg: &Value, sent: &Value) -> Option<Option<f64>> {
    if value::same(&value::unnamed(&ValueType::of(arg).coerce(sent)), &value::unnamed(arg)) {
        return Some(None);
    }
    let scales = |times: &f64| {
        let unscaled = Field { times: Some(*times), ..Field::default() }.unscaled(sent);
        arg.is_number() && value::same(&unscaled, arg)
    };
    UNITS.into_iter().find(scales).map(Some)
}
