//! The outside service with the irreversible effect. Its ledger is the ground truth.

mod keys;
mod ledger;
mod letters;
mod links;
mod lookup;
mod mail;
mod objects;
mod reply;
mod request;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use rusqlite::Result;
use serde_json::{Value, json};

use self::keys::Keys;
use self::ledger::{Entry, Ledger};
pub use self::letters::Letter;
pub use self::links::links;
use self::objects::Objects;
use self::reply::{refusal, success};
use self::request::{Obstacle, Resolved, resolve};
use super::tables::Tables;
use super::{ProviderCall, Records, Reply};
use crate::check::history::EventKind;
use crate::spec::adapter::Endpoint;
use crate::spec::scenario::{Action, Case, Moment, Route};
use crate::support::value::{self, Object};

/// For how many seconds an effect is pending, unless a webhook tells of its end before.
const PENDING: u64 = 30;

pub struct Provider<'a> {
    case: &'a Case,
    ledger: Ledger,
    began: u64,
    /// What the last statement lists.
    statement: Option<Value>,
    /// Where the app takes webhooks, by vendor.
    pub endpoints: IndexMap<String, Endpoint>,
    /// The webhooks that nobody has taken away to deliver yet.
    pub outbox: Vec<Letter>,
}

/// A reply, and the events to record.
type Applied = (Reply, Vec<EventKind>);

impl<'a> Provider<'a> {
    pub fn new(case: &'a Case, now: u64) -> Result<Self> {
        let (endpoints, outbox) = Default::default();
        Ok(Self { case, ledger: Ledger::new()?, began: now, statement: None, endpoints, outbox })
    }

    /// Only a later step than the first publishes a statement.
    pub(super) fn save(&self) -> Result<Tables> {
        let Self { ledger, case: _, began: _, statement: _, endpoints: _, outbox: _ } = self;
        Tables::read(&ledger.0)
    }

    pub(super) fn restore(&self, tables: &Tables) -> Result<()> {
        tables.write(&self.ledger.0)
    }

    /// The event for a request that has arrived, whether or not it will be applied.
    pub fn received(&self, call: &ProviderCall, records: &Records) -> EventKind {
        let route = self.route(call);
        if !route.effect || call.is_notice {
            return EventKind::Query { route: call.route.clone(), payload: call.payload.clone() };
        }
        // A ledger that cannot be read stops the trial when the request is applied.
        let whole = self.objects(records).map(|objects| resolve(&objects, route, &call.payload).payload);
        EventKind::Attempt {
            route: self.kind(call).clone(),
            key: call.key.clone(),
            payload: whole.unwrap_or(call.payload.clone()),
        }
    }

    /// `in_flight`: an earlier request under the same key is applied and not yet answered.
    pub fn apply(&mut self, call: &ProviderCall, records: &Records, now: u64, in_flight: bool) -> Result<Applied> {
        let route = self.route(call);
        self.ledger.settle(now, None)?;
        let (reply, mut events) = match self.keys().judge(call, now, in_flight)? {
            Some(reply) => (reply, Vec::new()),
            None if !route.inert.is_empty() && value::selects(&route.inert, &call.payload) => {
                (Reply::new(200, "text/plain", ""), Vec::new())
            }
            None if route.makes_objects() => self.make(call, records, now)?,
            None => self.read(call, records, now)?,
        };
        if route.lookup.is_none() {
            events.splice(..0, lookup::ignored(route, &call.payload).iter().map(|gap| unmodelled(route, gap)));
        }
        events.extend(call.ignored_key.iter().map(|header| EventKind::Note {
            message: format!(
                "the route `{}` takes no idempotency key, so the header `{header}` was ignored. \
                 If the real vendor honours it, add key = \"header:{header}\" to the route",
                call.route
            ),
        }));
        Ok((reply, events))
    }

