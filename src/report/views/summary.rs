//! What `report.md` and `report.html` both say of a run, gathered trial by trial. It grows with the
//! cells, not with the repeats. The text is not yet safe for any medium.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::findings::{Failures, RunFinding};
use super::gaps::Gaps;
use super::tally::VerdictCounts;
use super::words;
use crate::check::Verdict;
use crate::report::{Header, Identity, Trial};
use crate::support::{text, value};

/// A matrix with more rows than this starts with its failures, and the rest are not shown at first.
pub const MOST_ROWS: usize = 200;
/// More of the gate's findings than this are left to `report.json`.
pub const MOST_RULED: usize = 50;
/// More findings than this are only counted.
pub const MOST_FINDINGS: usize = 50;
const MOST_REMARKS: usize = 100;

pub struct Summary<'a> {
    pub header: &'a Header,
    pub tally: VerdictCounts,
    pub gaps: Gaps,
    /// By SPEC, the package versions that its workers loaded.
    pub adapters: IndexMap<String, BTreeSet<String>>,
    /// By case, then by SPEC.
    cells: IndexMap<String, HashMap<String, MatrixCell>>,
    failures: Failures,
    remarks: BTreeMap<Topic, Remarks>,
}

/// All the repeats of one scenario on one adapter.
pub struct MatrixCell {
    pub tally: VerdictCounts,
    /// The first of its worst trials.
    pub id: Identity,
    pub verdict: Verdict,
    /// Of that trial, among the failures.
    pub group: Option<usize>,
    ending: String,
    layers: BTreeSet<&'static str>,
    /// The places of its first and last trial in the report.
    pub first: usize,
    pub last: usize,
}

pub struct MatrixRow<'a> {
    pub name: &'a str,
    pub title: &'a str,
    /// One for each adapter.
    pub cells: Vec<Option<&'a MatrixCell>>,
}

pub struct FactTable {
    pub title: &'static str,
    pub head: [&'static str; 3],
    pub rows: Vec<[String; 3]>,
    /// Whether there was more than fits.
    pub cut: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Topic {
    Unsupported,
    NotChecked,
    Unseen,
    Note,
    Observation,
}

#[derive(Default)]
struct Remarks {
    /// How many trials of an adapter gave each remark.
    trials: IndexMap<(String, String), usize>,
    cut: bool,
}

impl MatrixCell {
    /// How its trial ended, or the verdicts of its repeats.
    pub fn detail(&self) -> String {
        if self.tally.total() == 1 { self.ending.clone() } else { self.tally.to_string() }
    }

    /// Completes `stopped by`. Empty if no wrong send was within reach.
    pub fn stopped_by(&self) -> String {
        Vec::from_iter(self.layers.iter().copied()).join(" or ")
    }
}

impl MatrixRow<'_> {
    pub fn fails(&self) -> bool {
        self.cells.iter().flatten().any(|cell| cell.verdict.fails())
    }
}

impl<'a> Summary<'a> {
    pub fn new(header: &'a Header) -> Self {
        Self {
            header,
            tally: VerdictCounts::default(),
            gaps: Gaps::default(),
            adapters: header.adapters.keys().map(|spec| (spec.clone(), BTreeSet::new())).collect(),
            cells: header.cases.keys().map(|key| (key.clone(), HashMap::new())).collect(),
            failures: Failures::default(),
            remarks: BTreeMap::new(),
        }
    }

    /// If it is the smallest so far of a group of failures, returns that group.
    pub fn add(&mut self, trial: &Trial) -> Option<usize> {
        let Trial { id, judgement, .. } = trial;
        let (verdict, place) = (judgement.verdict, self.tally.total());
        self.tally.add(verdict);
        self.gaps.add(self.header, trial);
        let versions = judgement.versions.iter().map(|(name, version)| format!("{name} {version}"));
        self.adapters.entry(id.adapter.clone()).or_default().extend(versions);
        for (topic, remark) in remarks(trial) {
            let remarks = self.remarks.entry(topic).or_default();
            let key = (id.adapter.clone(), text::clip(&remark, 300));
            if remarks.trials.len() < MOST_REMARKS || remarks.trials.contains_key(&key) {
                *remarks.trials.entry(key).or_default() += 1;
            } else {
                remarks.cut = true;
            }
        }
        let failure = self.failures.add(self.header, trial);
        let group = failure.map(|(group, _)| group);
        let cell =
            self.cells.entry(id.case_key()).or_default().entry(id.adapter.clone()).or_insert_with(|| MatrixCell {
                tally: VerdictCounts::default(),
                id: id.clone(),
                verdict,
                group,
                ending: words::ending(judgement),
                layers: BTreeSet::new(),
                first: place,
                last: place,
            });
        if verdict.rank() < cell.verdict.rank() {
            (cell.id, cell.verdict, cell.group) = (id.clone(), verdict, group);
        }
        cell.tally.add(verdict);
        cell.layers.extend(judgement.stopped_by.map(|layer| words::layer(self.header, &id.adapter, layer)));
        cell.last = place;
        failure.and_then(|(group, is_smallest)| is_smallest.then_some(group))
    }

