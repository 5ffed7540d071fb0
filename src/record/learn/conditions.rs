//! Offers a precondition for each flag and each state that the app read from a vendor before it sent, or that is in a
//! row of its own which the call names.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::effect::Effects;
use super::jobs::ReviewedJobs;
use super::replays::Replay;
use super::routes::Routes;
use super::sheet::Sheet;
use super::tables::NamedRow;
use super::tree;
use crate::record::recording::{Answered, Outgoing};
use crate::support::value::{self, Object};

/// Of the vendors' fields, and again of the app's own.
const MOST_OFFERED: usize = 5;
/// Every object of a vendor's has these, and they never change.
const FIXED: [&str; 2] = ["livemode", "ok"];

#[derive(Default)]
pub struct Conditions {
    /// The records of the workload, with the fields that the preconditions name.
    pub records: IndexMap<String, Object>,
    /// The record that answers a stub's route in place of its reply, by the route's name.
    pub served: IndexMap<String, String>,
    /// Each with its name.
    pub chosen: Vec<(String, Value)>,
    /// The store that has the manifest's `[rows]`, once that is settled.
    pub database: Option<String>,
    /// Its tables that have one of the records, each with the column of the id.
    pub tables: IndexMap<String, String>,
}

/// A field that may be a precondition.
struct Candidate<'a> {
    name: &'a str,
    now: &'a Value,
    broken: Value,
}

impl<'a> Candidate<'a> {
    fn of((name, now): (&'a String, &'a Value), is_flag: bool) -> Option<Self> {
        let broken = match now {
            _ if FIXED.contains(&&**name) || !name.chars().all(|c| c.is_alphanumeric() || c == '_') => return None,
            Value::Bool(flag) => json!(!flag),
            Value::Number(bit) if is_flag => json!(u8::from(bit.as_u64() == Some(0))),
            Value::String(bit) if is_flag => json!(u8::from(bit == "0").to_string()),
            Value::String(word) if tree::names_state(name) && !word.contains('\'') => {
                let other = if word.eq_ignore_ascii_case("failed") { "cancelled" } else { "failed" };
                json!(if *word == word.to_uppercase() { other.to_uppercase() } else { other.to_owned() })
            }
            _ => return None,
        };
        Some(Self { name, now, broken })
    }

    fn holds(&self) -> String {
        let now = self.now.as_str().map_or(value::text(self.now), |word| format!("'{word}'"));
        format!("{} == {now}", self.name)
    }
}

/// The flags and states in the rows that a call names.
fn in_rows<'a>(replay: &'a Replay, args: &Object) -> Vec<(NamedRow<'a>, Vec<Candidate<'a>>)> {
    let with_fields = |named: NamedRow<'a>| {
        let fields = named.row.iter().filter_map(|field| Candidate::of(field, named.is_flag(field.0))).collect();
        (named, fields)
    };
    replay.tables.iter().filter_map(|table| table.named_by(args)).map(with_fields).collect()
}

/// Whether the app's own data has anything to offer.
pub fn may_be_in_rows(replay: &Replay) -> bool {
    in_rows(replay, &replay.args).iter().any(|(_, fields)| !fields.is_empty())
}

impl Conditions {
    pub fn of(story: &ReviewedJobs<'_>, routes: &Routes<'_>, effects: &Effects<'_>, sheet: &mut Sheet) -> Self {
        let mut own = Self { records: routes.recording.records.clone(), ..Self::default() };
        let Some(effect) = effects.all.get(effects.own) else { return own };
        let before = story.approved.span.start..effect.sent.at.min(story.approved.span.end);
        let reads = routes.recording.outgoing.iter().filter(|sent| !sent.writes() && before.contains(&sent.at));
        let read = IndexMap::<_, _>::from_iter(
            reads.filter_map(|sent| object(sent, routes).map(|(key, it)| (key, (sent, it)))),
        );
        let offers = read.iter().flat_map(|(key, (sent, whole))| {
            whole.iter().filter_map(|field| Candidate::of(field, false)).map(move |field| (key, sent, whole, field))
        });
        for (key, sent, whole, field) in offers.take(MOST_OFFERED) {
            let found = format!("the app read `{}` of {key}", field.holds());
            if own.offer(key, &field, &found, sheet) && !sent.is_built_in() {
                own.records[key].extend(whole.clone());
                own.served.insert(routes.name_of(sent), key.clone());
            }
        }
        own
    }

    /// `first` ended before the model's call, so it has none of the job's own rows.
    pub fn add_rows(&mut self, first: &Replay, args: &Object, sheet: &mut Sheet) {
        let rows = in_rows(first, args);
        let offers = rows.iter().flat_map(|(named, fields)| fields.iter().map(move |field| (named, field)));
        for (named, field) in offers.take(MOST_OFFERED) {
            let (key, database) = (named.record(), &named.table.database);
            let found = format!("the app has `{}` in its row {key}", field.holds());
            if self.database.as_ref().is_none_or(|own| own == database) && self.offer(&key, field, &found, sheet) {
                self.database = Some(database.clone());
                self.tables.insert(named.table.title(), named.column.to_owned());
            }
        }
    }

    /// Says whether the user wants it.
    fn offer(&mut self, key: &str, field: &Candidate<'_>, found: &str, sheet: &mut Sheet) -> bool {
        let table = key.split('/').next().unwrap_or_default();
        let words = table.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let label = Vec::from_iter(words.chain([field.name])).join("_");
        let guess = format!("{found}, and may send even if that changes during the review");
        let is_wanted = sheet.ask(&format!("check.{label}"), &guess, &["no", "yes"]) == "yes";
        if is_wanted {
            let Candidate { name, now, broken } = field;
            self.records.entry(key.to_owned()).or_default().insert((*name).to_owned(), (*now).clone());
            self.chosen.push((
                label,
                json!({"record": key, "holds": field.holds(), "reason": name, "broken": {*name: broken}}),
            ));
        }
        is_wanted
    }
}

/// The record that a read stands for, with those of its fields that a trial can change.
fn object(sent: &Outgoing, routes: &Routes<'_>) -> Option<(String, Object)> {
    match &sent.answered {
        Answered::Provider { read, .. } => read.clone(),
        Answered::Stub(reply) => {
            let whole = reply.as_object().filter(|_| routes.recording.reply_for(&sent.request).is_some())?;
            Some((format!("{}/1", routes.name_of(sent).trim_start_matches("get_")), whole.clone()))
        }
    }
}
