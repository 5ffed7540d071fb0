//! The installed adapters of a plan, and the database servers that they share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use tokio::task::JoinHandle;

use super::{Interrupt, Plan};
use crate::report::{AdapterRecord, masking};
use crate::runtime::{Startup, StoreKind, Stores};
use crate::sandbox::{self, Means};
use crate::spec::adapter::{Ready, Shortcuts, Versions};
use crate::support::console::warn;
use crate::support::exit::{Exit, Fatal};

pub struct Fleet {
    /// By SPEC.
    pub adapters: IndexMap<String, Arc<Ready>>,
    pub sandbox: Means,
    stores: Stores,
}

impl Fleet {
    pub async fn prepare(plan: &Plan, startup: Startup, interrupt: &Interrupt) -> Result<Self> {
        plan.adapters.values().try_for_each(|adapter| adapter.refuse_live_keys(&plan.cases))?;
        masking::publish_cases(plan.cases.iter().map(Arc::as_ref));
        plan.adapters.values().for_each(|adapter| adapter.learn_secrets(plan.cases.iter().map(Arc::as_ref)));
        interrupt.unless_raised(Self::install(plan, startup)).await?
    }

    async fn install(plan: &Plan, startup: Startup) -> Result<Self> {
        // The sandbox is proved meanwhile, on another thread.
        let proof = (!startup.no_sandbox).then(|| tokio::spawn(sandbox::prove()));
        let installs = async {
            let mut installed = Vec::new();
            for (spec, adapter) in &plan.adapters {
                // A release that won't install was most likely misnamed.
                let pinned = plan.pins.iter().any(|pin| adapter.takes(pin));
                let exit = if pinned { Exit::BadInput } else { Exit::Inconclusive };
                let versions = Versions { pins: &plan.pins, lock: plan.locks.get(spec) };
                let ready = adapter.clone().prepare(versions, startup, &plan.cases).await;
                installed.push(ready.with_context(|| Fatal(exit, format!("cannot set up {spec}")))?);
            }
            Ok(installed)
        };
        let (sandbox, installed) = tokio::try_join!(biased; means(plan, proof), installs)?;
        let stores = stores(plan).await?;
        let (mut fleet, parents) = (Self { adapters: IndexMap::new(), sandbox, stores }, Arc::default());
        for ((spec, adapter), mut ready) in plan.adapters.iter().zip(installed) {
            ready.confine(sandbox);
            ready.shortcuts = Shortcuts::new(startup, sandbox, adapter.folder.is_embedded(), &parents);
            ready.stores = fleet.stores.clone();
            fleet.adapters.insert(spec.clone(), Arc::new(ready));
        }
        Ok(fleet)
    }

    pub fn records(&self) -> IndexMap<String, AdapterRecord> {
        let record = |ready: &Ready| AdapterRecord {
            argument: ready.adapter.argument(),
            built_in: ready.adapter.folder.is_embedded(),
            server: ready.adapter.manifest.server.is_some(),
            environment: ready.launch.facts.clone(),
            lock: ready.launch.lock.clone(),
        };
        self.adapters.iter().map(|(spec, ready)| (spec.clone(), record(ready))).collect()
    }

    pub async fn stop(self) {
        drop(self.adapters);
        self.stores.stop().await;
    }
}

/// Those that an adapter asks for, by itself or with the options of one of its cases.
async fn stores(plan: &Plan) -> Result<Stores> {
    let mut wanted = BTreeMap::<StoreKind, Vec<_>>::new();
    for (spec, adapter) in &plan.adapters {
        let asked = plan.cases.iter().filter(|case| case.is_for(spec)).map(|case| &case.scenario.options);
        let variants = BTreeSet::from_iter(asked).into_iter().filter_map(|options| adapter.with(options).ok());
        for kind in BTreeSet::from_iter(variants.flat_map(|it| it.manifest.stores()).chain(adapter.manifest.stores())) {
            wanted.entry(kind).or_default().push(&adapter.folder);
        }
    }
    let mut stores = Stores::default();
    for (kind, apps) in wanted {
        stores.add(kind, &apps).await.context(Fatal::machine(format!("cannot start {}", kind.title())))?;
    }
    Ok(stores)
}

/// The user's app runs only in a sandbox that was proved, or on the user's word.
async fn means(plan: &Plan, proof: Option<JoinHandle<Result<Means, &'static str>>>) -> Result<Means> {
    let Some(proof) = proof else { return Ok(Means::None) };
    match proof.await? {
        Ok(means) => Ok(means),
        Err(why) if plan.adapters.values().all(|adapter| adapter.folder.is_embedded()) => {
            warn(format!("{why}\nThese workers are Killpoint's own, so they run without one"));
            Ok(Means::None)
        }
        Err(why) => Err(Fatal::input(format!(
            "{why}\nYour app was not started. Where it can reach no real key and no real data, pass --no-sandbox"
        ))
        .into()),
    }
}
