//! Opens a report, or says clearly why a file is none.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::output::REPORT;
use super::{FORMAT, Report};

impl Report {
    /// The file that REPORT means: an `--out` folder stands for its `report.json`.
    pub fn file(path: &Path) -> PathBuf {
        if path.is_dir() { path.join(REPORT) } else { path.to_owned() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = Self::file(path);
        let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        Self::parse(&bytes).with_context(|| file.display().to_string())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let report: Self = Self::parse_as(bytes)?;
        for (key, case) in &report.header.cases {
            case.validate().with_context(|| format!("its scenario {key} is not valid"))?;
        }
        Ok(report)
    }

    /// Reads any of our JSON formats that have `format` and `trials`.
    pub fn parse_as<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
        #[derive(Deserialize)]
        struct Outline {
            format: Option<Value>,
            trials: Option<IgnoredAny>,
        }
        if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
            bail!("it is saved as UTF-16: save it as UTF-8");
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let outline: Outline = serde_json::from_slice(bytes).map_err(|error| match error.classify() {
            serde_json::error::Category::Eof => anyhow!("it is cut short: {error}"),
            _ => anyhow!("it is not a Killpoint report: {error}"),
        })?;
        match outline.format.as_ref().and_then(Value::as_u64) {
            Some(format) if format > FORMAT.into() => {
                bail!(
                    "it has format {format}, and this Killpoint reads format {FORMAT}: a later format needs a later Killpoint"
                )
            }
            Some(1..) if outline.trials.is_some() => {}
            _ => bail!("it is not a Killpoint report: it needs `format` and `trials`"),
        }
        serde_json::from_slice(bytes)
            .map_err(|error| anyhow!("it is damaged, or not a whole Killpoint report: {error}"))
    }
}