    fn read(&self, call: &ProviderCall, records: &Records, now: u64) -> Result<Applied> {
        let (route, profile, mut events) = (self.route(call), self.case.profile(), Vec::new());
        let mut scope = value::object([("payload", route.with_defaults(&call.payload))]);
        let plain = if let Some(of) = &route.lookup {
            let (objects, shown_until) = (self.objects(records)?, now.saturating_sub(profile.lookup_lag()));
            let is_record = |id| objects.find(of, id).is_some_and(|entry| entry.number.is_none());
            let reads_a_record = route.finds_by_id() && call.payload["id"].as_str().is_some_and(is_record);
            if !profile.lookup() && self.case.workload.routes[of].effect && !reads_a_record {
                return Ok((Reply::error(404, "this provider has no look-up"), events));
            }
            let mut found = lookup::look_up(&objects, route, of, &call.payload, shown_until);
            events.extend(found.gaps.iter().map(|gap| unmodelled(route, gap)));
            let unfiltered = found.unfiltered.iter().map(|gap| format!("{} {} {gap}", route.method, route.path));
            events.extend(unfiltered.map(|request| EventKind::Unfiltered { request }));
            scope.extend(value::object([
                ("matches", json!(found.matches)),
                ("count", found.matches.len().into()),
                ("more", found.next.is_some().into()),
                ("next", json!(found.next)),
            ]));
            if route.finds_by_id() { found.matches.pop() } else { Some(json!({"effects": found.matches})) }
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
        let body = plain.map(|plain| route.reply.as_ref().map_or(plain, |template| value::render(template, &scope)));
        let reply = body.map(|body| success(call, route, body, &scope).into());
        Ok((reply.unwrap_or_else(|| refusal(&route.missing, 404, "not found")), events))
    }

    fn make(&mut self, call: &ProviderCall, records: &Records, now: u64) -> Result<Applied> {
        let (route, workload, objects) = (self.route(call), &self.case.workload, self.objects(records)?);
        let Resolved { payload, parent, obstacle } = resolve(&objects, route, &call.payload);
        let mut is_resent = false;
        let is_delivered = !matches!(obstacle, Some(Obstacle::Refused(_)));
        if let Some(parent) = parent.as_ref().filter(|_| is_delivered && route.parent.iter().any(|rule| rule.resends)) {
            is_resent = !self.ledger.deliver(&parent.id)? || route.counts_as.is_none();
        }
        let (entry, is_new) = match obstacle {
            Some(Obstacle::Refused(refusal)) => {
                self.keys().store_error(call, None, refusal, now)?;
                return Ok((refusal.into(), Vec::new()));
            }
            Some(Obstacle::Done(effect)) if !is_resent => (effect, false),
            _ => {
                let entry = self.add(call, &objects, payload, parent, now)?;
                (self.announce(entry, call.fate, records)?, true)
            }
        };
        let objects = self.objects(records)?;
        let first = success(call, route, objects.show(&entry, workload.reply_of(route)), &objects.scope(&entry));
        self.keys().remember(call, &first, now)?;
        let Entry { route: kind, id, payload, .. } = entry;
        let effect = match call.is_notice {
            true => EventKind::Notice { route: kind, id, links: links(&payload).into_iter().collect(), payload },
            false => EventKind::Effect { route: kind, id, payload },
        };
        Ok((Reply { replayed: !is_new, ..first.into() }, Vec::from_iter((is_new && route.effect).then_some(effect))))
    }

    fn add(
        &self,
        call: &ProviderCall,
        objects: &Objects<'_>,
        payload: Value,
        parent: Option<Entry>,
        now: u64,
    ) -> Result<Entry> {
        let (route, kind) = (self.route(call), &self.case.workload.routes[self.kind(call)]);
        let number = 1 + objects.entries.iter().filter_map(|entry| entry.number).max().unwrap_or(0);
        let parent = parent.map(|parent| parent.id);
        let chosen = call.key.clone().filter(|_| route.idempotency.taken.is_some());
        let inherited = parent.clone().filter(|_| kind.id.is_none() && route.drafts().is_some());
        let generated = numbered(kind.id.as_deref().unwrap_or("effect_{n}"), self.case.workload.skipped_ids + number)
            .replace("{created}", &now.to_string());
        let (id, status) = (chosen.or(inherited).unwrap_or(generated), kind.first_status().to_owned());
        let source = call.source.clone().or_else(|| objects.find(route.drafts()?, parent.as_ref()?)?.source.clone());
        let (kind, number) = (self.kind(call).clone(), Some(number));
        let entry = Entry { route: kind, id, status, created: now, payload, source, parent, number };
        self.ledger.add(&entry)?;
        let given = route.with_defaults(&entry.payload).as_object().cloned().unwrap_or_default();
        if let Some(parts) = route.parts.as_ref().filter(|parts| value::contains(&given, &parts.when)) {
            let shares = |part: &&Entry| part.payload[&parts.sharing] == entry.payload[&parts.sharing];
            let loose = objects.entries.iter().filter(|part| part.route == parts.route && part.parent.is_none());
            loose.filter(shares).try_for_each(|part| self.ledger.set_parent(part, &entry.id))?;
        }
        Ok(entry)
    }

    /// Writes the webhooks about a new object, and gives it back as the reply shows it. It is pending if the app
    /// listens for its end, or if it is to fail.
    fn announce(&mut self, mut entry: Entry, fate: Option<Action>, records: &Records) -> Result<Entry> {
        let workload = &self.case.workload;
        let mut subscriptions = letters::subscriptions(workload, &self.endpoints, &entry);
        let is_awaited = fate.is_some() || subscriptions.iter().any(|it| it.event.on != Moment::Creation);
        let (mut last, mut end) = (entry.status.clone(), Moment::Success);
        if let Some(statuses) = workload.routes[&entry.route].settles.as_ref().filter(|_| is_awaited) {
            (last, end) = match fate {
                Some(Action::Fail) => (statuses.failed.clone(), Moment::Failure),
                _ => (statuses.succeeded.clone(), Moment::Success),
            };
            entry.status.clone_from(if fate == Some(Action::Succeed) { &last } else { &statuses.pending });
            self.ledger.defer(&entry, entry.created + PENDING, &last)?;
        }
        subscriptions.retain(|it| [Moment::Creation, end].contains(&it.event.on));
        if subscriptions.is_empty() {
            return Ok(entry);
        }
        let objects = self.objects(records)?;
        for (index, subscription) in subscriptions.into_iter().enumerate() {
            let status = if subscription.event.on == end { &last } else { &entry.status };
            let told = Entry { status: status.clone(), ..entry.clone() };
            self.outbox.push(subscription.letter(&objects, &told, index));
        }
        Ok(entry)
    }

    /// A webhook is about to be delivered, so what it tells of must have happened.
    pub fn stand_by(&self, letter: &Letter) -> Result<()> {
        self.ledger.settle(0, Some(letter.about.as_str()).filter(|_| letter.moment != Moment::Creation))
    }

    pub fn keys(&self) -> Keys<'_> {
        Keys { case: self.case, ledger: &self.ledger }
    }

