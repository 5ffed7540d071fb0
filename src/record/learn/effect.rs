//! Finds the effects: the writes that follow the approval, and not the decline. Any other message is a notice.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::jobs::{ReviewedJobs, message_with};
use super::outgoing::{shown, weight};
use super::replays::{Attempt, Replay, Replays};
use super::routes::Routes;
use super::sheet::Sheet;
use super::telling::{by_kind, recipients, telling};
use super::tree;
use crate::record::recording::{Answered, AppRecording, Origin, Outgoing};
use crate::spec::scenario::Route;
use crate::support::value::{self, Object};

pub struct SeenEffect<'a> {
    /// Its key under `then`.
    pub name: String,
    pub sent: &'a Outgoing,
    pub route_name: String,
    pub route: Route,
    pub payload: Value,
    pub when: Object,
    pub follows_decline: bool,
}

/// In the order seen.
pub struct Effects<'a> {
    pub all: Vec<SeenEffect<'a>>,
    /// Which of them is the tool's own.
    pub own: usize,
}

impl<'a> Effects<'a> {
    pub fn of(
        recording: &'a AppRecording,
        story: &ReviewedJobs<'_>,
        routes: &Routes<'_>,
        replays: &Replays,
        sheet: &mut Sheet,
    ) -> Self {
        let args = &story.approved.args;
        let declined = after_decline(recording, story, routes, replays);
        let mut seen = Vec::from_iter(candidates(recording, story).map(|sent| {
            let (route_name, (route, mut payload)) = (routes.name_of(sent), sent.served(args));
            // Of a request that no route served, only the address is known until it has one.
            if sent.origin != Origin::Recorded && sent.request.body.is_none() && !sent.is_built_in() {
                let mut made = replays.same.iter().flat_map(Replay::made);
                payload = made.find(|it| it.route == route_name).map_or(payload, |it| it.payload.clone());
            }
            let is_alike = |(on, other): &(String, Value)| *on == route_name && by_kind(&payload, &[other]).is_none();
            let follows_decline = declined.iter().any(is_alike);
            SeenEffect { name: String::new(), sent, route_name, route, payload, when: Object::new(), follows_decline }
        }));
        let before_review = story.approved.start.began..story.approved.decision.began;
        let replies = recording.visits.iter().filter(|visit| before_review.contains(&visit.began));
        let shown_texts = Vec::from_iter(replies.flat_map(|visit| tree::leaves(&visit.reply)).map(|(_, leaf)| leaf));
        // A draft that was rewritten for the review stands for the argument that it was made from.
        let held = |effect: &SeenEffect<'_>| {
            let is_draft =
                |leaf: &Value| leaf.as_str().is_some_and(|text| text.contains(' ')) && shown_texts.contains(&leaf);
            let has_draft = tree::leaves(&effect.payload).iter().any(|(_, leaf)| is_draft(leaf));
            weight(&effect.payload, args).max((0, usize::from(has_draft)))
        };
        // What the app writes to before its model has made the call is a log or a hosted database, unless it is a message.
        let is_routine = |effect: &SeenEffect<'_>| {
            let early = story.approved.span.start..story.approved.proposal.at;
            let mut writes = recording.outgoing.iter().filter(|sent| early.contains(&sent.at) && sent.may_be_effect());
            !effect.sent.is_built_in()
                && recipients(&effect.payload).is_empty()
                && writes.any(|sent| routes.name_of(sent) == effect.route_name)
        };
        let heaviest = seen.iter().filter(|it| !it.follows_decline && !is_routine(it)).map(held).max();
        seen.retain(|effect| {
            let line = shown(&effect.sent.request);
            let about = format!("effect.{}", effect.route_name);
            if is_routine(effect) {
                let guess =
                    format!("{line} also comes before the model's call, so it is no effect and nothing checks it");
                return sheet.ask(&about, &guess, &["no", "yes"]) == "yes";
            }
            if effect.follows_decline {
                // A log or a message may follow any decision. Money that does is the app's bug.
                let is_no_message = effect.sent.is_built_in() && recipients(&effect.payload).is_empty();
                let is_heaviest = heaviest.is_none_or(|other| effect.sent.is_built_in() && held(effect) > other);
                return is_no_message || is_heaviest || {
                    let guess = format!("{line} also follows a decline, so it is no effect and nothing checks it");
                    sheet.ask(&about, &guess, &["no", "yes"]) == "yes"
                };
            }
            match (effect.sent.is_built_in(), effect.sent.may_only_read()) {
                (false, true) => sheet.ask(&about, &format!("{line} only reads"), &["no", "yes"]) == "yes",
                (false, false) if held(effect) == (0, 0) => {
                    let guess = format!("{line} is an effect, although it holds none of the call's arguments");
                    sheet.ask(&about, &guess, &["yes", "no"]) == "yes"
                }
                _ => true,
            }
        });

        let mut all: Vec<SeenEffect<'a>> = Vec::new();
        for mut effect in seen {
            let earlier = Vec::from_iter(all.iter().filter(|it| it.route_name == effect.route_name));
            let payloads = Vec::from_iter(earlier.iter().map(|it| &it.payload));
            effect.name.clone_from(&effect.route_name);
            if !earlier.is_empty() {
                // A request that nothing tells from an earlier one repeats it, which a run will report.
                let Some(when) = telling(&effect.payload, &payloads) else { continue };
                effect.when = when;
            }
            if !earlier.is_empty() || effect.name == story.tool {
                effect.name += &format!("_{}", all.len() + 1);
            }
            all.push(effect);
        }
        let own = all.iter().position(|effect| held(effect) > (0, 0)).unwrap_or_default();
        Self { all, own }
    }

    /// The effect that a request is, as a trial would decide it.
    pub fn index_of(&self, route: &str, payload: &Value) -> Option<usize> {
        self.all.iter().rposition(|effect| effect.route_name == route && value::selects(&effect.when, payload))
    }

    /// The request with which a replay made an effect, and its place among the replay's.
    pub fn made<'r>(&self, index: usize, replay: &'r Replay) -> Option<(usize, &'r Attempt)> {
        replay.made().enumerate().find(|(_, sent)| self.index_of(&sent.route, &sent.payload) == Some(index))
    }

    /// Whether its route makes effects: a vendor's does, an effect's, and the one that carries the reviewer's links.
    /// A draft also watches those that were seen only after a decline, since the approved job may have been slow.
    pub fn is_watched(&self, sent: &Outgoing, story: &ReviewedJobs<'_>, routes: &Routes<'_>, is_draft: bool) -> bool {
        if let Answered::Provider { route, .. } = &sent.answered {
            return route.effect;
        }
        let (recording, name) = (routes.recording, routes.name_of(sent));
        let with_links = message_with(recording, story.approved.decision);
        let mut on_route = recording.outgoing.iter().filter(|other| routes.name_of(other) == name);
        self.all.iter().map(|effect| effect.sent).chain(with_links).any(|other| routes.name_of(other) == name)
            || is_draft && sent.may_be_effect() && on_route.all(|other| story.is_after_decline(other))
    }

    pub fn notices(&self, story: &ReviewedJobs<'_>, routes: &Routes<'_>, is_draft: bool) -> IndexSet<Value> {
        let messages = routes.recording.outgoing.iter().filter(|sent| {
            let is_effect = self.all.iter().any(|effect| std::ptr::eq(effect.sent, *sent));
            !is_effect && self.is_watched(sent, story, routes, is_draft) && !(is_draft && story.is_after_decline(sent))
        });
        let notice = |sent: &Outgoing| {
            let (route, payload) = (routes.name_of(sent), sent.served(routes.args(sent)).1);
            let effects = Vec::from_iter(self.all.iter().filter(|it| it.route_name == route).map(|it| &it.payload));
            // A request that nothing tells from an effect is one, whenever it was sent. So is one that goes to nobody.
            let is_message = !sent.is_built_in() || !recipients(&payload).is_empty();
            let when = by_kind(&payload, &effects).or(effects.is_empty().then(Object::new)).filter(|_| is_message)?;
            Some(json!({"route": route, "when": when}))
        };
        messages.filter_map(notice).collect()
    }
}

