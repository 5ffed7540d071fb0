//! Whatever a REPORT argument names: a report, a baseline, a published table, or a pack's report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::pack::Pack;
use crate::check;
use crate::report::baseline::{Baseline, BaselineEntry};
use crate::report::read::{self, Document};
use crate::report::{Checks, FileKind, Identity, Report, earlier};

pub struct Saved {
    pub document: Document,
    /// The document's file. That of a pack lasts as long as `pack` does.
    pub file: PathBuf,
    pub pack: Option<Pack>,
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = Report::file(path);
        let (name, mut opened, mut pack) = (file.display().to_string(), read::open(&file)?, None);
        if read::is_archive(&opened) {
            file = Report::file(pack.insert(Pack::open(&opened).with_context(|| name.clone())?).folder());
            opened = read::open(&file).with_context(|| format!("{name} holds no report"))?;
        }
        Ok(Self { document: Document::new(name, opened)?, file, pack })
    }

    /// Where the paths of its logs start.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    /// Its trials in their order, each of which it holds once.
    pub fn ids(&self) -> Result<Vec<Identity>> {
        let ids = self.document.briefs().map(|brief| Ok(brief?.id)).collect::<Result<Vec<_>>>()?;
        self.refuse_repeats(ids.iter())?;
        Ok(ids)
    }

    pub fn baseline(&self) -> Result<Baseline> {
        let document = &self.document;
        let mut baseline;
        if document.kind == FileKind::Baseline {
            baseline = document.head::<Baseline>(FileKind::Baseline)?;
            for entry in document.trials::<BaselineEntry>() {
                let mut entry = entry?;
                let checks =
                    entry.checks.take().map_or_else(|| earlier::checks_by_counts(&entry), Arc::unwrap_or_clone);
                baseline.push(entry, Some(checks));
            }
        } else {
            let header = document.header()?;
            baseline = Baseline::new(&header);
            for index in 0..document.trial_count() {
                let trial = document.whole_trial(&header, index)?;
                let rules = *baseline.played_under.insert(trial.judgement.rules);
                // What this version can check of the history, which may be more or less than the writer could.
                let checks =
                    |case| earlier::checks(Checks::of(case, &check::check(case, &trial.events), &trial.events), rules);
                baseline.push(BaselineEntry::of(&trial), header.cases.get(&trial.id.case_key()).map(checks));
            }
        }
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
