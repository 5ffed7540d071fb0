//! Holds a stored judgement against what today's rules make of the same history. Wording never counts.

use serde_json::{Value, json};

use super::change::{Change, changes};
use crate::check::history::{Event, EventKind};
use crate::check::{Invariant, Judgement, RULES, Status, Verdict};

/// What the history records, whatever the rules.
const RECORDED: [&str; 8] =
    ["outcome", "reason", "sends", "attempts", "receipts", "versions", "observations", "workers"];
/// What earlier rules may have got wrong, and a reader wants to know.
const JUDGED: [&str; 2] = ["verdict", "invariants"];

#[derive(Default)]
pub struct Rejudged {
    /// Where the stored judgement cannot have come from its history.
    pub contradictions: Vec<String>,
    /// Where it came from earlier rules, and today's differ.
    pub corrections: Vec<Change>,
}

pub fn rejudge(saved: &Judgement, today: &Judgement, events: &[Event]) -> Rejudged {
    let contradiction = |change: &Change| {
        let [saved, judged] = change.sides();
        format!("{}: the report says {saved}, and its history shows {judged}", change.field)
    };
    let all = changes(&results(saved), &results(today));
    if saved.rules >= RULES {
        return Rejudged { contradictions: all.iter().map(contradiction).collect(), corrections: Vec::new() };
    }
    let among = |fields: &[&str]| {
        Vec::from_iter(
            all.iter().filter(|change| fields.contains(&crate::support::value::root(&change.field))).cloned(),
        )
    };
    let (mut wrong, mut corrections) = (among(&RECORDED), among(&JUDGED));
    let was_excused = was_excused(saved, events);
    // An unsupported trial gave the lack as its reason, and may have had no outcome.
    wrong.retain(|change| !was_excused || !["outcome", "reason"].contains(&&*change.field));
    if !could_be_earlier(saved, today, was_excused) {
        wrong.append(&mut corrections);
        wrong.extend(among(&["violations"]));
    }
    Rejudged { contradictions: wrong.iter().map(contradiction).collect(), corrections }
}

/// A judgement without its sentences.
fn results(judgement: &Judgement) -> Value {
    let mut results = json!(judgement);
    for list in ["violations", "unchecked", "noted"] {
        let entries = results.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        entries.filter_map(Value::as_object_mut).for_each(|entry| drop(entry.shift_remove("message")));
    }
    (results["notes"], results["doubts"]) = (judgement.notes.len().into(), judgement.doubts.len().into());
    results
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
fn could_be_earlier(saved: &Judgement, today: &Judgement, was_excused: bool) -> bool {
    let breaks = |judgement: &Judgement, invariant| judgement.violations.iter().any(|it| it.invariant == invariant);
    let is_unsupported = if was_excused { saved.verdict } else { today.verdict } == Verdict::Unsupported;
    let verdict = Verdict::of(is_unsupported, &saved.violations, &saved.doubts);
    let mut always_found = today.violations.iter().filter(|violation| match violation.code.as_str() {
        _ if was_excused && (is_unsupported || !violation.invariant.is_harm()) => false,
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
