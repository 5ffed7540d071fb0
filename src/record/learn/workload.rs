//! Writes the workload: the tool with its effect, the routes around it, and the model's script.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::conditions::Conditions;
use super::jobs::ReviewedJobs;
use super::routes::Routes;
use super::sheet::Sheet;
use super::tool::{ToolWriter, parameters};
use crate::record::recording::{Answered, AppRecording};
use crate::spec::protocol::Call;
use crate::support::value::Object;

/// In a draft, the route of a tool that has not been seen to send.
const UNSEEN: &str = "unseen";

pub fn begin(recording: &AppRecording, story: &ReviewedJobs<'_>, mut sheet: Sheet, all: Option<&Vec<String>>) -> Sheet {
    sheet.comment("What the agent does. `killpoint record` wrote this, and it is yours to edit.");
    sheet.set("format", 1);
    sheet.set("prompt", &story.approved.prompt);
    let used = recording.outgoing.iter().filter_map(|sent| match &sent.answered {
        Answered::Provider { provider, .. } => Some(provider),
        Answered::Stub(_) => None,
    });
    let providers = IndexSet::<_>::from_iter(all.into_iter().flatten().chain(used).chain(recording.endpoints.keys()));
    sheet.set("providers", Some(providers).filter(|providers| !providers.is_empty()));
    sheet
}

/// Gives what the user must see to.
pub fn finish(
    sheet: &mut Sheet,
    writer: &ToolWriter<'_>,
    routes: &Routes<'_>,
    conditions: &Conditions,
    is_draft: bool,
) -> Vec<String> {
    let ToolWriter { recording, story, effects, .. } = *writer;
    let notices = effects.notices(story, routes, is_draft);
    if !notices.is_empty() {
        sheet.guess("the messages under `notices` need no approval, so a duplicate of one passes");
        sheet.set("notices", notices);
    }
    if !conditions.records.is_empty() {
        sheet.table(&["records"]);
        sheet.comment("What the app reads. In a vendor's record, the fields that you did not give are made up.");
        conditions.records.iter().for_each(|(key, fields)| sheet.set(key, fields));
    }
    let problems = writer.write(sheet);
    if is_draft && effects.all.is_empty() {
        sheet.set("route", UNSEEN);
        sheet.table(&["routes", UNSEEN]);
        sheet.set("effect", true);
    }
    for (name, condition) in &conditions.chosen {
        sheet.table(&["preconditions", name]);
        condition.as_object().into_iter().flatten().for_each(|(key, part)| sheet.set(key, part));
    }
    let keys = writer.replays.same.as_ref().map_or(&[][..], |replay| &replay.keys);
    routes.write(sheet, &conditions.served, keys, |sent| effects.is_watched(sent, story, routes, is_draft));
    script(sheet, recording, story);
    problems
}

/// The turns of the approved job, numbered as in a conversation that holds no earlier job.
fn script(sheet: &mut Sheet, recording: &AppRecording, story: &ReviewedJobs<'_>) {
    let (job, [first, _]) = (&story.approved, story.in_order());
    let turns = |from: usize, to: usize| recording.turns.iter().filter(move |turn| (from..=to).contains(&turn.at));
    let calling = Vec::from_iter(turns(job.span.start, job.proposal.at).filter(|turn| !turn.calls.is_empty()));
    let opening = turns(first.span.start, first.proposal.at).find(|turn| !turn.calls.is_empty());
    let earlier = calling.first().zip(opening).map_or(0, |(own, first)| own.number.saturating_sub(first.number));

    let mut others = IndexMap::<_, Object>::new();
    for call in calling.iter().flat_map(|turn| &turn.calls).filter(|call| call.tool != story.tool) {
        others.entry(&call.tool).or_default().extend(call.args.clone());
    }
    for (name, args) in others {
        sheet.table(&["tools", name]);
        sheet.set("parameters", parameters(&args));
    }
    let (cued, uncued): (Vec<_>, Vec<_>) = recording.says.iter().partition(|rule| rule.saw.is_some());
    for rule in cued {
        sheet.item(&["script", "default"]);
        sheet.set("saw", &rule.saw);
        sheet.set("say", &rule.say);
    }
    let scripted = |call: &Call| json!({"tool": call.tool, "args": call.args, "as_text": recording.call_as});
    for turn in calling {
        sheet.item(&["script", "default"]);
        sheet.set("turn", turn.number.saturating_sub(earlier).max(1));
        sheet.set("calls", Vec::from_iter(turn.calls.iter().map(scripted)));
    }
    let said = turns(job.span.start, job.span.end).filter_map(|turn| turn.say.as_ref());
    for say in IndexSet::<_>::from_iter(uncued.iter().filter_map(|rule| rule.say.as_ref()).chain(said)) {
        sheet.item(&["script", "default"]);
        sheet.comment("A reply for a request that gets no call. JSON is used where its form is asked for.");
        sheet.set("say", say);
    }
}
