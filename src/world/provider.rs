//! The outside service with the irreversible effect. Its ledger is the ground truth.

use std::fmt::Write;
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, Result, params};
use serde_json::{Value, json};

use super::{Records, Reply};
use crate::history::What;
use crate::scenario::{Canned, Case, Route};
use crate::value::{self, Object};

pub struct ProviderCall {
    pub route: String,
    pub key: Option<String>,
    pub payload: Value,
}

struct Entry {
    route: String,
    key: Option<String>,
    /// `id`, `status`, `created` and `payload`, as reply templates see them.
    fields: Object,
    created: u64,
    /// The first reply, which a repeated key gets again.
    stored: Canned,
}

pub struct Provider<'a> {
    case: &'a Case,
    ledger: Connection,
    /// What the last statement lists.
    statement: Option<Value>,
}

impl<'a> Provider<'a> {
    pub fn new(case: &'a Case) -> Result<Self> {
        let ledger = Connection::open_in_memory()?;
        ledger.execute_batch(
            "CREATE TABLE effects (id, route, key, payload, status, created, reply_status, reply, UNIQUE (route, key))",
        )?;
        Ok(Self { case, ledger, statement: None })
    }

    /// The event for a request that has arrived, whether or not it will be applied.
    pub fn received(&self, call: &ProviderCall) -> What {
        let (route, payload) = (call.route.clone(), call.payload.clone());
        if self.route(call).effect {
            What::Attempt { route, key: call.key.clone(), payload }
        } else {
            What::Query { route, payload }
        }
    }

    /// `in_flight`: an earlier request under the same key is applied and not yet answered.
    pub fn apply(
        &mut self,
        call: &ProviderCall,
        records: &Records,
        now: u64,
        in_flight: bool,
    ) -> Result<(Reply, Option<What>)> {
        let route = self.route(call);
        if route.effect {
            return self.accept(call, now, in_flight);
        }
        let mut scope = value::object([("payload", route.with_defaults(&call.payload))]);
        let found = if let Some(of) = &route.lookup {
            if !self.case.profile().lookup() {
                return Ok((Reply::error(404, "this provider has no look-up"), None));
            }
            let mut matches = self.find(route, of, &call.payload, now)?;
            scope.insert("matches".to_owned(), matches.clone().into());
            if route.finds_by_id() { matches.pop() } else { Some(json!({"effects": matches})) }
        } else if let Some(template) = &route.record {
            let mut fields = call.payload.as_object().cloned().unwrap_or_default();
            fields
                .extend(self.case.workload.call_on(&call.route, &call.payload).into_iter().flat_map(|call| call.args));
            let record = records.get(&value::fill(template, &fields))?.value;
            scope.insert("record".to_owned(), record.clone());
            Some(record).filter(|record| !record.is_null())
        } else {
            Some(json!({}))
        };
        let reply = match found {
            Some(plain) => Reply::from(&reply(route, &scope, plain)),
            None => refusal(&route.missing, 404, "not found"),
        };
        Ok((reply, None))
    }

    fn accept(&mut self, call: &ProviderCall, now: u64, in_flight: bool) -> Result<(Reply, Option<What>)> {
        let (route, profile) = (self.route(call), self.case.profile());
        let rules = &route.idempotency;
        let key = call.key.as_ref().filter(|_| profile.key());
        if key.zip(rules.max_length).is_some_and(|(key, most)| key.chars().count() > most) {
            return Ok((refusal(&rules.too_long, 400, "the idempotency key is too long"), None));
        }
        let forgotten = now.saturating_sub(profile.key_ttl()) as i64;
        self.ledger.execute("UPDATE effects SET key = NULL WHERE created <= ?", [forgotten])?;
        let entries = self.entries()?;
        let earlier =
            entries.iter().find(|entry| key.is_some() && entry.key.as_ref() == key && entry.route == call.route);
        if let Some(earlier) = earlier {
            let reply = match &rules.in_flight {
                _ if !value::same(&earlier.fields["payload"], &call.payload) => {
                    refusal(&rules.mismatch, 422, "the idempotency key was used with another payload")
                }
                Some(conflict) if in_flight => conflict.into(),
                _ => {
                    let mut replay = Reply { replayed: true, ..Reply::from(&earlier.stored) };
                    replay.headers.extend(rules.replay_header.clone().map(|name| (name, "true".to_owned())));
                    replay
                }
            };
            return Ok((reply, None));
        }
        let id = route.id.as_deref().unwrap_or("effect_{n}").replace("{n}", &(entries.len() + 1).to_string());
        let status = route.accepted.as_deref().unwrap_or("accepted");
        let body = show(route, route.reply.as_ref(), fields(&id, status, now, call.payload.clone()));
        let first = Canned { status: route.status.unwrap_or(200), body };
        self.ledger.execute(
            "INSERT INTO effects VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, call.route, key, call.payload, status, now as i64, first.status, first.body.to_string()],
        )?;
        Ok((Reply::from(&first), Some(What::Effect { route: call.route.clone(), id, payload: call.payload.clone() })))
    }

