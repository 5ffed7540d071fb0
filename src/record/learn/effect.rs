//! Finds the effect: the write that follows the approval, and not the decline.

use std::cmp::Reverse;

use serde_json::Value;

use super::jobs::ReviewedJobs;
use super::outgoing::weight;
use super::places::Places;
use crate::record::recording::{AppRecording, Outgoing};
use crate::spec::scenario::Route;

pub struct SeenEffect<'a> {
    pub sent: &'a Outgoing,
    pub route: Route,
    pub payload: Value,
    pub places: Places,
    /// Another write that followed only the approval.
    pub rival: Option<&'a Outgoing>,
    pub follows_decline: bool,
}

impl<'a> SeenEffect<'a> {
    pub fn of(recording: &'a AppRecording, ReviewedJobs { approved, declined, .. }: &ReviewedJobs<'_>) -> Option<Self> {
        let args = &approved.args;
        let follows_decline = |sent: &Outgoing| {
            declined.iter().any(|job| {
                let is_same = |other: &Outgoing| other.address(&job.args) == sent.address(args);
                job.sends(recording).any(|other| is_same(other) && weight(other, &job.args) >= weight(sent, args))
            })
        };
        let rank = |sent: &&Outgoing| (!follows_decline(sent), weight(sent, args), Reverse(sent.at));
        // An app that sends in the background may do so once the next job has begun.
        let late = approved.span.end..declined.as_ref().map_or(usize::MAX, |declined| declined.decision.began);
        let early = approved.span.start..approved.decision.began;
        let is_usual = |sent: &Outgoing| {
            recording
                .outgoing
                .iter()
                .any(|other| early.contains(&other.at) && other.address(args) == sent.address(args))
        };
        let is_late = |sent: &&Outgoing| late.contains(&sent.at) && sent.may_be_effect() && !is_usual(sent);
        let sent = approved.sends(recording).chain(recording.outgoing.iter().filter(is_late)).max_by_key(rank)?;
        let rival = approved.sends(recording).find(|other| other.address(args) != sent.address(args) && rank(other).0);
        let (route, payload) = sent.served(args);
        let places = Places::of(args, &payload);
        Some(Self { sent, route, payload, places, rival, follows_decline: follows_decline(sent) })
    }
}
