//! Which of an adapter's files go into a pack.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::ignored;
use crate::runtime;
use crate::spec::adapter::{Adapter, Manifest};
use crate::support::place::Place;

/// The endings of files that a command runs.
const CODE: [&str; 8] = ["js", "mjs", "cjs", "ts", "py", "rb", "sh", "jar"];

/// A worker's files, laid out so that its manifest's relative paths still hold.
pub struct WorkerFiles {
    pub files: BTreeMap<PathBuf, Place>,
    /// The adapter's folder among them.
    pub inner: PathBuf,
    sources: Place,
    /// Links to files that are not among the sources, such as `../.env`. They are left out.
    pub leaks: Vec<Place>,
    /// Those that are left out because git ignores them, laid out in the same way.
    pub ignored: Vec<PathBuf>,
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
        let mut all = BTreeSet::from_iter(sources.sources()?.into_iter().map(|name| sources.join(name)));
        let mut ignored = match &sources {
            Place::Disk(path) => ignored::among(path, all.iter().map(Place::path))?,
            Place::Embedded(_) => BTreeSet::new(),
        };
        let programs = programs(manifest, folder.path(), &ignored);
        ignored.retain(|file| !programs.contains(file));
        all.retain(|place| !ignored.contains(place.path()));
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
        let ignored = ignored.into_iter().map(Place::Disk).filter(|file| !places.contains(file));
        let ignored = ignored.map(|file| below(&file)).collect();
        Ok(Self { files, inner: below(&folder), sources, leaks, ignored })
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

/// The ignored files without which nothing would start: a built program that a command names, and the code below it.
fn programs(manifest: &Manifest, folder: &Path, ignored: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let is_code = |file: &Path| file.extension().is_some_and(|ending| CODE.iter().any(|code| ending == *code));
    let is_binary = |file: &Path| file.extension().is_none() && Place::Disk(file.into()).is_executable();
    let words = manifest.command_words();
    let named =
        words.iter().flat_map(|word| word.split([' ', ';'])).filter_map(|it| folder.join(it).canonicalize().ok());
    let mut programs = BTreeSet::new();
    for program in named.filter(|file| ignored.contains(file) && (is_code(file) || is_binary(file))) {
        let build = program.parent().filter(|build| !folder.starts_with(build));
        let is_part = |file: &&PathBuf| is_code(file) && build.is_some_and(|build| file.starts_with(build));
        programs.extend(ignored.iter().filter(is_part).chain([&program]).cloned());
    }
    programs
}
