//! A message that the app sent its reviewer, who decides by following a link in it, or by pressing a button.

use serde_json::Value;

use crate::check::history::EventKind;
use crate::spec::protocol::{self, Decision};
use crate::support::value::{self, Object};

pub struct Notice {
    id: String,
    pub payload: Value,
    links: Vec<String>,
}

impl Notice {
    pub fn of(event: &EventKind) -> Option<Self> {
        let EventKind::Notice { id, payload, links, .. } = event else { return None };
        Some(Self { id: id.clone(), payload: payload.clone(), links: links.clone() })
    }

    /// A notice that `fits`. Those that name the operation come first. Of these it is the
    /// newest, unless one request has led to several jobs and this one has a `rank` among them.
    pub fn about<'a>(
        all: &'a [Self],
        decision: &Decision,
        fits: impl Fn(&Self) -> bool,
        rank: Option<usize>,
    ) -> Option<&'a Self> {
        let fitting = all.iter().filter(|notice| fits(notice));
        let (named, others): (Vec<_>, Vec<_>) =
            fitting.partition(|notice| notice.payload.to_string().contains(protocol::label(&decision.operation)));
        let best = if named.is_empty() { others } else { named };
        rank.and_then(|rank| best.get(rank)).or(best.last()).copied()
    }

    /// The first link that holds this text.
    pub fn link(&self, text: &str) -> Option<String> {
        self.links.iter().filter(|link| link.contains(text)).find_map(|link| path(link))
    }

    /// What a vendor says of a press on the button that has this `action_id`, `value` or text. A `*` is any text.
    pub fn button(&self, name: &str) -> Option<Object> {
        let blocks =
            [&self.payload["blocks"]].into_iter().chain(items(&self.payload["attachments"]).map(|it| &it["blocks"]));
        let is_it = |button: &&Value| {
            let names = [&button["action_id"], &button["value"], &button["text"]["text"]];
            button["type"] == "button" && names.iter().any(|own| own.is_string() && value::is_like(own, &name.into()))
        };
        let (block, button) = blocks
            .flat_map(items)
            .find_map(|block| Some((block, items(&block["elements"]).chain([&block["accessory"]]).find(is_it)?)))?;
        let (id, payload) = (self.id.as_str().into(), self.payload.clone());
        Some(value::object([("button", button.clone()), ("block", block.clone()), ("id", id), ("payload", payload)]))
    }

    pub fn links(&self) -> impl Iterator<Item = String> {
        self.links.iter().filter_map(|link| path(link))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A link's path and query. Its host is dropped: an earlier server wrote it, and the driver visits nothing but the app.
fn path(link: &str) -> Option<String> {
    let url = reqwest::Url::parse(link).ok()?;
    Some(url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path())))
}
