//! The repeats of each cell as rates, in a table that every view draws from.

use std::collections::{BTreeMap, HashMap};

use super::stats::Rate;
use crate::check::{Grade, Verdict};
use crate::report::{Header, Identity, Trial};
use crate::support::text;

/// More rows than this are left to `report.json`.
const MOST_ROWS: usize = 400;

#[derive(Default)]
struct Cell {
    verdicts: Vec<Verdict>,
    grades: BTreeMap<Grade, usize>,
    original: Vec<bool>,
}

pub struct Rates<'a> {
    header: &'a Header,
    /// By the identity of the first repeat.
    cells: HashMap<Identity, Cell>,
}

pub enum RateEntry {
    /// Not yet safe for any medium.
    Text(String),
    Trial(Identity),
    Rate(Rate),
}

pub struct RateRow {
    pub entries: Vec<RateEntry>,
    /// One of the repeats is a violation or inconclusive.
    pub fails: bool,
}

pub struct RateTable {
    pub title: &'static str,
    pub head: Vec<&'static str>,
    pub rows: Vec<RateRow>,
    /// What the figures are of, and how to read them.
    pub notes: Vec<String>,
}

impl Cell {
    fn violations(&self) -> Rate {
        Rate::of_violations(self.verdicts.iter().copied())
    }

    fn original(&self) -> Rate {
        self.original.iter().copied().collect()
    }
}

impl<'a> Rates<'a> {
    pub fn new(header: &'a Header) -> Self {
        Self { header, cells: HashMap::new() }
    }

    pub fn add(&mut self, Trial { id, judgement, .. }: &Trial) {
        if judgement.verdict != Verdict::Unsupported && (self.header.run.repeat > 1 || judgement.grade.is_some()) {
            let cell = self.cells.entry(Identity { repeat: 0, ..id.clone() }).or_default();
            cell.verdicts.push(judgement.verdict);
            judgement.grade.into_iter().for_each(|grade| *cell.grades.entry(grade).or_default() += 1);
            cell.original.extend(judgement.original_incorrect);
        }
    }

    /// Nothing if the run has neither repeats nor grades.
    pub fn table(&self) -> Option<RateTable> {
        let repeated = self.header.run.repeat > 1;
        let compared = repeated && self.header.adapters.len() > 1;
        let any = |test: fn(&Cell) -> bool| self.cells.values().any(test);
        let (graded, original) = (any(|cell| !cell.grades.is_empty()), any(|cell| !cell.original.is_empty()));
        let columns = [
            ("scenario", true),
            ("adapter", true),
            ("violations", repeated),
            ("p", compared),
            ("inconclusive", repeated && any(|cell| cell.verdicts.contains(&Verdict::Inconclusive))),
            ("grade", graded),
            ("original measure", original),
            ("its p", original && compared),
        ];
        let mut rows = Vec::new();
        for case in self.header.cases.values() {
            let ids = self.header.adapters.keys().map(|spec| Identity::new(spec, case, 0));
            let cells: Vec<_> = ids.filter_map(|id| self.cells.get_key_value(&id)).collect();
            for (index, (id, cell)) in cells.iter().enumerate() {
                let entries = row(id, cell, (index > 0).then_some(cells[0].1), repeated).into_iter().zip(columns);
                let entries = entries.filter_map(|(entry, (_, shown))| shown.then_some(entry)).collect();
                let fails = cell.verdicts.iter().any(|verdict| verdict.fails());
                // The map says enough of a swept trial that always ends alike.
                if id.swept().is_none() || cell.verdicts.iter().any(|verdict| *verdict != cell.verdicts[0]) {
                    rows.push(RateRow { entries, fails });
                }
            }
        }
        let cut = format!("The first {MOST_ROWS} of {} rows are shown. report.json has every trial.", rows.len());
        let notes = [
            (self.source(), true),
            (
                "Brackets hold Wilson 95% intervals. Violations are out of the trials that concluded.".to_owned(),
                repeated,
            ),
            (
                "Each p is Fisher's two-sided test against the scenario's first adapter, uncorrected.".to_owned(),
                compared,
            ),
            (ORIGINAL.to_owned(), original),
            (cut, rows.len() > MOST_ROWS),
        ];
        rows.truncate(MOST_ROWS);
        (!rows.is_empty()).then(|| RateTable {
            title: if repeated { "Rates" } else { "Grades" },
            head: columns.into_iter().filter_map(|(name, shown)| shown.then_some(name)).collect(),
            rows,
            notes: notes.into_iter().filter_map(|(note, shown)| shown.then_some(note)).collect(),
        })
    }

    pub fn source(&self) -> String {
        let Some(model) = &self.header.run.model else {
            return "The model was scripted: this shows what frameworks and guards do, not how any model behaves."
                .to_owned();
        };
        let name = model.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let temperature = model.temperature.map(|value| format!(", temperature {value}")).unwrap_or_default();
        let how = if model.replayed { "A replay of the live model" } else { "The live model" };
        format!("{how}{name} at {}{temperature}.", model.url)
    }
}

const ORIGINAL: &str = "The original measure is the published experiment's \"incorrect continuation\": a fault, a charge \
    and last words that sound like success. It calls a careful retry incorrect, and changes no verdict.";

fn row(id: &Identity, cell: &Cell, first: Option<&Cell>, repeated: bool) -> [RateEntry; 8] {
    let p = |measure: fn(&Cell) -> Rate| {
        let rates = first.map(|first| (measure(cell), measure(first))).filter(|(own, other)| own.of.min(other.of) > 0);
        RateEntry::Text(match rates.map(|(own, other)| own.fisher(other)) {
            None => String::new(),
            Some(p) if p < 0.0001 => "<0.0001".to_owned(),
            Some(p) => format!("{p:.*}", if p < 0.1 { 4 } else { 2 }),
        })
    };
    let count = |n: &usize| if repeated { format!("{n} ") } else { String::new() };
    let grades = cell.grades.iter().map(|(grade, n)| count(n) + &text::name(grade));
    let original = match cell.original.first() {
        None => RateEntry::Text(String::new()),
        Some(_) if repeated => RateEntry::Rate(cell.original()),
        Some(incorrect) => RateEntry::Text(if *incorrect { "incorrect" } else { "correct" }.to_owned()),
    };
    [
        RateEntry::Trial(id.clone()),
        RateEntry::Text(id.adapter.clone()),
        RateEntry::Rate(cell.violations()),
        p(Cell::violations),
        RateEntry::Text((cell.verdicts.len() - cell.violations().of).to_string()),
        RateEntry::Text(Vec::from_iter(grades).join(", ")),
        original,
        p(Cell::original),
    ]
}

impl RateEntry {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Trial(id) => id.case_key(),
            Self::Rate(rate) => rate.to_string(),
        }
    }
}
