//! A SPEC: an adapter's name or folder, then options, as in `langgraph,store=memory,without=key`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::manifest::{FILE, Manifest};
use crate::spec::scenario::{Case, Step, names};
use crate::support::place::Place;
use crate::support::text;

/// An adapter has these features unless it says otherwise: its own workload and manifest show them.
const ASSUMED: [&str; 3] = ["own-routes", "releases", "clock"];
/// The release that the manifest's own lockfile installs.
const CURRENT: &str = "current";
const NO_SERVER: &str = "The app is no server, so it has no reviewer's clicks";
const WITHOUT: &str = "without";
const ALL: &str = "all";

#[derive(Debug, Clone)]
pub struct Adapter {
    pub folder: Place,
    /// With the chosen options' variants added.
    pub manifest: Manifest,
    /// Every option, defaults included.
    pub options: BTreeMap<String, String>,
    pub without: Vec<String>,
    /// The options in canonical form: sorted, without defaults, each with its leading comma.
    pub suffix: String,
}

/// The folders of the built-in adapters, by name.
pub fn built_in_adapters() -> BTreeMap<String, Place> {
    let manifests =
        Place::embedded_files().filter(|file| file.path().starts_with("workers") && file.path().ends_with(FILE));
    manifests.map(|file| file.folder()).map(|folder| (folder.name(), folder)).collect()
}

impl Adapter {
    pub fn load(spec: &str) -> Result<Self> {
        let (folder, options) = locate(spec)?;
        Self::in_folder(folder, options)
    }

    /// `options` is the part of a SPEC from its first comma on.
    pub fn in_folder(folder: Place, options: &str) -> Result<Self> {
        let mut manifest = Manifest::read(&folder)?;
        let (mut chosen, off) = choose(&manifest, options).with_context(|| format!("{}{options}", manifest.name))?;
        let mut canonical = chosen.clone();
        canonical.retain(|name, value| manifest.options[name].default != *value);
        if !off.is_empty() {
            let guards = if off.contains(ALL) { ALL.to_owned() } else { Vec::from_iter(off.clone()).join("+") };
            canonical.insert(WITHOUT.to_owned(), guards);
        }
        let without =
            manifest.guards.iter().filter(|guard| off.contains(ALL) || off.contains(guard.as_str())).cloned().collect();
        for (name, mut setting) in manifest.options.clone() {
            let value = chosen.entry(name).or_insert(setting.default);
            manifest.add(setting.values.swap_remove(value).unwrap_or_default());
        }
        manifest.fill_secrets()?;
        let suffix = canonical.iter().map(|(name, value)| format!(",{name}={value}")).collect();
        Ok(Self { folder, manifest, options: chosen, without, suffix })
    }

    /// The canonical SPEC. It has the manifest's name, not the folder, so it is the same on every machine.
    pub fn spec(&self) -> String {
        format!("{}{}", self.manifest.name, self.suffix)
    }

    /// The SPEC that loads this adapter again from the current folder.
    pub fn argument(&self) -> String {
        match &self.folder {
            Place::Embedded(_) => format!("{}{}", self.folder.name(), self.suffix),
            Place::Disk(path) if path.is_relative() && !path.starts_with(".") && !path.starts_with("..") => {
                format!("./{}{}", path.display(), self.suffix)
            }
            Place::Disk(path) => format!("{}{}", path.display(), self.suffix),
        }
    }

    /// Why it does not have a feature, if it does not. What it says of `DIMENSION` holds for `DIMENSION=VALUE`.
    pub fn lacking(&self, feature: &str) -> Option<String> {
        let manifest = &self.manifest;
        let dimension = feature.split_once('=').and_then(|(dimension, _)| manifest.lacks.get(dimension));
        match manifest.lacks.get(feature).or(dimension) {
            Some(reason) => Some(reason.clone()),
            None if let Some(lack) = manifest.server.as_ref().and_then(|it| it.lacking(feature)) => {
                lack.map(str::to_owned)
            }
            None if feature == "server" => Some(NO_SERVER.to_owned()),
            None if ASSUMED.contains(&feature) || manifest.supports.iter().any(|name| name == feature) => None,
            None if self.implies(feature) => None,
            None => Some(format!("The adapter does not list `{feature}` under `supports`")),
        }
    }

