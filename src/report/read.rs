//! Opens one of our JSON files, or says clearly why a file is none.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::output::REPORT;
use super::{FORMAT, Header, Report};
use crate::{limits, text};

/// What a file's `kind` says that it is. A report has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Report,
    Baseline,
    Table,
    Pack,
}

/// Whole JSON of a format that this version reads.
pub struct Document {
    /// What messages call it.
    pub name: String,
    pub kind: Kind,
    bytes: Vec<u8>,
}

pub fn bytes(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(limits::REPORT + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        length as u64 <= limits::REPORT,
        "{} is larger than the limit of {} GiB",
        file.display(),
        limits::REPORT >> 30
    );
    Ok(bytes)
}

impl Document {
    pub fn new(name: String, mut bytes: Vec<u8>) -> Result<Self> {
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        let kind = kind_of(&bytes).with_context(|| name.clone())?;
        Ok(Self { name, kind, bytes })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self, kind: Kind) -> Result<T> {
        let (name, wanted) = (&self.name, text::name(kind));
        ensure!(self.kind == kind, "{name} is a {}, and this needs a whole {wanted}", text::name(self.kind));
        serde_json::from_slice(&self.bytes)
            .map_err(|error| anyhow!("{name}: it is damaged, or not a whole Killpoint {wanted}: {error}"))
    }

    pub fn report(&self) -> Result<Report> {
        let report: Report = self.decode(Kind::Report)?;
        report.header.validate().with_context(|| self.name.clone())?;
        Ok(report)
    }
}

fn kind_of(bytes: &[u8]) -> Result<Kind> {
    #[derive(Deserialize)]
    struct Outline {
        format: Option<Value>,
        kind: Option<Value>,
        trials: Option<IgnoredAny>,
    }
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is saved as UTF-16: save it as UTF-8"),
        [0x1f, 0x8b, ..] => bail!("it is an archive, not a report: unpack it first"),
        _ => {}
    }
    let outline: Outline = serde_json::from_slice(bytes).map_err(|error| match error.classify() {
        serde_json::error::Category::Eof => anyhow!("it is cut short: {error}"),
        _ => anyhow!("it is not a Killpoint report: {error}"),
    })?;
    let kind = outline.kind.map_or(Some(Kind::Report), |kind| serde_json::from_value(kind).ok());
    match (outline.format.as_ref().and_then(Value::as_u64), kind) {
        (Some(format), _) if format > FORMAT.into() => {
            bail!(
                "it has format {format}, and this Killpoint reads format {FORMAT}: a newer format needs a later Killpoint"
            )
        }
        (Some(1..), Some(kind)) if outline.trials.is_some() || kind == Kind::Pack => Ok(kind),
        (Some(1..), None) => bail!("it is not a Killpoint report: its `kind` is unknown"),
        _ => bail!("it is not a Killpoint report: it needs `format` and `trials`"),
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

    pub fn read(path: &Path) -> Result<Self> {
        let file = Self::file(path);
        Document::new(file.display().to_string(), bytes(&file)?)?.report()
    }
}
