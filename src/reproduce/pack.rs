//! A pack: one archive with a report, its scenarios, its workers and their lockfiles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::Saved;
use super::archive::{self, Writer};
use crate::adapter::Adapter;
use crate::exit::Fatal;
use crate::place::Place;
use crate::report::read::{self, Document, Kind};
use crate::report::{AdapterRecord, FORMAT, Output, Report};
use crate::runtime::{self, Lock};

const INDEX: &str = "pack.json";

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    kind: Kind,
    /// By the SPEC under which the report has them.
    adapters: IndexMap<String, Packed>,
}

/// Paths start at the archive's top.
#[derive(Serialize, Deserialize)]
struct Packed {
    /// The folder that holds all of the worker's files.
    root: PathBuf,
    /// The folder that holds its manifest.
    folder: PathBuf,
    /// The SPEC from its first comma on.
    options: String,
    /// The folder of the lock that the run installed.
    lockfile: Option<PathBuf>,
}

/// An unpacked pack. Its files go when it does.
pub struct Pack {
    folder: TempDir,
    index: Index,
}

/// A worker's files, laid out so that its manifest's relative paths still hold.
struct Worker {
    files: BTreeMap<PathBuf, Place>,
    /// The adapter's folder among them.
    inner: PathBuf,
    sources: Place,
    /// Links to files that are not among the sources, such as `../.env`. They are left out.
    leaks: Vec<Place>,
}

impl Worker {
    fn of(adapter: &Adapter) -> Result<Self> {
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
    fn source_hash(&self) -> Option<String> {
        Some(runtime::survey(&self.sources))
    }

    fn is_copied_in(&self, root: &Place) -> bool {
        let same = |(name, own): (&PathBuf, &Place)| {
            root.join(name).read().is_ok_and(|copy| own.read().is_ok_and(|own| own == copy))
        };
        root.sources().is_ok_and(|names| names.len() == self.files.len()) && self.files.iter().all(same)
    }
}

impl Pack {
    pub fn is_archive(bytes: &[u8]) -> bool {
        bytes.starts_with(&[0x1f, 0x8b])
    }

