//! The findings, the map, the matrix and a timeline, for the terminal.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anstyle::Style;

use super::findings::{Failures, RunFinding};
use super::gaps::Gaps;
use super::map::{FaultMap, Mark};
use super::summary::Summary;
use super::tally::VerdictCounts;
use super::{HTML, words};
use crate::check::Verdict;
use crate::check::history::EventKind;
use crate::lab::rates::Rates;
use crate::report::{Header, Trial};
use crate::support::console::{self, BAD, DOUBT, FAINT, GOOD, STRONG, paint, say};
use crate::support::text::{self, line};
use crate::world::wire::Role;

/// More failures than this are left to the report.
const MOST_FAILURES: usize = 20;
/// A longer table shows only the scenarios that did not pass.
const MOST_ROWS: usize = 100;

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
    let mut tally = VerdictCounts::default();
    trials.into_iter().for_each(|trial| tally.add(trial.judgement.verdict));
    Vec::from_iter(tally.parts().map(|(verdict, part)| paint(style(verdict), part))).join(", ")
}

fn cell(trials: &[&Trial]) -> String {
    let [Trial { judgement, .. }] = trials else { return tally(trials.iter().copied()) };
    let verdict = paint(style(judgement.verdict), text::name(judgement.verdict));
    if !judgement.verdict.is_concluded() {
        return verdict;
    }
    format!("{verdict} {}/{} {}", judgement.sends, judgement.receipts, line(&words::outcome(judgement)))
}

/// The trials need no events.
pub fn results(header: &Header, trials: &[Trial]) {
    let mut summary = Summary::new(header);
    trials.iter().for_each(|trial| _ = summary.add(trial));
    let findings = summary.findings();
    for finding in findings.iter().take(MOST_FAILURES) {
        print_finding(header, finding, &format!("{}. ", finding.number));
        say("");
    }
    if let Some(more @ 1..) = findings.len().checked_sub(MOST_FAILURES) {
        say(format!("… and {} in the report\n", text::count(more, "more finding")));
    }
    // With no finding, a map would say `ok` a hundred times.
    FaultMap::all(&summary, &findings).iter().filter(|_| !findings.is_empty()).for_each(map);
    matrix(header, trials);
    caveats(trials);
}

/// Its columns are many and mostly empty, so it has no rules between them.
fn map(FaultMap { adapter, faults, points }: &FaultMap<'_>) {
    let sign = |mark: &Option<Mark<'_>>| {
        let Some(Mark { cell, finding }) = mark else { return paint(FAINT, ".") };
        let sign = match cell.verdict {
            Verdict::Pass => "ok",
            Verdict::Violation => "#",
            Verdict::Inconclusive => "?",
            Verdict::Unsupported => "-",
        };
        paint(style(cell.verdict), format!("{sign}{finding}"))
    };
    let head = [format!("sweep on {}", line(adapter))].into_iter().chain(faults.iter().map(|fault| line(fault)));
    let rows = points.iter().map(|(at, marks)| [line(at)].into_iter().chain(marks.iter().map(sign)).collect());
    let mut table = tabled::builder::Builder::from_iter([Vec::from_iter(head)].into_iter().chain(rows)).build();
    say(table.with(tabled::settings::Style::empty()).with(tabled::settings::Padding::new(1, 0, 0, 0)));
    say(paint(FAINT, " cells: ok, #N violation and ?N inconclusive as in finding N, - unsupported, . not tried\n"));
}

fn matrix(header: &Header, trials: &[Trial]) {
    let mut cells: HashMap<(String, &str), Vec<&Trial>> = HashMap::new();
    let named = trials.iter().filter(|trial| trial.id.swept().is_none());
    named.for_each(|trial| cells.entry((trial.id.case_key(), &trial.id.adapter)).or_default().push(trial));
    let all = HashSet::<&String>::from_iter(cells.keys().map(|(key, _)| key)).len();
    let has_passed = |trials: &[&Trial]| trials.iter().all(|trial| trial.judgement.verdict == Verdict::Pass);
    let is_shown = |key: &&String| {
        let mut row = header.adapters.keys().filter_map(|spec| cells.get(&((*key).clone(), spec)));
        all <= MOST_ROWS || !row.all(|trials| has_passed(trials))
    };
    let head = ["scenario".to_owned()].into_iter().chain(header.adapters.keys().map(|spec| line(spec)));
    let rows = Vec::from_iter(header.cases.keys().filter(is_shown).filter_map(|key| {
        let row = header
            .adapters
            .keys()
            .map(|spec| cells.get(&(key.clone(), spec)).map(|trials| cell(trials)).unwrap_or_default());
        Some(Vec::from_iter([line(words::case_name(header, key))].into_iter().chain(row)))
            .filter(|row| row[1..].iter().any(|cell| !cell.is_empty()))
    }));
    let shown = rows.len();
    if shown > 0 {
        say(console::table([Vec::from_iter(head)].into_iter().chain(rows)));
    }
    if shown > 0 && header.run.repeat == 1 {
        say(paint(FAINT, " cells: verdict, sends/receipts, outcome or reason for blocking"));
    }
    if shown > 0 && shown < all {
        say(paint(FAINT, format!(" the other {} passed", text::count(all - shown, "scenario"))));
    }
    Rates::print(header, trials);
}

