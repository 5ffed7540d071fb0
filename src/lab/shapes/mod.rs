//! Generates the suite `shapes`: one reviewed payment, in many shapes of run. A trial's name and content depend
//! only on its values, and the choice of trials only on the adapter's manifest.

mod cover;
mod dimension;
mod script;
mod steps;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};

use self::cover::Space;
pub use self::dimension::Shape;
use crate::spec::adapter::Adapter;
use crate::spec::scenario::{self, Case, Workload};
use crate::support::{limits, text};

pub const SUITE: &str = "shapes";
pub const SCENARIO: &str = "shape";
/// The most trials for one adapter, unless more than pairs are asked for.
pub const MOST: usize = 150;

/// How many shapes to try.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Breadth {
    Singles,
    #[default]
    Pairs,
    Triples,
    Sample {
        count: usize,
        seed: u64,
    },
}

impl FromStr for Breadth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (count, seed) = text.split_once(':').unwrap_or((text, "0"));
        match (text, count.parse(), seed.parse()) {
            ("singles", ..) => Ok(Self::Singles),
            ("pairs", ..) => Ok(Self::Pairs),
            ("triples", ..) => Ok(Self::Triples),
            (_, Ok(count @ 1..=limits::FAN_OUT), Ok(seed)) => Ok(Self::Sample { count, seed }),
            _ => Err(format!("write singles, pairs, triples, or COUNT:SEED for a sample of 1 to {}", limits::FAN_OUT)),
        }
    }
}

/// The suite for these adapters, each case marked with those that it is for. A filter such as `shape[nesting=two]`
/// names one shape, and then the suite is just the shapes that are named. Also gives what had to be left out.
pub fn suite(
    adapters: &IndexMap<String, Adapter>,
    breadth: Breadth,
    filters: &[String],
) -> Result<(Vec<Case>, Vec<String>)> {
    let named = filters.iter().filter_map(|filter| {
        let rest = filter.strip_prefix("shapes/").unwrap_or(filter).strip_prefix(SCENARIO)?;
        let pairs = if rest.is_empty() { rest } else { rest.strip_prefix('[')?.strip_suffix(']')? };
        Some(parse(pairs, adapters).with_context(|| format!("--scenario {filter}")))
    });
    let named: Vec<Shape> = named.collect::<Result<_>>()?;
    let (mut chosen, mut left_out) = (IndexMap::<Shape, Vec<String>>::new(), Vec::new());
    for (spec, adapter) in adapters {
        let mut shapes = if named.is_empty() { choose(adapter, breadth) } else { named.clone() };
        if breadth == Breadth::Pairs && named.is_empty() && shapes.len() > MOST {
            let more = text::count(shapes.split_off(MOST).len(), "shape");
            left_out
                .push(format!("{more} of {spec}, since its pairs need more than {MOST}: fix some options in the SPEC"));
        }
        shapes.into_iter().for_each(|shape| chosen.entry(shape).or_default().push(spec.clone()));
    }
    let bills = scenario::built_in_workload("bills")?;
    let cases = chosen.into_iter().map(|(shape, adapters)| Ok(Case { adapters, ..case(&bills, &shape)? }));
    Ok((cases.collect::<Result<_>>()?, left_out))
}

/// The shape of a case that was generated.
pub fn shape_of(case: &Case) -> Option<&Shape> {
    (case.built_in && case.suite == SUITE).then_some(&case.params)
}

pub fn usual() -> Result<Case> {
    case(&scenario::built_in_workload("bills")?, &Shape::new())
}

/// The case without one of its values, if that is a shape too.
pub fn without(from: &Case, dimension: &str) -> Result<Option<Case>> {
    let mut shape = from.params.clone();
    shape.remove(dimension);
    let is_whole = dimension::completed(shape.clone()).as_ref() == Some(&shape);
    is_whole.then(|| case(&scenario::built_in_workload("bills")?, &shape)).transpose()
}

fn case(bills: &Workload, shape: &Shape) -> Result<Case> {
    Ok(Case {
        suite: SUITE.to_owned(),
        name: SCENARIO.to_owned(),
        params: shape.clone(),
        file: "docs/shapes.md".to_owned(),
        built_in: true,
        lines: BTreeMap::new(),
        adapters: Vec::new(),
        scenario: steps::scenario(shape)?,
        workload: script::workload(bills, shape)?,
    })
}

/// Each dimension with its values, the usual one first. An option that the SPEC sets stays as it is.
fn dimensions(adapter: &Adapter) -> IndexMap<String, Vec<String>> {
    let own = dimension::dimensions()
        .map(|(name, values)| (name.to_owned(), values.iter().map(|it| (*it).to_owned()).collect()));
    let mut all = IndexMap::from_iter(own);
    for (name, setting) in adapter.manifest.options.iter().filter(|(name, it)| adapter.options[*name] == it.default) {
        let others = setting.values.keys().filter(|value| **value != setting.default);
        all.entry(name.clone()).or_insert_with(|| [&setting.default].into_iter().chain(others).cloned().collect());
    }
    all
}

fn parse(pairs: &str, adapters: &IndexMap<String, Adapter>) -> Result<Shape> {
    let mut known = IndexMap::<String, Vec<String>>::new();
    adapters.values().flat_map(dimensions).for_each(|(name, values)| known.entry(name).or_default().extend(values));
    let mut shape = Shape::new();
    for pair in pairs.split_terminator(',') {
        let (name, value) = pair.split_once('=').with_context(|| format!("`{pair}` is not DIMENSION=VALUE"))?;
        let values = known.get(name).with_context(|| text::unknown("dimension", name, known.keys()))?;
        ensure!(values.iter().any(|own| own == value), text::unknown(name, value, values));
        ensure!(values[0] != value, "`{pair}` is the usual value, which a shape's name leaves out");
        ensure!(shape.insert(name.to_owned(), value.to_owned()).is_none(), "`{name}` is given twice");
    }
    dimension::completed(shape).context("these values do not go together")
}

fn choose(adapter: &Adapter, breadth: Breadth) -> Vec<Shape> {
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
    let space = Space { values: values.collect(), complete: &complete };
    let shapes = match breadth {
        Breadth::Singles => space.cover(1, 1),
        Breadth::Pairs => {
            let narrow = Some(space.cover(2, 5)).filter(|it| it.len() <= MOST);
            let pairs = narrow.unwrap_or_else(|| space.cover(2, usize::MAX));
            let room = MOST.max(pairs.len());
            let declines = space.values.iter().filter_map(dimension::declined).filter_map(complete);
            IndexSet::<Shape>::from_iter(pairs.into_iter().chain(declines)).into_iter().take(room).collect()
        }
        Breadth::Triples => space.cover(3, 8),
        Breadth::Sample { count, seed } => space.sample(count, seed),
    };
    // The usual shape then says why the adapter cannot run the suite.
    if shapes.is_empty() { vec![Shape::new()] } else { shapes }
}

#[cfg(test)]
mod tests;
