//! What an adapter can be asked for: other options, and the values of a shape.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Adapter;
use crate::scenario::{AGENT_SHAPES, Case};

/// An app that saves its state has this feature, so only one that does not says anything.
const RESTART: &str = "restart";

impl Adapter {
    /// With these options set too. One that the SPEC sets cannot be set again.
    pub fn with(&self, options: &BTreeMap<String, String>) -> Result<Self> {
        let changed = options.iter().filter(|(name, value)| self.options.get(*name) != Some(value));
        match String::from_iter(changed.map(|(name, value)| format!(",{name}={value}"))) {
            more if more.is_empty() => Ok(self.clone()),
            more => Self::in_folder(self.folder.clone(), &(self.suffix.clone() + &more)),
        }
    }

    /// The features that it has without listing them: `DIMENSION=VALUE` by its dimension's name, or if there is
    /// nothing in it to build.
    pub(super) fn implies(&self, feature: &str) -> bool {
        let lists = |name: &str| self.manifest.supports.iter().any(|own| own == name);
        let Some((dimension, value)) = feature.split_once('=') else { return feature == RESTART };
        let built = AGENT_SHAPES.iter().find(|(name, _)| *name == dimension);
        built.is_none_or(|(_, values)| values[0] == value)
            || lists(dimension)
            || feature == "nesting=one" && lists("delegate")
    }

    /// Why it does not have the options or cannot build the shape that a scenario names.
    pub(super) fn misfit(&self, case: &Case) -> Option<String> {
        let mut shape = case.scenario.shape.iter();
        match self.with(&case.scenario.options) {
            Ok(variant) => shape.find_map(|(name, value)| variant.lacking(&format!("{name}={value}"))),
            Err(error) => Some(format!("The scenario's options do not fit: {}", error.root_cause())),
        }
    }
}
