//! All that Killpoint knows of its earlier releases' files. Each is brought to today's form as it is read, so that
//! no other code asks how old a file is.

use super::baseline::BaselineEntry;
use super::{Checks, Header, Trial, cause};
use crate::check::history::{Event, EventKind};
use crate::check::{Invariant, Judgement, Remark, Status, Verdict};
use crate::spec::scenario::Case;

/// The first rules called a search complete although the app's locks ruled some of its schedules out.
pub fn header(header: &mut Header) {
    for search in header.coverage.iter_mut().flat_map(|coverage| &mut coverage.searches) {
        search.complete &= search.total.infeasible == 0;
    }
}

/// The first release's notes were only sentences. Before the fifth rules, a trial named no triggers.
pub fn trial(header: &Header, trial: &mut Trial) {
    if trial.judgement.notes.is_empty() {
        let remark = |note: &String| Remark { code: String::new(), facts: Default::default(), message: note.clone() };
        trial.judgement.notes = trial.notes.iter().map(remark).collect();
    }
    if let Some(case) = header.cases.get(&trial.id.case_key()).filter(|_| trial.triggers.is_empty()) {
        trial.triggers = cause::triggers(case, &trial.judgement, &trial.events);
    }
}

/// Before the fourth rules, a history did not say when its watch for late duplicates fell short. So it may have.
pub fn checks(mut checks: Checks, rules: u32) -> Checks {
    if rules < 4 {
        checks.invariants.retain(|invariant| invariant != "at_most_once");
        checks.unchecked.push("unwatched".to_owned());
    }
    checks
}

/// The first release's baselines have no `checks`. This is what their counts tell.
pub fn checks_by_counts(entry: &BaselineEntry) -> Checks {
    let most_sends = match entry.violations.contains_key("at_most_once") {
        true => entry.sends.checked_sub(1),
        false => Some(entry.sends).filter(|sends| entry.verdict == Verdict::Pass && *sends > 0),
    };
    Checks {
        shows: Vec::from_iter((entry.receipts > 0).then(|| "receipts".to_owned())),
        most_sends,
        ..Checks::default()
    }
}

/// Whether earlier rules may have stored another outcome and reason than the history shows today.
pub fn may_have_other_outcome(saved: &Judgement, case: &Case, events: &[Event]) -> bool {
    was_excused(saved, events) || only_counted_parts(saved, case)
}

/// The rules before the fifth did not tell an operation's several sends apart.
fn only_counted_parts(saved: &Judgement, case: &Case) -> bool {
    saved.rules < 5 && case.workload.tools.values().any(|tool| tool.effects > Some(1))
}

/// Whether the rules before the fourth would have dropped what a trial found on its way.
fn was_excused(saved: &Judgement, events: &[Event]) -> bool {
    let is_excuse = |event: &Event| {
        matches!(event.what, EventKind::Unsupported { .. } | EventKind::KeptAlive | EventKind::LostPause)
    };
    saved.rules < 4 && !saved.workers.is_empty() && events.iter().any(is_excuse)
}

/// Whether earlier rules could have given the stored judgement: it agrees with itself, and it lacks no violation
/// of a kind that they found too. Without this, any edit of an old report would pass for a correction.
pub fn could_have_judged(saved: &Judgement, today: &Judgement, case: &Case, events: &[Event]) -> bool {
    let was_excused = was_excused(saved, events);
    let breaks = |judgement: &Judgement, invariant| judgement.violations.iter().any(|it| it.invariant == invariant);
    let is_unsupported = if was_excused { saved.verdict } else { today.verdict } == Verdict::Unsupported;
    let verdict = Verdict::of(is_unsupported, &saved.violations, &saved.doubts);
    let mut always_found = today.violations.iter().filter(|violation| match violation.code.as_str() {
        _ if was_excused && (is_unsupported || !violation.invariant.is_harm()) => false,
        "duplicate" | "expectation" if only_counted_parts(saved, case) => false,
        "unauthorised" => !["unproposed", "undelivered"].iter().any(|lack| violation.facts["lack"] == *lack),
        "arguments_differ" => violation.facts["is_reviewed"] == true && violation.invariant == Invariant::ApprovedOnly,
        "duplicate" | "second_receipt" | "receipt_for_nothing" | "no_receipt" | "expectation" => true,
        "not_looked_up" | "look_up_against" | "job_misreported" | "false_words" | "stuck" | "idle" => true,
        _ => false,
    });
    let is_doubted = today.verdict != Verdict::Inconclusive || saved.verdict != Verdict::Pass;
    saved.verdict == verdict
        && is_doubted
        && saved.invariants.iter().all(|(invariant, status)| (*status == Status::Violated) == breaks(saved, *invariant))
        && always_found.all(|violation| breaks(saved, violation.invariant))
        && breaks(saved, Invariant::AtMostOnce) <= breaks(today, Invariant::AtMostOnce)
}
