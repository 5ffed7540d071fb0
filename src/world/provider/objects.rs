//! The provider's objects at one moment: those of the trial and those that records stand for, with their relations.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use super::ledger::Entry;
use super::mail;
use crate::spec::scenario::{Draws, Route, Workload};
use crate::support::value::{self, Object};
use crate::world::Records;

/// How old an object from before the trial is, unless its record has `created`.
const RECORD_AGE: u64 = 24 * 3600;

/// The end of the year 9999, after which dates cannot be written.
const LAST_DATE: u64 = 253_402_300_799;

pub struct Objects<'a> {
    pub workload: &'a Workload,
    /// Oldest first.
    pub entries: Vec<Entry>,
}

/// What has been drawn on an object.
pub struct Balance {
    pub drawn: i64,
    /// Unknown where nothing says how large the object is.
    pub left: Option<i64>,
    /// The amount of the latest draw in the trial.
    pub latest: Option<i64>,
}

impl<'a> Objects<'a> {
    pub fn new(workload: &'a Workload, records: &Records, made: Vec<Entry>, began: u64) -> rusqlite::Result<Self> {
        let mut entries = Vec::new();
        for (name, route) in &workload.routes {
            for (id, record) in route.table.as_deref().map(|table| records.list(table)).transpose()?.unwrap_or_default()
            {
                let mut entry = Self::earlier(name, route, id, route.typed(record.value));
                entry.created = entry.payload["created"].as_u64().unwrap_or(began.saturating_sub(RECORD_AGE));
                entries.push(entry);
            }
        }
        entries.sort_by_key(|entry| entry.created);
        entries.extend(made);
        Ok(Self { workload, entries })
    }

    fn earlier(name: &str, route: &Route, id: String, payload: Value) -> Entry {
        let status = payload["status"].as_str().unwrap_or(route.first_status()).to_owned();
        Entry { route: name.to_owned(), id, status, created: 0, payload, source: None, parent: None, number: None }
    }

