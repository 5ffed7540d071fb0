//! Look-ups: one object by its id, or a list that is filtered, searched and cut into pages.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::ledger::Entry;
use super::objects::Objects;
use crate::spec::scenario::{Page, Route};
use crate::support::value::{self, Object};

/// A search term, as `NAME:TEXT`, `NAME:"TEXT"` or anything else.
static TERM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(-?\w+):(?:"([^"]*)"|([^\s(]+))|\S+"#).expect("the pattern is valid"));

pub struct Found {
    pub matches: Vec<Value>,
    /// The id of the last match, if more follow it.
    pub next: Option<String>,
    /// What the answer could not take into account.
    pub gaps: Vec<String>,
    /// The filters among that, if the real answer might differ in an object that the trial made.
    pub unfiltered: Vec<String>,
}

/// `shown_until` is the time of the newest object that a list shows yet.
pub fn look_up(objects: &Objects<'_>, lookup: &Route, of: &str, query: &Value, shown_until: u64) -> Found {
    let (route, mut gaps) = (&objects.workload.routes[of], ignored(lookup, query));
    let (filters, (terms, unknown)) = (filters(lookup, query), terms(lookup, query));
    gaps.extend(unknown.iter().map(|term| format!("with the search term `{term}`")));
    let is_kind = |entry: &Entry| {
        entry.route == of || route.drafts() == Some(&entry.route) && objects.completion(entry).is_none()
    };
    let is_visible = |entry: &Entry| {
        let in_account = lookup.account_field().is_none_or(|account| entry.payload[account] == query[account]);
        // Whoever has the id has seen the reply, so only a search lags.
        entry.number.is_none() || in_account && (lookup.finds_by_id() || entry.created <= shown_until)
    };
    let fits = |entry: &Entry| {
        let scope = objects.scope(entry);
        let has = |Term { path, text, is_wanted }: &Term<'_>| {
            value::field(&scope, path).is_some_and(|field| value::text(field).to_lowercase().contains(text))
                == *is_wanted
        };
        let meets = |(path, wanted): &(String, &Value)| {
            let (path, wanted) = match path.rsplit_once(' ') {
                Some((path, ">")) => (path, json!({"gt": wanted})),
                Some((path, "<")) => (path, json!({"lt": wanted})),
                _ => (path.as_str(), (*wanted).clone()),
            };
            value::field(&scope, path).is_some_and(|field| resembles(field, &wanted))
        };
        filters.iter().all(meets)
            && (lookup.leaves_out.is_empty() || !value::selects(&lookup.leaves_out, &entry.payload))
            && terms.iter().all(|choices| choices.iter().any(has))
    };
    let mut found =
        Vec::from_iter(objects.entries.iter().filter(|entry| is_kind(entry) && is_visible(entry) && fits(entry)));
    // A filter that was ignored could only have made the list shorter, unless it joins alternatives.
    let widens = unknown.iter().any(|term| term.contains(['{', '(']));
    gaps.retain(|_| widens || !found.is_empty());
    let at_stake = if widens { objects.entries.iter().filter(|entry| is_kind(entry)).collect() } else { found.clone() };
    let has_own = route.effect && at_stake.iter().any(|entry| entry.number.is_some());
    // `expand` changes how an object is shown, and not whether.
    let unfiltered = Vec::from_iter(gaps.extract_if(.., |gap| has_own && gap != "with `expand`"));
    let named = filters.iter().find(|(path, _)| ["id", "ids"].contains(&value::root(path)));
    if let Some(((_, id), table)) = named.zip(route.table.as_ref()).filter(|_| found.is_empty()) {
        gaps.push(format!("for {id}, which no record in `{table}` describes"));
    }
    let more = lookup.page.as_ref().is_some_and(|page| turn_to(page, query, objects, &mut found, &mut gaps));
    let matches =
        found.iter().map(|entry| objects.show(entry, objects.workload.shown_by(lookup, objects.route(entry))));
    let matches = matches.map(|shown| conceal(lookup, query, shown));
    Found {
        matches: matches.collect(),
        next: found.last().filter(|_| more).map(|last| last.id.clone()),
        gaps,
        unfiltered,
    }
}

/// An object without the parts that the query has not asked for.
fn conceal(lookup: &Route, query: &Value, mut shown: Value) -> Value {
    let given = |name: &str| value::text(&query[name]).to_lowercase();
    let is_on = |flag: &String| match flag.split_once('=') {
        Some((name, wanted)) => (given(name.trim_end_matches('!')) == wanted) != name.ends_with('!'),
        None => ["true", "1"].contains(&&*given(flag)),
    };
    for (_, path) in lookup.reveals.iter().filter(|(flag, _)| !is_on(flag)) {
        let mut names = path.split('.');
        let last = names.next_back().unwrap_or_default();
        if let Some(Value::Object(parent)) = names.try_fold(&mut shown, |node, name| node.get_mut(name)) {
            parent.shift_remove(last);
        }
    }
    shown
}

