//! Writes the tool under test, with each of its effects.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::effect::{Effects, SeenEffect};
use super::fields::{Rules, Samples};
use super::jobs::ReviewedJobs;
use super::outgoing::shown;
use super::places::{self, Sample};
use super::replays::{Replay, Replays};
use super::rows::SeenRows;
use super::sheet::Sheet;
use super::tree;
use super::words::Words;
use crate::record::recording::{AppRecording, Origin};
use crate::spec::scenario::ValueType;
use crate::support::text;
use crate::support::value::{self, Object};

/// More unchecked fields than this get no line of their own.
const MOST_SUGGESTED: usize = 6;
/// A send that waits for longer than this many seconds was scheduled.
const SOON: u64 = 60;

pub struct ToolWriter<'a> {
    pub recording: &'a AppRecording,
    pub story: &'a ReviewedJobs<'a>,
    pub effects: &'a Effects<'a>,
    pub replays: &'a Replays,
    pub words: &'a Words,
    pub rows: Option<&'a SeenRows>,
    /// The call's arguments as the reviewer saw them, and all that the reviewer was shown.
    pub seen: &'a Object,
    pub review: &'a Value,
}

pub fn parameters(args: &Object) -> IndexMap<&String, ValueType> {
    let kind = |arg| if ValueType::Integer.fits(arg) { ValueType::Integer } else { ValueType::of(arg) };
    args.iter().filter(|(_, arg)| !arg.is_null()).map(|(name, arg)| (name, kind(arg))).collect()
}

impl<'a> ToolWriter<'a> {
    /// Gives what the user must see to.
    pub fn write(&self, sheet: &mut Sheet) -> Vec<String> {
        let (job, tool, Effects { all, own }) = (&self.story.approved, self.story.tool, self.effects);
        sheet.table(&["tools", tool]);
        let rules = Vec::from_iter((0..all.len()).map(|index| self.samples(index).rules(&all[index], sheet)));
        sheet.set("parameters", parameters(&job.args));
        let is_placed = |name: &String, rules: &Rules| rules.places.has(name);
        let held = job.args.keys().filter(|name| rules.get(*own).is_none_or(|rules| is_placed(name, rules)));
        let held = Vec::from_iter(held.filter(|name| self.rows.is_none_or(|rows| rows.held.contains(name))));
        sheet.set("binds", self.rows.map(|_| &held));
        identity(sheet, &job.args, held);
        if !job.is_reviewed() {
            sheet.guess("the app asks for no approval. If it does, record again and approve");
            sheet.set("gate", "never");
        } else if !job.earlier.is_empty() {
            sheet.set("approvals", job.earlier.len() + 1);
        }
        if all.is_empty() {
            return Vec::new();
        }
        let (sent, unsent): (Vec<_>, Vec<_>) =
            job.args.keys().partition(|name| rules.iter().any(|it| is_placed(name, it)));
        let is_lost = |(name, part): &(String, &Value)| {
            !part.is_object()
                && !part.is_array()
                && rules.iter().all(|it| !is_placed(name, it) && !it.quoted.contains(name))
        };
        let lost = places::parts(&job.args).into_iter().filter(is_lost).map(|(name, _)| format!("`{name}`"));
        if let Some(lost) = Some(text::list(lost)).filter(|lost| !lost.is_empty()) {
            sheet.guess(&format!("no field of a request is {lost}, so a wrong value would pass"));
        }
        if !unsent.is_empty() {
            sheet.set("binds", sent);
        }
        self.effect(sheet, *own, &rules[*own], &["tools", tool]);
        for index in (0..all.len()).filter(|index| index != own) {
            let path = ["tools", tool, "then", &all[index].name];
            sheet.table(&path);
            self.order(sheet, index);
            self.need(sheet, index);
            self.effect(sheet, index, &rules[index], &path);
        }
        let strayed =
            all.iter().zip(&rules).flat_map(|(effect, rules)| rules.strayed.iter().map(move |it| (effect, it)));
        let problem = |(effect, name): (&SeenEffect<'_>, _)| {
            format!(
                "{} did not follow `{name}` to another value. If it is meant to, that is a bug",
                shown(&effect.sent.request)
            )
        };
        strayed.map(problem).collect()
    }

