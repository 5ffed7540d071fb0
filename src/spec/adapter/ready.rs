//! An adapter whose environment is installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::process::Command;
use tokio::sync::{Mutex, MutexGuard};

use super::Adapter;
use super::in_place::InPlace;
use super::pause::LostPauses;
use super::shortcuts::Shortcuts;
use super::variables::Variables;
use crate::runtime::{self, Environment, Launch, Lock, Needs, Pin, Startup, StoreKind, Stores};
use crate::sandbox::clock::SilentDays;
use crate::sandbox::{Layout, Means, Opening, Sandbox, SavedFiles, THIS_MACHINE};
use crate::spec::scenario::Case;
use crate::support::exit::Fatal;
use crate::support::value::Object;

/// Which packages to install, where they are not the adapter's own.
#[derive(Clone, Copy, Default)]
pub struct Versions<'a> {
    pub pins: &'a [Pin],
    pub lock: Option<&'a Lock>,
}

pub struct Ready {
    pub adapter: Adapter,
    pub launch: Launch,
    /// Where a trial gets the servers that the manifest asks for.
    pub stores: Stores,
    pub lost_pauses: LostPauses,
    pub silent_days: SilentDays,
    pub shortcuts: Shortcuts,
    means: Means,
    layout: Layout,
    releases: BTreeMap<String, Launch>,
    variables: Variables,
}

impl Adapter {
    pub fn refuse_live_keys(&self, cases: &[Arc<Case>]) -> Result<()> {
        let variables = Variables::new(&self.manifest)?;
        let mut workloads: Vec<_> = cases.iter().map(|case| &case.workload.env).collect();
        workloads.dedup();
        let companions = self.manifest.server.iter().flat_map(|server| server.processes.values());
        workloads.extend(companions.map(|companion| &companion.env));
        workloads.into_iter().try_for_each(|env| variables.refuse_live_keys(env))
    }

    /// The lock that its manifest names, if any.
    pub fn lock(&self) -> Result<Option<Lock>> {
        self.manifest.environment.as_ref().map_or(Ok(None), |environment| environment.lock(&self.folder))
    }

    pub fn takes(&self, pin: &Pin) -> bool {
        self.manifest.environment.as_ref().is_some_and(|environment| environment.takes(&self.folder, pin))
    }

    /// Installs the environment, and each other release that one of the cases deploys.
    pub async fn prepare(self, versions: Versions<'_>, startup: Startup, cases: &[Arc<Case>]) -> Result<Ready> {
        let manifest = &self.manifest;
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        let own =
            |word: &String| if word == "{killpoint}" { program.to_string_lossy().into_owned() } else { word.clone() };
        let command: Vec<String> = manifest.command.iter().map(own).collect();
        let request = |environment, pins, lock| Needs {
            folder: &self.folder,
            command: &command,
            environment,
            pins,
            lock,
            startup,
        };
        let pins: Vec<Pin> = versions.pins.iter().filter(|pin| self.takes(pin)).cloned().collect();
        let mut launch = runtime::prepare(request(manifest.environment.as_ref(), &pins, versions.lock)).await?;

        let steps = cases.iter().filter(|case| self.unsupported(case).is_none()).flat_map(|case| &case.scenario.steps);
        let deployed: Vec<&String> = steps.filter_map(|step| step.release.as_ref()).collect();
        let others: Vec<(&String, Environment)> = (manifest.releases.iter())
            .filter(|(name, _)| deployed.contains(name))
            .filter_map(|(name, release)| {
                Some((name, Environment { lockfile: Some(release.lockfile.clone()), ..manifest.environment.clone()? }))
            })
            .collect();
        let mut releases = BTreeMap::new();
        for (name, environment) in &others {
            releases.insert((*name).clone(), runtime::prepare(request(Some(environment), &[], None)).await?);
        }
        if manifest.service {
            for launch in releases.values_mut().chain([&mut launch]) {
                launch.command.splice(..0, [program.to_string_lossy().into_owned(), "service-worker".to_owned()]);
            }
        }
        let variables = Variables::new(manifest)?;
        let (layout, lost_pauses) = (self.layout(&launch, &releases)?, LostPauses::default());
        Ok(Ready {
            adapter: self,
            launch,
            stores: Stores::default(),
            lost_pauses,
            silent_days: SilentDays::default(),
            shortcuts: Shortcuts::default(),
            means: Means::None,
            layout,
            releases,
            variables,
        })
    }

