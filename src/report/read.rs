//! Opens one of our JSON files, or says clearly why a file is none. Trials stay on disk until they are asked
//! for, so a report of any length needs little memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::format::REPORT;
use super::outline::{self, Outline};
use super::{FORMAT, FileKind, Header, Identity, Report, Trial, earlier};
use crate::check::Verdict;
use crate::support::source::CONFLICT;
use crate::support::{limits, text};

const BOM: &str = "\u{feff}";

/// Whole JSON of a format that this version reads.
pub struct Document {
    /// What messages call it.
    pub name: String,
    pub kind: FileKind,
    file: File,
    /// Where the JSON is in the file, and where each of its trials.
    json: Range<u64>,
    trials: Vec<Range<u64>>,
}

/// Enough of a trial to choose it by.
pub struct Brief {
    pub id: Identity,
    pub verdict: Verdict,
    pub versions: BTreeMap<String, String>,
}

/// A file that is within the limit and can be read at any place. A pipe is copied to one.
pub fn open(path: &Path) -> Result<File> {
    let open = || {
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            return io::Result::Ok(file);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut file.take(limits::PIPED + 1), &mut copy)?;
        if copy.stream_position()? > limits::PIPED {
            let limit = limits::PIPED >> 30;
            return Err(io::Error::other(format!(
                "it is a stream of more than the limit of {limit} GiB: save it as a file"
            )));
        }
        copy.rewind().map(|()| copy)
    };
    let file = open().with_context(|| format!("cannot read {}", path.display()))?;
    let fits = file.metadata()?.len() <= limits::REPORT;
    ensure!(fits, "{} is larger than the limit of {} GiB", path.display(), limits::REPORT >> 30);
    Ok(file)
}

pub fn is_archive(file: &File) -> bool {
    has_at(file, 0, &[0x1f, 0x8b])
}

fn has_at(file: &File, offset: u64, wanted: &[u8]) -> bool {
    let mut found = vec![0; wanted.len()];
    file.read_exact_at(&mut found, offset).is_ok() && found == wanted
}

impl Document {
    /// An `--out` folder stands for its `report.json`.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Report::file(path);
        Self::new(file.display().to_string(), open(&file)?)
    }

    pub fn new(name: String, file: File) -> Result<Self> {
        let start = if has_at(&file, 0, BOM.as_bytes()) { BOM.len() as u64 } else { 0 };
        let (kind, trials) = survey(&file, start).with_context(|| name.clone())?;
        Ok(Self { name, kind, json: start..file.metadata()?.len(), file, trials })
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.part(self.json.clone())
    }

    /// All of it at once, for the kinds that are small.
    pub fn decode<T: DeserializeOwned>(&self, kind: FileKind) -> Result<T> {
        self.require(kind)?;
        serde_json::from_slice(&self.bytes()?).map_err(|error| self.damaged(error))
    }

    /// All of it, as if its list of trials were empty.
    pub fn head<T: DeserializeOwned>(&self, kind: FileKind) -> Result<T> {
        self.require(kind)?;
        let Range { start, end } = self.json;
        let list = self.trials.first().zip(self.trials.last()).map_or(end..end, |(first, last)| first.start..last.end);
        let head = [self.part(start..list.start)?, self.part(list.end..end)?].concat();
        serde_json::from_slice(&head).map_err(|error| self.damaged(error))
    }

    pub fn header(&self) -> Result<Header> {
        let mut header: Header = self.head(FileKind::Report)?;
        earlier::header(&mut header);
        header.validate().with_context(|| self.name.clone())?;
        Ok(header)
    }

    pub fn trial_count(&self) -> usize {
        self.trials.len()
    }

    /// The JSON of the trial at an index below [`Self::trial_count`].
    pub fn trial_text(&self, index: usize) -> Result<Vec<u8>> {
        self.part(self.trials[index].clone())
    }

    pub fn trial<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        let text = self.trial_text(index)?;
        serde_json::from_slice(&text).map_err(|error| self.damaged(format!("{error} of trial {}", index + 1)))
    }

    pub fn trials<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> {
        (0..self.trial_count()).map(|index| self.trial(index))
    }

    /// A report's trial, in today's form.
    pub fn whole_trial(&self, header: &Header, index: usize) -> Result<Trial> {
        let mut trial = self.trial(index)?;
        earlier::trial(header, &mut trial);
        Ok(trial)
    }

    pub fn briefs(&self) -> impl Iterator<Item = Result<Brief>> {
        /// Spelt out, since `flatten` would hold all the events in memory only to drop them.
        #[derive(Deserialize)]
        struct Flat {
            adapter: String,
            suite: String,
            scenario: String,
            params: BTreeMap<String, String>,
            repeat: u32,
            verdict: Verdict,
            #[serde(default)]
            versions: BTreeMap<String, String>,
        }
        self.trials().map(|flat| {
            let Flat { adapter, suite, scenario, params, repeat, verdict, versions } = flat?;
            Ok(Brief { id: Identity { adapter, suite, scenario, params, repeat }, verdict, versions })
        })
    }

    pub fn report(&self) -> Result<Report> {
        Ok(Report { header: self.header()?, trials: self.trials().collect::<Result<_>>()? })
    }

    fn part(&self, Range { start, end }: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; end.saturating_sub(start) as usize];
        self.file.read_exact_at(&mut bytes, start).with_context(|| format!("cannot read {}", self.name))?;
        Ok(bytes)
    }

    fn require(&self, kind: FileKind) -> Result<()> {
        let (found, wanted) = (text::name(self.kind), text::name(kind));
        ensure!(self.kind == kind, "{} is a {found}, and this needs a whole {wanted}", self.name);
        Ok(())
    }

    fn damaged(&self, error: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: it is damaged, or not a whole Killpoint {}: {error}", self.name, text::name(self.kind))
    }
}