    pub fn findings(&self) -> Vec<RunFinding<'_>> {
        self.failures.findings(self.header)
    }

    pub fn cells_of(&self, spec: &str) -> impl Iterator<Item = &MatrixCell> {
        self.cells.values().filter_map(move |cells| cells.get(spec))
    }

    /// The verdict on the whole run, and a few words for it.
    pub fn headline(&self) -> (Verdict, String) {
        if let Some(ruling) = &self.header.gate {
            return (ruling.verdict, ruling.headline());
        }
        let trials = text::count(self.tally.total(), "trial");
        match [Verdict::Violation, Verdict::Inconclusive, Verdict::Pass].map(|verdict| self.tally.of(verdict)) {
            [n, ..] if n > 0 => (Verdict::Violation, format!("A violation in {n} of {trials}")),
            [_, n, _] if n > 0 => (Verdict::Inconclusive, format!("No conclusion in {n} of {trials}")),
            _ if self.header.partial => (Verdict::Inconclusive, "The run did not finish".to_owned()),
            [.., 0] => (Verdict::Inconclusive, "Nothing ran".to_owned()),
            _ if self.gaps.reach.shortfall().is_some() => {
                (Verdict::Inconclusive, "Every fault near the effect was unsupported".to_owned())
            }
            [.., n] => (Verdict::Pass, format!("{n} of {trials} passed")),
        }
    }

    /// When, where and how the run was made.
    pub fn circumstances(&self) -> String {
        let (version, run) = (&self.header.killpoint, &self.header.run);
        let shard = run.shard.map(|shard| format!(" This is shard {shard} of the run.")).unwrap_or_default();
        let model = run.model.as_ref().map_or("a scripted model".to_owned(), |model| {
            let kind = if model.replayed { "a recording of the model" } else { "the live model" };
            format!("{kind} {}", model.name.as_ref().unwrap_or(&model.url))
        });
        format!(
            "Killpoint {version} ran {} on {} {} at {}, in {:.1} s, with {model} and seed {}. Sandbox: {}.{shard}",
            text::list(&run.suites),
            run.os,
            run.arch,
            run.started,
            run.seconds,
            run.seed,
            text::name(run.sandbox)
        )
    }

    /// The sweep has a map instead.
    pub fn rows(&self) -> Vec<MatrixRow<'_>> {
        let rows = self.cells.iter().filter(|(_, cells)| cells.values().any(|cell| cell.id.swept().is_none())).map(
            |(key, cells)| {
                let case = self.header.cases.get(key);
                MatrixRow {
                    name: words::case_name(self.header, key),
                    title: case.map_or("", |case| &case.scenario.title),
                    cells: self.adapters.keys().map(|spec| cells.get(spec)).collect(),
                }
            },
        );
        let mut rows = Vec::from_iter(rows);
        if rows.len() > MOST_ROWS {
            rows.sort_by_key(|row| !row.fails());
        }
        rows
    }

    /// What the run could not do or see, what it noticed, and what it ran on.
    pub fn tables(&self) -> Vec<FactTable> {
        let remarks = self.remarks.iter().map(|(topic, remarks)| {
            let (title, column) = match topic {
                Topic::Unsupported => ("Unsupported", "Reason"),
                Topic::NotChecked => ("Invariants not checked", "Invariant"),
                Topic::Unseen => ("Fields and conditions not checked", "What"),
                Topic::Note => ("Notes and unknown routes", "Note"),
                Topic::Observation => ("Observations", "Observed"),
            };
            let rows = remarks.trials.iter().map(|((spec, remark), n)| [spec.clone(), remark.clone(), n.to_string()]);
            FactTable { title, head: ["Adapter", column, "Trials"], rows: rows.collect(), cut: remarks.cut }
        });
        let versions = self.adapters.iter().map(|(spec, versions)| {
            let runtime = self.header.adapters.get(spec).and_then(|record| record.environment.runtime.clone());
            let versions = Vec::from_iter(versions.iter().cloned()).join(", ");
            [spec.clone(), runtime.unwrap_or_default(), text::clip(&versions, 2000)]
        });
        let rows =
            Vec::from_iter(versions.filter(|[_, runtime, versions]| !runtime.is_empty() || !versions.is_empty()));
        let versions = FactTable { title: "Versions", head: ["Adapter", "Runtime", "Packages"], rows, cut: false };
        remarks.chain([versions]).filter(|table| !table.rows.is_empty()).collect()
    }
}

fn remarks(Trial { judgement, .. }: &Trial) -> IndexSet<(Topic, String)> {
    if judgement.verdict == Verdict::Unsupported {
        return [(Topic::Unsupported, judgement.reason.clone().unwrap_or_default())].into();
    }
    let observations = judgement.observations.iter().map(|(name, seen)| format!("{name} = {}", value::text(seen)));
    judgement
        .unchecked()
        .map(|invariant| (Topic::NotChecked, text::name(invariant)))
        .chain(judgement.unchecked.iter().map(|remark| (Topic::Unseen, remark.message.clone())))
        .chain(judgement.notes().map(|note| (Topic::Note, note.clone())))
        .chain(observations.map(|observation| (Topic::Observation, observation)))
        .collect()
}
