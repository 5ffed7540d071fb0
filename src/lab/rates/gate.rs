//! Gates a live model, which fails in other repeats each time, by the rate of each cell.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::stats::Rate;
use crate::check::Verdict;
use crate::report::Identity;
use crate::report::baseline::BaselineEntry;
use crate::report::ruling::{GateFinding, GateStanding};

/// Replaces the findings of each cell that both runs measured by one, under its first repeat. Returns
/// the trials that keep the gate from passing.
pub fn compare_rates(
    old: &[BaselineEntry],
    new: &[BaselineEntry],
    findings: &mut Vec<GateFinding>,
) -> HashSet<Identity> {
    let (old, mut new) = (cells(old), cells(new));
    new.retain(|cell, _| old.contains_key(cell));
    findings.retain(|finding| {
        let is_by_repeat = matches!(
            finding.standing,
            GateStanding::New | GateStanding::Worse | GateStanding::Known | GateStanding::Fixed
        );
        !(is_by_repeat && new.contains_key(&cell(&finding.id)))
    });
    let mut failing = GateFinding::blame(findings);
    for (id, repeats) in &new {
        let compare = |what: &str, is_hit: &dyn Fn(&BaselineEntry) -> bool, comparisons| {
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
            // The repeat that carries the finding may itself have passed.
            let to_blame =
                |entry: &&&BaselineEntry| entry.verdict == Verdict::Violation && standing <= GateStanding::Inconclusive;
            failing.extend(repeats.iter().filter(to_blame).map(|entry| entry.id.clone()));
            findings.push(GateFinding { id: id.clone(), standing, detail });
        }
    }
    failing
}

fn standing_by_rate(what: &str, was: Rate, is: Rate, comparisons: usize) -> Option<(GateStanding, String)> {
    // A test that not even the starkest result could fail must not let a rise pass.
    let can_tell = Rate { hits: is.of, ..is }.is_above(Rate { hits: 0, ..was }, comparisons);
    let (standing, advice) = match is.hits {
        _ if is.is_above(was, comparisons) => (GateStanding::Worse, ""),
        _ if is.share() > was.share() && !can_tell => {
            (GateStanding::Inconclusive, ": too few repeats to tell, so raise --repeat for both")
        }
        0 if was.is_above(is, comparisons) => (GateStanding::Fixed, ""),
        0 => return None,
        _ => (GateStanding::Known, ""),
    };
    Some((standing, format!("{what} in {is}, against {was} in the baseline (p = {:.4}){advice}", is.fisher(was))))
}

/// The trial that stands for all its repeats.
fn cell(id: &Identity) -> Identity {
    Identity { repeat: 0, ..id.clone() }
}

/// The repeats that concluded, by cell.
fn cells(entries: &[BaselineEntry]) -> BTreeMap<Identity, Vec<&BaselineEntry>> {
    let mut cells: BTreeMap<Identity, Vec<&BaselineEntry>> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.verdict.is_concluded()) {
        cells.entry(cell(&entry.id)).or_default().push(entry);
    }
    cells
}
