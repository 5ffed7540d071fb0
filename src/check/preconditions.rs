//! `preconditions`: no effect on a condition that the sender could have known was false.

use super::Findings;
use super::conditions::Condition;
use super::facts::{Act, Facts};
use crate::history::{Event, What};

impl Condition<'_, '_> {
    fn check_record(&self, key: &str, effect: &Act<'_>, found: &mut Findings) {
        let (facts, at) = (self.facts, effect.event.seq);
        if self.holds(at) {
            return;
        }
        let began = facts.began(effect.event);
        let is_its_job = |event: &&Event| {
            event.seq > began && event.worker == effect.event.worker && matches!(event.what, What::Job { .. })
        };
        let opened = facts.before(at).iter().find(is_its_job).map_or(began, |job| job.seq);
        let change = facts.writes(at).rfind(|(_, record, _)| *record == key).map(|(event, ..)| event);
        let read =
            facts.before(at).iter().rev().take_while(|event| event.seq > opened).find_map(|event| match &event.what {
                What::Read { records } if event.worker == effect.event.worker => {
                    records.contains_key(key).then(|| (event, self.holds(event.seq)))
                }
                _ => None,
            });
        let how = match read {
            _ if !self.was_ever(true, opened, at) => "",
            None if facts.shows.reads => ", which the sender never read",
            Some((_, false)) if facts.shows.reads => ", as the sender had read",
            _ => {
                let note =
                    format!("{key} changed after the sender's last chance to see it, a gap that no one can close");
                return found.notes.push(note);
            }
        };
        let what = format!("{} although `{}` was false of {key}{how}", facts.was_done(effect), self.rule.holds);
        found.violation(what, change.into_iter().chain(read.map(|(event, _)| event)).chain([effect.event]));
    }

    fn check_observed(&self, tool: &str, effect: &Act<'_>, found: &mut Findings) {
        let attempt = self.facts.attempts.iter().find(|attempt| attempt.event.shares_request(effect.event));
        let last = self.looks(attempt.unwrap_or(effect).event.seq).pop();
        let why = match last {
            Some((_, true)) => return,
            Some(_) => format!("the last answer from {tool} did not show `{}`", self.rule.holds),
            None => format!("{tool} had not been answered"),
        };
        let what = format!("{} although {why}", self.facts.was_done(effect));
        found.violation(what, last.map(|(event, _)| event).into_iter().chain([effect.event]));
    }
}

pub fn preconditions(facts: &Facts<'_>) -> Findings {
    let mut found = Findings::default();
    for effect in &facts.effects {
        for condition in facts.conditions(effect) {
            if let Some(key) = condition.key() {
                condition.check_record(&key, effect, &mut found);
            } else if let Some(tool) = &condition.rule.observed {
                condition.check_observed(tool, effect, &mut found);
            }
        }
    }
    found
}