/// What the run tried, and in brief what it did not check or try. The report has the whole lists.
pub fn gaps(header: &Header, trials: &[Trial]) {
    let mut gaps = Gaps::default();
    trials.iter().for_each(|trial| gaps.add(header, trial));
    for (heading, list) in gaps.in_brief(header) {
        let lead = if list.len() == 1 { " " } else { "\n  " };
        say(format!("{heading}:{}", String::from_iter(list.iter().map(|what| format!("{lead}{}", line(what))))));
    }
}

/// What Killpoint cannot see of a user's app.
pub fn blind_spots(header: &Header, trials: &[Trial]) {
    for (index, (unseen, remedy)) in super::blind::blind_spots(header, trials).iter().enumerate() {
        let heading = if index == 0 { "\nKillpoint cannot see this of your app:\n" } else { "" };
        say(format!("{heading}  {unseen}\n{}", paint(FAINT, format!("    add {}", line(remedy)))));
    }
}

/// Why trials are unsupported and what the others noticed, once for each kind.
pub fn caveats(trials: &[Trial]) {
    let mut caveats = indexmap::IndexSet::new();
    for Trial { id, judgement, .. } in trials {
        let adapter = &id.adapter;
        if judgement.verdict == Verdict::Unsupported {
            caveats.insert(format!("{adapter}, unsupported: {}", judgement.reason.as_deref().unwrap_or_default()));
        }
        caveats.extend(judgement.notes().map(|note| format!("{adapter}: {note}")));
        let seen = judgement.observations.iter().filter(|(_, value)| value.is_string());
        caveats.extend(
            seen.map(|(name, value)| format!("{adapter}, observed: {name} = {}", crate::support::value::text(value))),
        );
    }
    caveats
        .iter()
        .take(MOST_FAILURES)
        .for_each(|caveat| say(paint(FAINT, format!(" {}", line(&text::clip(caveat, 300))))));
    if let Some(more @ 1..) = caveats.len().checked_sub(MOST_FAILURES) {
        say(paint(FAINT, format!(" … and {more} more in the report")));
    }
}

/// Nothing if the trial did not fail.
pub fn failure(header: &Header, trial: &Trial) {
    let mut failures = Failures::default();
    failures.add(header, trial);
    failures.findings(header).iter().for_each(|finding| print_finding(header, finding, "\n"));
}

/// The usual fix for a trial's gravest violation, if its history tells of one.
pub fn usual_fix(trial: &Trial) -> Option<String> {
    words::advice(trial, trial.judgement.violations.first()).first().map(|advice| line(advice))
}

fn print_finding(header: &Header, finding: &RunFinding<'_>, lead: &str) {
    let Trial { id, judgement, logs, .. } = finding.trial;
    let verdict = paint(style(judgement.verdict), text::name(judgement.verdict));
    let known = if finding.is_blamed { "" } else { ", known to the baseline" };
    say(format!("{lead}{verdict}: {}{known}", paint(STRONG, line(&id.to_string()))));
    for violation in &finding.violations {
        say(format!("  {}", line(&words::violation(violation))));
        if let Some((file, number)) = header.location(id, Some(violation)).filter(|_| violation.expectation.is_some()) {
            say(paint(FAINT, format!("    --> {}:{number}", line(file))));
        }
    }
    judgement.doubts.iter().for_each(|doubt| say(format!("  doubt: {}", text::block(doubt, "    "))));
    for (heading, remark) in finding.remarks(header) {
        say(format!("  {}: {}", heading.to_lowercase(), line(&remark)));
    }
    logs.iter().for_each(|log| say(format!("  log, in the report's folder: {}", line(log))));
    say(format!("  rerun: {}", line(&header.rerun(id))));
}

/// Where to read on.
pub fn link(folder: &Path) {
    say(format!("Report: {}", line(&folder.join(HTML).to_string_lossy())));
}

pub fn timeline(header: &Header, trial: &Trial) {
    let judgement = &trial.judgement;
    say(format!("{}\n{}\n", paint(STRONG, line(&trial.id.to_string())), line(words::title(header, &trial.id))));
    for event in &trial.events {
        let row = format!("{:>4}  {:<10}  {}", event.seq, event.actor(), line(&event.describe()));
        if let EventKind::Model { shown, .. } = &event.what {
            let results = shown.rsplit(|message| message.role != Role::Tool).next().unwrap_or_default();
            for result in results {
                say(paint(FAINT, format!("{:19}the model is given: {}", "", line(&result.text))));
            }
        }
        say(if judgement.cites(event.seq) { paint(BAD, format!("!{row}")) } else { format!(" {row}") });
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
    judgement.unchecked.iter().for_each(|remark| say(format!("  not checked: {}", line(&remark.message))));
    judgement.notes().for_each(|note| say(format!("  note: {}", line(note))));
    failure(header, trial);
}
