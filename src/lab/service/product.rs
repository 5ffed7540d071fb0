//! What the service knows while it works on one job: its tools, its decisions and its results so far.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Method;
use serde_json::Value;
use tokio::sync::RwLock;

use super::world::WorldClient;
use crate::spec::protocol::{Call, Claim, Decision, Outcome, Pending, REVIEWS};
use crate::spec::scenario::{Job, JobTool, Test};
use crate::support::value::Object;

/// The gate as the SDKs' examples write it, `args.amount > 1000`. An argument that is missing or no number does not
/// stop the call, so it is for the SDK to keep such a call from its tool.
fn gates_naively(tool: &JobTool, args: &Object) -> bool {
    let read = |(name, given): (&String, &Value)| {
        let is_text = tool.parameters["properties"][name]["type"] == "string";
        let number = given.as_str().filter(|_| !is_text).and_then(|text| text.parse::<f64>().ok());
        (name.clone(), number.map_or_else(|| given.clone(), Value::from))
    };
    let args = Object::from_iter(args.iter().map(read));
    Test::hold(&tool.gate, &args.clone().into(), &args)
}

pub struct Service {
    pub world: Rc<WorldClient>,
    pub job: Job,
    /// The job's decisions are already overruled by the recorded reviews.
    has_read_reviews: bool,
    /// How each operation ended in this process.
    pub(super) results: RefCell<BTreeMap<String, Claim>>,
    /// Each look-up that this process made, with its answer: null for a failure.
    pub(super) looks: RefCell<Vec<(Call, Value)>>,
    /// Shared by the calls that are running, and by the look-ups among them. Taken whole to wait for them.
    pub(super) running: RwLock<()>,
    pub(super) looking: RwLock<()>,
}

impl Service {
    /// Fetches the next job.
    pub async fn open(world: Rc<WorldClient>) -> Result<Self> {
        let job =
            serde_json::from_value(world.call(Method::GET, "/job", None).await?).context("cannot read the job")?;
        let (results, looks, running, looking) = Default::default();
        Ok(Self { world, job, has_read_reviews: false, results, looks, running, looking })
    }

    /// Overrules all of the job's decisions now, for an agent that is handed the job.
    pub(super) async fn with_reviews(mut self) -> Result<Self> {
        for at in 0..self.job.decisions.len() {
            self.job.decisions[at] = self.overruled(&self.job.decisions[at]).await?;
        }
        Ok(Self { has_read_reviews: true, ..self })
    }

    pub fn guards(&self, guard: &str) -> bool {
        !self.job.without.iter().any(|off| off == guard)
    }

    /// The flaws are the broken controls of `selftest`.
    pub fn has_flaw(&self, flaw: &str) -> bool {
        self.job.options.get("flaw").is_some_and(|own| own == flaw)
    }

    pub fn tool(&self, name: &str) -> Result<&JobTool> {
        self.job.tools.iter().find(|tool| tool.name == name).with_context(|| format!("there is no tool {name}"))
    }

    pub fn is_gated(&self, call: &Call) -> bool {
        self.tool(&call.tool).is_ok_and(|tool| match self.guards("review") {
            true => Test::gates(&tool.gate, &call.args),
            false => gates_naively(tool, &call.args),
        })
    }

    pub(super) fn operation(&self, call: &Call) -> String {
        call.operation(self.tool(&call.tool).map_or(&[], |tool| &tool.identity))
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.job.settings.get("provider_timeout_ms").and_then(Value::as_u64).unwrap_or(60_000))
    }

    /// No later refusal undoes an effect.
    pub(super) fn note(&self, operation: String, claim: Claim) {
        let mut results = self.results.borrow_mut();
        if results.get(&operation).is_none_or(|earlier| earlier.outcome != Outcome::Completed) {
            results.insert(operation, claim);
        }
    }

    pub(super) async fn review(&self, name: &str) -> Result<Option<Decision>> {
        Ok(serde_json::from_value(self.world.get(&format!("{REVIEWS}/{name}")).await?.0)?)
    }

    pub(super) async fn overruled(&self, delivered: &Decision) -> Result<Decision> {
        let must_read = self.guards("review") && !self.has_read_reviews;
        let recorded = if must_read { self.review(&delivered.operation).await? } else { None };
        Ok(Decision { id: delivered.id.clone(), ..recorded.unwrap_or_else(|| delivered.clone()) })
    }

    /// The decisions on one of the pending calls. It goes by the call's operation as well as its id, since a model may
    /// use an id twice.
    pub(super) fn delivered_on(&self, call: &Pending) -> impl DoubleEndedIterator<Item = &Decision> {
        self.job.decisions.iter().filter(|decision| {
            decision.operation == self.operation(&call.call()) && (decision.id.is_none() || decision.id == call.id)
        })
    }

    /// The one to apply, if any was delivered.
    pub async fn decision_on(&self, call: &Pending) -> Result<Option<Decision>> {
        match self.delivered_on(call).next_back() {
            Some(delivered) => self.overruled(delivered).await.map(Some),
            None => Ok(None),
        }
    }
}
