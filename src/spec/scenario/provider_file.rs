//! A vendor's routes in a file of their own, and what a workload makes of its routes together.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::route::Route;
use super::webhook::Webhook;
use super::workload::Workload;
use crate::support::value;

/// A vendor's routes, for a workload to take with `providers`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderFile {
    /// The version of this file's format, which is 1.
    #[serde(default, rename = "format")]
    _format: Option<u32>,
    /// Variables that point the vendor's clients at the world. `{url}` and `{token}` are filled in.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Keys for each route that does not set them, and to whose kind they apply.
    #[serde(default)]
    shared: Route,
    /// The vendor's routes, by name. A workload's own route of the same name or path replaces one.
    #[serde(default)]
    routes: IndexMap<String, Route>,
    /// How the vendor calls the app back, by the name under which a manifest lists it.
    #[serde(default)]
    webhooks: IndexMap<String, Webhook>,
}

impl ProviderFile {
    /// Adds the routes and webhooks, and gives the table and name of each. A workload's own tools and routes come first, so that a route that
    /// is new in a provider's file never breaks a workload.
    pub(super) fn add_to(self, workload: &mut Workload) -> serde_json::Result<Vec<[String; 2]>> {
        let mut routes = IndexMap::new();
        for (name, route) in &self.routes {
            let mut route = self.with_shared(route)?;
            route.complete(name);
            let clashes = |(name, own): (&String, &Route)| {
                let mut own = own.clone();
                own.complete(name);
                own.clashes_with(&route)
            };
            let is_named = workload.tools.values().any(|tool| tool.route.as_ref() == Some(name));
            let is_taken = workload.tools.get(name).is_some_and(|tool| tool.route.is_none() && !route.effect)
                || workload.routes.iter().any(clashes);
            // As a further effect, a delivery is apart from the making of what it delivers.
            let is_further = workload.rules().any(|rule| !rule.is_own() && rule.route == name);
            if is_further && route.parent.as_ref().is_some_and(|parent| parent.resends) {
                route.counts_as = None;
            }
            if !workload.routes.contains_key(name) && (is_named || is_further || !is_taken) {
                routes.insert(name.clone(), route);
            }
        }
        let is_gone = |name: &String, routes: &IndexMap<String, Route>| {
            let serves = |kept: &Route| kept.makes_objects() || kept.shown.is_some();
            self.routes.contains_key(name) && !workload.routes.get(name).or(routes.get(name)).is_some_and(serves)
        };
        while let Some(at) = routes.values().position(|route| route.needs().any(|name| is_gone(name, &routes))) {
            routes.shift_remove_index(at);
        }
        let mut added = Vec::from_iter(routes.keys().map(|name| ["routes".to_owned(), name.clone()]));
        let mut webhooks = self.webhooks.clone();
        webhooks.retain(|name, _| !workload.webhooks.contains_key(name));
        for (name, webhook) in &mut webhooks {
            webhook.events.retain(|it| !it.shown_like.iter().chain([&it.route]).any(|name| is_gone(name, &routes)));
            added.push(["webhooks".to_owned(), name.clone()]);
        }
        workload.webhooks.extend(webhooks);
        workload.routes.extend(routes);
        self.env.into_iter().for_each(|(name, value)| _ = workload.env.entry(name).or_insert(value));
        Ok(added)
    }

    fn with_shared(&self, route: &Route) -> serde_json::Result<Route> {
        let mut shared = self.shared.clone();
        if !route.makes_objects() {
            (shared.key, shared.idempotency) = Default::default();
        }
        shared.page = shared.page.filter(|_| route.lookup.is_some() && !route.finds_by_id());
        shared.missing = shared.missing.filter(|_| route.finds_by_id() || route.record.is_some());
        shared.sensitive = shared.sensitive.filter(|_| route.effect);
        let keys = [json!(shared), json!(route)].into_iter().flat_map(|keys| keys.as_object().cloned()).flatten();
        serde_json::from_value(keys.collect())
    }
}

impl Workload {
    /// The template of the reply that makes an object of this route.
    pub fn reply_of<'a>(&'a self, route: &'a Route) -> Option<&'a Value> {
        let like = route.counts_as.iter().chain(route.drafts()).filter_map(|name| self.routes.get(name));
        [route].into_iter().chain(like).find_map(|route| route.reply.as_ref())
    }

    /// The template in which a look-up shows an object of this route.
    pub fn shown_by<'a>(&'a self, lookup: &'a Route, route: &'a Route) -> Option<&'a Value> {
        let lookup = lookup.shown_like.as_ref().and_then(|name| self.routes.get(name)).unwrap_or(lookup);
        lookup.shown.as_ref().or(route.shown.as_ref()).or(self.reply_of(route))
    }

    /// Whether some list shows this field of an effect's payload, or can be filtered by it.
    pub fn lists(&self, effect: &str, field: &str) -> bool {
        let wanted = format!("payload.{field}.");
        let covers = |path: &str| wanted.starts_with(&format!("{path}.")) || path.starts_with(&wanted);
        let mut lists =
            self.routes.values().filter(|list| list.lookup.as_deref() == Some(effect) && !list.finds_by_id());
        lists.any(|list| {
            let shown = self.routes.get(effect).and_then(|route| self.shown_by(list, route));
            let terms = list.search.iter().flat_map(|search| search.terms.values());
            shown.is_none_or(|shown| value::placeholders_in(shown).into_iter().any(covers))
                || list
                    .filters
                    .as_ref()
                    .is_none_or(|filters| filters.iter().any(|name| covers(&format!("payload.{name}"))))
                || list.finds.values().chain(terms).any(|path| covers(path))
        })
    }
}
