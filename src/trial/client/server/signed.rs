//! Requests that a vendor makes to the app: where they go, what they carry, and with which secret they are signed.

use anyhow::{Context, Result, anyhow};
use reqwest::Url;
use serde_json::Value;

use super::request::Filled;
use crate::spec::adapter::Server;
use crate::spec::scenario::Webhook;
use crate::support::value;
use crate::trial::client::connection::Target;
use crate::world::Signer;

/// A vendor, as one server knows it.
pub struct Vendor<'a> {
    name: &'a str,
    pub webhook: &'a Webhook,
    secret: String,
    /// The app's public URL, if the vendor knows one.
    pub public: Option<Url>,
}

impl<'a> Vendor<'a> {
    pub fn of(name: &'a str, webhook: &'a Webhook, server: &Server, target: &Target) -> Result<Self> {
        let endpoint = server.webhooks.get(name).cloned().unwrap_or_default();
        let named = endpoint.secret.map(|it| value::fill(&it, &value::object([("secret", server.secrets().into())])));
        let missing = || format!("the app has no {}: name its secret under [server.webhooks.{name}]", webhook.secret);
        let secret = named.or_else(|| target.variable(&webhook.secret)).with_context(missing)?;
        Ok(Self { name, webhook, secret, public: endpoint.path.and_then(|path| Url::parse(&path).ok()) })
    }

    /// Someone who passes for this vendor, and does not know the secret.
    pub fn forger(self) -> Self {
        Self { secret: "whsec_c3RyYW5nZXI=".to_owned(), ..self }
    }

    /// Makes the request this vendor's.
    pub fn send(&self, request: &mut Filled, event: &str, id: &str, body: &Value, is_form: bool) -> Result<()> {
        let (port, path) = request.address().context("a webhook needs `http`")?;
        let origin = match self.public.as_ref().map(|url| (url, url.host_str().unwrap_or_default())) {
            // An earlier server may have written its own port there.
            Some((url, host @ ("127.0.0.1" | "localhost"))) => (url.scheme(), format!("{host}:{port}")),
            Some((url, host)) => (url.scheme(), url.port().map_or(host.to_owned(), |port| format!("{host}:{port}"))),
            None => ("http", format!("127.0.0.1:{port}")),
        };
        let url = format!("{}://{}{path}", origin.0, origin.1);
        let signer = Signer::new(self.webhook, &self.secret, event, id, url)
            .map_err(|why| anyhow!("the secret for the webhooks of `{}` is of no use: {why}", self.name))?;
        let (kind, text) = match is_form {
            true => {
                let fields = body.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
                let pairs = fields.map(|(name, field)| (name, value::text(field)));
                (
                    "application/x-www-form-urlencoded",
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
                )
            }
            // Vendors lay their JSON out in their own ways, so an app cannot check the signature on a parsed body.
            false => ("application/json", format!("{body:#}")),
        };
        request.set_header("content-type", kind.to_owned());
        request.set_header("x-forwarded-proto", origin.0.to_owned());
        request.set_header("host", origin.1);
        request.seal(text.into_bytes(), signer);
        Ok(())
    }
}