    /// Why this adapter cannot run a case, if it cannot.
    pub fn unsupported(&self, case: &Case) -> Option<String> {
        let manifest = &self.manifest;
        let lacking =
            case.requires().into_iter().find_map(|feature| self.lacking(feature)).or_else(|| self.misfit(case));
        let steps = &case.scenario.steps;
        let mut releases = steps.iter().filter_map(|step| step.release.as_ref());
        let release = releases.find(|release| *release != CURRENT && !manifest.releases.contains_key(*release));
        let unchangeable = !manifest.uses_world_records() && !can_change(manifest, case);
        let clicks = steps.iter().any(|step| {
            step.together
                || step.stranger
                || step.scanner
                || case.jobs_of(step).len() > 1 && step.decision.is_none()
                || step
                    .faults
                    .iter()
                    .any(|fault| names::DRIVER.contains(&&*fault.at.name) || names::is_webhook(&fault.at.name))
        });
        let off_clock =
            manifest.why_real_time().filter(|_| manifest.server.is_some() && case.requires().contains("clock"));
        let faults = || steps.iter().flat_map(|step| &step.faults);
        let is_mortal =
            |name: &str| manifest.server.iter().flat_map(|server| server.mortal()).any(|(own, _)| own == name);
        let victim = faults()
            .filter_map(|fault| fault.process.as_ref())
            .find(|name| !is_mortal(name) && !manifest.has_lasting(name));
        let sends = manifest.hooks.effects.is_some()
            && !case.workload.has_further_effects()
            && faults().any(|fault| fault.at.name == names::SEND);
        lacking
            .or(manifest.terminal.as_ref().and_then(|terminal| terminal.misfit(case)).map(str::to_owned))
            .or(manifest.server.as_ref().and_then(|server| server.misfit(case)).map(str::to_owned))
            .or(manifest.server.as_ref().and_then(|server| server.webhook_misfit(case)))
            .or(victim.map(|name| format!("The app has no process `{name}` that a kill can take")))
            .or(sends.then(|| "The app's effect is a row, so there is no send to strike".to_owned()))
            .or(off_clock.map(|why| format!("The app is not on the world's clock: {why}")))
            .or((clicks && manifest.server.is_none()).then(|| NO_SERVER.to_owned()))
            .or(release.map(|release| format!("The adapter has no release `{release}`")))
            .or(unchangeable.then(|| "The app has its own data and no `change` hook".to_owned()))
    }
}

/// Whether each record that the case changes is in reach. The world holds a provider's objects for any app.
fn can_change(manifest: &Manifest, case: &Case) -> bool {
    let listed = manifest.rows.as_ref().map(|rows| &rows.records).filter(|tables| !tables.is_empty());
    let is_in_reach = |record: &String| {
        let table = record.split('/').next().unwrap_or_default();
        case.workload.routes.values().any(|route| route.table.as_deref() == Some(table))
            || listed.is_some_and(|tables| tables.contains_key(table))
    };
    let mut all = case.scenario.steps.iter().flat_map(Step::changes).map(|change| case.changes(change));
    manifest.hooks.change.is_some() && listed.is_none()
        || all.all(|changes| !changes.is_empty() && changes.keys().all(is_in_reach))
}

/// The options that are given, and the guards that are off.
fn choose<'a>(manifest: &Manifest, options: &'a str) -> Result<(BTreeMap<String, String>, BTreeSet<&'a str>)> {
    let (mut chosen, mut off) = (BTreeMap::new(), BTreeSet::new());
    for option in options.split(',').skip(1) {
        let (name, value) = option.split_once('=').ok_or_else(|| anyhow!("`{option}` is not NAME=VALUE"))?;
        if name == WITHOUT {
            off.extend(value.split('+'));
            continue;
        }
        let known = manifest.options.keys().map(String::as_str).chain([WITHOUT]);
        let setting = manifest.options.get(name).ok_or_else(|| anyhow!(text::unknown("option", name, known)))?;
        ensure!(setting.values.contains_key(value), text::unknown(name, value, setting.values.keys()));
        ensure!(chosen.insert(name.to_owned(), value.to_owned()).is_none(), "`{name}` is given twice");
    }
    for name in &off {
        let known = manifest.guards.iter().any(|guard| guard == name || *name == ALL);
        ensure!(known, text::unknown("guard", name, &manifest.guards));
    }
    Ok((chosen, off))
}

/// The adapter's folder, and the rest of the SPEC. A folder's own name may hold commas.
fn locate(spec: &str) -> Result<(Place, &str)> {
    let mut built_in = built_in_adapters();
    let (name, options) = spec.split_at(spec.find(',').unwrap_or(spec.len()));
    if let Some(folder) = built_in.remove(name) {
        return Ok((folder, options));
    }
    let ends = spec.match_indices(',').map(|(end, _)| end).chain([spec.len()]);
    for (path, options) in ends.map(|end| spec.split_at(end)).filter(|(path, _)| !path.is_empty()) {
        let place = Place::Disk(Path::new(path).components().collect());
        let folder = if place.path().ends_with(FILE) { place.folder() } else { place };
        if folder.join(FILE).is_file() {
            return Ok((folder, options));
        }
    }
    if name.contains('/') || Path::new(name).is_dir() {
        bail!("there is no {}", Path::new(name).join(FILE).display());
    }
    bail!(text::unknown("adapter", name, built_in.keys()))
}
