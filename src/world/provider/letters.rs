//! The webhooks that a new object gives rise to, and whether it is pending until they have told how it ends.

use indexmap::IndexMap;
use serde_json::Value;

use super::ledger::Entry;
use super::objects::Objects;
use crate::spec::adapter::Endpoint;
use crate::spec::scenario::{Moment, Webhook, WebhookEvent, Workload};
use crate::support::value::{self, Object};

/// One event, as each try delivers it.
#[derive(Clone)]
pub struct Letter {
    pub vendor: String,
    pub event: String,
    pub id: String,
    /// The id of the object that it tells of.
    pub about: String,
    pub moment: Moment,
    /// A path or a URL.
    pub address: String,
    pub body: Value,
}

/// An event that the app is to get.
pub struct Subscription<'a> {
    vendor: &'a String,
    webhook: &'a Webhook,
    pub event: &'a WebhookEvent,
    address: String,
}

pub fn subscriptions<'a>(
    workload: &'a Workload,
    endpoints: &IndexMap<String, Endpoint>,
    entry: &Entry,
) -> Vec<Subscription<'a>> {
    let mut all = Vec::new();
    for (vendor, webhook) in &workload.webhooks {
        let Some(endpoint) = endpoints.get(vendor) else { continue };
        let own = webhook.callback.as_ref().and_then(|field| value::at(&entry.payload, field)).map(value::text);
        let Some(address) = own.or(endpoint.path.clone()) else { continue };
        let events = webhook.events.iter().filter(|event| event.route == entry.route && endpoint.takes(&event.name));
        all.extend(events.map(|event| Subscription { vendor, webhook, event, address: address.clone() }));
    }
    all
}

impl Subscription<'_> {
    /// `entry` has the status that the event tells of. `index` tells it from the object's other events.
    pub fn letter(self, objects: &Objects<'_>, entry: &Entry, index: usize) -> Letter {
        let Self { vendor, webhook, event, address } = self;
        let (workload, route) = (objects.workload, objects.route(entry));
        let lookup = event.shown_like.as_ref().map_or(route, |name| &workload.routes[name]);
        let parent = route.parent.as_ref().filter(|parent| lookup.lookup.as_ref() == Some(&parent.route));
        let parent = parent.zip(entry.parent.as_ref()).map(|(rule, id)| objects.find_or_assume(&rule.route, id));
        let mut object = objects.show(parent.as_ref().unwrap_or(entry), workload.shown_by(lookup, route));
        let template = Object::from_iter(webhook.shown.clone().into_iter().chain(event.shown.clone()));
        if !template.is_empty() {
            let mut scope = objects.scope(entry);
            scope.extend(value::object([("object", object), ("event", event.name.as_str().into())]));
            object = value::render(&template.into(), &scope);
        }
        let id = format!("00000000-0000-4000-8000-{:09}{index:03}", entry.number.unwrap_or_default());
        let body = webhook.wrap(&event.name, &id, object, entry.created + index as u64);
        let (vendor, about) = (vendor.clone(), entry.id.clone());
        Letter { vendor, event: event.name.clone(), id, about, moment: event.on, address, body }
    }
}
