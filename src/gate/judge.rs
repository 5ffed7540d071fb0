//! Judges a run against a baseline: only what got worse fails.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::check::Verdict;
use crate::exit::Exit;
use crate::report::baseline::{Baseline, Entry};
use crate::report::{Header, Identity, Shard, Trial};
use crate::reproduce::Saved;
use crate::scenario::Case;
use crate::stats::Rate;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// A violation in a trial that had none, or that the baseline lacks.
    New,
    Worse,
    /// A pass that is now unsupported.
    Unsupported,
    Vanished,
    Inconclusive,
    /// A known violation that is now unsupported, so nobody knows whether it is fixed.
    Untested,
    Known,
    Fixed,
}

impl Standing {
    pub fn is_regression(self) -> bool {
        self <= Self::Vanished
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub id: Identity,
    pub standing: Standing,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Ruling {
    /// The worst first. A trial that passes as it did has none.
    pub findings: Vec<Finding>,
    /// How many of the run's trials the baseline lacks.
    pub new_trials: usize,
    #[serde(skip)]
    pub exit: Exit,
    /// The trials that keep the gate from passing.
    #[serde(skip)]
    pub blamed: HashSet<Identity>,
}

pub fn read(path: &Path) -> Result<Baseline> {
    let saved = Saved::open(path)?;
    let (baseline, name) = (saved.baseline()?, &saved.document.name);
    ensure!(!baseline.partial, "{name} is from a run that was stopped: a gate needs a whole baseline");
    Ok(baseline)
}

pub fn judge(baseline: &Baseline, header: &Header, trials: &[Trial]) -> Ruling {
    let before: HashMap<&Identity, &Entry> = baseline.trials.iter().map(|entry| (&entry.id, entry)).collect();
    let now: Vec<Entry> = trials.iter().map(Entry::of).collect();
    let finding = |new: &Entry| {
        let (standing, detail) = standing(before.get(&new.id).copied(), new)?;
        Some(Finding { id: new.id.clone(), standing, detail })
    };
    let mut findings: Vec<Finding> = now.iter().filter_map(finding).chain(vanished(baseline, header)).collect();
    let by_rate = header.run.model.is_some() && baseline.live;
    let failing_cells = by_rate.then(|| compare_rates(&baseline.trials, &now, &mut findings));
    findings.sort_by_key(|finding| finding.standing);
    let ran = now.iter().any(|entry| entry.verdict.is_concluded());
    let exit = match findings.first().map(|finding| finding.standing) {
        Some(worst) if worst.is_regression() => Exit::Failed,
        worst if worst == Some(Standing::Inconclusive) || !ran || header.partial => Exit::Inconclusive,
        _ => Exit::Passed,
    };
    let new_trials = now.iter().filter(|entry| !before.contains_key(&entry.id)).count();
    let failing = findings.iter().filter(|finding| finding.standing <= Standing::Inconclusive);
    let mut blamed: HashSet<Identity> = failing.map(|finding| finding.id.clone()).collect();
    if let Some(failing_cells) = failing_cells {
        // The repeat that carries a cell's finding may itself have passed.
        let is_blamed = |entry: &&Entry| match entry.verdict {
            Verdict::Pass => false,
            Verdict::Violation if failing_cells.contains(&cell(&entry.id)) => true,
            _ => blamed.contains(&entry.id),
        };
        blamed = now.iter().filter(is_blamed).map(|entry| entry.id.clone()).collect();
    }
    Ruling { findings, new_trials, exit, blamed }
}

fn standing(old: Option<&Entry>, new: &Entry) -> Option<(Standing, String)> {
    let names = |entry: &Entry| text::list(entry.violations.keys());
    let known = old.filter(|old| old.verdict == Verdict::Violation);
    Some(match (new.verdict, known) {
        (Verdict::Inconclusive, _) => (Standing::Inconclusive, "it proves nothing either way".to_owned()),
        (Verdict::Pass, known) => (Standing::Fixed, format!("it no longer violates {}", names(known?))),
        (Verdict::Unsupported, Some(known)) => {
            (Standing::Untested, format!("it violated {}, and is now unsupported", names(known)))
        }
        (Verdict::Unsupported, None) => {
            old.filter(|old| old.verdict == Verdict::Pass)?;
            (Standing::Unsupported, "it passed in the baseline".to_owned())
        }
        (Verdict::Violation, None) => {
            let was = old.map_or_else(|| "no such trial".to_owned(), |old| text::name(old.verdict));
            (Standing::New, format!("it violates {} (baseline: {was})", names(new)))
        }
        (Verdict::Violation, Some(known)) => match worsening(known, new) {
            worse if !worse.is_empty() => (Standing::Worse, worse.join("; ")),
            _ if new.doubtful && !known.doubtful => {
                (Standing::Inconclusive, "a known violation, in a trial that no longer runs as written".to_owned())
            }
            _ => (Standing::Known, names(new)),
        },
    })
}

fn worsening(old: &Entry, new: &Entry) -> Vec<String> {
    let violations = new.violations.iter().filter_map(|(name, &count)| match old.violations.get(name) {
        None => Some(format!("it now violates {name}")),
        Some(&was) => (count > was).then(|| format!("{count} violations of {name}, up from {was}")),
    });
    let sends = (new.sends > old.sends).then(|| format!("{}, up from {}", text::count(new.sends, "send"), old.sends));
    violations.chain(sends).collect()
}

/// A live model fails in other repeats each time, so each cell that both runs measured is judged by
/// its rate. Its finding goes under its first repeat.
/// Returns the cells that keep the gate from passing.
fn compare_rates(old: &[Entry], new: &[Entry], findings: &mut Vec<Finding>) -> HashSet<Identity> {
    let (old, mut new) = (cells(old), cells(new));
    new.retain(|cell, _| old.contains_key(cell));
    findings.retain(|finding| {
        let is_by_repeat =
            matches!(finding.standing, Standing::New | Standing::Worse | Standing::Known | Standing::Fixed);
        !(is_by_repeat && new.contains_key(&cell(&finding.id)))
    });
    let mut failing = HashSet::new();
    for (id, repeats) in &new {
        let compare = |what: &str, is_hit: &dyn Fn(&Entry) -> bool, comparisons| {
            let [was, is] = [&old[id], repeats].map(|entries| entries.iter().map(|entry| is_hit(entry)).collect());
            standing_by_rate(what, was, is, comparisons)
        };
        // One kind of violation can take another's place and leave the whole rate as it was.
        let names = BTreeSet::from_iter(repeats.iter().flat_map(|entry| entry.violations.keys()));
        let by_name = names
            .iter()
            .filter_map(|name| compare(name, &|entry| entry.violations.contains_key(*name), new.len() * names.len()));
        let whole = compare("violations", &|entry| entry.verdict == Verdict::Violation, new.len());
        if let Some((standing, detail)) = whole.into_iter().chain(by_name).min_by_key(|(standing, _)| *standing) {
            failing.extend((standing <= Standing::Inconclusive).then(|| id.clone()));
            findings.push(Finding { id: id.clone(), standing, detail });
        }
    }
    failing
}

fn standing_by_rate(what: &str, was: Rate, is: Rate, comparisons: usize) -> Option<(Standing, String)> {
    // A test that not even the starkest result could fail must not let a rise pass.
    let can_tell = Rate { hits: is.of, ..is }.is_above(Rate { hits: 0, ..was }, comparisons);
    let (standing, advice) = match is.hits {
        _ if is.is_above(was, comparisons) => (Standing::Worse, ""),
        _ if is.share() > was.share() && !can_tell => {
            (Standing::Inconclusive, ": too few repeats to tell, so raise --repeat for both")
        }
        0 if was.is_above(is, comparisons) => (Standing::Fixed, ""),
        0 => return None,
        _ => (Standing::Known, ""),
    };
    Some((standing, format!("{what} in {is}, against {was} in the baseline (p = {:.4}){advice}", is.fisher(was))))
}

/// The trial that stands for all its repeats.
fn cell(id: &Identity) -> Identity {
    Identity { repeat: 0, ..id.clone() }
}

/// The repeats that concluded, by cell.
fn cells(entries: &[Entry]) -> BTreeMap<Identity, Vec<&Entry>> {
    let mut cells: BTreeMap<Identity, Vec<&Entry>> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.verdict.is_concluded()) {
        cells.entry(cell(&entry.id)).or_default().push(entry);
    }
    cells
}

/// Lost trials are dealt to the shards as planned ones are, so that exactly one reports each.
fn vanished(baseline: &Baseline, header: &Header) -> Vec<Finding> {
    let planned: HashSet<Identity> = header.whole_plan().collect();
    let lost = baseline.trials.iter().filter(|entry| is_asked_for(header, &entry.id) && !planned.contains(&entry.id));
    let lost: BTreeMap<&Identity, Verdict> = lost.map(|entry| (&entry.id, entry.verdict)).collect();
    let Shard { index, count } = header.run.shard.unwrap_or(Shard { index: 1, count: 1 });
    let finding = |(id, verdict): (&Identity, Verdict)| Finding {
        id: id.clone(),
        standing: Standing::Vanished,
        detail: format!("the run no longer has it (baseline: {})", text::name(verdict)),
    };
    lost.into_iter().skip(index - 1).step_by(count).map(finding).collect()
}

/// Whether the run's filters let a trial through.
fn is_asked_for(Header { run, adapters, .. }: &Header, id: &Identity) -> bool {
    let in_suite = |filter: &String| *filter == id.suite || filter.split_once('/') == Some((&id.suite, &id.scenario));
    let is_named = |filter: &String| Case::selects(filter, &id.suite, &id.scenario, &id.params);
    id.repeat < run.repeat
        && (!run.only_adapters || adapters.contains_key(&id.adapter))
        && (run.only_suites.is_empty() || run.only_suites.iter().any(in_suite))
        && (run.scenarios.is_empty() || run.scenarios.iter().any(is_named))
}