    pub fn route(&self, entry: &Entry) -> &'a Route {
        &self.workload.routes[&entry.route]
    }

    /// Each id of an object. They differ only in their prefix, unless its record says otherwise.
    fn ids(&self, entry: &Entry) -> Object {
        let prefixes = &self.route(entry).ids;
        let stem = prefixes.values().find_map(|prefix| entry.id.strip_prefix(prefix));
        let id = |(name, prefix): (&String, &String)| {
            let stated = entry.payload.get(name).filter(|_| entry.number.is_none()).cloned();
            (
                name.clone(),
                stated.unwrap_or_else(|| stem.map_or(entry.id.clone(), |stem| format!("{prefix}{stem}")).into()),
            )
        };
        prefixes.iter().map(id).collect()
    }

    pub fn is_called(&self, entry: &Entry, id: &str) -> bool {
        entry.id == id || self.ids(entry).values().any(|own| own == id)
    }

    pub fn find(&self, route: &str, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.route == route && self.is_called(entry, id))
    }

    /// The object of this id, or else one of which nothing is known but that.
    pub fn find_or_assume(&self, route: &str, id: &str) -> Entry {
        let assumed = || Self::earlier(route, &self.workload.routes[route], id.to_owned(), json!({}));
        self.find(route, id).cloned().unwrap_or_else(assumed)
    }

    fn children<'b>(&'b self, of: &'b Entry) -> impl Iterator<Item = &'b Entry> {
        self.entries.iter().filter(|child| child.parent.as_ref().is_some_and(|parent| self.is_called(of, parent)))
    }

    /// The effect that a draft became.
    pub fn completion<'b>(&'b self, draft: &'b Entry) -> Option<&'b Entry> {
        self.children(draft).find(|child| self.route(draft).keeps && self.route(child).effect)
    }

    /// An object's payload, with its parts and their sum.
    pub fn whole(&self, entry: &Entry) -> Value {
        let mut payload = entry.payload.clone();
        if let (Some(rule), Some(fields)) = (&self.route(entry).parts, payload.as_object_mut()) {
            let parts =
                Vec::from_iter(self.children(entry).filter(|part| part.route == rule.route).map(|part| &part.payload));
            let sum = parts.iter().filter_map(|part| part[&rule.sum].as_i64()).fold(0, i64::saturating_add);
            fields.extend([(rule.sum.clone(), sum.into()), ("parts".to_owned(), json!(parts))]);
        }
        payload
    }

    pub fn balance(&self, entry: &Entry, rule: &Draws) -> Balance {
        let drawing = self.children(entry).filter(|child| {
            let route = self.route(child);
            route.draws().is_some() && route.settles.as_ref().is_none_or(|it| it.failed != child.status)
        });
        let draws = Vec::from_iter(drawing.map(|child| child.payload[&rule.amount].as_i64()));
        let already = entry.payload[&rule.already].as_i64().unwrap_or(0);
        let drawn = draws.iter().flatten().copied().fold(already, i64::saturating_add);
        let left = entry.payload[&rule.amount].as_i64().map(|amount| amount.saturating_sub(drawn));
        // A draw without an amount took everything.
        Balance {
            drawn,
            left: if draws.contains(&None) { Some(0) } else { left },
            latest: draws.last().copied().flatten(),
        }
    }

    /// What templates and filters can say of an object.
    pub fn scope(&self, entry: &Entry) -> Object {
        let mut scope = self.own_scope(entry);
        if let Some((rule, id)) = self.route(entry).parent.as_ref().zip(entry.parent.as_ref()) {
            let parent = self.own_scope(&self.find_or_assume(&rule.route, id));
            scope.insert("parent".to_owned(), parent.into());
        }
        scope
    }

    fn own_scope(&self, entry: &Entry) -> Object {
        let (route, mut scope) = (self.route(entry), plain(entry));
        let time = UNIX_EPOCH + Duration::from_secs(entry.created.min(LAST_DATE));
        let mut payload = self.whole(entry).as_object().cloned().unwrap_or_default();
        for (name, default) in &route.defaults {
            payload
                .entry(name)
                .or_insert_with(|| default.as_str().map_or(default.clone(), |text| value::fill(text, &scope).into()));
        }
        let text = payload.get("text").map(|text| base64::prelude::BASE64_URL_SAFE.encode(value::text(text)));
        let named = |(name, list): (&String, &Value)| {
            Some((name.clone(), Value::from_iter(list.as_array()?.iter().map(|item| json!({"name": item})))))
        };
        let paired = |(name, list): (&String, &Value)| {
            let pairs = list.as_array()?.iter().map(|item| (value::text(&item["name"]), item["value"].clone()));
            Some((name.clone(), Value::from_iter(pairs)))
        };
        if route.mime.is_some() {
            let (raw, headers) = mail::as_kept(entry.source.as_deref(), &payload, &httpdate::fmt_http_date(time));
            scope.extend(value::object([
                ("raw", base64::prelude::BASE64_URL_SAFE.encode(raw).into()),
                ("headers", headers),
            ]));
        }
        scope.extend(value::object([
            ("n", json!(entry.number.or(entry.id.parse().ok()))),
            ("created_at", humantime::format_rfc3339_seconds(time).to_string().into()),
            ("created_http", httpdate::fmt_http_date(time).into()),
            ("named", payload.iter().filter_map(named).collect()),
            ("paired", payload.iter().filter_map(paired).collect()),
            ("ids", self.ids(entry).into()),
            ("text_base64", json!(text)),
            ("text_marked", json!(payload.get("text").map(|text| marked(&value::text(text))))),
            ("payload", payload.into()),
        ]));
        let draws_on_it = |other: &&Route| other.parent.as_ref().is_some_and(|parent| parent.route == entry.route);
        if let Some(rule) = self.workload.routes.values().filter(draws_on_it).find_map(Route::draws) {
            let Balance { drawn, left, .. } = self.balance(entry, rule);
            scope
                .extend(value::object([("drawn", drawn.into()), ("spent", left.is_some_and(|left| left <= 0).into())]));
        }
        scope
    }

    pub fn show(&self, entry: &Entry, template: Option<&Value>) -> Value {
        template.map_or_else(|| plain(entry).into(), |template| value::render(template, &self.scope(entry)))
    }
}

/// An object where no template says how to show it.
pub fn plain(entry: &Entry) -> Object {
    let Entry { id, status, created, payload, .. } = entry.clone();
    value::object([("id", id.into()), ("status", status.into()), ("created", created.into()), ("payload", payload)])
}

/// A text as Slack keeps it: links and addresses in angle brackets, and any other `&`, `<` or `>` escaped.
fn marked(text: &str) -> String {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let kept = r"<(?:[@#!]|https?://|mailto:)[^<>]*>|&(?:amp|lt|gt);";
        let (link, address) = (r"https?://[^\s<>]*[^\s<>.,;:!?)]", r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+");
        Regex::new(&format!("({kept})|({link})|({address})|[&<>]")).expect("the pattern is valid")
    });
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mark = |part: &Captures<'_>| match (1..=3).find(|kind| part.get(*kind).is_some()) {
        Some(1) => part[0].to_owned(),
        Some(2) => format!("<{}>", escaped(&part[0])),
        Some(_) => format!("<mailto:{0}|{0}>", &part[0]),
        None => escaped(&part[0]),
    };
    PARTS.replace_all(text, mark).into_owned()
}
