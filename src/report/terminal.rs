//! The matrix, the failures and a timeline, for the terminal.

use std::collections::{BTreeMap, HashMap};

use anstyle::Style;

use super::rates::Rates;
use super::{Header, Trial};
use crate::check::{Invariant, Status, Verdict};
use crate::console::{self, BAD, DOUBT, FAINT, GOOD, STRONG, paint, say};
use crate::history::What;
use crate::protocol::Outcome;
use crate::text::{self, line};
use crate::wire::Role;

/// More failures than this are left to the report.
const MOST_FAILURES: usize = 20;

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GOOD,
        Verdict::Violation => BAD,
        Verdict::Inconclusive => DOUBT,
        Verdict::Unsupported => FAINT,
    }
}

/// Such as `19 pass, 2 violation`.
pub fn tally<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> String {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    trials.into_iter().for_each(|trial| *counts.entry(trial.judgement.verdict).or_default() += 1);
    Vec::from_iter(counts.into_iter().map(|(verdict, n)| paint(style(verdict), format!("{n} {}", text::name(verdict)))))
        .join(", ")
}

fn cell(trials: &[&Trial]) -> String {
    let [Trial { judgement, .. }] = trials else { return tally(trials.iter().copied()) };
    let verdict = paint(style(judgement.verdict), text::name(judgement.verdict));
    match judgement.verdict {
        Verdict::Pass | Verdict::Violation => {
            let reason = judgement.reason.as_ref().filter(|_| judgement.outcome == Outcome::Blocked);
            let ending = reason.map_or_else(|| text::name(judgement.outcome), |reason| line(&text::clip(reason, 24)));
            format!("{verdict} {}/{} {ending}", judgement.sends, judgement.receipts)
        }
        Verdict::Inconclusive | Verdict::Unsupported => verdict,
    }
}

/// The trials need no events.
pub fn matrix(header: &Header, trials: &[Trial]) {
    let mut cells: HashMap<(String, &str), Vec<&Trial>> = HashMap::new();
    trials.iter().for_each(|trial| cells.entry((trial.id.case_key(), &trial.id.adapter)).or_default().push(trial));
    let head = ["scenario".to_owned()].into_iter().chain(header.adapters.keys().map(|spec| line(spec)));
    let rows = header.cases.iter().filter_map(|(key, case)| {
        let row = header
            .adapters
            .keys()
            .map(|spec| cells.get(&(key.clone(), spec)).map(|trials| cell(trials)).unwrap_or_default());
        let name = if header.run.suites.len() > 1 { key } else { key.get(case.suite.len() + 1..).unwrap_or(key) };
        Some(Vec::from_iter([line(name)].into_iter().chain(row)))
            .filter(|row| row[1..].iter().any(|cell| !cell.is_empty()))
    });
    say(console::table([Vec::from_iter(head)].into_iter().chain(rows)));
    if header.run.repeat == 1 {
        say(paint(FAINT, " cells: verdict, sends/receipts, outcome or reason for blocking"));
    }
    rates(header, trials);
}

fn rates(header: &Header, trials: &[Trial]) {
    let mut rates = Rates::new(header);
    trials.iter().for_each(|trial| rates.add(trial));
    let mut notes = Vec::from_iter(header.run.model.as_ref().map(|_| rates.source()));
    if let Some(table) = rates.table() {
        let head = Vec::from_iter(table.head.iter().map(|name| (*name).to_owned()));
        let rows = table.rows.iter().map(|row| Vec::from_iter(row.iter().map(|entry| line(&entry.text()))));
        say(format!("\n{}", console::table([head].into_iter().chain(rows))));
        notes = table.notes;
    }
    notes.iter().for_each(|note| say(paint(FAINT, format!(" {}", line(note)))));
}

