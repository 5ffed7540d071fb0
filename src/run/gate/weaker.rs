//! What a trial tried or checked in the baseline, and no longer does.

use crate::check::Verdict;
use crate::report::Checks;
use crate::report::baseline::{Baseline, BaselineEntry};
use crate::support::text;

/// What two runs can be compared in.
#[derive(Clone, Copy)]
pub struct Footing {
    /// Neither had a live model, so a trial takes the same course each time.
    scripted: bool,
    /// Other rules may call something unobservable where these do not.
    same_checker: bool,
}

impl Footing {
    pub fn of(old: &Baseline, new: &Baseline) -> Self {
        Self { scripted: !old.live && !new.live, same_checker: old.rules == new.rules }
    }

    /// Each loss in words. `new` has concluded.
    pub fn losses(self, old: &BaselineEntry, new: &BaselineEntry) -> Vec<String> {
        let same_course = self.scripted && old.verdict.is_concluded();
        let Some((was, is)) = old.checks.as_deref().zip(new.checks.as_deref()) else {
            return Vec::new();
        };
        let mut losses = Vec::from_iter(allowances(was, is));
        if same_course && new.verdict == Verdict::Pass && was.most_sends.is_some_and(|most| new.sends > most) {
            losses.push(format!("it passes with {}, which the baseline does not", text::count(new.sends, "send")));
        }
        let mut note = |what: &str, lost: Vec<&String>| {
            losses.extend(
                (!lost.is_empty())
                    .then(|| format!("{what} {}", text::list(lost.iter().map(|term| format!("`{term}`"))))),
            );
        };
        if same_course && self.same_checker {
            note("it no longer checks", lacking(&was.invariants, &is.invariants));
            // With no send there was no payload or condition to leave unchecked.
            if old.sends > 0 {
                note("it now leaves unchecked", lacking(&is.unchecked, &was.unchecked));
            }
        }
        note("the adapter no longer shows", lacking(&was.shows, &is.shows));
        if !(was.built_in && is.built_in) {
            note("its scenario no longer has", lacking(&was.scenario, &is.scenario));
        }
        note("its workload no longer has", lacking(&was.workload, &is.workload));
        if same_course {
            let unfired = lacking(&was.fired, &is.fired).into_iter().filter(|fault| is.scenario.contains(fault));
            note("it no longer reaches the fault", unfired.collect());
        }
        losses
    }
}

/// The terms that `new` has less often than `old`.
fn lacking<'a>(old: &'a [String], new: &[String]) -> Vec<&'a String> {
    let count = |terms: &[String], term: &String| terms.iter().filter(|other| *other == term).count();
    let mut lost = Vec::from_iter(old.iter().filter(|term| count(new, term) < count(old, term)));
    lost.dedup();
    lost
}

fn allowances(was: &Checks, is: &Checks) -> impl Iterator<Item = String> {
    is.effects.iter().filter_map(|(tool, &now)| {
        let before = *was.effects.get(tool).filter(|&&before| before < now)?;
        Some(format!("{tool} may have {now} effects, up from {before}"))
    })
}