pub fn ignored(route: &Route, payload: &Value) -> Vec<String> {
    let given = route.unmodelled.iter().filter(|field| value::at(payload, field).is_some());
    given.map(|field| format!("with `{field}`")).collect()
}

/// Each part of an object that the query fixes, with the value that it asks for.
fn filters<'a>(lookup: &Route, query: &'a Value) -> Vec<(String, &'a Value)> {
    let steers = |name: &String| {
        let paging =
            lookup.page.iter().flat_map(|page| [&page.limit].into_iter().chain(&page.after).chain(&page.before));
        paging.chain(lookup.search.as_ref().map(|search| &search.field)).any(|own| own == name)
    };
    let path = |name: &String| match lookup.finds.get(name) {
        Some(path) => Some(path.clone()),
        None if lookup.filters.as_ref().map_or(steers(name), |known| !known.contains(name)) => None,
        None if name == "id" && lookup.finds_by_id() => Some(name.clone()),
        None => Some(format!("payload.{name}")),
    };
    query.as_object().into_iter().flatten().filter_map(|(name, wanted)| Some((path(name)?, wanted))).collect()
}

/// A part of an object, and a text that it must contain or must lack.
struct Term<'a> {
    path: &'a String,
    text: String,
    is_wanted: bool,
}

/// The search's terms, in groups of which one each must hold. Then the terms that are not understood.
fn terms<'a>(lookup: &'a Route, query: &Value) -> (Vec<Vec<Term<'a>>>, Vec<String>) {
    let Some(search) = &lookup.search else { return Default::default() };
    let mut groups: Vec<Vec<&str>> = Vec::new();
    let mut is_joined = false;
    for term in TERM.find_iter(query[&search.field].as_str().unwrap_or_default()).map(|term| term.as_str()) {
        let meant = search.means.get(&term.to_lowercase()).map_or(term, String::as_str);
        match groups.last_mut() {
            Some(_) if term == "OR" || term == "AND" => {}
            Some(group) if is_joined => group.push(meant),
            _ => groups.push(vec![meant]),
        }
        is_joined = term == "OR";
    }
    let mut unknown = Vec::new();
    let mut read = |written: &str| {
        let term = TERM.captures(written)?;
        let name = term.get(1).map_or("", |name| name.as_str());
        let path = search.terms.get(name.trim_start_matches('-'));
        unknown.extend(path.is_none().then(|| written.to_owned()));
        let text = term.get(2).or(term.get(3))?.as_str().to_lowercase();
        Some(Term { path: path?, text, is_wanted: !name.starts_with('-') })
    };
    // A group with a term that says nothing here may hold for anything.
    let known = Vec::from_iter(groups.into_iter().filter_map(|group| group.into_iter().map(&mut read).collect()));
    (known, unknown)
}

/// Leaves the page that the query asks for, and says whether more follow in its direction.
fn turn_to(page: &Page, query: &Value, objects: &Objects<'_>, found: &mut Vec<&Entry>, gaps: &mut Vec<String>) -> bool {
    found.reverse();
    let size = value::text(&query[&page.limit]).parse().ok().filter(|size| *size > 0).unwrap_or(page.size);
    let place = |field: &Option<String>| {
        let id = query[field.as_ref()?].as_str()?;
        found.iter().position(|entry| objects.is_called(entry, id))
    };
    let (start, end, more) = match (place(&page.before), place(&page.after).map_or(0, |at| at + 1)) {
        (Some(end), _) => (end.saturating_sub(size), end, end > size),
        (None, start) => (start, found.len().min(start.saturating_add(size)), found.len() - start > size),
    };
    *found = found[start..end].to_vec();
    gaps.extend((more && page.after.is_none()).then(|| "with a second page".to_owned()));
    more
}

/// A query holds only text. It may name only some fields of an object or some items of a list, give a field as
/// `NAME=VALUE`, or give a range.
fn resembles(field: &Value, wanted: &Value) -> bool {
    let number = |value: &Value| value::text(value).parse::<f64>().ok();
    let part = |(name, wanted): (&String, &Value)| match (&**name, number(field).zip(number(wanted))) {
        ("gt", Some((own, bound))) => own > bound,
        ("gte", Some((own, bound))) => own >= bound,
        ("lt", Some((own, bound))) => own < bound,
        ("lte", Some((own, bound))) => own <= bound,
        _ => field.get(name).is_some_and(|field| resembles(field, wanted)),
    };
    match (field, wanted, wanted.as_str().and_then(|text| text.split_once('='))) {
        (_, Value::Object(wanted), _) => wanted.iter().all(part),
        (Value::Object(_), _, Some((name, text))) => {
            resembles(field, &json!(Object::from_iter([(name.to_owned(), text.into())])))
        }
        (Value::Array(_) | Value::Object(_), Value::Array(all), _) => all.iter().all(|wanted| resembles(field, wanted)),
        (Value::Array(items), Value::String(all), _)
            if all.split(',').all(|one| items.iter().any(|item| item == one)) =>
        {
            true
        }
        _ => value::text(field) == value::text(wanted),
    }
}
