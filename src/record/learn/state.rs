//! Finds where the app says how a job stands, and what its words mean.

use std::cmp::Reverse;

use serde_json::Value;

use super::jobs::SeenJob;
use super::tree;
use super::words::Words;
use crate::record::recording::Visit;
use crate::support::value;
use crate::trial::client::server;

/// The replies that show one job's state, in order.
pub struct StateReplies<'a> {
    pub before: Vec<&'a Visit>,
    /// The one on which each later decision was made.
    pub between: Vec<&'a Visit>,
    pub after: Vec<&'a Visit>,
    pub job: &'a SeenJob<'a>,
}

impl<'a> StateReplies<'a> {
    /// With no polls, the replies to the start and to the decision.
    pub fn of(job: &'a SeenJob<'a>, polls: &[&'a Visit]) -> Self {
        let polls_before =
            |act: &'a Visit| polls.iter().copied().filter(|poll| poll.ended.is_some_and(|at| at < act.began));
        let mut before = Vec::from_iter(polls_before(job.first_decision()));
        let later = job.earlier.iter().skip(1).chain([&job.decision]);
        let shown =
            |(one, next): (&&'a Visit, &&'a Visit)| polls_before(next).rfind(|it| it.began > one.began).unwrap_or(one);
        let between = job.earlier.iter().zip(later).map(shown).collect();
        let mut after = Vec::from_iter(polls.iter().copied().filter(|poll| poll.began > job.decision.began));
        before.extend(before.is_empty().then_some(job.start));
        after.extend(after.is_empty().then_some(job.decision));
        Self { before, between, after, job }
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
    paused: Option<String>,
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
        if !first.job.is_reviewed() {
            let named = tree::leaves(&first.last().reply)
                .into_iter()
                .filter(|(path, it)| tree::names_state(path) && it.is_string());
            let field = named.map(|(path, _)| tree::general(&path)).min_by_key(String::len)?;
            return Some(Self { rank: (true, 0, Reverse(field.len())), field, paused: None, is_log: false });
        }
        let candidate = |(path, leaf): (String, &Value)| {
            let (field, paused) = (tree::general(&path), value::text(leaf));
            let is_named = tree::names_state(&path);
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
            fits.then_some(Self { rank: (is_named, shown, Reverse(field.len())), field, paused: Some(paused), is_log })
        };
        tree::leaves(first.paused()).into_iter().filter_map(candidate).max_by_key(|state| state.rank)
    }

    /// `effect` is the tick at which the approved job's first effect was sent.
    pub fn words(
        &self,
        approved: &StateReplies<'_>,
        declined: &[StateReplies<'_>],
        effect: Option<usize>,
        is_polled: bool,
    ) -> Words {
        let said = |visit: &Visit| words(&visit.reply, &self.field);
        // A poll between two approvals may have caught the job at work.
        let between = approved
            .between
            .iter()
            .filter_map(|visit| said(visit).pop())
            .filter(|word| !word.ends_with("ing") || tree::names_review(word));
        let paused = Vec::from_iter(self.paused.clone().into_iter().chain(between));
        // A list may show the other job too.
        let ending = |course: &StateReplies<'_>| {
            let (mut last, earlier) = (said(course.last()), words(course.paused(), &self.field));
            let new = last.iter().rposition(|word| self.is_log || !earlier.contains(word));
            new.map(|at| last.swap_remove(at)).or(last.pop()).filter(|word| !paused.contains(word))
        };
        let timed = approved.after.iter().filter_map(|visit| Some((visit.ended?, said(visit).pop()?)));
        let seen = declined.iter().chain([approved]).flat_map(|course| course.before.iter().chain(&course.after));
        Words {
            approved: timed.collect(),
            done: ending(approved).filter(|_| approved.last().ended > effect.filter(|at| *at < usize::MAX)),
            declined: declined.iter().filter_map(ending).collect(),
            polled: is_polled.then(|| seen.flat_map(|visit| said(visit)).chain(said(approved.job.start)).collect()),
            paused,
        }
    }
}
