//! The trials that failed, as one finding for each cause. The text is not yet safe for any medium.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::words;
use crate::check::{Verdict, Violation};
use crate::report::cause::{self, TrialCause};
use crate::report::{Header, Trial};
use crate::support::text;

/// A finding names this many of its other trials.
const MOST_NAMED: usize = 2;

/// Trials that failed in just the same way, by their adapter, whether they fail the run, and their cause or doubt.
#[derive(Default)]
pub struct Failures(IndexMap<(String, bool, TrialCause), Alike>);

struct Alike {
    /// Without its events.
    smallest: Trial,
    trials: usize,
    /// The first few.
    cases: Vec<String>,
}

pub struct RunFinding<'a> {
    /// From 1.
    pub number: usize,
    /// The smallest that shows it.
    pub trial: &'a Trial,
    /// It keeps the run from passing.
    pub is_blamed: bool,
    /// Those of the trial that no earlier finding accounts for.
    pub violations: Vec<&'a Violation>,
    /// What [`Failures::add`] gave for its trials, first for the smallest.
    pub groups: Vec<usize>,
    symptoms: Vec<&'a String>,
    cases: Vec<&'a String>,
    trials: usize,
}

/// The fewest faults, then the fewest steps. A named scenario says more to a reader than a swept one.
fn size(header: &Header, Trial { id, .. }: &Trial) -> (usize, bool, usize) {
    let steps = header.cases.get(&id.case_key()).map_or(&[][..], |case| &case.scenario.steps);
    (steps.iter().map(|step| step.faults.len()).sum(), id.swept().is_some(), steps.len())
}

/// The words of the first doubt, without the numbers, paths and points among them.
fn doubt(Trial { judgement, .. }: &Trial) -> String {
    let words = judgement.doubts.iter().take(1).flat_map(|doubt| doubt.split_whitespace());
    Vec::from_iter(words.filter(|word| word.trim_end_matches([':', ',', '.']).chars().all(char::is_alphabetic)))
        .join(" ")
}

impl Failures {
    /// If it failed: the number of its group, and whether it is the smallest there so far.
    pub fn add(&mut self, header: &Header, trial: &Trial) -> Option<(usize, bool)> {
        let cause = match trial.judgement.verdict {
            Verdict::Violation => TrialCause::of(&trial.judgement, &trial.triggers),
            Verdict::Inconclusive => TrialCause { symptoms: vec![doubt(trial)], triggers: [].into() },
            _ => return None,
        };
        let entry = self.0.entry((trial.id.adapter.clone(), header.blames(trial), cause));
        let group = entry.index();
        let alike = entry.or_insert_with(|| Alike { smallest: trial.brief(), trials: 0, cases: Vec::new() });
        alike.trials += 1;
        if alike.cases.len() <= MOST_NAMED && !alike.cases.contains(&trial.id.case_key()) {
            alike.cases.push(trial.id.case_key());
        }
        if size(header, trial) < size(header, &alike.smallest) {
            alike.smallest = trial.brief();
        }
        Some((group, alike.smallest.id == trial.id))
    }

    /// What goes wrong with no trouble at all is left out of every other trial. A trial that has nothing else, or
    /// takes more trouble than a finding to the same end, counts under that finding.
    pub fn findings(&self, header: &Header) -> Vec<RunFinding<'_>> {
        let mut groups = Vec::from_iter(self.0.iter().enumerate());
        groups.sort_by_key(|(_, ((.., cause), alike))| (cause.triggers.len(), size(header, &alike.smallest)));
        let mut findings = Vec::<RunFinding<'_>>::new();
        for (group, ((adapter, is_blamed, cause), Alike { smallest, trials, cases })) in groups {
            let may_explain = |finding: &RunFinding<'_>| {
                (&finding.trial.id.adapter, finding.is_blamed) == (adapter, *is_blamed)
                    && finding.trial.triggers.is_subset(&cause.triggers)
            };
            let plain = findings.iter().filter(|finding| may_explain(finding) && finding.trial.triggers.is_empty());
            let plain: HashSet<&String> = plain.flat_map(|finding| finding.symptoms.clone()).collect();
            let symptoms = Vec::from_iter(cause.symptoms.iter().filter(|symptom| !plain.contains(symptom)));
            let head = symptoms.first().copied().or(cause.symptoms.first());
            let has_it = |finding: &RunFinding<'_>| head.is_some_and(|head| finding.symptoms.contains(&head));
            let place = findings.iter().position(|finding| may_explain(finding) && has_it(finding));
            let place = place.unwrap_or_else(|| {
                let violations = smallest.judgement.violations.iter().filter(|it| !plain.contains(&cause::symptom(it)));
                let (violations, (number, groups, cases, trials)) = (violations.collect(), Default::default());
                let (trial, is_blamed) = (smallest, *is_blamed);
                findings.push(RunFinding { number, trial, is_blamed, violations, groups, symptoms, cases, trials });
                findings.len() - 1
            });
            findings[place].groups.push(group);
            findings[place].cases.extend(cases);
            findings[place].trials += trials;
        }
        // Violations before doubts, and harm before the rest.
        findings.sort_by_key(|it| {
            (!it.is_blamed, it.violations.first().is_none_or(|first| !first.invariant.is_harm()), it.verdict().rank())
        });
        findings.iter_mut().zip(1..).for_each(|(finding, number)| finding.number = number);
        findings
    }
}

impl RunFinding<'_> {
    pub fn verdict(&self) -> Verdict {
        self.trial.judgement.verdict
    }

    /// What is wrong, a line for each violation or doubt.
    pub fn lines(&self) -> Vec<String> {
        let doubts = self.trial.judgement.doubts.iter().map(|doubt| format!("doubt: {doubt}"));
        self.violations.iter().copied().map(words::violation).chain(doubts).collect()
    }

    /// What it takes, what usually fixes it, and where else it shows. Each has its heading.
    pub fn remarks(&self, header: &Header) -> Vec<(&'static str, String)> {
        let takes = text::list(self.trial.triggers.iter().map(|trigger| trigger.describe()));
        let fix = words::advice(self.trial, self.violations.iter().copied()).into_iter().next().unwrap_or_default();
        let own = self.trial.id.case_key();
        let others = self.cases.iter().filter(|case| ***case != own).take(MOST_NAMED);
        let others = match text::list(others.map(|case| words::case_name(header, case))) {
            _ if self.trials == 1 => String::new(),
            none if none.is_empty() => text::count(self.trials - 1, "more repeat"),
            some if self.trials - 1 > MOST_NAMED => format!("{} more trials, such as {some}", self.trials - 1),
            all => format!("{}: {all}", text::count(self.trials - 1, "more trial")),
        };
        let remarks = [("It takes", takes), ("Usual fix", fix), ("Same cause", others)];
        remarks.into_iter().filter(|(_, remark)| !remark.is_empty()).collect()
    }
}