    pub fn amend(&mut self, status: &str) -> Result<()> {
        let mut effects = self.case.workload.routes.iter().filter(|(_, route)| route.effect);
        effects.try_for_each(|(name, _)| self.ledger.set_status(name, status))
    }

    pub fn publish(&mut self, as_of: u64) -> Result<()> {
        let effects = self.ledger.entries()?.into_iter().filter(|entry| self.case.workload.routes[&entry.route].effect);
        let listed = |entry: Entry| {
            Object::from_iter(objects::plain(&entry).into_iter().chain([("route".to_owned(), entry.route.into())]))
        };
        self.statement = Some(json!({"as_of": as_of, "effects": Vec::from_iter(effects.map(listed))}));
        Ok(())
    }

    pub fn statement(&self) -> Reply {
        self.statement.as_ref().map_or_else(|| Reply::error(404, "no statement yet"), |body| Reply::json(200, body))
    }

    pub fn route(&self, call: &ProviderCall) -> &'a Route {
        &self.case.workload.routes[&call.route]
    }

    /// The name of the route that the request's object belongs to.
    fn kind<'b>(&'b self, call: &'b ProviderCall) -> &'b String {
        self.route(call).counts_as.as_ref().unwrap_or(&call.route)
    }

    fn objects(&self, records: &Records) -> Result<Objects<'a>> {
        Objects::new(&self.case.workload, records, self.ledger.entries()?, self.began)
    }
}

/// A longer number takes the place of the zeros before it, so that the id keeps its length.
fn numbered(template: &str, number: u32) -> String {
    let zeros = "0".repeat(number.ilog10() as usize);
    template.replace(&format!("{zeros}{{n}}"), "{n}").replace("{n}", &number.to_string())
}

fn unmodelled(route: &Route, what: &str) -> EventKind {
    EventKind::Unmodelled { request: format!("{} {} {what}", route.method, route.path) }
}
