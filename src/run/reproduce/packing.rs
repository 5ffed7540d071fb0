//! Writes a pack from a report and the files of its adapters.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;

use super::archive::Writer;
use super::pack::{INDEX, Index, Pack, Packed};
use super::worker_files::WorkerFiles;
use super::{Saved, masked_sources};
use crate::report::{FORMAT, FileKind, Output, Trial, masking};
use crate::runtime;
use crate::spec::adapter::Adapter;
use crate::support::place::Place;
use crate::support::secrets;

/// What went into a pack.
#[derive(Serialize)]
pub struct Written {
    pub trials: usize,
    /// Each file in the archive.
    pub files: Vec<String>,
    /// The files that git ignores, by the name that they would have had in it.
    pub ignored: BTreeSet<String>,
    /// Where the packed files may not be the ones that ran.
    pub warnings: Vec<String>,
}

pub fn write(saved: &Saved, out: &Path) -> Result<Written> {
    ensure!(saved.pack.is_none(), "{} is a pack already", saved.document.name);
    let (header, trials) = (saved.document.header()?, saved.ids()?.len());
    let is_pack = || File::open(out).is_ok_and(|file| Pack::open(file).is_ok());
    ensure!(
        !out.exists() || out.is_file() && is_pack(),
        "{} is not a pack and would be replaced: choose another --out",
        out.display()
    );

    let mut files: BTreeMap<PathBuf, (Vec<u8>, bool)> = BTreeMap::new();
    let mut index = Index { format: FORMAT, kind: FileKind::Pack, adapters: IndexMap::new() };
    let (mut roots, mut warnings) = (BTreeMap::new(), Vec::new());
    let (mut ignored, mut users) = (BTreeSet::new(), BTreeSet::new());
    masking::publish_cases(header.cases.values());
    for (spec, record) in &header.adapters {
        let failed = || format!("cannot pack {spec} (run `pack` in the folder from which the run started)");
        let adapter = Adapter::load(&record.argument).with_context(failed)?;
        adapter.learn_secrets(header.cases.values());
        let worker = WorkerFiles::of(&adapter).with_context(|| format!("cannot pack {spec}"))?;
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
            users.extend((!place.is_embedded()).then(|| root.join(name)));
        }
        ignored.extend(worker.ignored.iter().map(|name| root.join(name).display().to_string()));
        let lock = record.lock.clone().or(adapter.clone().fitted(header.cases.values()).lock()?);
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
    for file in secrets::places::recall(saved.folder()) {
        warnings
            .push(format!("{} held a credential and has changed since the run: run again to mask it", file.display()));
    }
    let known = secrets::known().clone();
    let contents = files.iter_mut().filter(|(name, _)| users.contains(*name)).map(|(_, (content, _))| content);
    for (name, masking) in users.iter().map(|name| name.display()).zip(masked_sources::mask(&known, contents.collect()))
    {
        warnings
            .extend(masking.is_changed.then(|| format!("{name} is packed with {} for a credential", secrets::MASK)));
        warnings
            .extend(masking.is_spared.then(|| format!("{name} may hold a credential, and might not work without it")));
    }
    let report = saved.document.bytes()?;
    warnings.extend(known.are_in(&report).then(|| "the report may hold a credential: read it first".to_owned()));
    files.insert("scenarios.json".into(), (serde_json::to_vec_pretty(&header.cases)?, false));
    files.insert(INDEX.into(), (serde_json::to_vec_pretty(&index)?, false));
    files.insert("report.json".into(), (report, false));
    for trial in saved.document.trials::<Trial>() {
        for (name, file) in Output::logs(saved.folder(), &trial?.logs) {
            files.insert(Path::new("worker-logs").join(name), (known.mask_bytes(&Place::Disk(file).read()?), false));
        }
    }
    save(&files, out).with_context(|| format!("cannot write {}", out.display()))?;
    Ok(Written { trials, files: files.keys().map(|name| name.display().to_string()).collect(), ignored, warnings })
}

fn save(files: &BTreeMap<PathBuf, (Vec<u8>, bool)>, out: &Path) -> Result<()> {
    Output::replace(out, |file| {
        let mut archive = Writer::new(file);
        files.iter().try_for_each(|(name, (content, is_executable))| archive.add(name, content, *is_executable))?;
        archive.finish().map(drop)
    })
}
