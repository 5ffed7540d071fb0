//! Which shapes a run tries on an adapter, within what budget. It depends only on the adapter's manifest.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::str::FromStr;

use indexmap::{IndexMap, IndexSet};

use super::cover::Space;
use super::dimension::{self, Shape, TALK};
use super::talk::Talk;
use crate::spec::adapter::Adapter;
use crate::spec::scenario::MOST_SHAPES;
use crate::support::{limits, text};

/// Of those, the most for single values and pairs, and for talks. A smaller budget is shared out alike.
const PAIRS: usize = 190;
const TALKS: usize = 20;

pub fn budget(adapter: &Adapter) -> usize {
    adapter.manifest.most_shapes.unwrap_or(MOST_SHAPES)
}

/// How many shapes to try.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Breadth {
    #[default]
    Default,
    Singles,
    Pairs,
    Triples,
    Sample {
        count: usize,
        seed: u64,
    },
    Talks {
        count: usize,
        seed: u64,
    },
}

impl FromStr for Breadth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.strip_prefix("talks:").unwrap_or(text);
        let (count, seed) = numbers.split_once(':').unwrap_or((numbers, "0"));
        match (text, count.parse(), seed.parse()) {
            ("default", ..) => Ok(Self::Default),
            ("singles", ..) => Ok(Self::Singles),
            ("pairs", ..) => Ok(Self::Pairs),
            ("triples", ..) => Ok(Self::Triples),
            (_, Ok(count @ 1..=limits::FAN_OUT), Ok(seed)) if numbers == text => Ok(Self::Sample { count, seed }),
            (_, Ok(count @ 1..=limits::FAN_OUT), Ok(seed)) => Ok(Self::Talks { count, seed }),
            _ => Err(format!(
                "write default, singles, pairs, triples, or COUNT:SEED or talks:COUNT:SEED for a sample of 1 to {}",
                limits::FAN_OUT
            )),
        }
    }
}

/// Each dimension with its values, the usual one first. An option that the SPEC sets stays as it is.
pub fn dimensions(adapter: &Adapter) -> IndexMap<String, Vec<String>> {
    let own = dimension::dimensions()
        .map(|(name, values)| (name.to_owned(), values.iter().map(|it| (*it).to_owned()).collect()));
    let mut all = IndexMap::from_iter(own);
    for (name, setting) in adapter.manifest.options.iter().filter(|(name, it)| adapter.options[*name] == it.default) {
        let others = setting.values.keys().filter(|value| **value != setting.default);
        all.entry(name.clone()).or_insert_with(|| [&setting.default].into_iter().chain(others).cloned().collect());
    }
    all
}

pub fn choose(adapter: &Adapter, breadth: Breadth) -> Vec<Shape> {
    let variants = RefCell::new(BTreeMap::new());
    let is_possible = |shape: &Shape| {
        let mut variants = variants.borrow_mut();
        let variant = variants.entry(dimension::options(shape)).or_insert_with_key(|options| adapter.with(options));
        let features = dimension::features(shape);
        variant.as_ref().is_ok_and(|variant| features.iter().all(|feature| variant.lacking(feature).is_none()))
    };
    // A store that no restart survives is tried in one process.
    let complete = |shape| {
        let shape = dimension::completed(shape)?;
        let live = || shape.clone().into_iter().chain([("process".to_owned(), "live".to_owned())]).collect();
        if is_possible(&shape) { Some(shape) } else { dimension::completed(live()).filter(is_possible) }
    };
    let values = dimensions(adapter)
        .into_iter()
        .flat_map(|(name, values)| values.into_iter().skip(1).map(move |value| (name.clone(), value)));
    let values = Vec::from_iter(values);
    let space = Space::new(values.clone(), &complete);
    let is_setting = |(name, value): &&(String, String)| {
        dimension::is_setting(name) && complete([(name.clone(), value.clone())].into()).is_some()
    };
    let settings = Vec::from_iter(values.iter().filter(is_setting).cloned());
    let share = |part: usize| part * budget(adapter) / MOST_SHAPES;
    let shapes = match breadth {
        Breadth::Singles => space.cover(1, 1),
        Breadth::Pairs => pairs(&space, &complete, share(PAIRS)),
        Breadth::Default => {
            let (pairs, talks) = (pairs(&space, &complete, share(PAIRS)), talks(&settings, &complete, share(TALKS), 0));
            let plain = settings.iter().filter(|(name, value)| !dimension::masks(name, value)).cloned();
            // An SDK takes another path after a decline than after an approval, so each of these is tried with both.
            let room = budget(adapter).saturating_sub(pairs.len() + talks.len()) / 2;
            let triples = Space::new(plain, &complete).narrowest(&[], 3, room);
            let both =
                triples.into_iter().flat_map(|shape| [complete(dimension::declined(shape.clone())), Some(shape)]);
            IndexSet::<Shape>::from_iter(pairs.into_iter().chain(talks).chain(both.flatten())).into_iter().collect()
        }
        Breadth::Triples => space.cover(3, 8),
        Breadth::Sample { count, seed } => space.sample(count, seed),
        Breadth::Talks { count, seed } => talks(&settings, &complete, count, seed),
    };
    // The usual shape then says why the adapter cannot run the suite.
    if shapes.is_empty() { vec![Shape::new()] } else { shapes }
}

fn pairs(space: &Space<'_>, complete: &dyn Fn(Shape) -> Option<Shape>, most: usize) -> Vec<Shape> {
    // Only a decline shows a gate that does not hold, so each value that moves the gate meets one alone.
    let moving =
        space.values.iter().filter(|(name, _)| ["nesting", "handoff", "gate", "wrap"].contains(&name.as_str()));
    let declines = moving.filter_map(|value| complete(dimension::declined([value.clone()].into())));
    let mut shapes = Vec::from_iter(space.cover(1, 1).into_iter().chain(declines));
    shapes.extend(space.narrowest(&shapes, 2, most.saturating_sub(shapes.len())));
    shapes
}

/// Up to `count` different talks, each with up to two settings. A hash draws them, so a seed means the same in any build.
fn talks(
    settings: &[(String, String)],
    complete: &dyn Fn(Shape) -> Option<Shape>,
    count: usize,
    seed: u64,
) -> Vec<Shape> {
    let draw = |number: usize| {
        let mut draws = 0;
        let mut below = |bound: usize| {
            draws += 1;
            let hash = text::fingerprint(format!("{seed} {number} {draws}"));
            usize::from_str_radix(&hash[..7], 16).unwrap_or_default() % bound
        };
        let alone = |talk: &Talk| complete([(TALK.to_owned(), talk.name())].into());
        let talk = Talk::draw(&mut below, |talk| alone(talk).is_some());
        let mut shape = alone(&talk).filter(|_| !talk.turns.is_empty())?;
        for _ in 0..(number % 3).min(settings.len()) {
            let setting = settings[below(settings.len())].clone();
            shape = complete(shape.clone().into_iter().chain([setting]).collect()).unwrap_or(shape);
        }
        Some(shape)
    };
    let mut seen = IndexSet::new();
    // An adapter with no model has no talk at all.
    (0..count * 4).map_while(draw).filter(|shape| seen.insert(shape.clone())).take(count).collect()
}
