//! The job that a worker fetches: a workload as the app knows it, with nothing of the scenario.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Case, Predicate, Test, Tool};
use crate::spec::protocol::{Call, Decision, Task};
use crate::support::value::Object;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub protocol: u32,
    pub id: String,
    pub task: Task,
    pub now: u64,
    pub model: String,
    pub instructions: String,
    pub prompt: String,
    pub tools: Vec<JobTool>,
    pub proposal: Vec<Call>,
    pub provider: Offer,
    pub decisions: Vec<Decision>,
    pub options: BTreeMap<String, String>,
    pub without: Vec<String>,
    pub settings: Object,
    #[serde(default)]
    pub shape: BTreeMap<String, String>,
    pub message: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobTool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    #[serde(default)]
    pub scales: BTreeMap<String, u64>,
    pub path: String,
    pub effect: bool,
    pub identity: Vec<String>,
    pub binds: Vec<String>,
    pub gate: Vec<Vec<Test>>,
    pub preconditions: Vec<JobCondition>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobCondition {
    pub name: String,
    pub reason: String,
    pub record: Option<String>,
    pub observed: Option<String>,
    pub holds: Vec<Vec<Test>>,
}

/// What the provider's documentation would say.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    pub key: bool,
    pub lookup: bool,
    pub key_ttl: u64,
}

impl Case {
    pub fn offer(&self) -> Offer {
        let profile = self.profile();
        Offer { key: profile.key(), lookup: profile.lookup(), key_ttl: profile.key_ttl() }
    }

    /// The tools that call the provider. `gate` gives the one that is deployed for a tool.
    pub fn job_tools(&self, gate: impl Fn(&Tool) -> Predicate) -> Vec<JobTool> {
        let workload = &self.workload;
        let tools = workload.tools.iter().filter_map(|(name, tool)| {
            let route = workload.routes.get(workload.route_of(name)?)?;
            let mut properties: Object = tool.parameters.iter().map(|(name, kind)| (name.clone(), json!({"type": kind}))).collect();
            tool.defaults.iter().for_each(|(name, value)| properties[name]["default"] = value.clone());
            let required = Vec::from_iter(tool.parameters.keys().filter(|name| !tool.defaults.contains_key(*name)));
            let preconditions = workload.preconditions_of(name).map(|(name, condition)| JobCondition {
                name: name.clone(),
                reason: condition.reason.clone(),
                record: condition.record.clone(),
                observed: condition.observed.clone(),
                holds: condition.holds.any.clone(),
            });
            Some(JobTool {
                name: name.clone(),
                description: tool.description.clone(),
                parameters: json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
                scales: tool.scales.clone(),
                path: route.path.clone(),
                effect: route.effect,
                identity: tool.identity.clone().unwrap_or_default(),
                binds: tool.bound(),
                gate: if route.effect { gate(tool).any } else { Vec::new() },
                preconditions: preconditions.collect(),
            })
        });
        tools.collect()
    }
}
