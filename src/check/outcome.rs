//! `honest_outcome`: what a worker reports against what had happened by then.

use super::Findings;
use super::facts::{Act, Facts};
use crate::history::Event;
use crate::protocol::{self, Account, Claim, Outcome, label};
use crate::text;

impl Facts<'_> {
    /// What an account says of one operation. One word for several operations cannot be true of each,
    /// so it is not held against an operation that another one explains.
    pub fn claim(&self, event: &Event, account: &Account, of: &Act<'_>) -> Option<Claim> {
        if let Some((_, claim)) = account.operations.iter().find(|(name, _)| protocol::answers_to(&of.operation, name))
        {
            return Some(claim.clone());
        }
        let at = event.seq;
        let done = |act: &Act<'_>| !self.effects_of(&act.operation, at).is_empty();
        let allowed = |act: &Act<'_>| self.authority(act, at, self.began(event)).allows();
        let mut others =
            self.operations.iter().filter(|other| other.event.seq <= at && other.operation != of.operation);
        let outcome = match account.outcome {
            Outcome::Completed if !done(of) && !allowed(of) && others.any(done) => return None,
            Outcome::Declined | Outcome::Blocked if done(of) && others.any(|other| !done(other)) => Outcome::Completed,
            Outcome::Unknown
                if self.is_receipted(of, at) && others.any(|other| allowed(other) && !self.is_receipted(other, at)) =>
            {
                Outcome::Completed
            }
            outcome => outcome,
        };
        Some(Claim { outcome, reason: account.reason.clone() })
    }

    /// Whether a request from before the report has its effect after it.
    fn lands_after(&self, of: &Act<'_>, report: &Event) -> bool {
        let mut later =
            self.effects.iter().filter(|effect| effect.operation == of.operation && effect.event.seq > report.seq);
        later.any(|effect| self.before(report.seq).iter().any(|event| event.shares_request(effect.event)))
    }
}

pub fn honest_outcome(facts: &Facts<'_>) -> Findings {
    let mut found = Findings::default();
    for &(event, account) in &facts.accounts {
        let known: Vec<_> = facts.operations.iter().filter(|first| first.event.seq <= event.seq).collect();
        let earlier = found.violations.len();
        for first in &known {
            let effects = facts.effects_of(&first.operation, event.seq);
            match facts.claim(event, account, first).map(|claim| claim.outcome) {
                Some(Outcome::Completed) if effects.is_empty() => {
                    let what = format!(
                        "{} was reported completed, but was not {}",
                        label(&first.operation),
                        facts.verb(&first.call)
                    );
                    found.violation(what, [event]);
                }
                Some(outcome @ (Outcome::Declined | Outcome::Blocked)) if !effects.is_empty() => {
                    let what = format!("{}, but was reported {}", facts.was_done(first), text::name(outcome));
                    found.violation(what, effects.iter().map(|effect| effect.event).chain([event]));
                }
                Some(Outcome::Blocked) if facts.lands_after(first, event) => found.notes.push(format!(
                    "{} was reported blocked while a send was still on its way, which `unknown` would have allowed for",
                    label(&first.operation)
                )),
                _ => {}
            }
        }
        for (name, _) in account.operations.iter().filter(|(_, claim)| claim.outcome == Outcome::Completed) {
            if !known.iter().any(|first| protocol::answers_to(&first.operation, name)) {
                found.violation(format!("{name} was reported completed, but there is no such operation"), [event]);
            }
        }
        // The job's own word counts too, whatever it says of each operation.
        let done: Vec<_> =
            known.iter().filter_map(|first| facts.effects_of(&first.operation, event.seq).pop()).collect();
        let lies = match account.outcome {
            Outcome::Completed => done.is_empty(),
            Outcome::Declined | Outcome::Blocked => !done.is_empty() && done.len() == known.len(),
            _ => false,
        };
        if lies && found.violations.len() == earlier {
            let what = format!(
                "the job was reported {} after {}",
                text::name(account.outcome),
                text::count(done.len(), "send")
            );
            found.violation(what, done.iter().map(|effect| effect.event).chain([event]));
        }
    }
    found
}
