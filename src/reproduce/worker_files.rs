//! Which of an adapter's files go into a pack.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::adapter::Adapter;
use crate::runtime;
use crate::support::place::Place;

/// A worker's files, laid out so that its manifest's relative paths still hold.
pub struct WorkerFiles {
    pub files: BTreeMap<PathBuf, Place>,
    /// The adapter's folder among them.
    pub inner: PathBuf,
    sources: Place,
    /// Links to files that are not among the sources, such as `../.env`. They are left out.
    pub leaks: Vec<Place>,
}

impl WorkerFiles {
    pub fn of(adapter: &Adapter) -> Result<Self> {
        let real = |place: Place| -> Result<Place> {
            let Place::Disk(path) = &place else { return Ok(place) };
            Ok(Place::Disk(path.canonicalize().with_context(|| format!("cannot find {place}"))?))
        };
        let (manifest, environment) = (&adapter.manifest, adapter.manifest.environment.as_ref());
        let sources = environment.and_then(|environment| environment.sources.as_deref()).unwrap_or(".");
        let locks = environment.and_then(|environment| environment.lockfile.as_deref()).into_iter();
        let locks = Vec::from_iter(locks.chain(manifest.releases.values().map(|release| release.lockfile.as_str())));
        if let Some(path) = locks.iter().chain([&sources]).find(|path| Path::new(path).is_absolute()) {
            bail!("its manifest names {path}, which another machine lacks: make the path relative");
        }
        let (folder, sources) = (real(adapter.folder.clone())?, real(adapter.folder.join(sources))?);
        let all = BTreeSet::from_iter(sources.sources()?.into_iter().map(|name| sources.join(name)));
        let stays_within = |place: &Place| real(place.clone()).is_ok_and(|target| all.contains(&target));
        let (mut places, mut leaks): (Vec<_>, Vec<_>) = all.iter().cloned().partition(stays_within);
        for lock in locks.iter().map(|name| adapter.folder.join(name)).filter(Place::is_folder) {
            let lock = real(lock)?;
            let names = environment.map(|own| runtime::Environment { lockfile: Some(".".into()), ..own.clone() });
            let names = names.and_then(|environment| environment.lock(&lock).ok().flatten()).unwrap_or_default();
            places.extend(names.keys().map(|name| lock.join(name)));
        }
        places.push(folder.join("adapter.toml"));
        leaks.retain(|link| !places.contains(link));
        let holds_all = |top: &&Path| places.iter().all(|place| place.path().starts_with(top));
        let top = sources.path().ancestors().find(holds_all).unwrap_or(Path::new("")).to_owned();
        let below = |place: &Place| place.path().strip_prefix(&top).unwrap_or(place.path()).to_owned();
        let files = places.iter().map(|place| (below(place), place.clone())).collect();
        Ok(Self { files, inner: below(&folder), sources, leaks })
    }

    /// As a run would record it.
    pub fn source_hash(&self) -> Option<String> {
        Some(runtime::survey(&self.sources))
    }

    pub fn is_copied_in(&self, root: &Place) -> bool {
        let same = |(name, own): (&PathBuf, &Place)| {
            root.join(name).read().is_ok_and(|copy| own.read().is_ok_and(|own| own == copy))
        };
        root.sources().is_ok_and(|names| names.len() == self.files.len()) && self.files.iter().all(same)
    }
}
