//! Offers a precondition for each flag and each state that the app read from a vendor before it sent.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::effect::Effects;
use super::jobs::ReviewedJobs;
use super::routes::Routes;
use super::sheet::Sheet;
use crate::record::recording::{Answered, Outgoing};
use crate::support::value::Object;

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
        let fields =
            read.iter().flat_map(|(key, (sent, whole))| whole.iter().map(move |field| (key, sent, whole, field)));
        let offers = fields.filter_map(|(key, sent, whole, (name, now))| {
            let (holds, broken) = match now {
                _ if FIXED.contains(&&**name) || !name.chars().all(|c| c.is_alphanumeric() || c == '_') => return None,
                Value::Bool(flag) => (format!("{name} == {flag}"), json!(!flag)),
                Value::String(word) if ["status", "state"].contains(&&**name) && !word.contains('\'') => {
                    (format!("{name} == '{word}'"), json!(if word == "failed" { "cancelled" } else { "failed" }))
                }
                _ => return None,
            };
            Some((key, sent, whole, name, holds, broken))
        });
        for (key, sent, whole, name, holds, broken) in offers.take(MOST_OFFERED) {
            let label = format!("{}_{name}", key.split('/').next().unwrap_or_default());
            let guess = format!("the app read `{holds}` of {key}, and may send even if that changes during the review");
            if sheet.ask(&format!("check.{label}"), &guess, &["no", "yes"]) == "yes" {
                let record = own.records.entry(key.clone()).or_default();
                record.insert(name.clone(), whole[name].clone());
                if !sent.is_built_in() {
                    record.extend(whole.clone());
                    own.served.insert(routes.name_of(sent), key.clone());
                }
                own.chosen
                    .push((label, json!({"record": key, "holds": holds, "reason": name, "broken": {name: broken}})));
            }
        }
        own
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
