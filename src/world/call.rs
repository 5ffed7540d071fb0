//! A request to the provider: its route, its idempotency key and its payload.

use base64::Engine;
use serde_json::Value;

use super::{Request, form, mime};
use crate::spec::scenario::{Action, KeyPlace, Route, Workload, names};
use crate::support::value::{self, Object};

pub struct ProviderCall {
    pub route: String,
    pub key: Option<String>,
    /// A header that looks like an idempotency key, on an effect's route that takes none.
    pub ignored_key: Option<String>,
    pub payload: Value,
    /// The email that it holds, as the app wrote it.
    pub source: Option<Vec<u8>>,
    /// It is on an effect's route, and the workload says that it needs no approval.
    pub is_notice: bool,
    /// The fault that says how its effect ends: `fail` or `succeed`.
    pub fate: Option<Action>,
}

impl ProviderCall {
    /// Nothing, unless one of the routes that `serves` picks has the request's method and path.
    pub fn read(
        request: &Request,
        segments: &[&str],
        workload: &Workload,
        serves: impl Fn(&Route) -> bool,
    ) -> Option<Result<Self, String>> {
        let matching = workload.routes.iter().filter(|(_, route)| serves(route)).flat_map(|(name, route)| {
            let paths = route.addresses().filter(|(method, _)| *method == request.method.as_str());
            paths.filter_map(move |(_, path)| Some((name, route, path_fields(path, segments)?)))
        });
        // `/refunds/search` wins over `/refunds/{id}`.
        let (name, route, in_path) = matching.min_by_key(|(_, _, fields)| fields.len())?;
        Some(payload(route, request, in_path).map(|payload| {
            let key = route.key.as_ref().and_then(|place| match place {
                KeyPlace::Header(name) => request.header(name),
                KeyPlace::Body(path) => value::at(&payload, path).filter(|key| !key.is_null()).map(value::text),
            });
            let mut notices = workload.notices.iter().filter(|notice| notice.route == *name);
            let is_notice = notices.any(|notice| notice.covers(route, &payload));
            let headers = request.headers.keys().filter(|_| route.effect && route.key.is_none() && !is_notice);
            let ignored_key = headers.map(|name| name.to_string()).find(|name| KeyPlace::is_usual_name(name));
            Self {
                route: name.clone(),
                key: key.filter(|key| !key.is_empty()),
                ignored_key,
                payload,
                source: source(route, request),
                is_notice,
                fate: None,
            }
        }))
    }

    /// What a request says on a route, given the values of the path's `{name}` segments.
    pub fn payload(route: &Route, request: &Request, in_path: Object) -> Result<Value, String> {
        payload(route, request, in_path)
    }

    /// The names that its boundary answers to, the most general first.
    pub fn names(&self, workload: &Workload) -> Vec<String> {
        let route = &workload.routes[&self.route];
        let general = match &route.lookup {
            _ if self.is_notice => return vec![names::NOTICE.to_owned()],
            _ if route.effect => Some(names::SEND),
            _ if route.keeps => Some(names::KEEP),
            of => of.as_ref().filter(|of| workload.routes[*of].effect).map(|_| names::LOOKUP),
        };
        let own = route.counts_as.iter().chain([&self.route]).map(|name| format!("provider.{name}"));
        let mut all = Vec::from_iter(general.map(str::to_owned).into_iter().chain(own));
        all.extend((route.method == "GET" || route.record.is_some()).then(|| names::READ.to_owned()));
        all.dedup();
        all
    }
}

/// The values of the `{name}` segments, if the path fits. A name may have text after it, as in `{id}.json`.
fn path_fields(path: &str, segments: &[&str]) -> Option<Object> {
    let pattern: Vec<&str> = path.trim_end_matches('/').split('/').skip(1).collect();
    let mut fields = Object::new();
    for (expected, segment) in pattern.iter().zip(segments) {
        match value::placeholders(expected).next().zip(expected.split_once('}')) {
            Some((name, (_, ending))) => drop(fields.insert(name.to_owned(), segment.strip_suffix(ending)?.into())),
            None if expected == segment => {}
            None => return None,
        }
    }
    (pattern.len() == segments.len()).then_some(fields)
}

