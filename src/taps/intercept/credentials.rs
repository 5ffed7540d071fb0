//! Finds the credentials in a request, so that they can be masked wherever they turn up later.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Rules;
use crate::support::secrets::{self, may_be_token};
use crate::support::value;
use crate::world::Request;

pub(super) fn sent_in(request: &Request, rules: &Rules) -> Vec<String> {
    let mut found = Vec::new();
    for name in request.headers.keys().map(|name| name.as_str()) {
        if rules.credential_headers.iter().any(|word| name.contains(word)) && !is_idempotency_key(name) {
            let values = request.headers.get_all(name).iter();
            found.extend(values.flat_map(|value| in_header(&String::from_utf8_lossy(value.as_bytes()))));
        }
    }
    // A path's token may be an id that a route needs, so it is masked only where no route names the host.
    if request.host.as_ref().is_some_and(|host| !rules.serves(host)) {
        found.extend(request.uri.path().split('/').filter(|segment| may_be_token(segment)).map(str::to_owned));
    }
    let is_field = |name: &str| is_among(name, &rules.credential_fields);
    let query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let query = query.filter(|(name, _)| is_field(name) || is_among(name, &rules.credential_parameters));
    found.extend(query.map(|(_, value)| value.into_owned()));

    let body = request.body.as_deref().unwrap_or_default();
    match value::parse(body) {
        Ok(json) => in_json(&json, &is_field, &mut found),
        Err(_) => {
            let form = Vec::from_iter(form_urlencoded::parse(body));
            // Elsewhere than in a token exchange, `code` and `token` often mean something else.
            let is_exchange = form.iter().any(|(name, _)| name == "grant_type");
            let secret = |name: &str| is_field(name) || name == "token" || (is_exchange && name == "code");
            found.extend(form.iter().filter(|(name, _)| secret(name)).map(|(_, value)| value.to_string()));
        }
    }
    found
}

/// By its name, or because a route has it as its `key`.
fn is_idempotency_key(header: &str) -> bool {
    header.contains("idempoten") || secrets::is_published(&format!("header:{header}"))
}

fn is_among(name: &str, names: &[String]) -> bool {
    let plain = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
    names.iter().any(|known| plain(known) == plain(name))
}

fn in_header(value: &str) -> Vec<String> {
    // A signed request: the signature fits this request alone, so only the key's name matters.
    if let Some((_, scope)) = value.split_once("Credential=") {
        return Vec::from_iter(scope.split('/').next().map(str::to_owned));
    }
    match value.split_once(' ') {
        Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = STANDARD.decode(encoded.trim()).unwrap_or_default();
            let pair = String::from_utf8_lossy(&pair);
            let (user, password) = pair.split_once(':').unwrap_or_default();
            // Some vendors take the key as the user, with no password or a dummy one.
            let key = if password.len() > 1 { password } else { user };
            if secrets::is_dummy(key) { Vec::new() } else { vec![encoded.trim().to_owned(), key.to_owned()] }
        }
        Some((scheme, token)) if !scheme.contains('=') => vec![token.trim().to_owned()],
        _ => value.split("; ").map(str::to_owned).collect(),
    }
}

fn in_json(json: &Value, is_field: &impl Fn(&str) -> bool, found: &mut Vec<String>) {
    json.as_array().into_iter().flatten().for_each(|item| in_json(item, is_field, found));
    for (name, field) in json.as_object().into_iter().flatten() {
        match field {
            Value::String(secret) if is_field(name) => found.push(secret.clone()),
            _ => in_json(field, is_field, found),
        }
    }
}
