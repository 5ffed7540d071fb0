//! Finds a call's arguments in a payload, by their values.

use indexmap::IndexMap;
use serde_json::Value;

use super::tree;
use crate::spec::scenario::{Field, ValueType};
use crate::support::value::{self, Object};

/// Dollars as cents and the reverse, and likewise for thousandths and millionths.
const UNITS: [f64; 6] = [100.0, 0.01, 1000.0, 0.001, 1e6, 1e-6];

#[derive(Default)]
pub struct Places {
    /// Where each argument is, as it is.
    pub payload: IndexMap<String, String>,
    /// The fields that hold one in another unit, a second time, or inside a text.
    pub fields: IndexMap<String, Field>,
    /// The arguments that are inside a text, whether or not the rest of it could be fixed.
    pub quoted: Vec<String>,
}

impl Places {
    pub fn of(args: &Object, payload: &Value) -> Self {
        let (mut places, nodes) = (Self::default(), tree::nodes(payload));
        let mut fits = Vec::new();
        for (name, arg) in args {
            for (place, sent) in nodes.iter().filter(|(place, _)| !place.is_empty()) {
                let likeness = strsim::jaro_winkler(&name.to_lowercase(), &tree::name(place));
                // A flag or a small number is in many places by chance.
                let is_telling = value::text(arg).len() > 1 && !arg.is_boolean() || likeness > 0.8;
                fits.extend(unit(arg, sent).filter(|_| is_telling).map(|times| (likeness, name, place, times)));
            }
        }
        // A total counts before the parts that it is made of.
        fits.sort_by_key(|(_, _, place, _)| place.split('.').count());
        fits.sort_by(|a, b| a.3.is_some().cmp(&b.3.is_some()).then(b.0.total_cmp(&a.0)));
        // Each argument gets its best place before any gets a second.
        for again in [false, true] {
            for &(_, name, place, times) in &fits {
                let is_placed = places.has(name);
                if places.covers(place) || is_placed && !(again && tree::is_id(&value::text(&args[name]))) {
                    continue;
                }
                if is_placed || times.is_some() {
                    places.fields.insert(place.clone(), Field { arg: Some(name.clone()), times, ..Field::default() });
                } else {
                    places.payload.insert(name.clone(), place.clone());
                }
            }
        }
        for (place, text) in nodes.iter().filter_map(|(place, sent)| Some((place, sent.as_str()?))) {
            if !places.covers(place) {
                places.quote(args, place, text);
            }
        }
        places
    }

    /// Whether the argument has a field to itself.
    pub fn has(&self, name: &str) -> bool {
        self.payload.contains_key(name) || self.fields.values().any(|field| field.arg.as_deref() == Some(name))
    }

    /// Whether a rule concerns the field, a part of it, or something that it is a part of.
    pub fn covers(&self, place: &str) -> bool {
        let within = |inner: &str, outer: &str| format!("{inner}.").starts_with(&format!("{outer}."));
        self.payload.values().chain(self.fields.keys()).any(|own| within(own, place) || within(place, own))
    }

    fn quote(&mut self, args: &Object, place: &str, text: &str) {
        let texts = args.iter().filter(|(_, arg)| arg.is_string() || arg.is_number());
        let mut texts =
            Vec::from_iter(texts.map(|(name, arg)| (name, value::text(arg))).filter(|(_, arg)| arg.len() > 2));
        texts.sort_by_key(|(_, arg)| std::cmp::Reverse(arg.len()));
        let (mut template, mut rest) = (text.to_owned(), text.to_owned());
        for (name, arg) in texts {
            if rest.contains(&arg) {
                (template, rest) = (template.replace(&arg, &format!("{{{name}}}")), rest.replace(&arg, " "));
                self.quoted.extend((!self.quoted.contains(name)).then(|| name.clone()));
            }
        }
        // The rest may hold a date or an id, and so be different in each trial.
        let is_fixed = !tree::has_digit(&rest) && !rest.contains('{') && rest.len() < 300;
        if rest != text && is_fixed && value::fill(&template, args) == text {
            self.fields.insert(place.to_owned(), Field { is: Some(template.into()), ..Field::default() });
        }
    }
}

/// Whether what was sent is the argument, and if so by what factor it differs, if any.
pub fn unit(arg: &Value, sent: &Value) -> Option<Option<f64>> {
    if value::same(&ValueType::of(arg).coerce(sent), arg) {
        return Some(None);
    }
    let scales = |times: &f64| {
        let unscaled = Field { times: Some(*times), ..Field::default() }.unscaled(sent);
        arg.is_number() && value::same(&unscaled, arg)
    };
    UNITS.into_iter().find(scales).map(Some)
}
