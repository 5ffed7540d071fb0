//! Signing a webhook as its vendor does.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;

use crate::spec::scenario::{Hash, Webhook};
use crate::support::{text, value};

/// All that a signature needs but the body and the time, since each try is signed afresh.
#[derive(Clone)]
pub struct Signer {
    webhook: Webhook,
    key: hmac::Key,
    event: String,
    id: String,
    url: String,
}

impl Signer {
    pub fn new(webhook: &Webhook, secret: &str, event: &str, id: &str, url: String) -> Result<Self, String> {
        let key = match webhook.base64_secret {
            true => BASE64_STANDARD
                .decode(secret.split_once('_').map_or(secret, |(_, key)| key))
                .map_err(|_| "it must be a prefix such as `whsec_`, and then base64")?,
            false => secret.into(),
        };
        let hash = match webhook.hash {
            Hash::Sha256 => hmac::HMAC_SHA256,
            Hash::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        };
        Ok(Self { webhook: webhook.clone(), key: hmac::Key::new(hash, &key), event: event.into(), id: id.into(), url })
    }

    /// The variable from which the secret comes, unless the manifest names one.
    pub fn variable(&self) -> &str {
        &self.webhook.secret
    }

    /// `time` is in seconds since 1970.
    pub fn headers(&self, body: &[u8], time: u64) -> Vec<(String, String)> {
        let mut fields = Vec::from_iter(form_urlencoded::parse(body));
        fields.sort();
        let mut scope = value::object([
            ("body", String::from_utf8_lossy(body).into()),
            ("fields", String::from_iter(fields.into_iter().flat_map(<[_; 2]>::from)).into()),
            ("url", self.url.as_str().into()),
            ("time", time.into()),
            ("event", self.event.as_str().into()),
            ("event_id", self.id.as_str().into()),
        ]);
        let signed = value::fill(self.webhook.signs.as_deref().unwrap_or("{body}"), &scope);
        let tag = hmac::sign(&self.key, signed.as_bytes());
        let hex = text::hex(tag.as_ref());
        scope.extend(value::object([("hex", hex.into()), ("base64", BASE64_STANDARD.encode(tag).into())]));
        self.webhook.headers.iter().map(|(name, template)| (name.clone(), value::fill(template, &scope))).collect()
    }
}
