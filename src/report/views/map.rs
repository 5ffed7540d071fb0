//! The swept trials of one adapter, as points against faults. The text is not yet safe for any medium.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use super::findings::RunFinding;
use super::summary::{MatrixCell, Summary};
use crate::report::{Header, Identity};
use crate::spec::scenario::Point;

pub struct FaultMap<'a> {
    pub adapter: &'a str,
    pub faults: BTreeSet<&'a str>,
    /// By point, a mark for each fault that was tried there.
    pub points: Vec<(&'a str, Vec<Option<Mark<'a>>>)>,
}

pub struct Mark<'a> {
    pub cell: &'a MatrixCell,
    /// The number of its finding, or nothing.
    pub finding: String,
}

impl<'a> FaultMap<'a> {
    pub fn all(summary: &'a Summary<'_>, findings: &[RunFinding<'_>]) -> Vec<Self> {
        let numbers = findings.iter().flat_map(|finding| finding.groups.iter().map(|group| (*group, finding.number)));
        let numbers = HashMap::<_, _>::from_iter(numbers);
        let mark = |cell: &'a MatrixCell| {
            let number = cell.group.and_then(|group| numbers.get(&group));
            Mark { cell, finding: number.map(usize::to_string).unwrap_or_default() }
        };
        let maps = summary.adapters.keys().map(|adapter| {
            let (mut faults, mut points) = (BTreeSet::new(), IndexMap::<_, HashMap<_, _>>::new());
            let mut cells = Vec::from_iter(summary.cells_of(adapter));
            cells.sort_by_key(|cell| first_fault(summary.header, &cell.id));
            for cell in cells {
                let Some((at, fault)) = cell.id.swept() else { continue };
                faults.insert(fault);
                points.entry(at).or_default().insert(fault, cell);
            }
            let row = |cells: HashMap<_, _>| faults.iter().map(|fault| cells.get(fault).copied().map(mark)).collect();
            let points = points.into_iter().map(|(at, cells)| (at, row(cells))).collect();
            Self { adapter, faults, points }
        });
        maps.filter(|map| !map.points.is_empty()).collect()
    }
}

/// Its step and its point, so that the start comes before the rest, and `before` comes before `after`.
fn first_fault<'a>(header: &'a Header, id: &Identity) -> Option<(usize, &'a Point)> {
    let steps = &header.cases.get(&id.case_key())?.scenario.steps;
    steps.iter().enumerate().find_map(|(index, step)| Some((index, &step.faults.first()?.at)))
}
