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

    /// The newest notice that has the link, if one is asked for. One that names the operation comes first.
    pub fn about<'a>(notices: &'a [Self], decision: &Decision, link: Option<&str>) -> Option<&'a Self> {
        let fitting = notices.iter().filter(|notice| link.is_none_or(|text| notice.link(text).is_some()));
        fitting.max_by_key(|notice| notice.payload.to_string().contains(protocol::label(&decision.operation)))
    }

    /// The path and query of the first link that holds this text. Its host is dropped: an earlier server
    /// wrote it, and the driver visits nothing but the app.
    pub fn link(&self, text: &str) -> Option<String> {
        let url =
            self.links.iter().filter(|link| link.contains(text)).find_map(|link| reqwest::Url::parse(link).ok())?;
        Some(url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path())))
    }
}
