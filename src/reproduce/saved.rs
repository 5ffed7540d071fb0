//! Whatever a REPORT argument names: a report, a baseline, a published table, or a pack's report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::pack::Pack;
use crate::report::baseline::Baseline;
use crate::report::read::{self, Document, Kind};
use crate::report::{Identity, Report};

pub struct Saved {
    pub document: Document,
    /// The document's file. That of a pack lasts as long as `pack` does.
    pub file: PathBuf,
    pub pack: Option<Pack>,
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = Report::file(path);
        let (name, mut bytes, mut pack) = (file.display().to_string(), read::bytes(&file)?, None);
        if Pack::is_archive(&bytes) {
            file = Report::file(pack.insert(Pack::open(&bytes).with_context(|| name.clone())?).folder());
            bytes = read::bytes(&file).with_context(|| format!("{name} holds no report"))?;
        }
        Ok(Self { document: Document::new(name, bytes)?, file, pack })
    }

    /// Where the paths of its logs start.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    pub fn report(&self) -> Result<Report> {
        let report = self.document.report()?;
        self.refuse_repeats(report.trials.iter().map(|trial| &trial.id))?;
        Ok(report)
    }

    pub fn baseline(&self) -> Result<Baseline> {
        if self.document.kind != Kind::Baseline {
            return self.report().map(|report| Baseline::new(&report.header, &report.trials));
        }
        let baseline: Baseline = self.document.decode(Kind::Baseline)?;
        self.refuse_repeats(baseline.trials.iter().map(|entry| &entry.id))?;
        Ok(baseline)
    }

    pub(super) fn refuse_repeats<'a>(&self, mut ids: impl Iterator<Item = &'a Identity>) -> Result<()> {
        let mut seen = HashSet::new();
        match ids.find(|id| !seen.insert(*id)) {
            Some(id) => bail!("{} holds {id} twice", self.document.name),
            None => Ok(()),
        }
    }
}
