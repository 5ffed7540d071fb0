//! Finds where the app says how a job stands, and what its words mean.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::Value;

use super::jobs::SeenJob;
use super::{request, tree};
use crate::record::recording::Visit;
use crate::support::value;
use crate::trial::client::server;

const NAMES: [&str; 5] = ["status", "state", "phase", "stage", "outcome"];
/// Words for work in progress that a recording may be too short to show.
const UNDER_WAY: [&str; 6] = ["*ing", "queued", "started", "busy", "in_progress", "approved"];
/// Words that answer the reviewer, and claim nothing of the effect.
const NO_CLAIM: [&str; 4] = ["resumed", "replied", "true", "false"];

/// The replies that show one job's state, in order.
pub struct StateReplies<'a> {
    pub before: Vec<&'a Visit>,
    pub after: Vec<&'a Visit>,
    pub job: &'a SeenJob<'a>,
}

impl<'a> StateReplies<'a> {
    /// With no polls, the replies to the start and to the decision.
    pub fn of(job: &'a SeenJob<'a>, polls: &[&'a Visit]) -> Self {
        let is_before = |poll: &&Visit| poll.ended.is_some_and(|ended| ended < job.decision.began);
        let mut before = Vec::from_iter(polls.iter().copied().filter(is_before));
        let mut after = Vec::from_iter(polls.iter().copied().filter(|poll| poll.began > job.decision.began));
        before.extend(before.is_empty().then_some(job.start));
        after.extend(after.is_empty().then_some(job.decision));
        Self { before, after, job }
    }

    /// The reply on which the reviewer decided.
    pub fn paused(&self) -> &'a Value {
        &self.before[self.before.len() - 1].reply
    }

    pub fn last(&self) -> &'a Visit {
        self.after[self.after.len() - 1]
    }
}

pub struct StatePlace {
    pub field: String,
    paused: String,
    /// The reply keeps the job's earlier words, and the last one counts.
    is_log: bool,
    /// Higher for a field that is more likely the right one.
    pub rank: (bool, usize, Reverse<usize>),
}

fn words(reply: &Value, field: &str) -> Vec<String> {
    let found = server::path::all(reply, field).into_iter();
    found.filter(|word| !word.is_object() && !word.is_array()).map(value::text).collect()
}

impl StatePlace {
    /// A word that both jobs show while they wait, and that the first stops showing or that a log goes on from.
    pub fn of([first, second]: &[StateReplies<'_>; 2]) -> Option<Self> {
        let candidate = |(path, leaf): (String, &Value)| {
            let (field, paused) = (tree::general(&path), value::text(leaf));
            let is_named = path.is_empty() || NAMES.iter().any(|name| tree::name(&path).ends_with(name));
            let is_word = !leaf.is_number() && (1..40).contains(&paused.len()) && !tree::is_id(&paused) || is_named;
            let is_shared =
                words(second.paused(), &field).contains(&paused) || second.before[0].began == second.job.start.began;
            let ends = [first, second].map(|course| words(&course.last().reply, &field));
            let changes = ends.iter().any(|end| !end.contains(&paused));
            let is_polled = first.last().began != first.job.decision.began;
            let shown = ends.iter().filter(|end| !end.is_empty()).count() + usize::from(ends[0] != ends[1]);
            let waits = tree::names_review(&paused) && !paused.contains(' ');
            let was_last = words(first.paused(), &field).last() == Some(&paused);
            let is_log = !changes && waits && was_last && ends[0].last() != Some(&paused);
            // The reply to a decision is the app's last word, so a word that outlasts a decline does not mean a pause.
            let outlasts = !is_polled && ends.iter().any(|end| !end.is_empty() && end.iter().all(|it| *it == paused));
            let fits = is_word && is_shared && (changes || is_log) && (is_named || is_polled) && !outlasts;
            fits.then_some(Self { rank: (is_named, shown, Reverse(field.len())), field, paused, is_log })
        };
        tree::leaves(first.paused()).into_iter().filter_map(candidate).max_by_key(|state| state.rank)
    }

    /// `effect` is the tick at which the approved job's effect was sent.
    pub fn meanings(
        &self,
        approved: &StateReplies<'_>,
        declined: &StateReplies<'_>,
        effect: Option<usize>,
        is_polled: bool,
    ) -> IndexMap<String, &'static str> {
        let said = |visit: &Visit| words(&visit.reply, &self.field);
        // A list may show the other job too.
        let ending = |course: &StateReplies<'_>| {
            let (mut last, earlier) = (said(course.last()), words(course.paused(), &self.field));
            let new = last.iter().rposition(|word| self.is_log || !earlier.contains(word));
            new.map(|at| last.swap_remove(at)).or(last.pop()).filter(|word| *word != self.paused)
        };
        let (done, refused) = (ending(approved), ending(declined));
        let is_early = |visit: &&&Visit| visit.ended.zip(effect).is_some_and(|(ended, effect)| ended < effect);
        let early = Vec::from_iter(approved.after.iter().filter(is_early).flat_map(|visit| said(visit)));
        let is_under_way = |word: &str| word.ends_with("ing") || UNDER_WAY[..5].contains(&word);

        let mut meanings = IndexMap::from([(self.paused.clone(), "paused")]);
        if let Some(word) = done.clone().filter(|word| !is_under_way(word)) {
            let is_answer = request::meaning(&word.to_lowercase()).is_some() || NO_CLAIM.contains(&&*word);
            let is_late = approved.last().ended > effect;
            match () {
                () if !is_late => {}
                () if done == refused || refused.is_none() || is_answer || early.contains(&word) => {
                    meanings.insert(word, "ended");
                }
                () => drop(meanings.insert(word, "completed")),
            }
        }
        if let Some(word) = refused.filter(|word| !is_under_way(word)) {
            let is_refusal = request::meaning(&word.to_lowercase()) == Some(false);
            meanings.entry(word).or_insert(if is_refusal { "declined" } else { "ended" });
        }
        if is_polled {
            let seen = [approved, declined].into_iter().flat_map(|course| course.before.iter().chain(&course.after));
            let seen = seen.flat_map(|visit| said(visit)).chain(said(approved.job.start));
            for word in seen.filter(|word| !word.ends_with("ing")).chain(UNDER_WAY.map(str::to_owned)) {
                meanings.entry(word).or_insert("running");
            }
        }
        meanings.insert("*".to_owned(), "ended");
        meanings
    }
}