fn payload(route: &Route, request: &Request, in_path: Object) -> Result<Value, String> {
    let mut fields = body_fields(request)?;
    fields.extend(form::parse(request.uri.query().unwrap_or_default().as_bytes()).into_iter().chain(in_path));
    let account = route.account.iter().flat_map(|names| names.split('|')).find_map(|name| request.header(name));
    fields.extend(route.account_field().zip(account).map(|(name, account)| (name.to_owned(), account.into())));
    let hidden = Object::from_iter(route.hides.iter().filter_map(|name| fields.shift_remove_entry(name)));
    let mut payload = value::shallow(fields.into())?;
    let mut plain = Object::new();
    for raw in route.mime.iter().flat_map(|path| take(&mut payload, path)) {
        plain.extend(mime::payload(&decode(&value::text(&raw))?)?);
    }
    for (name, paths) in &route.renames {
        let mut found = Vec::from_iter(paths.iter().flat_map(|path| take(&mut payload, path)));
        // An envelope's recipients count as well as those in the headers.
        let in_headers = plain.get(name).map(|own| own.as_array().cloned().unwrap_or_else(|| vec![own.clone()]));
        found.retain(|one| !in_headers.iter().flatten().any(|own| own == one));
        match &found[..] {
            [] => {}
            [one] if in_headers.is_none() => drop(plain.insert(name.clone(), one.clone())),
            _ => drop(plain.insert(name.clone(), in_headers.into_iter().flatten().chain(found).collect())),
        }
    }
    plain.into_iter().for_each(|(name, field)| payload[name] = field);
    let payload = value::shallow(route.typed(payload))?;
    route.check_served(&payload.as_object().cloned().into_iter().flatten().chain(hidden).collect())?;
    Ok(payload)
}

fn source(route: &Route, request: &Request) -> Option<Vec<u8>> {
    let (path, body) = (route.mime.as_ref()?, request.body.as_deref()?);
    match value::parse(body) {
        Ok(fields) => decode(value::at(&fields, path)?.as_str()?).ok(),
        Err(_) => request.header("content-type")?.starts_with("message/").then(|| body.to_vec()),
    }
}

fn body_fields(request: &Request) -> Result<Object, String> {
    let body = request.body.as_deref().unwrap_or_default().trim_ascii();
    let content_type = request.header("content-type").unwrap_or_default();
    let is = |kind: &str| content_type.to_lowercase().starts_with(kind);
    match body.first() {
        _ if is("multipart/") => Ok(form::nest(mime::multipart(&content_type, body)?)),
        _ if is("message/rfc822") => mime::payload(body),
        // By its first sign, not its content type: curl calls JSON a form unless told otherwise.
        Some(b'{' | b'[') => value::parse(body)?.as_object().cloned().ok_or("its body is not an object".to_owned()),
        _ => Ok(form::parse(body)),
    }
}

/// Either alphabet, with or without padding, as the mail APIs take it.
fn decode(text: &str) -> Result<Vec<u8>, String> {
    let standard = text.replace('-', "+").replace('_', "/").replace(['=', '\r', '\n'], "");
    base64::prelude::BASE64_STANDARD_NO_PAD
        .decode(standard)
        .map_err(|error| format!("its email is not base64: {error}"))
}

/// Removes the values at a path, and whatever that leaves empty.
fn take(from: &mut Value, path: &str) -> Vec<Value> {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    let descend = |child: &mut Value| if rest.is_empty() { vec![child.take()] } else { take(child, rest) };
    let is_used_up = |child: &Value| match child {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    };
    let mut found = Vec::new();
    match from {
        Value::Object(fields) => {
            found.extend(fields.get_mut(step).into_iter().flat_map(descend));
            fields.retain(|name, child| name != step || !is_used_up(child));
        }
        Value::Array(items) => items.retain_mut(|item| {
            match (step.split_once('='), item.as_object_mut()) {
                (Some((name, wanted)), Some(fields)) if fields.get(name).is_some_and(|own| own == wanted) => {
                    fields.shift_remove(name);
                }
                _ if step == "*" => {}
                _ => return true,
            }
            found.extend(descend(item));
            !is_used_up(item)
        }),
        _ => {}
    }
    found.retain(|one| !one.is_null());
    found
}
