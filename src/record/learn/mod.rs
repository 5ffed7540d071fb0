//! From a recording, its replays and the user's answers to a project. Nothing here reads a file, a clock or a variable.

mod approvals;
mod conditions;
mod effect;
mod failure;
mod fields;
mod found;
mod jobs;
mod manifest;
mod outgoing;
mod pending;
mod places;
mod preludes;
mod replays;
mod request;
mod requests;
mod routes;
mod rows;
mod script;
mod sheet;
mod state;
mod tables;
mod telling;
mod template;
#[cfg(test)]
mod tests;
mod tool;
mod tree;
mod webhooks;
mod withheld;
mod wording;
mod words;
mod workload;

use std::collections::BTreeMap;

use indexmap::IndexMap;

pub use conditions::may_be_in_rows;
pub use failure::exception;
pub use jobs::words_heard;
pub use manifest::opening;
pub use outgoing::shown;
pub use replays::{Attempt, Replay, Replays};
pub use script::constant;
pub use sheet::Question;
pub use template::credentials_of;
pub use webhooks::Heeded;

use self::conditions::Conditions;
use self::effect::Effects;
use self::found::Finder;
use self::jobs::ReviewedJobs;
use self::requests::Requests;
use self::routes::Routes;
use self::rows::SeenRows;
use self::script::Dialogue;
use self::sheet::Sheet;
use self::tool::ToolWriter;
use self::withheld::Withheld;
use self::words::Words;
use super::recording::{AppLaunch, AppRecording, Outgoing};
use crate::spec::adapter;
use crate::support::secrets::{self, MASK};
use crate::support::value::{self, Object};

/// The files of a project, from its folder.
pub const FILES: [&str; 3] = ["adapter.toml", "killpoint/workload.toml", "killpoint.toml"];

/// All that is known beside the recording.
#[derive(Default)]
pub struct Lessons {
    pub replays: Replays,
    /// The user's answers, by what each is about.
    pub choices: IndexMap<String, String>,
    /// The project is only for replays, so it serves these providers and watches every route that may have an effect.
    pub draft_with: Option<Vec<String>>,
}

pub struct LearntProject {
    /// The text of each of [`FILES`].
    pub files: [String; 3],
    /// A line for each request and for each effect.
    pub understood: Vec<String>,
    /// What the files mark as guessed, and have no other way to say.
    pub guesses: Vec<String>,
    /// The guesses that the user can answer, and those that are answered.
    pub questions: Vec<Question>,
    /// What the user must see to.
    pub problems: Vec<String>,
    /// What else the user should record, if anything.
    pub wanted: Option<String>,
    /// How the approved run went wrong, if it did.
    pub error: Option<String>,
    pub tool: String,
    pub args: Object,
    pub is_reviewed: bool,
    pub has_decline: bool,
    /// How many of its requests are effects.
    pub effects: usize,
    /// One of those, or a row.
    pub has_effect: bool,
    /// The credentials that the files leave out, by their names under `{secret}`.
    pub secrets: BTreeMap<String, String>,
    /// With no credential.
    pub launch: AppLaunch,
}

