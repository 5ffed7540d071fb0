//! What one of the app's own requests says, and the route that would serve it.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::places::Places;
use super::tree;
use crate::record::recording::{Answered, Outgoing};
use crate::spec::scenario::{KeyPlace, Route, ValueType};
use crate::support::secrets::may_be_token;
use crate::support::value::{self, Object};
use crate::world::{ProviderCall, Request};

/// A request in a few words, without anything in its path that may be a secret.
pub fn shown(request: &Request) -> String {
    let path = request.uri.path().split('/').map(|part| if may_be_token(part) { "…" } else { part });
    format!("{} {}{}", request.method, request.host.as_deref().unwrap_or_default(), Vec::from_iter(path).join("/"))
}

pub fn exchanges_token(request: &Request) -> bool {
    let body = String::from_utf8_lossy(request.body.as_deref().unwrap_or_default());
    body.contains("grant_type") || ["/token", "/access_tokens"].iter().any(|end| request.uri.path().ends_with(end))
}

impl Outgoing {
    pub fn may_be_effect(&self) -> bool {
        match &self.answered {
            Answered::Provider { route, .. } => route.effect,
            Answered::Stub(_) => self.writes() && !exchanges_token(&self.request),
        }
    }

    pub fn payload(&self) -> Value {
        self.served(&Object::new()).1
    }

    /// Requests with the same address are on the same route.
    pub fn address(&self, args: &Object) -> String {
        match &self.answered {
            Answered::Provider { name, .. } => name.clone(),
            Answered::Stub(_) => {
                let path = self.path(args).0;
                let shape = path.split('/').map(|part| if part.starts_with('{') { "{}" } else { part });
                let host = self.request.host.as_deref().unwrap_or_default();
                format!("{} {host}{}", self.request.method, Vec::from_iter(shape).join("/"))
            }
        }
    }

    /// Its route, and the payload that a trial would see there.
    pub fn served(&self, args: &Object) -> (Route, Value) {
        if let Answered::Provider { route, payload, .. } = &self.answered {
            return ((**route).clone(), payload.clone());
        }
        let (path, in_path) = self.path(args);
        let read = |route: &Route| ProviderCall::payload(route, &self.request, in_path.clone());
        let mut route = Route { method: self.request.method.to_string(), path, ..Route::default() };
        let plain = read(&route).unwrap_or_else(|_| json!({}));
        for (place, text) in tree::leaves(&plain).into_iter().filter_map(|(place, leaf)| Some((place, leaf.as_str()?)))
        {
            let as_mail = Route { mime: Some(place.clone()), ..route.clone() };
            match value::parse(text.as_bytes()) {
                Ok(inner) if (inner.is_object() || inner.is_array()) && !place.contains('.') => {
                    route.types.insert(place, ValueType::of(&inner));
                }
                _ if text.len() > 40 && read(&as_mail).is_ok_and(|mail| mail["to"][0].is_string()) => route = as_mail,
                _ => {}
            }
        }
        let payload = read(&route).unwrap_or(plain);
        (route, payload)
    }

    /// With a placeholder for each segment that is an argument or may be an id, and the values of those.
    fn path(&self, args: &Object) -> (String, Object) {
        let (mut path, mut fields) = (String::new(), Object::new());
        for (at, segment) in self.request.uri.path().trim_end_matches('/').split('/').enumerate().skip(1) {
            let segment = percent_decode_str(segment).decode_utf8_lossy();
            let is_name = |name: &&String| name.chars().all(|c| c.is_alphanumeric() || c == '_');
            let arg = args.iter().find(|(_, arg)| value::text(arg) == segment).map(|(name, _)| name).filter(is_name);
            let is_version = at <= 2 && segment.len() <= 10 && (at == 1 || segment.starts_with('v'));
            let varies = tree::has_digit(&segment) && !is_version || segment.contains(['{', '}']);
            match arg.cloned().or(varies.then(|| format!("part{at}"))) {
                Some(name) => {
                    path += &format!("/{{{name}}}");
                    fields.insert(name, segment.into());
                }
                None => path += &format!("/{segment}"),
            }
        }
        (if path.is_empty() { "/".to_owned() } else { path }, fields)
    }

    /// Where its idempotency key is, as a route says it.
    pub fn key_place(&self, payload: &Value) -> Option<String> {
        let is_key = KeyPlace::is_usual_name;
        let header =
            self.request.headers.keys().find(|name| is_key(name.as_str())).map(|name| format!("header:{name}"));
        let field = tree::leaves(payload).into_iter().find(|(place, _)| is_key(&tree::name(place)));
        header.or(field.map(|(place, _)| format!("body:{place}")))
    }
}

/// How much a request looks like the call's effect: the arguments that it holds, and whether a vendor calls it one.
pub fn weight(sent: &Outgoing, args: &Object) -> (usize, bool, usize) {
    let places = Places::of(args, &sent.served(args).1);
    let placed = args.keys().filter(|name| places.has(name)).count();
    (placed, matches!(sent.answered, Answered::Provider { .. }), places.quoted.len())
}
