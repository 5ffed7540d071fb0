//! Writes a route for each request that no built-in provider serves, and a notice for each message that is no effect.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::effect::SeenEffect;
use super::jobs::{ReviewedJobs, message_with};
use super::outgoing::{shown, weight};
use super::sheet::Sheet;
use super::tree;
use crate::record::recording::{Answered, AppRecording, Outgoing};
use crate::support::secrets::may_be_token;
use crate::support::value::{self, Object};

/// The fields by which two messages on one route are told apart, the best first.
const ADDRESSING: [&str; 6] = ["to", "channel", "recipient", "email", "subject", "type"];

pub struct Routes<'a> {
    recording: &'a AppRecording,
    story: &'a ReviewedJobs<'a>,
    effect: Option<&'a SeenEffect<'a>>,
    /// A name and a request for each address that needs a route.
    own: IndexMap<String, (String, &'a Outgoing)>,
}

impl<'a> Routes<'a> {
    pub fn of(recording: &'a AppRecording, story: &'a ReviewedJobs<'a>, effect: Option<&'a SeenEffect<'a>>) -> Self {
        let mut routes = Self { recording, story, effect, own: IndexMap::new() };
        let all = effect.map(|effect| effect.sent).into_iter().chain(&recording.outgoing);
        for sent in all.filter(|sent| matches!(sent.answered, Answered::Stub(_))) {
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

    fn args(&self, sent: &Outgoing) -> &'a Object {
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

    /// Whether its route makes effects: a vendor's does, the tool's, and the one that carries the reviewer's links.
    fn is_on_effect_route(&self, sent: &Outgoing) -> bool {
        let with_links = message_with(self.recording, self.story.approved.decision);
        let mut chosen = self.effect.map(|effect| effect.sent).into_iter().chain(with_links);
        match &sent.answered {
            Answered::Provider { route, .. } => route.effect,
            Answered::Stub(_) => chosen.any(|other| self.address(other) == self.address(sent)),
        }
    }

    pub fn write_notices(&self, sheet: &mut Sheet) {
        let messages = self.recording.outgoing.iter().filter(|sent| self.is_on_effect_route(sent));
        let notice = |sent: &Outgoing| {
            let payload = sent.served(self.args(sent)).1;
            let effect = self.effect.filter(|effect| self.address(effect.sent) == self.address(sent));
            // A request that nothing tells from the effect is one, whenever it was sent.
            let when = match effect {
                Some(effect) if weight(sent, self.args(sent)).0 >= self.placed(effect).max(1) => None,
                Some(effect) => Some(telling(&payload, &effect.payload)?),
                None => Some(telling(&payload, &Value::Null).unwrap_or_default()),
            };
            Some(json!({"route": self.name_of(sent), "when": when?}))
        };
        let notices = IndexSet::<_>::from_iter(messages.filter_map(notice));
        if !notices.is_empty() {
            sheet.guess("the messages under `notices` need no approval, so a duplicate of one passes");
            sheet.set("notices", notices);
        }
    }

    fn placed(&self, effect: &SeenEffect<'_>) -> usize {
        self.story.approved.args.keys().filter(|name| effect.places.has(name)).count()
    }

    pub fn write(&self, sheet: &mut Sheet) {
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
            if self.is_on_effect_route(sent) {
                sheet.set("effect", true);
                route.mime.iter().for_each(|place| sheet.set("mime", place));
                Some(&route.types).filter(|types| !types.is_empty()).iter().for_each(|types| sheet.set("types", types));
                match sent.key_place(&payload) {
                    Some(key) => {
                        sheet.guess(&format!("{} honours the idempotency key that it is sent", shown(&sent.request)));
                        sheet.set("key", key);
                    }
                    None => {
                        sheet.comment("No idempotency key was sent. If the vendor takes one: key = \"header:NAME\"")
                    }
                }
                reply.get_mut("id").into_iter().for_each(|id| *id = "{id}".into());
            } else if sent.may_be_effect() {
                sheet.guess(&format!("{} is harmless, so nothing checks it", shown(&sent.request)));
            }
            sheet.comment("A stub. Write here what the real service answers, as far as the app reads it.");
            sheet.set("reply", reply);
        }
    }
}

/// A field by which a message differs from another. What may vary in it becomes `*`.
fn telling(payload: &Value, other: &Value) -> Option<Object> {
    ADDRESSING.into_iter().find_map(|name| {
        let text = |payload: &Value| Some(value::text(tree::leaves(payload.get(name)?).first()?.1));
        let pattern = |text: String| {
            let is_address = text.contains('@') || name == "channel";
            let words = text.split(' ').map(|word| if tree::has_digit(word) && !is_address { "*" } else { word });
            Vec::from_iter(words).join(" ")
        };
        let own =
            text(payload).map(pattern).filter(|own| own != "*" && Some(own) != text(other).map(pattern).as_ref())?;
        Some(value::object([(name, own.into())]))
    })
}
