//! A pack: one archive with a report, its scenarios, its workers and their lockfiles.
//!
//! | In the gzipped tar | Content |
//! |---|---|
//! | `pack.json` | `format` (1), `kind` (`pack`), and each adapter's `root`, `folder`, `options` and `lockfile` |
//! | `report.json`, `worker-logs/` | The report, byte for byte, and its logs |
//! | `scenarios.json` | The report's scenarios and workloads, laid out for reading |
//! | `workers/N/` | Each adapter's manifest and sources, for built-in adapters too |
//! | `lockfiles/HASH/` | The lockfiles that the run installed |

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::archive;
use super::worker_files::WorkerFiles;
use crate::report::read::{self, Document};
use crate::report::{AdapterRecord, FileKind};
use crate::runtime::Lock;
use crate::spec::adapter::Adapter;
use crate::support::exit::Fatal;
use crate::support::place::Place;

pub const INDEX: &str = "pack.json";

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    pub kind: FileKind,
    /// By the SPEC under which the report has them.
    pub adapters: IndexMap<String, Packed>,
}

/// Paths start at the archive's top.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    /// The folder that holds all of the worker's files.
    pub root: PathBuf,
    /// The folder that holds its manifest.
    pub folder: PathBuf,
    /// The SPEC from its first comma on.
    pub options: String,
    /// The folder of the lock that the run installed.
    pub lockfile: Option<PathBuf>,
}

/// An unpacked pack. Its files go when it does.
pub struct Pack {
    folder: TempDir,
    index: Index,
}

impl Pack {
    pub fn open(file: impl Read) -> Result<Self> {
        let folder = tempfile::tempdir().context(Fatal::machine("cannot make a temporary folder"))?;
        archive::unpack(file, folder.path())?;
        let file = folder.path().join(INDEX);
        ensure!(file.is_file(), "it is not a Killpoint pack: it has no {INDEX}");
        let index: Index = Document::new(INDEX.to_owned(), read::open(&file)?)?.decode(FileKind::Pack)?;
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
        let is_copy =
            |own: &Adapter| WorkerFiles::of(own).is_ok_and(|worker| worker.is_copied_in(&place(&packed.root)));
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
