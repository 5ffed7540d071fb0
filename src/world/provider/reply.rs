//! A route's replies, in the form in which a key can replay them.

use serde_json::{Value, json};

use super::ledger::FirstResult;
use crate::spec::scenario::{Canned, Route};
use crate::support::value::{self, Object};
use crate::world::{ProviderCall, Reply};

impl From<FirstResult> for Reply {
    fn from(result: FirstResult) -> Self {
        let mut reply = match &result.reply.body {
            Value::String(text) if text.is_empty() => Self::new(result.reply.status, "text/plain", ""),
            _ => Self::from(&result.reply),
        };
        let headers = result.headers.as_object().into_iter().flatten();
        reply.headers.extend(headers.map(|(name, text)| (name.clone(), value::text(text))));
        reply
    }
}

pub fn result(call: &ProviderCall, reply: Canned, headers: Value) -> FirstResult {
    FirstResult { route: call.route.clone(), payload: call.payload.clone(), reply, headers }
}

pub fn success(call: &ProviderCall, route: &Route, mut body: Value, scope: &Object) -> FirstResult {
    if route.sparse {
        thin_out(&mut body);
    }
    result(call, Canned { status: route.status.unwrap_or(200), body }, value::render(&json!(route.headers), scope))
}

fn thin_out(body: &mut Value) {
    match body {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && *field != json!([]));
            fields.values_mut().for_each(thin_out);
        }
        Value::Array(items) => items.iter_mut().for_each(thin_out),
        _ => {}
    }
}

pub fn refusal(own: &Option<Canned>, status: u16, message: &str) -> Reply {
    own.as_ref().map_or_else(|| Reply::error(status, message), Reply::from)
}
