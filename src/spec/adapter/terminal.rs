//! `[terminal]`: an app that asks on stdin. Killpoint runs it behind a small server of its own, which the driver drives.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::reading::Reading;
use super::request::AppRequest;
use super::server::Server;
use crate::spec::protocol::Choice;
use crate::spec::scenario::{Action, Case, StepKind};
use crate::support::source::{Checked, Problem, Within};

/// The hidden command that is that server.
pub const TYPIST: &str = "typist";

/// What is typed at an app that asks on stdin. After a kill, its user starts it again and answers as before.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Terminal {
    /// The prompts that come before any review.
    pub start: Vec<Entry>,
    /// The prompts at which a reviewer decides, in order. An app that asks for no approval has none.
    pub reviews: Vec<Review>,
    /// From texts that the app prints after the last line was typed, to outcomes. With none of them, the job has `failed` if
    /// the app exits with an error, and otherwise it has `ended`.
    pub words: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// A part of the prompt.
    pub at: String,
    /// The line to type, in which `{prompt}` is the workload's.
    #[serde(rename = "type")]
    pub line: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// A part of the prompt.
    pub at: String,
    /// The line that approves.
    pub approve: String,
    /// The line that declines, if one does.
    pub decline: Option<String>,
}

impl Terminal {
    /// Makes the app's command and its `[server]` table those of the typist.
    pub(super) fn fit(&self, command: &mut Vec<String>, server: &mut Option<Server>) -> Checked {
        let prompts = self.start.iter().map(|entry| &entry.at).chain(self.reviews.iter().map(|review| &review.at));
        let is_blank = prompts.chain(self.words.keys()).any(|text| text.trim().is_empty());
        Problem::unless(!is_blank, "terminal", "a text to wait for cannot be empty")?;
        let words = [("*".to_owned(), "ended".to_owned())].into_iter().chain(self.words.clone()).collect();
        let outcome =
            Reading { words, pending: serde_json::from_value(json!({"field": "shown"})).ok(), ..Reading::default() };
        outcome.validate().under("terminal")?;
        let server = server.get_or_insert_with(|| serde_json::from_value(json!({})).expect("no key is required"));
        let is_free =
            server.requests().all(|(_, request, _)| *request == AppRequest::default()) && server.preset.is_none();
        Problem::unless(is_free, "terminal", "an app has either `[terminal]` or the requests of `[server]`")?;
        let request = |body| AppRequest {
            http: Some("POST /session/{job}".to_owned()),
            body: Some(body),
            refusals: vec![409],
            ..AppRequest::default()
        };
        server.start = request(json!({"prompt": "{prompt}", "args": "{args}"}));
        if !self.reviews.is_empty() {
            server.decide =
                request(json!({"prompt": "{prompt}", "args": "{args}", "decision": ["{approver}", "{approved}"]}));
        }
        server.approvers = (0..self.reviews.len()).map(Into::into).collect();
        (server.cannot_decline, server.outcome) = (self.reviews.iter().any(|review| review.decline.is_none()), outcome);
        if !command.is_empty() {
            command.splice(..0, ["{killpoint}".to_owned(), TYPIST.to_owned(), json!(self).to_string()]);
        }
        Ok(())
    }

    /// Why the case means nothing at a terminal, if it does not.
    pub(super) fn misfit(&self, case: &Case) -> Option<&'static str> {
        let steps = &case.scenario.steps;
        let decisions = Vec::from_iter(steps.iter().filter_map(|step| step.decision));
        let is_second_thought = decisions.len() > self.reviews.len() * case.jobs().len()
            || case.jobs().len() == 1 && decisions.iter().rev().skip(1).any(|choice| *choice != Choice::Approve);
        let is_crowded = steps.iter().any(|step| {
            step.again
                || step.together
                || step.scanner
                || step.kind == StepKind::Forge
                || step.faults.iter().any(|it| it.action == Action::Park)
        });
        let misfits = [
            (is_second_thought || is_crowded, "At a terminal, one person answers each prompt once"),
            (case.scenario.rewords, "At a terminal, the reviewer sees the new words before answering again"),
        ];
        misfits.into_iter().find_map(|(is_so, why)| is_so.then_some(why))
    }
}
