//! `baseline.json`: what the gate needs of a report, in a form to commit and review.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cause::TrialCause;
use super::{Checks, FORMAT, FileKind, Header, Identity, Trial};
use crate::check::{RULES, Verdict};
use crate::spec::protocol::Outcome;
use crate::support::text;
use crate::support::value::is_default;

pub const FILE: &str = "baseline.json";

#[derive(Deserialize)]
pub struct Baseline {
    #[serde(default)]
    pub partial: bool,
    /// The run had a live model.
    #[serde(default)]
    pub live: bool,
    /// The version of the checker's rules that filled in `checks`.
    #[serde(default)]
    pub rules: u32,
    /// If it was read from a report, the version of the rules under which the histories were made.
    #[serde(skip)]
    pub played_under: Option<u32>,
    pub trials: Vec<BaselineEntry>,
}

/// A trial without anything that can differ between two runs that went alike. A worker's free text
/// can hold a time or a path, so none is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaselineEntry {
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
    /// That of a violation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<TrialCause>,
    /// An unsupported trial has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Option<Arc<Checks>>,
}

impl BaselineEntry {
    /// Without `checks`.
    pub fn of(Trial { id, judgement, triggers, .. }: &Trial) -> Self {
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
            cause: (judgement.verdict == Verdict::Violation).then(|| TrialCause::of(judgement, triggers)),
            checks: None,
        }
    }
}

impl Baseline {
    /// With no trials yet.
    pub fn new(header: &Header) -> Self {
        let (partial, live) = (header.partial, header.run.model.is_some());
        Self { partial, live, rules: RULES, played_under: None, trials: Vec::new() }
    }

    /// The version of the rules that gave its verdicts.
    pub fn judged_by(&self) -> u32 {
        self.played_under.unwrap_or(self.rules)
    }

    pub fn add(&mut self, header: &Header, trial: &Trial) {
        let case = header.cases.get(&trial.id.case_key());
        self.push(BaselineEntry::of(trial), case.map(|case| Checks::of(case, &trial.judgement, &trial.events)));
    }

    /// Repeats follow each other and mostly check the same, so they share one copy.
    pub fn push(&mut self, entry: BaselineEntry, checks: Option<Checks>) {
        let last = self.trials.last().and_then(|last| last.checks.clone());
        let checks = checks.filter(|_| entry.verdict != Verdict::Unsupported);
        let checks = checks.map(|checks| last.filter(|last| **last == checks).unwrap_or_else(|| Arc::new(checks)));
        self.trials.push(BaselineEntry { checks, ..entry });
    }

    /// One trial a line, sorted, so that the order of a command's arguments changes nothing.
    pub fn write(&self, file: &mut dyn Write) -> Result<()> {
        let mut trials = Vec::from_iter(&self.trials);
        trials.sort_by_key(|entry| &entry.id);
        let (kind, rules, Self { partial, live, .. }) = (text::name(FileKind::Baseline), self.judged_by(), self);
        write!(file, r#"{{"format":{FORMAT},"kind":"{kind}","partial":{partial},"live":{live},"#)?;
        write!(file, r#""rules":{rules},"trials":["#)?;
        for (index, entry) in trials.into_iter().enumerate() {
            file.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut *file, entry)?;
        }
        file.write_all(b"\n]}\n")?;
        Ok(file.flush()?)
    }
}
