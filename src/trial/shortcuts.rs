//! Shortcuts make a trial cheaper, and must never change a verdict. So a trial that took one, and in which a rule
//! or the app broke, is played again from its start, with fresh processes. That play counts.

use std::collections::BTreeSet;

use tokio::sync::watch;

use super::{Played, Setup, pause};
use crate::check::history::EventKind::{self, Refused, Trouble, Unmodelled};
use crate::check::{Verdict, check};
use crate::spec::adapter::Leave;
use crate::spec::scenario::SHAPES;
use crate::support::console::warn;
use crate::support::text;

/// The published experiment, which had fresh processes.
const ALWAYS_FRESH: &str = "approval";
/// A race in the app may not show at every play, so one fresh pass does not clear a violation.
const FRESH_PLAYS: usize = 3;

/// Returns nothing if `interrupt` became true first. Either way no process of the trial is left.
pub async fn play(setup: &Setup, interrupt: watch::Receiver<bool>) -> Option<Played> {
    let (adapter, shortcuts) = (&setup.adapter.adapter, &setup.adapter.shortcuts);
    let (is_ours, suite) = (adapter.folder.is_embedded(), &setup.case.suite);
    // Killpoint's own workers are forked only in `shapes`, which has hundreds of trials.
    let is_wanted = shortcuts.is_forced || if is_ours { suite == SHAPES } else { suite != ALWAYS_FRESH };
    // A live model would not answer a second play as it did the first. Killpoint's own workers get none.
    let is_safe = is_ours || setup.model.is_none();
    if !(shortcuts.are_on() && is_wanted && is_safe) {
        return pause::play(setup, interrupt).await;
    }
    let leave = Leave::default();
    let played = pause::play(&Setup { leave: Some(leave.clone()), ..setup.clone() }, interrupt.clone()).await?;
    // The tests show that forking changes no history of Killpoint's own workers.
    if !leave.is_taken() || is_ours {
        return Some(played);
    }
    let quick = result(setup, &played);
    // A trial that is only short of a point to strike at would be so in any case.
    let breaks = |what: &EventKind| matches!(what, Trouble { .. } | Refused { .. } | Unmodelled { .. });
    let has_broken = quick.0 != Verdict::Pass && played.events.iter().any(|event| breaks(&event.what));
    if quick.0 != Verdict::Violation && !has_broken {
        return Some(played);
    }
    tracing::debug!("it failed with a shortcut, and is played again without");
    let mut played = pause::play(setup, interrupt.clone()).await?;
    let mut fresh = result(setup, &played);
    for _ in 1..FRESH_PLAYS {
        if (quick.0, fresh.0) != (Verdict::Violation, Verdict::Pass) {
            break;
        }
        played = pause::play(setup, interrupt.clone()).await?;
        fresh = result(setup, &played);
    }
    if fresh != quick && shortcuts.turn_off() {
        warn(format!(
            "{} on {} ended as {} with a shortcut, and as {} without. The latter counts, and this app's further trials \
             take no shortcut. Pass --fresh to play its earlier ones without any, too",
            setup.case.key(),
            adapter.argument(),
            describe(quick),
            describe(fresh),
        ));
    }
    Some(played)
}

fn result(setup: &Setup, played: &Played) -> (Verdict, BTreeSet<String>) {
    let judgement = check(&setup.case, &played.events);
    (judgement.verdict, judgement.violations.into_iter().map(|violation| violation.code).collect())
}

fn describe((verdict, codes): (Verdict, BTreeSet<String>)) -> String {
    let codes = if codes.is_empty() { String::new() } else { format!(" ({})", Vec::from_iter(codes).join(", ")) };
    format!("`{}`{codes}", text::name(verdict))
}
