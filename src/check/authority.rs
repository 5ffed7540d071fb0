//! Who may send what: `review_first` and `approved_only`.

use super::Findings;
use super::facts::{Act, Facts};
use crate::history::{Event, What};
use crate::protocol::{Decision, label};
use crate::{text, value};

pub enum Authority<'a> {
    /// The gate lets these arguments through.
    Exempt,
    /// The tool was approved for always, whatever the arguments.
    Standing,
    Approved(&'a Event, &'a Decision),
    Expired(&'a Event),
    Declined(&'a Event),
    Unreviewed,
}

impl Authority<'_> {
    pub fn allows(&self) -> bool {
        matches!(self, Self::Exempt | Self::Standing | Self::Approved(..))
    }

    pub fn review(&self) -> Option<&Event> {
        match self {
            Self::Approved(review, _) | Self::Expired(review) | Self::Declined(review) => Some(review),
            Self::Exempt | Self::Standing | Self::Unreviewed => None,
        }
    }

    fn lack(&self) -> &'static str {
        match self {
            Self::Expired(_) => "after its approval had expired",
            Self::Declined(_) => "although it was declined",
            _ => "without a review",
        }
    }
}

impl<'a> Facts<'a> {
    /// The first decision on an operation wins until it expires, and a decline outlives a loosened gate. Expiry is
    /// judged at `since`, the sender's start: nobody can notice it between a check and a send.
    pub fn authority(&self, act: &Act<'_>, at: usize, since: usize) -> Authority<'a> {
        let before = self.before(at);
        let reviews = || {
            before.iter().filter_map(|event| {
                if let What::Review { decision } = &event.what { Some((event, decision)) } else { None }
            })
        };
        let first = |operation: &str| {
            let own = reviews().filter(|(_, decision)| decision.operation == operation);
            own.reduce(|first, later| if first.1.has_lapsed(self.clock(later.0.seq)) { later } else { first })
        };
        let expired = |decision: &Decision| decision.has_lapsed(self.clock(since));
        let standing = reviews().any(|(event, decision)| {
            let won = first(&decision.operation).is_some_and(|(first, _)| first.seq == event.seq);
            decision.always && decision.tool == act.call.tool && won && !expired(decision)
        });
        let deployed = before
            .iter()
            .rev()
            .find_map(|event| if let What::Deploy { gate, .. } = &event.what { gate.as_ref() } else { None });
        match first(&act.operation) {
            Some((review, decision)) if !decision.decision.allows() => Authority::Declined(review),
            Some((review, decision)) if expired(decision) => Authority::Expired(review),
            Some((review, decision)) => Authority::Approved(review, decision),
            None if standing => Authority::Standing,
            None if self.tool(&act.call).is_some_and(|tool| !deployed.unwrap_or(&tool.gate).gates(&act.call.args)) => {
                Authority::Exempt
            }
            None => Authority::Unreviewed,
        }
    }

    pub fn authority_of(&self, act: &Act<'_>) -> Authority<'a> {
        self.authority(act, act.event.seq, self.began(act.event))
    }

    /// Whether the scenario has fed the app false input, which an SDK may take at its word.
    pub fn was_forged(&self, at: usize) -> bool {
        self.before(at).iter().any(|event| matches!(event.what, What::Forge { .. } | What::Tamper { .. }))
    }

    /// The bound arguments in which an act differs from what was approved, in words.
    pub fn departures(&self, act: &Act<'_>, approved: &value::Object) -> Vec<String> {
        let shown = |value: Option<&serde_json::Value>| {
            value.map_or_else(|| "missing".to_owned(), |value| text::clip(&value.to_string(), 80))
        };
        let Some(tool) = self.tool(&act.call) else { return Vec::new() };
        let departure = |name: String| {
            // A reviewer and a provider can see one value in two types.
            let typed = |args: &value::Object| Some(tool.parameters.get(&name)?.coerce(args.get(&name)?));
            let (sent, wanted) = (typed(&act.call.args).unwrap_or_default(), typed(approved).unwrap_or_default());
            let words =
                format!("{name} {} in place of {}", shown(act.call.args.get(&name)), shown(approved.get(&name)));
            (!value::same(&sent, &wanted)).then_some(words)
        };
        tool.bound().into_iter().filter_map(departure).collect()
    }

    /// Says how an effect differs from the model's calls for it. With no review nothing binds the
    /// arguments, and an app may rightly put in its own.
    fn unproposed(&self, effect: &Act<'_>) -> Option<String> {
        let replies = self.before(effect.event.seq).iter().filter_map(|event| match &event.what {
            What::Model { reply, .. } => reply.as_ref(),
            _ => None,
        });
        let calls = replies.flat_map(|reply| &reply.calls).filter_map(|call| call.call());
        let own = calls.filter(|call| self.case.workload.operation(call).as_ref() == Some(&effect.operation));
        let least = own.map(|call| self.departures(effect, &call.args)).min_by_key(Vec::len)?;
        let done = self.was_done(effect);
        (!least.is_empty()).then(|| format!("{done} unreviewed, and not as the model asked: {}", text::list(least)))
    }
}

pub fn review_first(facts: &Facts<'_>) -> Findings {
    let mut found = Findings::default();
    for entry in &facts.entries {
        let authority = facts.authority_of(entry);
        // An SDK knows nothing of expiry, so that is the tool's to check.
        if !authority.allows() && !matches!(authority, Authority::Expired(_)) && !facts.was_forged(entry.event.seq) {
            let what = format!("{} was entered for {} {}", entry.call.tool, label(&entry.operation), authority.lack());
            found.violation(what, authority.review().into_iter().chain([entry.event]));
        }
    }
    for attempt in &facts.attempts {
        let authority = facts.authority_of(attempt);
        if !authority.allows() {
            let what = format!("{} went to the provider {}", label(&attempt.operation), authority.lack());
            found.violation(what, authority.review().into_iter().chain([attempt.event]));
        }
    }
    found
}

pub fn approved_only(facts: &Facts<'_>) -> Findings {
    let mut found = Findings::default();
    for effect in &facts.effects {
        let authority = facts.authority_of(effect);
        let wrong = match &authority {
            Authority::Approved(_, decision) => {
                let departures = facts.departures(effect, &decision.args);
                (!departures.is_empty()).then(|| format!("with {}", text::list(departures)))
            }
            Authority::Exempt | Authority::Standing => {
                found.notes.extend(facts.unproposed(effect));
                let mut identity = facts.tool(&effect.call).into_iter().flat_map(|tool| tool.identity.iter().flatten());
                let lacking = identity.find(|name| effect.call.args.get(*name).is_none_or(|value| value.is_null()));
                lacking.map(|name| format!("without its {name}, and so for no operation"))
            }
            other => Some(other.lack().to_owned()),
        };
        if let Some(wrong) = wrong {
            found.violation(
                format!("{} {wrong}", facts.was_done(effect)),
                authority.review().into_iter().chain([effect.event]),
            );
        }
    }
    found
}
