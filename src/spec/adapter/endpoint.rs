//! `[server.webhooks]`: where the app takes each vendor's webhooks.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::source::{Checked, Problem};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// The path that gets them, or the app's public URL if it checks a signature against that. Without one, the app
    /// gets only those that its own requests give an address for.
    pub path: Option<String>,
    /// The signing secret. Default: the value of the vendor's variable, such as `STRIPE_WEBHOOK_SECRET`.
    pub secret: Option<String>,
    /// The events that the app has subscribed to. Default: all.
    pub events: Option<Vec<String>>,
    /// The process that gets them. Default: `main`.
    pub process: Option<String>,
}

impl Endpoint {
    pub fn takes(&self, event: &str) -> bool {
        self.events.as_ref().is_none_or(|events| events.iter().any(|own| own == event))
    }

    pub(super) fn validate(&self) -> Checked {
        let is_url = |path: &str| path.starts_with("http") && reqwest::Url::parse(path).is_ok();
        let fits = self.path.as_ref().is_none_or(|path| path.starts_with('/') || is_url(path));
        Problem::unless(fits, "path", "write a path such as `/webhooks/stripe`, or a whole URL")
    }
}