    fn samples(&self, index: usize) -> Samples<'a> {
        let (effect, effects) = (&self.effects.all[index], self.effects);
        let sample = |replay: &'a Option<Replay>| {
            let replay = replay.as_ref()?;
            Some(Sample { args: &replay.args, payload: &effects.made(index, replay)?.1.payload })
        };
        let (mut same, varied) = (sample(&self.replays.same), sample(&self.replays.varied));
        let mut own = Sample { args: self.seen, payload: &effect.payload };
        // Two replays begin on one day, so they cannot show a date for what it is.
        if effect.sent.origin != Origin::Recorded {
            own = same.take().unwrap_or(own);
        }
        let (proposed, secrets) = (&self.story.approved.args, &self.recording.secrets);
        Samples { own, proposed, same, varied, review: self.review, secrets }
    }

    fn effect(&self, sheet: &mut Sheet, index: usize, rules: &Rules, path: &[&str]) {
        let effect = &self.effects.all[index];
        sheet.set("route", &effect.route_name);
        sheet.set("when", Some(&effect.when).filter(|when| !when.is_empty()));
        if self.is_later(index) {
            let guess = format!("the app may call the job done before it sends {}", shown(&effect.sent.request));
            let is_meant = sheet.ask(&format!("later.{}", effect.name), &guess, &["meant", "bug"]) == "meant";
            sheet.set("later", is_meant);
        }
        if index == self.effects.own || !rules.places.payload.is_empty() {
            sheet.comment("Where each argument is in the request.");
            sheet.set("payload", &rules.places.payload);
        }
        if rules.places.fields.is_empty() && rules.untried.is_empty() {
            return;
        }
        sheet.table(&[path, &["fields"]].concat());
        let fields = rules.places.fields.iter().filter(|(_, it)| !self.recording.secrets.are_in(json!(it).to_string()));
        fields.for_each(|(place, field)| sheet.set(place, field));
        if !rules.untried.is_empty() {
            sheet.comment("Nothing checks the other fields. Take the # from each that is always the same.");
        }
        let short =
            rules.untried.iter().filter(|(_, sent)| sent.to_string().len() < 80 && !value::text(sent).contains('\n'));
        short.take(MOST_SUGGESTED).for_each(|(place, sent)| sheet.suggest(place, &json!({"is": sent})));
    }

    fn is_later(&self, index: usize) -> bool {
        let (sent, last) = (self.effects.all[index].sent, self.words.last(self.replays));
        let replayed = self.replays.same.as_ref().and_then(|replay| self.effects.made(index, replay));
        let is_deferred = replayed.is_some_and(|(_, made)| match self.words.polled {
            Some(_) => made.said.is_some() && made.said.as_ref() == last,
            None => made.waited > SOON,
        });
        is_deferred || sent.origin == Origin::Recorded && self.words.was_over_by(sent.at, self.replays)
    }

    /// An effect comes after those that came before it in the recording and in each plain replay.
    fn order(&self, sheet: &mut Sheet, index: usize) {
        let Effects { all, own } = self.effects;
        let precedes = |other: &usize| {
            let mut plain = self.replays.same.iter().chain(&self.replays.varied);
            plain.all(|it| {
                self.effects.made(*other, it).zip(self.effects.made(index, it)).is_none_or(|(a, b)| a.0 < b.0)
            })
        };
        let before = Vec::from_iter((0..index).filter(precedes));
        if index < *own || before.len() < index || *own > 0 {
            let name = |other: &usize| if other == own { self.story.tool } else { &all[*other].name };
            sheet.set("after", IndexSet::<_>::from_iter(before.iter().map(name)));
        }
    }

    /// An effect is required unless the app was seen to finish without it, and to call that a success.
    fn need(&self, sheet: &mut Sheet, index: usize) {
        let effect = &self.effects.all[index];
        let shrugs = self.replays.refused.get(index).is_some_and(|replay| {
            let is_tried = replay.sends.iter().any(|it| self.effects.index_of(&it.route, &it.payload) == Some(index));
            is_tried
                && self.effects.made(index, replay).is_none()
                && replay.word() == self.replays.same.as_ref().and_then(Replay::word)
        });
        if shrugs {
            let line = shown(&effect.sent.request);
            let guess = format!(
                "the app may finish without {line} when that is refused, as it does. It must still try, and only once"
            );
            let need = sheet.ask(&format!("need.{}", effect.name), &guess, &["best-effort", "required", "optional"]);
            sheet.set("need", need);
        }
    }
}

/// The ids among the arguments that are sent, or else the short texts, such as an address.
fn identity(sheet: &mut Sheet, args: &Object, sent: Vec<&String>) {
    let is_word = |name: &&&String| args[**name].as_str().is_some_and(|text| !text.contains(char::is_whitespace));
    let mut chosen = Vec::from_iter(sent.iter().filter(|name| tree::names_id(name)));
    if chosen.is_empty() {
        chosen.extend(sent.iter().filter(is_word));
    }
    sheet.comment("Two effects that agree in these arguments are a duplicate.");
    sheet.set("identity", chosen);
}
