//! Writes a pack from a report and the files of its adapters.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;

use super::Saved;
use super::archive::Writer;
use super::pack::{INDEX, Index, Pack, Packed};
use super::worker_files::WorkerFiles;
use crate::adapter::Adapter;
use crate::report::read::FileKind;
use crate::report::{FORMAT, Output, Trial};
use crate::runtime;
use crate::support::place::Place;

/// What went into a pack.
#[derive(Serialize)]
pub struct Written {
    pub trials: usize,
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
    for (spec, record) in &header.adapters {
        let failed = || format!("cannot pack {spec} (run `pack` in the folder from which the run started)");
        let adapter = Adapter::load(&record.argument).with_context(failed)?;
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
        }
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
    files.insert("scenarios.json".into(), (serde_json::to_vec_pretty(&header.cases)?, false));
    files.insert(INDEX.into(), (serde_json::to_vec_pretty(&index)?, false));
    files.insert("report.json".into(), (saved.document.bytes()?, false));
    for trial in saved.document.trials::<Trial>() {
        for (name, file) in Output::logs(saved.folder(), &trial?.logs) {
            files.insert(Path::new("worker-logs").join(name), (Place::Disk(file).read()?, false));
        }
    }
    save(&files, out).with_context(|| format!("cannot write {}", out.display()))?;
    Ok(Written { trials, warnings })
}

fn save(files: &BTreeMap<PathBuf, (Vec<u8>, bool)>, out: &Path) -> Result<()> {
    Output::replace(out, |file| {
        let mut archive = Writer::new(file);
        files.iter().try_for_each(|(name, (content, is_executable))| archive.add(name, content, *is_executable))?;
        archive.finish().map(drop)
    })
}