    fn layout(&self, launch: &Launch, releases: &BTreeMap<String, Launch>) -> Result<Layout> {
        let manifest = &self.manifest;
        let root = launch.folder.ancestors().nth(manifest.levels_up()).unwrap_or(&launch.folder);
        let mut layout = Layout { leave_alone: manifest.leave_alone.clone(), ..Layout::default() };
        for in_place in manifest.in_place() {
            let folders = in_place.paths(self.folder.path(), root);
            layout.in_place.extend(folders.map_err(|error| Fatal::input(format!("in `in_place`, {error:#}")))?);
        }
        for launch in releases.values().chain([launch]) {
            layout.in_place.extend(launch.compile_cache.clone());
        }
        layout.folder = (!self.folder.is_embedded()).then(|| root.to_owned());
        layout.has_state_files = layout.folder.is_some();
        Ok(layout)
    }
}

impl Ready {
    /// Call it before any trial.
    pub fn confine(&mut self, means: Means) {
        self.means = means;
        // Seatbelt must be told each port ahead, and the product service chooses its own.
        if means == Means::Seatbelt && self.adapter.folder.is_embedded() {
            self.layout.leave_alone.push(Opening::Host { host: THIS_MACHINE.to_owned(), port: None });
        }
    }

    /// With a scenario's options, in the same environment. Where they do not fit, the trial will be unsupported.
    pub fn with(self: &Arc<Self>, options: &BTreeMap<String, String>) -> Arc<Self> {
        let variant = || {
            let adapter = self.adapter.with(options).ok()?;
            let variables = Variables::new(&adapter.manifest).ok()?;
            Some(Arc::new(Self {
                adapter,
                stores: self.stores.clone(),
                variables,
                means: self.means,
                layout: self.layout.clone(),
                launch: self.launch.clone(),
                lost_pauses: LostPauses::default(),
                silent_days: SilentDays::default(),
                shortcuts: self.shortcuts.clone(),
                releases: self.releases.clone(),
            }))
        };
        (!options.is_empty()).then(variant).flatten().unwrap_or_else(|| self.clone())
    }

    /// Hold this for a whole trial: those of servers with a fixed port take turns, unless each has a network.
    pub async fn turn(&self) -> Option<MutexGuard<'static, ()>> {
        static FIXED_PORTS: Mutex<()> = Mutex::const_new(());
        self.adapter
            .manifest
            .server
            .as_ref()
            .filter(|server| server.has_fixed_port() && self.means != Means::Namespaces)?;
        Some(FIXED_PORTS.lock().await)
    }

    /// Whether all that the user's app can change lies in its trial.
    pub fn can_be_saved(&self) -> bool {
        let manifest = &self.adapter.manifest;
        let is_closed = manifest.leave_alone.is_empty() && !manifest.in_place().any(InPlace::is_set);
        is_closed && matches!(self.means, Means::Namespaces | Means::Landlock) && !self.adapter.folder.is_embedded()
    }

    /// A new one, for one trial. `trust` is the file with the certificates that the app is to trust.
    pub async fn sandbox(&self, trust: PathBuf, saved: Option<Arc<SavedFiles>>) -> Result<Arc<Sandbox>> {
        let (means, layout) = (self.means, Layout { trust: Some(trust), saved, ..self.layout.clone() });
        tokio::task::spawn_blocking(move || Sandbox::new(means, layout)).await?
    }

    pub fn release(&self, name: Option<&str>) -> &Launch {
        name.and_then(|name| self.releases.get(name)).unwrap_or(&self.launch)
    }

    /// A worker's or a hook's command, with nothing in its environment but what it is given here.
    pub fn command(
        &self,
        launch: &Launch,
        words: &[String],
        case: &Case,
        scope: &Object,
        sandbox: &Sandbox,
    ) -> Command {
        let (folder, mut runtime) = (sandbox.place(&launch.folder), launch.env.clone());
        runtime.entry("PYTHONPATH".to_owned()).and_modify(|it| *it = sandbox.place(it.as_ref()).display().to_string());
        let program = Path::new(words.first().map_or("", String::as_str));
        // Whether a relative program is found from the old folder or the new one depends on the platform.
        let mut command =
            Command::new(if program.components().count() > 1 { folder.join(program) } else { program.into() });
        command.args(words.iter().skip(1)).current_dir(&folder).env_clear();
        command.envs(StoreKind::variables(scope));
        command.envs(self.variables.fill(&runtime, &case.workload.env, scope));
        command
    }
}
