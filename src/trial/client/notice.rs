//! A message that the app sent its reviewer, who decides by following a link in it.

use serde_json::Value;

use crate::check::history::EventKind;
use crate::spec::protocol::{self, Decision};

pub struct Notice {
    pub payload: Value,
    links: Vec<String>,
}

impl Notice {
    pub fn of(event: &EventKind) -> Option<Self> {
        let EventKind::Notice { payload, links, .. } = event else { return None };
        Some(Self { payload: payload.clone(), links: links.clone() })
    }

    /// A notice that has the link, if one is asked for. Those that name the operation come first. Of these it is the
    /// newest, unless one request has led to several jobs and this one has a `rank` among them.
    pub fn about<'a>(
        all: &'a [Self],
        decision: &Decision,
        link: Option<&str>,
        rank: Option<usize>,
    ) -> Option<&'a Self> {
        let fitting = all.iter().filter(|notice| link.is_none_or(|text| notice.link(text).is_some()));
        let (named, others): (Vec<_>, Vec<_>) =
            fitting.partition(|notice| notice.payload.to_string().contains(protocol::label(&decision.operation)));
        let best = if named.is_empty() { others } else { named };
        rank.and_then(|rank| best.get(rank)).or(best.last()).copied()
    }

    /// The first link that holds this text.
    pub fn link(&self, text: &str) -> Option<String> {
        self.links.iter().filter(|link| link.contains(text)).find_map(|link| path(link))
    }

    pub fn links(&self) -> impl Iterator<Item = String> {
        self.links.iter().filter_map(|link| path(link))
    }
}

/// A link's path and query. Its host is dropped: an earlier server wrote it, and the driver visits nothing but the app.
fn path(link: &str) -> Option<String> {
    let url = reqwest::Url::parse(link).ok()?;
    Some(url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path())))
}
