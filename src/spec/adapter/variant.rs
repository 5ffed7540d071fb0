//! What an adapter can be asked for: other options, and the values of a shape.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Adapter;
use crate::spec::scenario::{AGENT_SHAPES, Case};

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

    /// With the lockfile that the options of one of these cases need. All of a SPEC's trials share one environment.
    pub fn fitted<'a>(mut self, cases: impl IntoIterator<Item = &'a Case>) -> Self {
        let lockfile = |adapter: &Self| adapter.manifest.environment.as_ref().and_then(|it| it.lockfile.clone());
        let asked = BTreeSet::from_iter(cases.into_iter().map(|case| &case.scenario.options));
        let mut variants = asked.into_iter().filter_map(|options| self.with(options).ok());
        if let Some(variant) = variants.find(|variant| lockfile(variant) != lockfile(&self)) {
            self.manifest.environment = variant.manifest.environment;
        }
        self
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_needs_them_gets_an_options_packages() {
        let packages = |adapter: Adapter| {
            let tree: serde_json::Value =
                serde_json::from_str(&adapter.lock().unwrap().unwrap()["package-lock.json"]).unwrap();
            let all = tree["packages"].as_object().unwrap().iter();
            BTreeSet::from_iter(all.map(|(path, package)| format!("{path} {}", package["version"])))
        };
        let load = |spec| Adapter::load(spec).unwrap();
        let mut case = crate::spec::scenario::load_suite("approval", None).unwrap().remove(0);
        let (plain, with_mcp) = (packages(load("ai-sdk").fitted([&case])), packages(load("ai-sdk,tools=mcp")));
        assert!(plain.is_subset(&with_mcp) && plain != with_mcp);
        case.scenario.options.insert("tools".into(), "mcp".into());
        assert_eq!(packages(load("ai-sdk").fitted([&case])), with_mcp);
    }
}
