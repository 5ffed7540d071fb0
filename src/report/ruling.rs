//! What the gate said of a run. docs/ci.md describes each standing.

use std::collections::HashSet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::check::Verdict;
use crate::support::text;

/// How a trial stands against the baseline. The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateStanding {
    /// A violation in a trial that had none, or that the baseline lacks.
    New,
    Worse,
    /// The trial tries or checks less than it did.
    Weaker,
    /// A trial that ran is now unsupported.
    Unsupported,
    /// A known violation is now unsupported, so nobody knows whether it is fixed.
    Untested,
    Vanished,
    Inconclusive,
    Known,
    Fixed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateFinding {
    #[serde(flatten)]
    pub id: Identity,
    pub standing: GateStanding,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateRuling {
    /// On the whole run: `violation` stands for any regression.
    pub verdict: Verdict,
    /// The worst first. A trial that passes as it did has none.
    pub findings: Vec<GateFinding>,
    /// How many of the run's trials the baseline lacks.
    pub new_trials: usize,
    /// How many of the baseline's trials the command did not ask for.
    pub left_out: usize,
    /// The baseline's verdicts are from other rules of the checker than the run's.
    pub other_rules: bool,
    /// The trials that keep the gate from passing.
    #[serde(skip)]
    pub blamed: HashSet<Identity>,
}

impl GateStanding {
    pub fn is_regression(self) -> bool {
        self <= Self::Vanished
    }

    /// The verdict whose colour and sign it takes.
    pub fn tone(self) -> Verdict {
        match self {
            _ if self.is_regression() => Verdict::Violation,
            Self::Fixed => Verdict::Pass,
            _ => Verdict::Inconclusive,
        }
    }

    pub fn label(self) -> String {
        if self.is_regression() { format!("regression ({})", text::name(self)) } else { text::name(self) }
    }
}

impl GateFinding {
    /// The trials whose findings keep the gate from passing.
    pub fn blame(findings: &[Self]) -> HashSet<Identity> {
        let failing = findings.iter().filter(|finding| finding.standing <= GateStanding::Inconclusive);
        failing.map(|finding| finding.id.clone()).collect()
    }
}

impl GateRuling {
    pub fn headline(&self) -> String {
        let count = |is: fn(GateStanding) -> bool| self.findings.iter().filter(|finding| is(finding.standing)).count();
        match (self.verdict, count(|standing| standing == GateStanding::Known)) {
            (Verdict::Pass, 0) => "The gate passes: nothing got worse".to_owned(),
            (Verdict::Pass, known) => {
                format!("The gate passes: nothing got worse, with {}", text::count(known, "known violation"))
            }
            (Verdict::Violation, _) => {
                format!("The gate fails: {}", text::count(count(GateStanding::is_regression), "regression"))
            }
            _ => "The gate is inconclusive: a trial proved nothing, or too little ran".to_owned(),
        }
    }

    /// The findings for a reader. Swept trials that stand alike are one.
    pub fn listed(&self) -> Vec<GateFinding> {
        let mut alike = IndexMap::new();
        for finding @ GateFinding { id, standing, detail } in &self.findings {
            let name = id.swept().is_none().then_some(id);
            alike.entry((name, &id.adapter, standing, detail)).or_insert((finding, 0)).1 += 1;
        }
        let listed = alike.into_values().map(|(first, count)| match text::count(count - 1, "more swept trial") {
            _ if count == 1 => first.clone(),
            more => GateFinding { detail: format!("{}. The same goes for {more}", first.detail), ..first.clone() },
        });
        listed.collect()
    }

    pub fn regressions(&self) -> impl Iterator<Item = &GateFinding> {
        self.findings.iter().filter(|finding| finding.standing.is_regression())
    }

    /// What a reader needs beside the findings, in sentences.
    pub fn remarks(&self) -> Vec<String> {
        let trials = |n| text::count(n, "trial");
        let lost_coverage = self.regressions().any(|finding| finding.standing >= GateStanding::Weaker);
        let may_be_corrected =
            self.other_rules && self.regressions().any(|finding| finding.standing <= GateStanding::Worse);
        let remarks = [
            (
                may_be_corrected,
                "Another release wrote the baseline, so a violation may be an old one that it missed.".to_owned(),
            ),
            (
                self.other_rules,
                "The baseline is from other rules, so a loss in what is checked may go unnoticed until you replace it."
                    .to_owned(),
            ),
            (self.new_trials > 0, format!("Not in the baseline: {}.", trials(self.new_trials))),
            (self.left_out > 0, format!("In the baseline, and left out by the command: {}.", trials(self.left_out))),
            (
                lost_coverage,
                "If less is meant to be tested, copy this run's baseline.json over the old one.".to_owned(),
            ),
        ];
        remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
    }
}