fn survey(mut file: &File, start: u64) -> Result<(FileKind, Vec<Range<u64>>)> {
    ensure!(
        ![[0xff, 0xfe], [0xfe, 0xff]].iter().any(|mark| has_at(file, 0, mark)),
        "it is saved as UTF-16: save it as UTF-8"
    );
    ensure!(!is_archive(file), "it is an archive, not a report: unpack it first");
    let offset = Cell::new(file.seek(SeekFrom::Start(start))?);
    let Outline { format, kind, trials } = outline::read(file, &offset).map_err(|error| match error.classify() {
        _ if has_at(file, offset.get().saturating_sub(1), CONFLICT.as_bytes()) => {
            anyhow!("a merge conflict begins at line {}: resolve it, or take the file from a new run", error.line())
        }
        serde_json::error::Category::Eof => anyhow!("it is cut short: {error}"),
        _ => anyhow!("it is not a Killpoint report: {error}"),
    })?;
    let kind = kind.map_or(Some(FileKind::Report), |kind| serde_json::from_value(kind).ok());
    match (format.as_ref().and_then(Value::as_u64), kind) {
        (Some(format), _) if format > FORMAT.into() => {
            bail!(
                "it has format {format}, and this Killpoint reads format {FORMAT}: a newer format needs a later Killpoint"
            )
        }
        (Some(1..), Some(kind)) if trials.is_some() || kind == FileKind::Pack => Ok((kind, trials.unwrap_or_default())),
        (Some(1..), None) => bail!("it is not a Killpoint report: its `kind` is unknown"),
        _ => bail!("it is not a Killpoint report: it needs `format`, as a whole number, and `trials`"),
    }
}

impl Header {
    /// The checks that a run makes of its input, for a header that comes from a file.
    pub fn validate(&self) -> Result<()> {
        let planned = (self.adapters.len() * self.cases.len()).saturating_mul(self.run.repeat as usize);
        ensure!(planned <= limits::TRIALS, "it plans {planned} trials, more than the limit of {}", limits::TRIALS);
        for (key, case) in &self.cases {
            ensure!(*key == case.key(), "it lists the scenario {} as {key}", case.key());
            case.validate().with_context(|| format!("its scenario {key} is not valid"))?;
        }
        Ok(())
    }
}

impl Report {
    /// The file that REPORT means: an `--out` folder stands for its `report.json`.
    pub fn file(path: &Path) -> PathBuf {
        if path.is_dir() { path.join(REPORT) } else { path.to_owned() }
    }
}
