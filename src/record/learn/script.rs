//! Writes `[terminal]`: the prompts of an app that asks on stdin, and what its user typed at each.

use serde_json::{Value, json};

use super::jobs::{ReviewedJobs, SeenJob};
use super::withheld::Withheld;
use super::words::Words;
use super::{places, tree};
use crate::record::recording::{AppRecording, RUN, Visit};
use crate::support::secrets::Credential;
use crate::support::value::{self, Object};

pub struct Dialogue {
    pub start: Vec<Value>,
    pub reviews: Vec<Value>,
    pub words: Words,
    /// What was on the screen at the last approval.
    pub review: Value,
}

/// The longest part of a line that is the same in every run: it has no argument and no figure.
pub fn constant(line: &str, args: &Object) -> String {
    let parts = places::parts(args).into_iter().filter_map(|(_, part)| part.as_str()).filter(|part| part.len() > 2);
    let line = parts.fold(line.to_owned(), |line, part| line.replace(part, " 0 "));
    let words = Vec::from_iter(line.split(' '));
    let runs =
        words.split(|word| tree::has_digit(word) || word.contains('{')).map(|run| run.join(" ").trim().to_owned());
    runs.max_by_key(String::len).unwrap_or_default()
}

impl Dialogue {
    pub fn of(recording: &AppRecording, story: &ReviewedJobs<'_>, withheld: &mut Withheld) -> Self {
        let (job, [first, _]) = (&story.approved, story.in_order());
        let at = |visit: &Visit| constant(&visit.headers["prompt"], &job.args);
        let typed =
            |visit: &Visit| value::parse(&visit.body).map(|body| value::text(&body["line"])).unwrap_or_default();
        let opening = recording.visits.iter().rev().filter(|visit| visit.began < first.proposal.at);
        let mut start = Vec::from_iter(opening.take_while(|visit| visit.target != RUN).map(|visit| {
            let (prompt, line) = (at(visit), typed(visit));
            let secret =
                ["password", "secret", "token", "key"].into_iter().find(|it| prompt.to_lowercase().contains(it));
            let found = secret.filter(|_| !line.is_empty()).map(|name| Credential::new(name, &line));
            let is_request = !line.is_empty() && line == first.prompt;
            let line = if is_request { "{prompt}".to_owned() } else { withheld.text("line", &line, found.as_slice()) };
            json!({"at": prompt, "type": line})
        }));
        start.reverse();
        let approvals = job.earlier.iter().copied().chain(job.is_reviewed().then_some(job.decision));
        let reviews = approvals.enumerate().map(|(pause, visit)| {
            let is_here =
                |declined: &&SeenJob<'_>| declined.earlier.len() == pause || at(declined.decision) == at(visit);
            let decline = story.declines.iter().find(is_here).map(|declined| typed(declined.decision));
            json!({"at": at(visit), "approve": typed(visit), "decline": decline})
        });

        let said = |job: &SeenJob<'_>| {
            let lines = job.decision.reply["output"].as_str().unwrap_or_default().lines();
            let is_prompt = |line: &String| start.iter().any(|step| step["at"] == **line);
            Vec::from_iter(
                lines.map(|line| constant(line, &job.args)).filter(|line| !line.is_empty() && !is_prompt(line)),
            )
        };
        // The last line may be a farewell that says nothing.
        let last =
            |own: Vec<String>, other: &[String]| own.iter().rfind(|it| !other.contains(it)).or(own.last()).cloned();
        let (approved, declined) = (said(job), Vec::from_iter(story.declines.iter().flat_map(said)));
        let words = Words {
            declined: story.declines.iter().filter_map(|job| last(said(job), &approved)).collect(),
            done: last(approved.clone(), &declined),
            ..Words::default()
        };
        let shown =
            recording.visits.iter().filter(|visit| (job.start.began..job.decision.began).contains(&visit.began));
        let review = if job.is_reviewed() { shown.map(|visit| visit.reply.clone()).collect() } else { Value::Null };
        Self { reviews: reviews.collect(), start, words, review }
    }
}