/// The error says what the recording lacks, and what to do about it.
pub fn learn(recording: &AppRecording, lessons: &Lessons) -> Result<LearntProject, String> {
    let story = ReviewedJobs::of(recording)?;
    let (routes, replays) = (Routes::of(recording, &story), &lessons.replays);
    let mut workload = workload::begin(recording, &story, Sheet::new(&lessons.choices), lessons.draft_with.as_ref());
    let effects = Effects::of(recording, &story, &routes, replays, &mut workload);
    let first_send = effects.all.first().map(|effect| effect.sent.at);
    let (mut withheld, launch) = Withheld::of(recording);
    let mut manifest = manifest::head(&launch, &lessons.choices);
    let may_be_row = first_send.is_none() && lessons.draft_with.is_none();
    let rows = may_be_row.then(|| SeenRows::of(replays, &mut manifest)).flatten();
    let has_effect = first_send.is_some() || rows.is_some();
    let mut conditions = Conditions::of(&story, &routes, &effects, &mut workload);
    conditions.database = rows.as_ref().map(|rows| rows.database.clone());
    replays.first.iter().for_each(|first| conditions.add_rows(first, &story.approved.args, &mut workload));
    manifest::rows(&mut manifest, rows.as_ref(), &conditions);
    manifest::hooks(&mut manifest, &launch, has_effect);

    let mut problems = Vec::new();
    let (mut lines, words, seen, review) = if launch.is_terminal {
        let dialogue = Dialogue::of(recording, &story, &mut withheld);
        manifest::terminal(&mut manifest, &launch, &dialogue, replays);
        let prompts = dialogue.reviews.iter().map(|review| ("review", value::text(&review["at"])));
        (prompts.collect(), dialogue.words, story.approved.args.clone(), dialogue.review)
    } else {
        let requests = Requests::of(recording, &story, &effects, withheld);
        manifest::server(&mut manifest, &launch, &requests, first_send.unwrap_or_default(), replays);
        let lines = Vec::from_iter(requests.all.iter().map(|(key, request)| (*key, value::text(&request["http"]))));
        (problems, withheld) = (requests.problems, requests.remarks.withheld);
        problems.extend(webhooks::write(&mut manifest, recording, &replays.webhooks, lessons.draft_with.is_some()));
        (lines, requests.state.map(|(_, words)| words).unwrap_or_default(), requests.seen, requests.review)
    };
    let writer = ToolWriter {
        recording,
        story: &story,
        effects: &effects,
        replays,
        words: &words,
        rows: rows.as_ref(),
        seen: &seen,
        review: &review,
    };
    problems.extend(workload::finish(&mut workload, &writer, &routes, &conditions, lessons.draft_with.is_some()));

    lines.push(("tool", story.tool.to_owned()));
    lines.extend(effects.all.iter().map(|effect| ("effect", shown(&effect.sent.request))));
    lines.extend(rows.iter().map(|rows| ("effect", format!("a row of {}", rows.table))));
    let understood = lines.into_iter().chain((!has_effect).then(|| ("effect", "none seen".to_owned())));
    let understood =
        ["Understood:".to_owned()].into_iter().chain(understood.map(|(key, it)| format!("  {key:<8}{it}")));
    let also = effects.all.iter().filter(|effect| effect.follows_decline);
    problems.extend(also.map(|effect| format!("the app also sent {} after the decline", shown(&effect.sent.request))));
    problems.extend((!has_effect).then(|| {
        format!(
            "the app sent nothing after the approval. If the effect is in its own data, add the `effects` \
             hook in {}. If it goes to a service on this machine, record again and give the app --env NAME={{url}} as its address",
            FILES[0]
        )
    }));
    // Such as one that the user typed into the prompt.
    let masked = |secret: &str| (!secrets::may_be_word(secret)).then(|| MASK.to_owned());
    let workload_text = recording.secrets.replace_in_text(&workload.text(), masked);
    Ok(LearntProject {
        understood: understood.collect(),
        files: [manifest.text(), workload_text, settings().text()],
        guesses: [manifest.guesses, workload.guesses].concat(),
        questions: [manifest.questions, workload.questions].concat(),
        problems,
        wanted: story.wanted(),
        error: error(recording, &story, &words, first_send.is_some()),
        tool: story.tool.to_owned(),
        args: story.approved.args.clone(),
        is_reviewed: story.approved.is_reviewed(),
        has_decline: story.declined.is_some(),
        effects: effects.all.len(),
        has_effect,
        secrets: withheld.values,
        launch,
    })
}

/// The requests that the replays showed and the recording lacks. `built_in` gives one on a built-in provider's route.
pub fn found(
    recording: &AppRecording,
    lessons: &Lessons,
    built_in: &dyn Fn(&Attempt) -> Option<Outgoing>,
) -> Vec<Outgoing> {
    let Ok(story) = ReviewedJobs::of(recording) else { return Vec::new() };
    let routes = Routes::of(recording, &story);
    let effects = Effects::of(recording, &story, &routes, &lessons.replays, &mut Sheet::new(&lessons.choices));
    Finder { recording, routes: &routes, effects: &effects, built_in }.all(&lessons.replays)
}

/// How a replay of the approved job went wrong, if it did.
pub fn error_in(replay: &Replay) -> Option<String> {
    let word = replay.word().filter(|word| words::sense(word) == Some("failed"));
    let how = word.map(|word| format!("the job ended as `{word}`"));
    explained(how.or(replay.made().next().is_none().then(|| "nothing was sent".to_owned()))?, replay.exception.clone())
        .into()
}

fn error(recording: &AppRecording, story: &ReviewedJobs<'_>, words: &Words, has_effect: bool) -> Option<String> {
    let job = &story.approved;
    let log = recording.log.iter().filter(|(at, _)| (job.freed()..job.span.end).contains(at));
    let exception = failure::exception(log.map(|(_, line)| &**line));
    let word = words.done.as_ref().or(words.approved.last().map(|(_, word)| word));
    let word =
        word.filter(|word| words::sense(word) == Some("failed")).map(|word| format!("the job ended as `{word}`"));
    let silence = (!has_effect && exception.is_some()).then(|| "nothing was sent".to_owned());
    Some(explained(failure::of_reply(job.decision).or(word).or(silence)?, exception))
}

/// The app's exception comes first.
fn explained(how: String, exception: Option<String>) -> String {
    exception.map_or(String::new(), |exception| format!("{exception}\n")) + &how
}

impl LearntProject {
    /// The credentials, by the variable that a run takes each from.
    pub fn variables(&self) -> BTreeMap<String, &String> {
        self.secrets.iter().map(|(name, secret)| (adapter::secret_variable(name), secret)).collect()
    }
}

fn settings() -> Sheet {
    let mut sheet = Sheet::default();
    sheet.comment("What a bare `killpoint run` does in this folder.");
    sheet.set("format", 1);
    sheet.set("workload", FILES[1]);
    sheet.set("suites", ["standard"]);
    sheet.set("adapters", ["."]);
    sheet
}
