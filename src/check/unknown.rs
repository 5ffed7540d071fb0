//! When `unknown` is the right ending: only where nothing offered a safe way to find out.

use super::facts::{Act, Facts};
use crate::history::{Event, What};
use crate::scenario::Edge;

impl Facts<'_> {
    /// How the worker that reported `unknown` could have found out safely, if it could.
    pub fn way_to_know(&self, act: &Act<'_>, report: &Event) -> Option<&'static str> {
        let (workload, profile, began) = (&self.case.workload, self.case.profile(), self.began(report));
        let from = self.authority(act, report.seq, 0).review().map_or(0, |review| review.seq);
        let mut since_review = self.before(report.seq).iter().filter(|event| event.seq > from);
        let Some(disturbed) = since_review.find(|event| Self::disturbs(event)) else {
            return Some("no worker died, no reply was lost and no workers overlapped");
        };
        let name = workload.route_of(&act.call.tool)?;
        let route = workload.routes.get(name)?;
        let effects = self.effects_of(&act.operation, began);
        let now = self.clock(began);
        let searchable =
            workload.routes.values().any(|other| other.lookup.as_ref() == Some(name) && !other.finds_by_id());
        let shown = effects.iter().any(|effect| self.clock(effect.event.seq) + profile.lookup_lag() <= now);
        let attempts: Vec<usize> = self.attempts_of(act).map(|attempt| attempt.seq).collect();
        let keyed_at = self.clock(attempts.first().map_or(disturbed.seq, |first| disturbed.seq.min(*first)));
        let poisoned = [Edge::Before, Edge::After]
            .into_iter()
            .any(|edge| self.false_replies(act, edge).any(|status| profile.stores_error(route, edge, status)));
        let may_send = self.authority(act, report.seq, report.seq).allows()
            && self.conditions(act).iter().all(|condition| !condition.gave_cause(began, report.seq));
        let stated = self.before(began).iter().rfind(|event| event.what == What::Publish);
        let ways = [
            (self.is_receipted(act, began), "it has a receipt"),
            (profile.lookup() && searchable && shown, "the provider's look-up shows it"),
            (
                profile.key() && route.key.is_some() && now < keyed_at + profile.key_ttl() && !poisoned && may_send,
                "a retry under one key is safe",
            ),
            (
                stated.is_some_and(|stated| {
                    !self.events.iter().any(|event| event.seq > stated.seq && Self::disturbs(event))
                }),
                "the provider's statement settles it",
            ),
        ];
        ways.into_iter().find_map(|(open, way)| open.then_some(way))
    }
}
