//! Generates the suite `shapes`: one reviewed payment, in many shapes of run. A trial's name and content depend
//! only on its values, and the choice of trials only on the adapter's manifest.

mod choice;
mod cover;
mod dimension;
mod script;
mod steps;
mod talk;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

pub use self::choice::Breadth;
use self::choice::{budget, choose, dimensions};
pub use self::dimension::Shape;
use self::dimension::TALK;
use self::talk::Talk;
use crate::spec::adapter::Adapter;
use crate::spec::scenario::{self, Case, SHAPES, Workload};
use crate::support::text;

pub const SCENARIO: &str = "shape";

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
        let most = budget(adapter);
        if matches!(breadth, Breadth::Default | Breadth::Pairs) && named.is_empty() && shapes.len() > most {
            let more = text::count(shapes.split_off(most).len(), "shape");
            left_out.push(format!("{more} of {spec}, since they need more than {most}: fix some options in the SPEC"));
        }
        shapes.into_iter().for_each(|shape| chosen.entry(shape).or_default().push(spec.clone()));
    }
    let bills = scenario::built_in_workload("bills")?;
    let cases = chosen.into_iter().map(|(shape, adapters)| Ok(Case { adapters, ..case(&bills, &shape)? }));
    Ok((cases.collect::<Result<_>>()?, left_out))
}

/// The shape of a case that was generated.
pub fn shape_of(case: &Case) -> Option<&Shape> {
    (case.built_in && case.suite == SHAPES).then_some(&case.params)
}

pub fn case_of(shape: &Shape) -> Result<Case> {
    case(&scenario::built_in_workload("bills")?, shape)
}

/// The shapes that are one step smaller: without one value, or with less of a talk.
pub fn smaller(shape: &Shape) -> Vec<Shape> {
    let fewer = shape.keys().rev().map(|name| dimension::without(shape, name)).filter(|it| it.len() + 1 == shape.len());
    let talks = dimension::talk(shape).into_iter().flat_map(|talk| talk.smaller());
    fewer.chain(talks.map(|talk| shape.clone().into_iter().chain([(TALK.to_owned(), talk.name())]).collect())).collect()
}

/// Whether a shape has all that a smaller one has.
pub fn holds(shape: &Shape, part: &Shape) -> bool {
    part.iter().all(|(name, value)| name == TALK || shape.get(name) == Some(value))
        && dimension::talk(part).is_none_or(|part| dimension::talk(shape).is_some_and(|talk| talk.holds(&part)))
}

/// Whether a pass of this shape speaks for the smaller one too.
pub fn vouches(shape: &Shape, part: &Shape) -> bool {
    let hides = |(name, value): (&String, &String)| name == TALK || dimension::masks(name, value);
    holds(shape, part) && shape.iter().all(|it| !hides(it) || part.get(it.0) == Some(it.1))
}

/// The shape without each one of the values that made it fail. Between them, these hold every combination that the
/// failure hid. None is lost with a masking value, since no other combination counted beside it.
pub fn unmasked(shape: &Shape, cause: &Shape) -> Vec<Shape> {
    let hiding = cause.iter().filter(|(name, value)| *name != TALK && !dimension::masks(name, value));
    hiding.map(|(name, _)| dimension::without(shape, name)).collect()
}

fn case(bills: &Workload, shape: &Shape) -> Result<Case> {
    Ok(Case {
        suite: SHAPES.to_owned(),
        name: SCENARIO.to_owned(),
        params: shape.clone(),
        file: "docs/lab/shapes.md".to_owned(),
        built_in: true,
        lines: BTreeMap::new(),
        adapters: Vec::new(),
        scenario: steps::scenario(shape)?,
        workload: script::workload(bills, shape)?,
    })
}

fn parse(pairs: &str, adapters: &IndexMap<String, Adapter>) -> Result<Shape> {
    let mut known = IndexMap::<String, Vec<String>>::new();
    adapters.values().flat_map(dimensions).for_each(|(name, values)| known.entry(name).or_default().extend(values));
    let mut shape = Shape::new();
    for pair in pairs.split_terminator(',') {
        let (name, value) = pair.split_once('=').with_context(|| format!("`{pair}` is not DIMENSION=VALUE"))?;
        if name == TALK {
            Talk::parse(value)?;
        } else {
            let names = known.keys().map(String::as_str).chain([TALK]);
            let values = known.get(name).with_context(|| text::unknown("dimension", name, names))?;
            ensure!(values.iter().any(|own| own == value), text::unknown(name, value, values));
            ensure!(values[0] != value, "`{pair}` is the usual value, which a shape's name leaves out");
        }
        ensure!(shape.insert(name.to_owned(), value.to_owned()).is_none(), "`{name}` is given twice");
    }
    dimension::completed(shape).context("these values do not go together")
}

#[cfg(test)]
mod tests;
