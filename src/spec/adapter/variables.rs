//! The variables that a worker gets: an allow-list, never the user's whole environment.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use regex_lite::Regex;
use serde::Deserialize;

use super::Manifest;
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::value::{self, Object};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Defaults {
    inherit: Vec<String>,
    live_keys: BTreeMap<String, String>,
    set: BTreeMap<String, String>,
}

pub struct Variables {
    inherited: BTreeMap<String, String>,
    defaults: Defaults,
    own: BTreeMap<String, String>,
}

impl Variables {
    pub fn new(manifest: &Manifest) -> Result<Self> {
        let defaults: Defaults = Source::read(&Place::embedded("workers/env.toml"))?.parse()?;
        let names = defaults.inherit.iter().chain(&manifest.pass_env);
        let inherited = names.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect();
        Ok(Self { inherited, defaults, own: manifest.env.clone() })
    }

    /// Refuses a key with which a worker could really charge or send. The message never holds the key.
    pub fn refuse_live_keys(&self, workload: &BTreeMap<String, String>) -> Result<()> {
        for (vendor, pattern) in &self.defaults.live_keys {
            let pattern = Regex::new(pattern)?;
            let mut all = self.inherited.iter().chain(workload).chain(&self.own);
            if let Some((name, _)) = all.find(|(_, value)| pattern.is_match(value)) {
                bail!(
                    "{name} looks like a live {vendor} key, and trials provoke duplicate sends. \
                     Take it out of `pass_env` and `env`: workers get a dummy key that the world accepts"
                );
            }
        }
        Ok(())
    }

    /// Later layers win, so a passed variable cannot point a client away from the world by accident.
    pub fn fill(
        &self,
        runtime: &BTreeMap<String, String>,
        workload: &BTreeMap<String, String>,
        scope: &Object,
    ) -> BTreeMap<String, String> {
        let plain = self.inherited.iter().chain(runtime).map(|(name, value)| (name.clone(), value.clone()));
        let templates = self.defaults.set.iter().chain(workload).chain(&self.own);
        plain.chain(templates.map(|(name, template)| (name.clone(), value::fill(template, scope)))).collect()
    }
}