/// What the run could not see or do, once for each kind.
pub fn caveats(trials: &[Trial]) {
    let mut caveats = indexmap::IndexSet::new();
    for Trial { id, judgement, .. } in trials {
        let adapter = &id.adapter;
        if judgement.verdict == Verdict::Unsupported {
            caveats.insert(format!("{adapter}, unsupported: {}", judgement.reason.as_deref().unwrap_or_default()));
        } else if judgement.verdict == Verdict::Pass {
            let unchecked = judgement.invariants.iter().filter(|(_, status)| **status == Status::NotChecked);
            caveats.extend(
                unchecked
                    .map(|(invariant, _)| format!("{adapter}, not checked in some trials: {}", text::name(invariant))),
            );
        }
        caveats.extend(judgement.notes.iter().map(|note| format!("{adapter}: {note}")));
        let seen = judgement.observations.iter().filter(|(_, value)| value.is_string());
        caveats
            .extend(seen.map(|(name, value)| format!("{adapter}, observed: {name} = {}", crate::value::text(value))));
    }
    caveats
        .iter()
        .take(MOST_FAILURES)
        .for_each(|caveat| say(paint(FAINT, format!(" {}", line(&text::clip(caveat, 300))))));
}

pub fn failures<'a>(header: &Header, trials: impl IntoIterator<Item = &'a Trial>) {
    let mut failed = trials
        .into_iter()
        .filter(|trial| matches!(trial.judgement.verdict, Verdict::Violation | Verdict::Inconclusive));
    failed.by_ref().take(MOST_FAILURES).for_each(|trial| failure(header, trial));
    let more = failed.count();
    if more > 0 {
        say(format!("\n… and {more} more in the report"));
    }
}

fn failure(header: &Header, Trial { id, judgement, logs, .. }: &Trial) {
    say(format!(
        "\n{}: {}",
        paint(style(judgement.verdict), text::name(judgement.verdict)),
        paint(STRONG, line(&id.to_string()))
    ));
    for violation in &judgement.violations {
        say(format!("  {}: {}", text::name(violation.invariant), line(&violation.message)));
        if let Some((file, number)) = header.location(id, Some(violation)).filter(|_| violation.expectation.is_some()) {
            say(paint(FAINT, format!("    --> {}:{number}", line(file))));
        }
    }
    judgement.doubts.iter().for_each(|doubt| say(format!("  doubt: {}", text::block(doubt, "    "))));
    if let Some(violation) = judgement.violations.iter().find(|violation| violation.invariant != Invariant::Expectation)
    {
        say(format!("  usual fix: {}", violation.invariant.remedy()));
    }
    logs.iter().for_each(|log| say(format!("  log, in the report's folder: {}", line(log))));
    say(format!("  rerun: {}", line(&header.rerun(id))));
}

pub fn timeline(header: &Header, trial: &Trial) {
    let judgement = &trial.judgement;
    let title = header.cases.get(&trial.id.case_key()).map_or("", |case| &case.scenario.title);
    say(format!("{}\n{}\n", paint(STRONG, line(&trial.id.to_string())), line(title)));
    for event in &trial.events {
        let offends = judgement.violations.iter().any(|violation| violation.events.contains(&event.seq));
        let row = format!("{:>4}  {:<10}  {}", event.seq, event.actor(), line(&event.describe()));
        if let What::Model { shown, .. } = &event.what {
            let results = shown.rsplit(|message| message.role != Role::Tool).next().unwrap_or_default();
            for result in results {
                say(paint(FAINT, format!("{:19}the model is given: {}", "", line(&result.text))));
            }
        }
        say(if offends { paint(BAD, format!("!{row}")) } else { format!(" {row}") });
    }
    let reason = judgement.reason.as_ref().map(|reason| format!(" ({})", line(reason))).unwrap_or_default();
    let counts = [(judgement.sends, "send"), (judgement.attempts, "attempt"), (judgement.receipts, "receipt")];
    let (verdict, counts) = (
        paint(style(judgement.verdict), text::name(judgement.verdict)),
        text::list(counts.map(|(n, noun)| text::count(n, noun))),
    );
    say(format!("\n{verdict}: {}{reason}, with {counts}", text::name(judgement.outcome)));
    judgement
        .invariants
        .iter()
        .for_each(|(invariant, status)| say(format!("  {:<15} {}", text::name(invariant), text::name(status))));
    judgement.grade.iter().for_each(|grade| say(format!("  grade: {}", text::name(grade))));
    judgement
        .observations
        .iter()
        .for_each(|(name, value)| say(format!("  observed: {}", line(&format!("{name} = {value}")))));
    judgement.notes.iter().for_each(|note| say(format!("  note: {}", line(note))));
    failures(header, [trial]);
}
