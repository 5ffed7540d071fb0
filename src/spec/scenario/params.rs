//! Fans a scenario out over its parameters. It works on the parsed tree, so every value keeps its line.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::json;
use toml::Spanned;
use toml::de::DeValue;

use super::choices::{self, Choice};
use super::{Scenario, Workload};
use crate::support::source::{Source, Tree};
use crate::support::{limits, text};

type Node<'a> = Spanned<DeValue<'a>>;
type Chosen<'a> = BTreeMap<String, (String, Node<'a>)>;

/// Each combination's labels, and the scenario with its values filled in.
pub fn fan_out<'a>(
    source: &Source,
    mut tree: Tree<'a>,
    workload: &Workload,
) -> Result<Vec<(BTreeMap<String, String>, Tree<'a>)>> {
    let Some(params) = tree.get_mut().remove("params") else { return Ok(vec![(BTreeMap::new(), tree)]) };
    let table = params.get_ref().as_table().ok_or_else(|| source.error(params.span(), "`params` must be a table"))?;
    let mut combinations = vec![Chosen::new()];
    for (name, list) in table {
        let values = values(source, list, workload)?;
        if combinations.len() * values.len() > limits::FAN_OUT {
            return Err(source.error(list.span(), &format!("more combinations than the limit of {}", limits::FAN_OUT)));
        }
        let with = |chosen: &Chosen<'a>, value: &(String, Node<'a>)| {
            chosen.clone().into_iter().chain([(name.get_ref().to_string(), value.clone())]).collect()
        };
        combinations = combinations.iter().flat_map(|chosen| values.iter().map(|value| with(chosen, value))).collect();
    }
    let filled = combinations.into_iter().map(|chosen| {
        let mut tree = tree.clone();
        tree.get_mut().iter_mut().try_for_each(|(_, node)| substitute(source, node, &chosen))?;
        Ok((chosen.into_iter().map(|(name, (label, _))| (name, label)).collect(), tree))
    });
    filled.collect()
}

/// Why a scenario has no combination at all, if that is so.
pub fn why_none(source: &Source, own: Option<&Workload>) -> Result<Option<&'static str>> {
    let tree = source.tree()?;
    let lists = tree.get_ref().get("params").and_then(|params| params.get_ref().as_table());
    let named =
        Vec::from_iter(lists.into_iter().flat_map(|lists| lists.values()).filter_map(|it| it.get_ref().as_str()));
    let is_empty = |name: &str| own.and_then(|own| choices::list(name, own)).is_none_or(|list| list.is_empty());
    Ok(choices::LISTS.into_iter().rfind(|(name, _)| named.contains(name) && is_empty(name)).map(|(_, why)| why))
}

fn values<'a>(source: &Source, list: &Node<'a>, workload: &Workload) -> Result<Vec<(String, Node<'a>)>> {
    let nodes: Vec<Node<'a>> = match list.get_ref() {
        DeValue::Array(items) if !items.is_empty() => items.to_vec(),
        DeValue::String(name) if let Some(choices) = choices::list(name, workload) => {
            choices.into_iter().map(|choice| node(choice, list)).collect()
        }
        _ => {
            let names = choices::LISTS.map(|(name, _)| format!("\"{name}\"")).join(", ");
            return Err(source.error(list.span(), &format!("expected a list of values, or one of {names}")));
        }
    };
    let mut values: Vec<(String, Node<'a>)> = Vec::new();
    for node in nodes {
        let label = scalar(node.get_ref().get("name").unwrap_or(&node))
            .ok_or_else(|| source.error(node.span(), "a value that is not plain needs a `name`, to label its trial"))?;
        if values.iter().any(|(other, _)| *other == label) {
            return Err(source.error(node.span(), &format!("`{label}` is listed twice")));
        }
        values.push((label, node));
    }
    Ok(values)
}

/// A value that the workload gave, as if it were written at `place`.
fn node<'a>(Choice { name, fields }: Choice, place: &Node<'_>) -> Node<'a> {
    let text = |text: String| Spanned::new(place.span(), DeValue::String(text.into()));
    if fields.is_empty() {
        return text(name);
    }
    let entries = fields.into_iter().chain([("name", name)]);
    let table = entries.map(|(key, value)| (Spanned::new(place.span(), key.into()), text(value))).collect();
    Spanned::new(place.span(), DeValue::Table(table))
}

fn scalar(node: &Node<'_>) -> Option<String> {
    match node.get_ref() {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(integer) => Some(integer.to_string()),
        DeValue::Float(float) => Some(float.to_string()),
        DeValue::Boolean(boolean) => Some(boolean.to_string()),
        _ => None,
    }
}

fn substitute<'a>(source: &Source, node: &mut Node<'a>, chosen: &Chosen<'a>) -> Result<()> {
    let span = node.span();
    let template = match node.get_mut() {
        DeValue::Array(items) => return items.iter_mut().try_for_each(|item| substitute(source, item, chosen)),
        DeValue::Table(table) => return table.iter_mut().try_for_each(|(_, item)| substitute(source, item, chosen)),
        DeValue::String(template) if template.contains("${") => template.to_string(),
        _ => return Ok(()),
    };
    let fail = |message: String| source.error(span.clone(), &message);
    let mut parts = template.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (path, rest) = part.split_once('}').ok_or_else(|| fail("`${` has no closing `}`".to_owned()))?;
        let mut keys = path.split('.');
        let name = keys.next().unwrap_or_default();
        let (label, value) = chosen.get(name).ok_or_else(|| fail(text::unknown("parameter", name, chosen.keys())))?;
        let value = (keys.try_fold(value, |value, key| value.get_ref().get(key)))
            .ok_or_else(|| fail(format!("the value `{label}` has no `{path}`")))?;
        if template.len() == path.len() + "${}".len() {
            *node = value.clone();
            return Ok(());
        }
        filled.extend([&scalar(value).ok_or_else(|| fail(format!("`{path}` cannot be part of a text")))?, rest]);
    }
    *node.get_mut() = DeValue::String(filled.into());
    Ok(())
}

/// The schema of a scenario as it is written, in which a parameter can stand for any value.
pub fn schema() -> Schema {
    let allow_parameters = |schema: &mut Schema| {
        let properties = schema.get_mut("properties").and_then(|properties| properties.as_object_mut());
        for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
            let description = property.as_object_mut().and_then(|property| property.remove("description"));
            *property = json!({"anyOf": [property, {"type": "string", "pattern": r"^\$\{.+\}$"}]});
            description.into_iter().for_each(|description| property["description"] = description);
        }
    };
    SchemaSettings::default()
        .with_transform(RecursiveTransform(allow_parameters))
        .into_generator()
        .root_schema_for::<Scenario>()
}
