//! From a recording to a project. Nothing here reads a file, a clock or a variable.

mod effect;
mod jobs;
mod manifest;
mod outgoing;
mod pending;
mod places;
mod preludes;
mod request;
mod requests;
mod routes;
mod sheet;
mod state;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod withheld;
mod workload;

use std::collections::BTreeMap;

pub use manifest::opening;
pub use outgoing::{exchanges_token, shown};

use self::effect::SeenEffect;
use self::jobs::ReviewedJobs;
use self::requests::Requests;
use self::sheet::Sheet;
use self::withheld::Withheld;
use super::recording::AppRecording;
use crate::spec::adapter;
use crate::support::secrets::{self, MASK};
use crate::support::value;

/// The files of a project, from its folder.
pub const FILES: [&str; 3] = ["adapter.toml", "killpoint/workload.toml", "killpoint.toml"];

pub struct LearntProject {
    /// The text of each of [`FILES`].
    pub files: [String; 3],
    /// A line for each request and for the effect.
    pub understood: Vec<String>,
    /// What the files mark as guessed.
    pub guesses: Vec<String>,
    /// What the user must see to.
    pub problems: Vec<String>,
    pub has_decline: bool,
    /// Whether the app was seen to send anything, which a replay could then look for.
    pub has_effect: bool,
    /// The credentials that the files leave out, by the variable that a run takes each from.
    pub secrets: BTreeMap<String, String>,
}

/// The error says what the recording lacks, and what to do about it.
pub fn learn(recording: &AppRecording) -> Result<LearntProject, String> {
    let story = ReviewedJobs::of(recording)?;
    let effect = SeenEffect::of(recording, &story);
    let (withheld, launch) = Withheld::of(recording);
    let requests = Requests::of(recording, &story, effect.as_ref().map(|effect| effect.sent.at), withheld);
    let manifest = manifest::write(&launch, &requests, effect.is_some());
    let workload = workload::write(recording, &story, effect.as_ref());

    let lines = requests.all.iter().map(|(key, request)| (*key, value::text(&request["http"])));
    let sent = effect.as_ref().map_or_else(|| "none seen".to_owned(), |effect| shown(&effect.sent.request));
    let lines = lines.chain([("tool", story.tool.to_owned()), ("effect", sent.clone())]);
    let understood = ["Understood:".to_owned()].into_iter().chain(lines.map(|(key, line)| format!("  {key:<8}{line}")));
    let mut problems = requests.problems.clone();
    problems.extend(match &effect {
        Some(effect) => effect.follows_decline.then(|| format!("the app also sent {sent} after the decline")),
        None => Some(format!(
            "the app sent nothing after the approval. If the effect is a row in its own database, add the `effects` \
             hook in {}. If it goes to a service on this machine, record again and give the app --env NAME={{url}} as its address",
            FILES[0]
        )),
    });
    let secrets =
        requests.remarks.withheld.values.iter().map(|(name, secret)| (adapter::secret_variable(name), secret.clone()));
    // Such as one that the user typed into the prompt.
    let masked = |secret: &str| (!secrets::may_be_word(secret)).then(|| MASK.to_owned());
    let workload_text = recording.secrets.replace_in_text(&workload.text(), masked);
    Ok(LearntProject {
        understood: understood.collect(),
        files: [manifest.text(), workload_text, settings().text()],
        guesses: [manifest.guesses, workload.guesses].concat(),
        problems,
        has_decline: story.declined.is_some(),
        has_effect: effect.is_some(),
        secrets: secrets.collect(),
    })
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
