//! Writes the workload: the tool with its effect, the routes around it, and the model's script.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::effect::SeenEffect;
use super::jobs::ReviewedJobs;
use super::outgoing::shown;
use super::routes::Routes;
use super::sheet::Sheet;
use super::tree;
use crate::record::recording::{Answered, AppRecording};
use crate::spec::protocol::Call;
use crate::spec::scenario::ValueType;
use crate::support::text;
use crate::support::value::Object;

/// More unchecked fields than this get no line of their own.
const MOST_SUGGESTED: usize = 6;

pub fn write(recording: &AppRecording, story: &ReviewedJobs<'_>, effect: Option<&SeenEffect<'_>>) -> Sheet {
    let (mut sheet, routes) = (Sheet::default(), Routes::of(recording, story, effect));
    sheet.comment("What the agent does. `killpoint record` wrote this, and it is yours to edit.");
    sheet.set("format", 1);
    sheet.set("prompt", &story.approved.prompt);
    let providers = IndexSet::<_>::from_iter(recording.outgoing.iter().filter_map(|sent| match &sent.answered {
        Answered::Provider { provider, .. } => Some(provider),
        Answered::Stub(_) => None,
    }));
    if !providers.is_empty() {
        sheet.set("providers", providers);
    }
    routes.write_notices(&mut sheet);
    if !recording.records.is_empty() {
        sheet.table(&["records"]);
        sheet.guess("the app read these from its provider, and their fields are made up");
        recording.records.iter().for_each(|(key, fields)| sheet.set(key, fields));
    }
    sheet.table(&["tools", story.tool]);
    sheet.set("parameters", parameters(&story.approved.args));
    match effect {
        Some(effect) => operation(&mut sheet, recording, story, effect, &routes.name_of(effect.sent)),
        None => identity(&mut sheet, &story.approved.args, story.approved.args.keys().collect()),
    }
    routes.write(&mut sheet);
    script(&mut sheet, recording, story);
    sheet
}

fn parameters(args: &Object) -> IndexMap<&String, ValueType> {
    let kind = |arg| if ValueType::Integer.fits(arg) { ValueType::Integer } else { ValueType::of(arg) };
    args.iter().filter(|(_, arg)| !arg.is_null()).map(|(name, arg)| (name, kind(arg))).collect()
}

/// The ids among the arguments that are sent, or else the short texts, such as an address.
fn identity(sheet: &mut Sheet, args: &Object, sent: Vec<&String>) {
    let is_word = |name: &&&String| args[**name].as_str().is_some_and(|text| !text.contains(char::is_whitespace));
    let mut chosen = Vec::from_iter(sent.iter().filter(|name| tree::names_id(name)));
    if chosen.is_empty() {
        chosen.extend(sent.iter().filter(is_word));
    }
    let names = text::list(chosen.iter().map(|name| format!("`{name}`")));
    sheet.guess(&match chosen.is_empty() {
        true => "a second effect of this tool is a duplicate, whatever its arguments".to_owned(),
        false => format!("two effects with the same {names} are a duplicate"),
    });
    sheet.set("identity", chosen);
}

fn operation(
    sheet: &mut Sheet,
    recording: &AppRecording,
    story: &ReviewedJobs<'_>,
    effect: &SeenEffect<'_>,
    route: &str,
) {
    let (args, places) = (&story.approved.args, &effect.places);
    let (sent, unsent): (Vec<_>, Vec<_>) = args.keys().partition(|name| places.has(name));
    identity(sheet, args, sent.clone());
    if let Some(rival) = effect.rival {
        let (own, rival) = (shown(&effect.sent.request), shown(&rival.request));
        sheet.guess(&format!("the effect is {own}, and not {rival}, which also followed the approval"));
    }
    sheet.set("route", route);
    sheet.comment("Where each argument is in the request.");
    sheet.set("payload", &places.payload);
    if !unsent.is_empty() {
        sheet.set("binds", sent);
    }
    let is_in_template = |name: &String| {
        places
            .fields
            .values()
            .filter_map(|field| field.is.as_ref()?.as_str())
            .any(|is| is.contains(&format!("{{{name}}}")))
    };
    let lost = Vec::from_iter(unsent.into_iter().filter(|name| !is_in_template(name)));
    if !lost.is_empty() {
        sheet.guess(&format!(
            "no field of the request is {}, so a wrong value would pass",
            text::list(lost.iter().map(|name| format!("`{name}`")))
        ));
    }

    let is_secret = |value: &Value| recording.secrets.are_in(value.to_string());
    let key = effect.sent.key_place(&effect.payload).or_else(|| json!(effect.route.key).as_str().map(str::to_owned));
    let mut others = tree::leaves(&effect.payload);
    others.retain(|(place, sent)| {
        !places.covers(place) && !is_secret(sent) && **sent != "" && key != Some(format!("body:{place}"))
    });
    if places.fields.is_empty() && others.is_empty() {
        return;
    }
    sheet.table(&["tools", story.tool, "fields"]);
    places
        .fields
        .iter()
        .filter(|(_, field)| !is_secret(&json!(field)))
        .for_each(|(place, field)| sheet.set(place, field));
    // A field in which a second item would add a recipient holds the first.
    let chooses = |place: &str| effect.route.is_sensitive(&format!("{}.1", place.trim_end_matches(".0")));
    let (sensitive, plain): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|(place, _)| effect.route.is_sensitive(place) || chooses(place));
    for (place, sent) in sensitive {
        sheet.guess(&format!("`{place}` chooses who gets the effect, and this value is meant"));
        sheet.set(&place, json!({"is": sent}));
    }
    if !plain.is_empty() {
        sheet.comment("Nothing checks the other fields. Take the # from each that is always the same.");
    }
    let fits_a_line = |sent: &Value| sent.to_string().len() < 80 && !sent.as_str().is_some_and(|it| it.contains('\n'));
    for (place, sent) in plain.into_iter().filter(|(_, sent)| fits_a_line(sent)).take(MOST_SUGGESTED) {
        sheet.suggest(&place, &json!({"is": sent}));
    }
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
