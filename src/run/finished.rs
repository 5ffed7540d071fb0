//! A run whose trials have ended, before and after its report is written.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::check::Verdict;
use crate::report::{Header, Journal, Output, Trial, masking};
use crate::spec::adapter::Adapter;
use crate::support::exit::{Exit, Fatal};
use crate::support::secrets::places;

pub struct Unpublished {
    pub header: Header,
    pub journal: Journal,
    pub output: Output,
}

impl Unpublished {
    pub fn trials(&self) -> impl Iterator<Item = Result<Trial>> {
        self.journal.trials(&self.header)
    }

    pub fn publish(self) -> Result<Finished> {
        Finished::publish(&self.output, self.header.clone(), self.trials())
    }
}

pub struct Finished {
    pub header: Header,
    /// Without their events, which are in the report.
    pub trials: Vec<Trial>,
    /// The folder that holds the report.
    pub folder: PathBuf,
}

impl Finished {
    /// Writes the report, and keeps only the brief form of each trial in memory.
    pub fn publish(output: &Output, mut header: Header, whole: impl Iterator<Item = Result<Trial>>) -> Result<Self> {
        masking::header(&mut header);
        let mut trials = Vec::new();
        let noted = whole.inspect(|trial| trials.extend(trial.iter().map(Trial::brief)));
        let folder = output.publish(&header, noted)?;
        let adapters = header.adapters.values().filter_map(|record| Adapter::load(&record.argument).ok());
        let failed = || Fatal::machine(format!("cannot write to {}", folder.display()));
        places::note(adapters.flat_map(|adapter| adapter.own_files()), &folder).with_context(failed)?;
        Ok(Self { header, trials, folder })
    }

    /// The gate decides, if there is one. Otherwise a proven violation outranks a doubt,
    /// and a run in which nothing passed is no success.
    pub fn exit(&self) -> Exit {
        if let Some(ruling) = &self.header.gate {
            return match ruling.verdict {
                Verdict::Pass => Exit::Passed,
                Verdict::Violation => Exit::Failed,
                _ => Exit::Inconclusive,
            };
        }
        let any = |verdict| self.trials.iter().any(|trial| trial.judgement.verdict == verdict);
        match () {
            () if any(Verdict::Violation) => Exit::Failed,
            () if any(Verdict::Inconclusive) || !any(Verdict::Pass) || self.header.partial => Exit::Inconclusive,
            () => Exit::Passed,
        }
    }
}
