//! `baseline.json`: what the gate needs of a report, in a form to commit and review.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::read::Kind;
use super::{FORMAT, Header, Identity, Trial};
use crate::check::Verdict;
use crate::protocol::Outcome;
use crate::text;
use crate::value::is_default;

pub const FILE: &str = "baseline.json";

#[derive(Deserialize)]
pub struct Baseline {
    #[serde(default)]
    pub partial: bool,
    /// The run had a live model.
    #[serde(default)]
    pub live: bool,
    pub trials: Vec<Entry>,
}

/// A trial without anything that can differ between two runs that went alike. A worker's free text
/// can hold a time or a path, so none is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub id: Identity,
    pub verdict: Verdict,
    pub outcome: Outcome,
    pub sends: usize,
    pub receipts: usize,
    /// How many there are, by the invariant's name or the expectation's path.
    pub violations: BTreeMap<String, usize>,
    /// Apart from its violations, the trial would have been inconclusive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubtful: bool,
}

impl Entry {
    pub fn of(Trial { id, judgement, .. }: &Trial) -> Self {
        let mut violations = BTreeMap::new();
        for violation in &judgement.violations {
            let name = violation.expectation.clone().unwrap_or_else(|| text::name(violation.invariant));
            *violations.entry(name).or_default() += 1;
        }
        Self {
            id: id.clone(),
            verdict: judgement.verdict,
            outcome: judgement.outcome,
            sends: judgement.sends,
            receipts: judgement.receipts,
            violations,
            doubtful: judgement.verdict == Verdict::Violation && !judgement.doubts.is_empty(),
        }
    }
}

impl Baseline {
    pub fn new(header: &Header, trials: &[Trial]) -> Self {
        Self {
            partial: header.partial,
            live: header.run.model.is_some(),
            trials: trials.iter().map(Entry::of).collect(),
        }
    }

    /// One trial a line, sorted, so that the order of a command's arguments changes nothing.
    pub fn write(&self, file: &mut dyn Write) -> Result<()> {
        let mut trials = Vec::from_iter(&self.trials);
        trials.sort_by_key(|entry| &entry.id);
        let (kind, Self { partial, live, .. }) = (text::name(Kind::Baseline), self);
        write!(file, r#"{{"format":{FORMAT},"kind":"{kind}","partial":{partial},"live":{live},"trials":["#)?;
        for (index, entry) in trials.into_iter().enumerate() {
            file.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut *file, entry)?;
        }
        file.write_all(b"\n]}\n")?;
        Ok(file.flush()?)
    }
}
