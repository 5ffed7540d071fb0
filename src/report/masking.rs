//! Takes the known credentials out of a report's parts, so that each verdict still follows from its history.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Header, Trial};
use crate::check::history::{Event, EventKind};
use crate::lab::grades;
use crate::spec::scenario::{Case, Workload};
use crate::support::console::warn;
use crate::support::secrets::{self, MASK, Secrets};

/// The words of the format and of the cases are no secrets. A workload's variables may be.
pub fn publish_cases<'a>(cases: impl IntoIterator<Item = &'a Case>) {
    secrets::publish(schemars::schema_for!(Trial).as_value());
    let mut last = None;
    for case in cases {
        secrets::publish(&json!([case.suite, case.name, case.params, case.scenario]));
        if last.replace(&case.workload) != Some(&case.workload) {
            secrets::publish(&json!(Workload { env: BTreeMap::new(), ..case.workload.clone() }));
        }
    }
}

pub fn workload(workload: &mut Workload) {
    workload.env.values_mut().for_each(|value| *value = secrets::mask(value));
}

pub fn header(header: &mut Header) {
    header.cases.values_mut().for_each(|case| workload(&mut case.workload));
    if let Ok(coverage) = serde_json::from_value(secrets::known().mask_value(json!(header.coverage))) {
        header.coverage = coverage;
    }
}

pub fn history(case: &Case, events: Vec<Event>) -> Vec<Event> {
    if secrets::known().is_empty() {
        return events;
    }
    let known = secrets::known().clone();
    let (masked, kept) = keeping_results(&known, &events, |events| results(case, events));
    if kept {
        warn("a value that looks like a credential stays in the report's events, since a verdict rests on it");
    }
    masked.unwrap_or(events)
}

/// What masking must not change.
fn results(case: &Case, events: &[Event]) -> Value {
    let it = grades::judge(case, events);
    let violations = Vec::from_iter(it.violations.iter().map(|violation| (&violation.code, &violation.events)));
    json!([it.verdict, it.outcome, it.invariants, violations, it.sends, it.receipts, it.stopped_by, it.grade])
}

/// The masked events, unless they hold no credential, and whether one had to stay.
fn keeping_results(
    known: &Secrets,
    events: &[Event],
    results: impl Fn(&[Event]) -> Value,
) -> (Option<Vec<Event>>, bool) {
    let mut found = IndexSet::new();
    let plain = replaced(known, events, &mut |secret| {
        found.insert(secret.to_owned());
        Some(MASK.to_owned())
    });
    if found.is_empty() {
        return (None, false);
    }
    let expected = results(events);
    let is_faithful = |events: &Vec<Event>| results(events) == expected;
    if let Some(plain) = plain.filter(is_faithful) {
        return (Some(plain), false);
    }
    // The checker compares values, so each gets a mask of its own. One that it reads in another way has to stay.
    let (mut masks, mut best) = (BTreeMap::new(), None);
    for (secret, number) in found.iter().zip(1..) {
        masks.insert(secret.as_str(), format!("{MASK}-{number}"));
        match replaced(known, events, &mut |secret| masks.get(secret).cloned()).filter(is_faithful) {
            Some(masked) => best = Some(masked),
            None => drop(masks.remove(secret.as_str())),
        }
    }
    (best, masks.len() < found.len())
}

/// Nothing if they are no longer events.
fn replaced(known: &Secrets, events: &[Event], with: &mut impl FnMut(&str) -> Option<String>) -> Option<Vec<Event>> {
    let each = events.iter().map(|event| match event.what {
        // Its versions must stay those of the header.
        EventKind::Begin { .. } => Some(event.clone()),
        _ => serde_json::from_value(known.replace_in_value(json!(event), with)).ok(),
    });
    Vec::from_iter(each).into_iter().collect()
}

/// Held while a log is written, so that a rewrite loses no line.
static LOGS: Mutex<()> = Mutex::new(());

/// The file must be open for appending.
pub fn append_to_log(mut log: &File, masked: &[u8]) -> io::Result<()> {
    let _alone = LOGS.lock();
    log.write_all(masked)
}

/// Masks what has been learnt since the log was written.
pub fn log(file: &Path) -> io::Result<()> {
    let _alone = LOGS.lock();
    let log = fs::read(file)?;
    let masked = secrets::known().mask_bytes(&log);
    if masked == log { Ok(()) } else { fs::write(file, masked) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Masks notes, for a checker that sees what `judge` does of them.
    fn masked(notes: &[&str], judge: fn(Vec<String>) -> Value) -> (Vec<String>, bool) {
        let mut known = Secrets::new();
        ["secret-one", "secret-two"].into_iter().for_each(|secret| known.add(secret));
        let note = |text: &&str| serde_json::from_value(json!({"seq": 1, "kind": "note", "message": text})).unwrap();
        let texts =
            |events: &[Event]| Vec::from_iter(events.iter().map(|it| json!(it)["message"].as_str().unwrap().into()));
        let (events, kept) = keeping_results(&known, &Vec::from_iter(notes.iter().map(note)), |it| judge(texts(it)));
        (texts(&events.unwrap()), kept)
    }

    #[test]
    fn masking_changes_no_result() {
        let notes = ["secret-one", "secret-two"];
        assert_eq!(masked(&notes, |all| json!(all.len())), (vec![MASK.into(), MASK.into()], false));
        assert_eq!(
            masked(&notes, |all| json!(all[0] == all[1])),
            (vec!["REDACTED-1".into(), "REDACTED-2".into()], false)
        );
        let reads = |all: Vec<String>| json!(all[0].ends_with("one"));
        assert_eq!(masked(&notes, reads), (vec!["secret-one".into(), "REDACTED-2".into()], true));
    }
}
