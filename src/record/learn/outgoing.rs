//! What one of the app's own requests says, and the route that would serve it.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::places::{self, Places, Sample};
use super::tree;
use crate::record::recording::{Answered, AppRecording, Outgoing, exchanges_token};
use crate::spec::scenario::{KeyPlace, Route, ValueType};
use crate::support::secrets::may_be_token;
use crate::support::value::{self, Object};
use crate::world::{ProviderCall, Request};

/// A request in a few words, without anything in its path that may be a secret.
pub fn shown(request: &Request) -> String {
    let path = request.uri.path().split('/').map(|part| if may_be_token(part) { "…" } else { part });
    format!("{} {}{}", request.method, request.host.as_deref().unwrap_or_default(), Vec::from_iter(path).join("/"))
}

/// Words in the path of a request that may only read, although its method is POST.
const READS: [&str; 9] = ["search", "query", "lookup", "list", "get", "find", "validate", "verify", "check"];

impl Outgoing {
    pub fn may_be_effect(&self) -> bool {
        match &self.answered {
            Answered::Provider { route, .. } => route.effect,
            Answered::Stub(_) => self.writes() && !exchanges_token(&self.request),
        }
    }

    /// Whether a later request is authorised by a part of its reply, which makes it a login.
    pub fn gives_credential(&self, recording: &AppRecording) -> bool {
        let Answered::Stub(reply) = &self.answered else { return false };
        let others = recording.outgoing.iter().filter(|other| other.at > self.at);
        let tokens = Vec::from_iter(others.filter_map(|other| other.request.header("authorization")));
        let given = tree::leaves(reply).into_iter().filter(|(place, _)| place != "id");
        given
            .filter_map(|(_, leaf)| leaf.as_str())
            .any(|it| tokens.iter().any(|token| token.ends_with(&format!(" {it}"))))
    }

    pub fn may_only_read(&self) -> bool {
        let last = self.request.uri.path().rsplit(['/', '.', ':']).find(|part| !part.is_empty()).unwrap_or_default();
        let verb = last.split(|c: char| !c.is_ascii_lowercase()).next().unwrap_or_default();
        let payload = self.payload();
        let is_query = payload["query"].as_str().is_some_and(|query| !query.trim_start().starts_with("mutation"));
        READS.contains(&verb) || last == "graphql" && is_query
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

/// How much a payload looks like the call's effect: how many arguments have a field, and how many are anywhere in it.
pub fn weight(payload: &Value, args: &Object) -> (usize, usize) {
    let (places, whole) = (Places::of(Sample { args, payload }, &[]), payload.to_string());
    let quoted = places::parts(args).into_iter().map(|(_, part)| part.to_string()).filter(|part| part.len() > 3);
    (places.held.len(), quoted.filter(|part| whole.contains(part.trim_matches('"'))).count())
}
