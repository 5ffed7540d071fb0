use super::headers;
use super::route::OF_AN_OBJECT;
use crate::spec::scenario::{Webhook, WebhookEvent, Workload};
use crate::support::source::{Checked, Problem, Within};
use crate::support::value::{self, Object};

pub fn webhook(workload: &Workload, name: &str, webhook: &Webhook) -> Checked {
    Problem::unless(!name.contains('.'), "", "a vendor's name cannot hold a dot")?;
    Problem::unless(!webhook.timeout.0.is_zero(), "timeout", "a timeout must be longer than zero")?;
    headers(&webhook.headers).under("headers")?;
    let in_headers = webhook.headers.values().flat_map(|text| value::placeholders(text));
    let in_signs = webhook.signs.iter().flat_map(|text| value::placeholders(text));
    let (in_body, in_button) = (webhook.body.iter(), webhook.button.iter());
    known("headers", in_headers, &["hex", "base64", "time", "event", "event_id"])?;
    known("signs", in_signs, &["body", "fields", "url", "time", "event_id"])?;
    known("body", in_body.flat_map(value::placeholders_in), &["object", "event", "event_id", "time", "date", "null"])?;
    let of_a_press = ["button", "block", "id", "payload", "approver", "event_id", "time", "null"];
    known("button", in_button.flat_map(value::placeholders_in), &of_a_press)?;
    shown(&webhook.shown)?;
    webhook.events.iter().enumerate().try_for_each(|(index, each)| event(workload, each).within("events", index))
}

fn event(workload: &Workload, event: &WebhookEvent) -> Checked {
    let makers = workload.routes.iter().filter(|(_, route)| route.makes_objects() && route.counts_as.is_none());
    Problem::known("route", "effect route", &event.route, makers.map(|(name, _)| name))?;
    let is_plain =
        !event.name.is_empty() && event.name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    Problem::unless(is_plain, "name", "an event's name is made of letters, digits and any of . _ - /")?;
    let showing = || workload.routes.iter().filter(|(_, route)| route.shown.is_some()).map(|(name, _)| name);
    event.shown_like.iter().try_for_each(|other| Problem::known("shown_like", "route", other, showing()))?;
    shown(&event.shown)
}

fn shown(fields: &Object) -> Checked {
    known(
        "shown",
        fields.values().flat_map(value::placeholders_in),
        &[&OF_AN_OBJECT[..], &["object", "event"]].concat(),
    )
}

fn known<'a>(key: &str, mut paths: impl Iterator<Item = &'a str>, names: &[&str]) -> Checked {
    paths.try_for_each(|path| Problem::known(key, "placeholder", value::root(path), names))
}