    pub fn open(bytes: &[u8]) -> Result<Self> {
        let folder = tempfile::tempdir().context(Fatal::machine("cannot make a temporary folder"))?;
        archive::unpack(bytes, folder.path())?;
        let file = folder.path().join(INDEX);
        ensure!(file.is_file(), "it is not a Killpoint pack: it has no {INDEX}");
        let index: Index = Document::new(INDEX.to_owned(), read::bytes(&file)?)?.decode(Kind::Pack)?;
        for packed in index.adapters.values() {
            let mut paths = [&packed.root, &packed.folder].into_iter().chain(&packed.lockfile);
            ensure!(paths.all(|path| archive::stays_inside(path)), "{INDEX} names a folder outside the archive");
        }
        Ok(Self { folder, index })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The packed worker and its lock. A copy of one of this binary's workers gives the built-in one.
    pub(super) fn adapter(&self, spec: &str, record: &AdapterRecord) -> Result<(Adapter, Option<Lock>)> {
        let packed = self.index.adapters.get(spec).context("the pack does not hold it")?;
        let place = |path: &Path| Place::Disk(self.folder().join(path));
        let own = record.built_in.then(|| Adapter::load(&record.argument).ok()).flatten();
        let is_copy = |own: &Adapter| Worker::of(own).is_ok_and(|worker| worker.is_copied_in(&place(&packed.root)));
        let adapter = match own.filter(|own| own.folder.is_embedded() && is_copy(own)) {
            Some(own) => own,
            None => Adapter::in_folder(place(&packed.folder), &packed.options)?,
        };
        let Some(folder) = packed.lockfile.as_deref().map(place) else { return Ok((adapter, None)) };
        let file = |name: PathBuf| Ok((name.display().to_string(), String::from_utf8(folder.join(name).read()?)?));
        let lock = folder.sources()?.into_iter().map(file).collect::<Result<Lock>>()?;
        Ok((adapter, Some(lock)))
    }
}

/// What went into a pack.
#[derive(Serialize)]
pub struct Written {
    pub trials: usize,
    /// Where the packed files may not be the ones that ran.
    pub warnings: Vec<String>,
}

pub fn write(saved: &Saved, out: &Path) -> Result<Written> {
    ensure!(saved.pack.is_none(), "{} is a pack already", saved.document.name);
    let Report { header, trials } = saved.report()?;
    let is_pack = || read::bytes(out).is_ok_and(|bytes| Pack::open(&bytes).is_ok());
    ensure!(
        !out.exists() || out.is_file() && is_pack(),
        "{} is not a pack and would be replaced: choose another --out",
        out.display()
    );

    let mut files: BTreeMap<PathBuf, (Vec<u8>, bool)> = BTreeMap::new();
    let mut index = Index { format: FORMAT, kind: Kind::Pack, adapters: IndexMap::new() };
    let (mut roots, mut warnings) = (BTreeMap::new(), Vec::new());
    for (spec, record) in &header.adapters {
        let failed = || format!("cannot pack {spec} (run `pack` in the folder from which the run started)");
        let adapter = Adapter::load(&record.argument).with_context(failed)?;
        let worker = Worker::of(&adapter).with_context(|| format!("cannot pack {spec}"))?;
        if record.environment.source_hash.as_ref().is_some_and(|hash| Some(hash) != worker.source_hash().as_ref()) {
            warnings
                .push(format!("the files of {spec} have changed since the run: the pack holds them as they are now"));
        }
        warnings.extend(worker.leaks.iter().map(|link| {
            format!("{link} is left out, since it is a link to a file outside the sources: put a copy there to pack it")
        }));
        // Adapters that share their sources share one copy.
        let next = PathBuf::from(format!("workers/{}", roots.len() + 1));
        let root = roots.entry(worker.files.clone()).or_insert(next).clone();
        let earlier = out.canonicalize().ok().map(Place::Disk);
        for (name, place) in worker.files.iter().filter(|(_, place)| Some(*place) != earlier.as_ref()) {
            files.insert(root.join(name), (place.read()?, place.is_executable()));
        }
        let lock = record.lock.clone().or(adapter.lock()?);
        let lock = lock.filter(|lock| Some(runtime::lock_hash(lock)) == record.environment.lockfile_hash);
        if lock.is_none() && record.environment.lockfile_hash.is_some() {
            warnings
                .push(format!("the lockfile of {spec} is not at hand: `reproduce` will resolve the recorded versions"));
        }
        let lockfile = lock.as_ref().map(|lock| Path::new("lockfiles").join(&runtime::lock_hash(lock)[..12]));
        for (folder, lock) in lockfile.iter().zip(lock) {
            files.extend(lock.into_iter().map(|(name, text)| (folder.join(name), (text.into_bytes(), false))));
        }
        let folder = root.join(&worker.inner);
        index.adapters.insert(spec.clone(), Packed { root, folder, options: adapter.suffix, lockfile });
    }
    files.insert("scenarios.json".into(), (serde_json::to_vec_pretty(&header.cases)?, false));
    files.insert(INDEX.into(), (serde_json::to_vec_pretty(&index)?, false));
    files.insert("report.json".into(), (saved.document.bytes().to_vec(), false));
    for (name, file) in trials.iter().flat_map(|trial| Output::logs(saved.folder(), &trial.logs)) {
        files.insert(Path::new("worker-logs").join(name), (read::bytes(&file)?, false));
    }
    save(&files, out).with_context(|| format!("cannot write {}", out.display()))?;
    Ok(Written { trials: trials.len(), warnings })
}

fn save(files: &BTreeMap<PathBuf, (Vec<u8>, bool)>, out: &Path) -> Result<()> {
    Output::replace(out, |file| {
        let mut archive = Writer::new(file);
        files.iter().try_for_each(|(name, (content, is_executable))| archive.add(name, content, *is_executable))?;
        archive.finish().map(drop)
    })
}
