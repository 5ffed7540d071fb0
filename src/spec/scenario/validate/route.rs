use super::{headers, status};
use crate::spec::scenario::{Route, Workload};
use crate::support::source::{Checked, Problem, Within};
use crate::support::value;

/// Paths that the world answers itself.
const RESERVED: [&str; 6] = ["job", "outcome", "abort", "clock", "marks", "records"];
/// What a template can say of an object.
pub const OF_AN_OBJECT: [&str; 18] = [
    "payload",
    "null",
    "id",
    "n",
    "ids",
    "status",
    "created",
    "created_at",
    "created_http",
    "named",
    "paired",
    "parent",
    "drawn",
    "spent",
    "text_base64",
    "text_marked",
    "raw",
    "headers",
];

pub fn route(workload: &Workload, name: &str, route: &Route) -> Checked {
    Problem::known("method", "method", &route.method, Route::METHODS)?;
    for (key, (method, path)) in ["path"].into_iter().chain(std::iter::repeat("also")).zip(route.addresses()) {
        Problem::known(key, "method", method, Route::METHODS)?;
        Problem::unless(path.starts_with('/'), key, "a path starts with `/`")?;
        let first = path.split('/').nth(1).unwrap_or_default();
        let is_free = route.host.is_some() || !RESERVED.contains(&first);
        Problem::unless(is_free, key, format!("`/{first}` belongs to the worker protocol"))?;
        let is_twin = |twin: &Route| twin.host == route.host && twin.addresses().any(|own| own == (method, path));
        let twin = workload.routes.iter().any(|(other, twin)| other != name && is_twin(twin));
        Problem::unless(!twin, key, format!("two routes are {method} {path}"))?;
    }
    let kinds = [route.effect, route.keeps, route.lookup.is_some(), route.record.is_some()];
    let message = "a route is only one of `effect`, `keeps`, `lookup` and `record`";
    Problem::unless(kinds.into_iter().filter(|&is| is).count() <= 1, "effect", message)?;
    for (key, given) in [
        ("key", route.key.is_some()),
        ("table", route.table.is_some()),
        ("parent", route.parent.is_some()),
        ("parts", route.parts.is_some()),
        ("settles", route.settles.is_some()),
    ] {
        Problem::unless(route.makes_objects() || !given, key, format!("`{key}` needs `effect` or `keeps`"))?;
    }
    for (key, given) in [
        ("finds", !route.finds.is_empty()),
        ("search", route.search.is_some()),
        ("page", route.page.is_some()),
        ("shown_like", route.shown_like.is_some()),
    ] {
        Problem::unless(route.lookup.is_some() || !given, key, format!("`{key}` needs `lookup`"))?;
    }
    Problem::unless(route.id.as_ref().is_none_or(|id| id.contains("{n}")), "id", "an id needs `{n}` to be unique")?;
    Problem::unless(route.page.as_ref().is_none_or(|page| page.size > 0), "page", "a page holds one object at least")?;
    if let Some(Err(error)) = route.idempotency.pattern.as_deref().map(regex_lite::Regex::new) {
        return Err(Problem::at("pattern", error)).under("idempotency");
    }
    relations(workload, route)?;
    templates(route)?;
    headers(&route.headers).under("headers")?;
    statuses(route)
}

fn relations(workload: &Workload, route: &Route) -> Checked {
    let named =
        |fits: fn(&Route) -> bool| workload.routes.iter().filter(move |(_, route)| fits(route)).map(|(name, _)| name);
    let parent = route.parent.as_ref().map(|parent| &parent.route);
    let parts = route.parts.as_ref().map(|parts| &parts.route);
    for (key, other) in [("lookup", route.lookup.as_ref()), ("parent", parent), ("parts", parts)] {
        other.iter().try_for_each(|other| Problem::known(key, "effect route", other, named(Route::makes_objects)))?;
    }
    if let Some(drafts) = route.drafts() {
        let message = "only an effect completes its parent, whose route has `keeps`";
        Problem::unless(route.effect && workload.routes[drafts].keeps, "parent", message)?;
    }
    if let Some(other) = &route.counts_as {
        Problem::unless(route.effect, "counts_as", "`counts_as` needs `effect`")?;
        Problem::known("counts_as", "effect route", other, named(|route| route.effect && route.counts_as.is_none()))?;
    }
    let showing = || named(|route| route.shown.is_some());
    route.shown_like.iter().try_for_each(|other| Problem::known("shown_like", "route", other, showing()))
}

/// A misspelt name would reach the app as null, and the app would get the blame.
fn templates(route: &Route) -> Checked {
    let of_the_reply: &[&str] = match route {
        _ if route.makes_objects() => &OF_AN_OBJECT,
        Route { lookup: Some(_), .. } => &["payload", "null", "matches", "count", "more", "next"],
        Route { record: Some(_), .. } => &["payload", "null", "record"],
        _ => &["payload", "null"],
    };
    let searched = route.search.iter().flat_map(|search| search.terms.values());
    for (key, paths, known) in [
        ("reply", Vec::from_iter(route.reply.iter().flat_map(value::placeholders_in)), of_the_reply),
        ("headers", route.headers.values().flat_map(|text| value::placeholders(text)).collect(), of_the_reply),
        ("shown", route.shown.iter().flat_map(value::placeholders_in).collect(), &OF_AN_OBJECT),
        ("finds", route.finds.values().map(|path| path.trim_end_matches([' ', '<', '>'])).collect(), &OF_AN_OBJECT),
        ("errors", route.errors.values().flat_map(value::placeholders_in).collect(), &["status", "message", "null"]),
        ("search", searched.map(String::as_str).collect(), &OF_AN_OBJECT),
    ] {
        paths.into_iter().try_for_each(|path| Problem::known(key, "placeholder", value::root(path), known))?;
    }
    Ok(())
}

fn statuses(route: &Route) -> Checked {
    let rules = &route.idempotency;
    for (key, canned) in [
        ("too_long", &rules.too_long),
        ("mismatch", &rules.mismatch),
        ("in_flight", &rules.in_flight),
        ("taken", &rules.taken),
    ] {
        status(key, canned.as_ref().map(|canned| canned.status)).under("idempotency")?;
    }
    let of_parent = route.parent.iter().flat_map(|parent| parent.missing.iter().chain(&parent.closed));
    let of_draws = route.draws().into_iter().flat_map(|draws| [&draws.spent, &draws.exceeds]);
    of_parent.chain(of_draws).try_for_each(|canned| status("parent", Some(canned.status)))?;
    status("missing", route.missing.as_ref().map(|canned| canned.status))?;
    status("status", route.status)
}