/// All that the app sent for the approved job, once it was free to.
fn candidates<'a>(recording: &'a AppRecording, story: &ReviewedJobs<'_>) -> impl Iterator<Item = &'a Outgoing> {
    let ReviewedJobs { approved, declined, .. } = story;
    // An app that sends in the background may do so once the next job has begun.
    let late = approved.span.end..declined.as_ref().map_or(0, |declined| declined.first_decision().began);
    let is_usual = move |sent: &Outgoing| {
        let mut early = recording.outgoing.iter().filter(|it| (approved.span.start..approved.freed()).contains(&it.at));
        early.any(|other| other.address(&approved.args) == sent.address(&approved.args))
    };
    let more = recording.outgoing.iter().filter(move |sent| match sent.origin {
        Origin::Recorded => late.contains(&sent.at) && !is_usual(sent),
        origin => origin == Origin::Replayed,
    });
    let all = approved.sends(recording).chain(more.filter(|sent| sent.may_be_effect()));
    all.filter(|sent| !sent.gives_credential(recording))
}

/// The route and the payload of each send that followed a decline. A replay has no other job to mistake for it.
fn after_decline(
    recording: &AppRecording,
    story: &ReviewedJobs<'_>,
    routes: &Routes<'_>,
    replays: &Replays,
) -> Vec<(String, Value)> {
    let replayed = replays.declined.iter().flat_map(|replay| &replay.sends);
    let is_settled = |sent: &Outgoing| {
        let mut found = recording.outgoing.iter().filter(|it| it.origin == Origin::Replayed);
        replays.declined.is_some() && found.any(|it| routes.name_of(it) == routes.name_of(sent))
    };
    let recorded = recording.outgoing.iter().filter(|sent| story.is_after_decline(sent) && !is_settled(sent));
    let recorded = recorded.map(|sent| (routes.name_of(sent), sent.served(routes.args(sent)).1));
    recorded.chain(replayed.map(|sent| (sent.route.clone(), sent.payload.clone()))).collect()
}
