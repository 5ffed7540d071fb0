//! Holds a stored judgement against what today's rules make of the same history. Wording never counts.

use serde_json::{Value, json};

use super::change::{FieldChange, changes};
use crate::check::history::Event;
use crate::check::{Judgement, RULES};
use crate::report::earlier;
use crate::spec::scenario::Case;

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
    pub corrections: Vec<FieldChange>,
}

pub fn rejudge(saved: &Judgement, today: &Judgement, case: &Case, events: &[Event]) -> Rejudged {
    let contradiction = |change: &FieldChange| {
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
    if earlier::may_have_other_outcome(saved, case, events) {
        wrong.retain(|change| !["outcome", "reason"].contains(&&*change.field));
    }
    if !earlier::could_have_judged(saved, today, case, events) {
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
    results["doubts"] = judgement.doubts.len().into();
    results
}
