//! Judges a run against a baseline: only what got worse, or is tested less, fails.

use std::collections::HashMap;

use super::matching::{left_out, vanished};
use super::swept::{KnownCauses, untried_faults};
use super::weaker::Footing;
use crate::check::Verdict;
use crate::lab::rates::compare_rates;
use crate::report::baseline::{Baseline, BaselineEntry};
use crate::report::ruling::{GateFinding, GateRuling, GateStanding};
use crate::report::{EffectFaults, Header, Identity};
use crate::support::text;

/// `now` is the run that `header` describes.
pub fn judge(baseline: &Baseline, header: &Header, now: &Baseline) -> GateRuling {
    let before: HashMap<&Identity, &BaselineEntry> = baseline.trials.iter().map(|entry| (&entry.id, entry)).collect();
    let footing = Footing::of(baseline, now);
    let known = KnownCauses::of(baseline, header, now);
    let by_rate = baseline.live && now.live;
    let finding = |new: &BaselineEntry| {
        if new.id.swept().is_some() && new.verdict == Verdict::Unsupported {
            return None;
        }
        let (old, may_have_moved) = (before.get(&new.id).copied(), known.may_have_moved(&new.id));
        let alike = known.like(new).take_while(|_| may_have_moved).find(|old| worsening(old, new).is_empty());
        let found = standing(alike.or(old), new);
        // A violation that only one repeat of a live model shows may count for nothing, and must hide no loss.
        let outranks = found.as_ref().is_some_and(|(standing, _)| match standing {
            GateStanding::New | GateStanding::Worse => !by_rate,
            standing => *standing < GateStanding::Known,
        });
        let losses = old
            .filter(|_| !outranks && !may_have_moved)
            .map(|old| footing.losses(old, new))
            .filter(|losses| !losses.is_empty());
        let (standing, detail) = losses.map(|losses| (GateStanding::Weaker, losses.join("; "))).or(found)?;
        Some(GateFinding { id: new.id.clone(), standing, detail })
    };
    let lost = header.share(vanished(baseline, header).chain(untried_faults(baseline, header, now)));
    let mut findings: Vec<GateFinding> = now.trials.iter().filter_map(finding).chain(lost).collect();
    let blamed = if by_rate {
        compare_rates(&baseline.trials, &now.trials, &mut findings)
    } else {
        GateFinding::blame(&findings)
    };
    findings.sort_by_key(|finding| finding.standing);
    let reach = EffectFaults::of(header, now.trials.iter().map(|entry| (&entry.id, entry.verdict)));
    let ran = now.trials.iter().any(|entry| entry.verdict.is_concluded()) && reach.shortfall().is_none();
    let verdict = match findings.first().map(|finding| finding.standing) {
        Some(worst) if worst.is_regression() => Verdict::Violation,
        worst if worst == Some(GateStanding::Inconclusive) || !ran || header.partial => Verdict::Inconclusive,
        _ => Verdict::Pass,
    };
    let new_trials = now.trials.iter().filter(|entry| !before.contains_key(&entry.id)).count();
    let other_rules = baseline.judged_by() != now.rules;
    GateRuling { verdict, findings, new_trials, left_out: left_out(baseline, header), other_rules, blamed }
}

/// By the verdicts and the counts alone.
fn standing(old: Option<&BaselineEntry>, new: &BaselineEntry) -> Option<(GateStanding, String)> {
    let names = |entry: &BaselineEntry| text::list(entry.violations.keys());
    let known = old.filter(|old| old.verdict == Verdict::Violation);
    let was = old.map_or_else(|| "no such trial".to_owned(), |old| text::name(old.verdict));
    Some(match (new.verdict, known) {
        (Verdict::Inconclusive, _) => (GateStanding::Inconclusive, "it proves nothing either way".to_owned()),
        (Verdict::Pass, known) => (GateStanding::Fixed, format!("it no longer violates {}", names(known?))),
        (Verdict::Unsupported, Some(known)) => {
            (GateStanding::Untested, format!("it violated {}, and is now unsupported", names(known)))
        }
        (Verdict::Unsupported, None) => {
            old.filter(|old| old.verdict != Verdict::Unsupported)?;
            (GateStanding::Unsupported, format!("the adapter no longer runs it (baseline: {was})"))
        }
        (Verdict::Violation, None) => (GateStanding::New, format!("it violates {} (baseline: {was})", names(new))),
        (Verdict::Violation, Some(known)) => match worsening(known, new) {
            worse if !worse.is_empty() => (GateStanding::Worse, worse.join("; ")),
            _ if new.doubtful && !known.doubtful => {
                (GateStanding::Inconclusive, "a known violation, in a trial that no longer runs as written".to_owned())
            }
            _ => (GateStanding::Known, names(new)),
        },
    })
}

fn worsening(old: &BaselineEntry, new: &BaselineEntry) -> Vec<String> {
    let violations = new.violations.iter().filter_map(|(name, &count)| match old.violations.get(name) {
        None => Some(format!("it now violates {name}")),
        Some(&was) => (count > was).then(|| format!("{count} violations of {name}, up from {was}")),
    });
    let sends = (new.sends > old.sends).then(|| format!("{}, up from {}", text::count(new.sends, "send"), old.sends));
    violations.chain(sends).collect()
}
