//! The scenario's own expectations, each judged on the history up to the end of its step.

use super::facts::Facts;
use super::{Invariant, Violation};
use crate::history::{Event, What};
use crate::protocol::Outcome;
use crate::scenario::{Action, Expect};
use crate::{text, value};

pub fn expectations(facts: &Facts<'_>, violations: &mut Vec<Violation>, notes: &mut Vec<String>) {
    let scenario = &facts.case.scenario;
    let is_divide = |event: &&Event| matches!(event.what, What::Step { .. } | What::Recover | What::End);
    let divides: Vec<usize> = facts.events.iter().filter(is_divide).map(|event| event.seq).collect();
    // What follows trouble or a fault that never struck is not the scenario that the author had in mind.
    let unfired = facts.unfired().first().and_then(|(step, _)| divides.get(*step).copied());
    let spoiled = facts.trouble.map(|event| event.seq).into_iter().chain(unfired).min().unwrap_or(usize::MAX);
    let stall = facts.events.iter().find(|event| event.what == What::Stall).map_or(usize::MAX, |event| event.seq);
    let steps = scenario.steps.iter().zip(divides.iter().skip(1)).enumerate();
    let steps =
        steps.filter(|(_, (_, end))| **end < stall).map(|(index, (step, end))| (Some(index), &step.expect, *end));
    for (step, expect, at) in steps.chain(divides.last().map(|end| (None, &scenario.expect, *end))) {
        if at > spoiled {
            continue;
        }
        let (path, when) = match step {
            Some(index) => (format!("step.{index}.expect"), format!("after step {}", index + 1)),
            None => ("expect".to_owned(), "in the end".to_owned()),
        };
        for (key, what, events) in misses(facts, expect, at, notes) {
            let violation = Violation::new(Invariant::Expectation, &format!("{when}, expected {what}"), events);
            violations.push(Violation { expectation: Some(format!("{path}.{key}")), ..violation });
        }
    }
    notes.dedup();
}

/// Each expectation that is not met: its key, what was expected and found, and the events.
fn misses(
    facts: &Facts<'_>,
    expect: &Expect,
    at: usize,
    notes: &mut Vec<String>,
) -> Vec<(&'static str, String, Vec<usize>)> {
    let mut misses = Vec::new();
    let report = Vec::from_iter(facts.last_account(at).map(|(event, _)| event.seq));
    let (outcome, reason) = facts.outcome(at);
    if expect.may_be_busy && facts.last_account(at).is_some_and(|(_, account)| account.outcome == Outcome::Busy) {
        notes.push("an expected outcome is not checked, since the worker was busy".to_owned());
    } else if let Some(expected) = expect.outcome.filter(|expected| *expected != outcome) {
        let why = reason.as_ref().map(|reason| format!(" ({})", text::clip(reason, 120))).unwrap_or_default();
        misses.push((
            "outcome",
            format!("the outcome {}, found {}{why}", text::name(expected), text::name(outcome)),
            report,
        ));
    } else if let Some(expected) = expect.reason.as_ref().filter(|expected| Some(*expected) != reason.as_ref()) {
        misses.push((
            "reason",
            format!("the reason {expected}, found {}", reason.as_deref().unwrap_or("none")),
            report,
        ));
    }

    let seqs =
        |acts: &[super::facts::Act<'_>]| Vec::from_iter(acts.iter().map(|act| act.event.seq).filter(|seq| *seq < at));
    if expect.receipts.is_some() && !facts.shows.receipts {
        notes.push("the expected receipts are not checked, since the adapter shows none".to_owned());
    }
    // The mark is optional, and a send with none before it shows that the app posts none.
    let unmarked = facts.entries.is_empty() && !facts.attempts.is_empty();
    if expect.entries > Some(0) && unmarked {
        notes.push("the expected entries are not checked, since the app marks none".to_owned());
    }
    let receipts = facts.receipts(at).iter().map(|(event, _)| event.seq).collect();
    let counts = [
        ("sends", expect.sends, seqs(&facts.effects)),
        ("attempts", expect.attempts, seqs(&facts.attempts)),
        ("entries", expect.entries.filter(|_| !unmarked), seqs(&facts.entries)),
        ("receipts", expect.receipts.filter(|_| facts.shows.receipts), receipts),
    ];
    for (key, expected, mut events) in counts {
        if let Some(expected) = expected.filter(|expected| *expected != events.len()) {
            let what = format!("{key} = {expected}, found {}", events.len());
            events.dedup();
            misses.push((key, what, events));
        }
    }

    for args in &expect.sent {
        if !facts.effects.iter().any(|effect| effect.event.seq < at && value::contains(&effect.call.args, args)) {
            misses.push((
                "sent",
                format!("an effect with {}, found none", serde_json::Value::from(args.clone())),
                seqs(&facts.effects),
            ));
        }
    }
    if let Some(wanted) = &expect.model_saw {
        let mut requests = facts
            .before(at)
            .iter()
            .filter_map(|event| match &event.what {
                What::Model { shown, .. } => Some(shown),
                _ => None,
            })
            .peekable();
        if requests.peek().is_none() {
            notes.push("what the model was shown is not checked, since the adapter asked no model".to_owned());
        } else if !requests.flatten().any(|message| message.text.contains(wanted)) {
            misses.push(("model_saw", format!("the model to be shown `{wanted}`, which it never was"), Vec::new()));
        }
    }
    for name in &expect.none_while_held {
        if let Some((hold, early)) = reached_while_held(facts.before(at), name) {
            let held = hold.boundary().map_or("", |(name, _)| name);
            misses.push((
                "none_while_held",
                format!("{name} to wait for {held}, which it did not"),
                vec![hold.seq, early.seq],
            ));
        }
    }
    misses
}

fn reached_while_held<'a>(events: &'a [Event], name: &str) -> Option<(&'a Event, &'a Event)> {
    let is_named = |event: &Event| {
        event
            .boundary()
            .is_some_and(|(own, _)| own.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    let holds =
        events.iter().enumerate().filter(|(_, event)| matches!(event.what, What::Fault { action: Action::Delay, .. }));
    holds.into_iter().find_map(|(index, hold)| {
        let mut meanwhile = events[index + 1..].iter().take_while(|event| !event.shares_request(hold));
        Some((hold, meanwhile.find(|event| event.worker == hold.worker && is_named(event))?))
    })
}
