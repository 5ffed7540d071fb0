//! Writes a route for each request that no built-in provider serves.

use indexmap::IndexMap;
use serde_json::Value;

use super::jobs::ReviewedJobs;
use super::outgoing::shown;
use super::sheet::Sheet;
use crate::record::recording::{Answered, AppRecording, Outgoing};
use crate::support::secrets::may_be_token;
use crate::support::value::Object;

pub struct Routes<'a> {
    pub recording: &'a AppRecording,
    story: &'a ReviewedJobs<'a>,
    /// A name and a request for each address that needs a route.
    own: IndexMap<String, (String, &'a Outgoing)>,
}

impl<'a> Routes<'a> {
    pub fn of(recording: &'a AppRecording, story: &'a ReviewedJobs<'a>) -> Self {
        let mut routes = Self { recording, story, own: IndexMap::new() };
        let all = story.approved.sends(recording).chain(&recording.outgoing);
        for sent in all.filter(|sent| !sent.is_built_in()) {
            let address = routes.address(sent);
            let word = address.rsplit(['/', ' ']).find(|word| word.contains(char::is_alphabetic)).unwrap_or_default();
            let name = format!("{}_{word}", sent.request.method).to_lowercase();
            let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            if name == story.tool || routes.own.values().any(|(taken, _)| *taken == name) {
                name += &format!("_{}", routes.own.len() + 1);
            }
            routes.own.entry(address).or_insert((name, sent));
        }
        routes
    }

    pub fn args(&self, sent: &Outgoing) -> &'a Object {
        let ReviewedJobs { approved, declined, .. } = self.story;
        &declined.as_ref().filter(|job| job.span.contains(&sent.at)).unwrap_or(approved).args
    }

    fn address(&self, sent: &Outgoing) -> String {
        sent.address(self.args(sent))
    }

    pub fn name_of(&self, sent: &Outgoing) -> String {
        let address = self.address(sent);
        self.own.get(&address).map_or(address.clone(), |(name, _)| name.clone())
    }

    /// `served` gives the record that answers a route. `is_watched` says whether a request's route makes effects.
    pub fn write(
        &self,
        sheet: &mut Sheet,
        served: &IndexMap<String, String>,
        keys: &[(String, String)],
        is_watched: impl Fn(&Outgoing) -> bool,
    ) {
        for (name, sent) in self.own.values() {
            let Answered::Stub(reply) = &sent.answered else { continue };
            let ((route, payload), mut reply) = (sent.served(self.args(sent)), reply.clone());
            sheet.table(&["routes", name]);
            sent.request.host.iter().for_each(|host| sheet.set("host", host));
            sheet.set("method", if route.method == "HEAD" { "GET" } else { &route.method });
            sheet.set("path", &route.path);
            let is_secret = |(name, sent): &(&String, &Value)| {
                sent.as_str().is_some_and(|text| {
                    self.recording.secrets.are_in(text) || name.starts_with("part") && may_be_token(text)
                })
            };
            let hidden = payload.as_object().into_iter().flatten().filter(is_secret).map(|(name, _)| name);
            Some(Vec::from_iter(hidden)).filter(|all| !all.is_empty()).iter().for_each(|all| sheet.set("hides", all));
            if is_watched(sent) {
                sheet.set("effect", true);
                route.mime.iter().for_each(|place| sheet.set("mime", place));
                Some(&route.types).filter(|types| !types.is_empty()).iter().for_each(|types| sheet.set("types", types));
                let replayed =
                    keys.iter().find(|(route, _)| route == name).map(|(_, header)| format!("header:{header}"));
                match sent.key_place(&payload).or(replayed) {
                    Some(key) => {
                        sheet.guess(&format!("{} honours the idempotency key that it is sent", shown(&sent.request)));
                        sheet.set("key", key);
                    }
                    None => {
                        sheet.comment("No idempotency key was sent. If the vendor takes one: key = \"header:NAME\"")
                    }
                }
                reply.get_mut("id").into_iter().for_each(|id| *id = "{id}".into());
            } else if let Some(record) = served.get(name) {
                sheet.set("record", record);
                continue;
            } else if sent.may_be_effect()
                && !sent.may_only_read()
                && !sent.gives_credential(self.recording)
                && !sheet.has_asked(&format!("effect.{name}"))
            {
                sheet.guess(&format!("{} is harmless, so nothing checks it", shown(&sent.request)));
            }
            sheet.comment("A stub. Write here what the real service answers, as far as the app reads it.");
            sheet.set("reply", reply);
        }
    }
}