    fn find(&self, lookup: &Route, of: &str, query: &Value, now: u64) -> Result<Vec<Value>> {
        let filters = query.as_object().into_iter().flatten();
        let filters: Vec<_> =
            filters.filter(|(name, _)| lookup.filters.as_ref().is_none_or(|known| known.contains(name))).collect();
        // Whoever has the id has seen the reply, so only a search lags.
        let lag = if lookup.finds_by_id() { 0 } else { self.case.profile().lookup_lag() };
        let found = self.entries()?.into_iter().filter(|entry| {
            entry.route == of
                && entry.created + lag <= now
                && filters.iter().all(|(name, wanted)| {
                    let by_id = *name == "id" && lookup.finds_by_id();
                    let field = if by_id { entry.fields.get("id") } else { value::at(&entry.fields["payload"], name) };
                    field.is_some_and(|field| resembles(field, wanted))
                })
        });
        let route = &self.case.workload.routes[of];
        Ok(found.map(|entry| show(route, route.shown.as_ref().or(route.reply.as_ref()), entry.fields)).collect())
    }

    /// Keeps an error that was given in place of an acceptance, where the provider replays those.
    pub fn store_error(&mut self, call: &ProviderCall, error: &Canned) -> Result<()> {
        if error.status >= 500 && self.case.profile().replays_errors(self.route(call)) {
            self.ledger.execute(
                "UPDATE effects SET reply_status = ?, reply = ? WHERE route = ? AND key = ?",
                params![error.status, error.body.to_string(), call.route, call.key],
            )?;
        }
        Ok(())
    }

    pub fn amend(&mut self, status: &str) -> Result<()> {
        self.ledger.execute("UPDATE effects SET status = ?", [status]).map(drop)
    }

    pub fn publish(&mut self, as_of: u64) -> Result<()> {
        let listed = |mut entry: Entry| {
            entry.fields.insert("route".to_owned(), entry.route.into());
            entry.fields
        };
        self.statement =
            Some(json!({"as_of": as_of, "effects": Vec::from_iter(self.entries()?.into_iter().map(listed))}));
        Ok(())
    }

    pub fn statement(&self) -> Reply {
        self.statement.as_ref().map_or_else(|| Reply::error(404, "no statement yet"), |body| Reply::json(200, body))
    }

    fn route(&self, call: &ProviderCall) -> &'a Route {
        &self.case.workload.routes[&call.route]
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let mut select = self.ledger.prepare_cached("SELECT * FROM effects ORDER BY rowid")?;
        let entry = |row: &rusqlite::Row<'_>| {
            let (id, status): (String, String) = (row.get("id")?, row.get("status")?);
            let created = row.get::<_, i64>("created")? as u64;
            Ok(Entry {
                route: row.get("route")?,
                key: row.get("key")?,
                fields: fields(&id, &status, created, row.get("payload")?),
                created,
                stored: Canned { status: row.get("reply_status")?, body: row.get("reply")? },
            })
        };
        select.query_map([], entry)?.collect()
    }
}

fn fields(id: &str, status: &str, created: u64, payload: Value) -> Object {
    value::object([("id", id.into()), ("status", status.into()), ("created", created.into()), ("payload", payload)])
}

/// An effect in one of its route's templates.
fn show(route: &Route, template: Option<&Value>, mut fields: Object) -> Value {
    let Some(template) = template else { return fields.into() };
    let created = UNIX_EPOCH + Duration::from_secs(fields["created"].as_u64().unwrap_or_default());
    let mut date = String::new();
    // Fails only past the year 9999.
    let _ = write!(date, "{}", humantime::format_rfc3339_seconds(created));
    fields.insert("created_at".to_owned(), date.into());
    fields["payload"] = route.with_defaults(&fields["payload"]);
    value::render(template, &fields)
}

fn reply(route: &Route, scope: &Object, plain: Value) -> Canned {
    let body = route.reply.as_ref().map_or(plain, |template| value::render(template, scope));
    Canned { status: route.status.unwrap_or(200), body }
}

fn refusal(own: &Option<Canned>, status: u16, message: &str) -> Reply {
    own.as_ref().map_or_else(|| Reply::error(status, message), Reply::from)
}

/// A query holds only text, and may name only some fields of an object.
fn resembles(field: &Value, wanted: &Value) -> bool {
    match wanted.as_object() {
        Some(wanted) => {
            wanted.iter().all(|(name, wanted)| field.get(name).is_some_and(|field| resembles(field, wanted)))
        }
        None => value::text(field) == value::text(wanted),
    }
}
