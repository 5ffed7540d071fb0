//! One request to a real model, within the run's budget.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use serde_json::Value;

use super::record::LiveModel;
use super::settings::{Dialect, Settings};
use super::translate;
use crate::support::period::Period;
use crate::support::secrets::Secrets;
use crate::support::{limits, text, value};
use crate::world::wire::{Api, Conversation, Message};

const BUDGET: usize = 1000;
const TIMEOUT: Period = Period::from_secs(120);
/// A segment of a path that is this long may be a token.
const TOKEN: usize = 20;
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub struct Endpoint {
    pub record: LiveModel,
    pub secrets: Secrets,
    url: Url,
    client: Client,
    timeout: Period,
    budget: usize,
    asked: AtomicUsize,
}

impl Endpoint {
    pub fn new(name: Option<&str>, base: &str, key: Option<String>, flags: &Settings) -> Result<Self> {
        // No message repeats the URL, which may hold a key.
        let mut url = Url::parse(base).context("the model's URL cannot be read")?;
        ensure!(["http", "https"].contains(&url.scheme()), "the model's URL must start with http:// or https://");
        let host = url.host_str().unwrap_or_default().to_owned();
        let path = url.path().trim_end_matches('/').to_owned();
        let api = match flags.model_api {
            Some(Dialect::Anthropic) => Api::Anthropic,
            None if host == "api.anthropic.com" || path.ends_with("/messages") => Api::Anthropic,
            _ => Api::Chat,
        };
        let mut secrets = secrets_of(key.as_deref(), &url);
        let record = LiveModel {
            name: name.map(str::to_owned),
            url: format!("{}{}", url.origin().ascii_serialization(), secrets.mask(&path)),
            api,
            temperature: flags.temperature,
            max_tokens: flags.max_tokens,
            instructions: flags.instructions.clone(),
            prompt: flags.prompt.clone(),
            replayed: false,
        };
        url.set_path(&route(&path, api));

        // A redirect would take the key to a host that the user did not name.
        let timeout = flags.model_timeout.unwrap_or(TIMEOUT);
        let mut client = crate::support::client::internet()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(timeout.0)
            .default_headers(headers(api, key.as_deref())?);
        if host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        {
            client = client.no_proxy();
        }
        if url.scheme() == "http" {
            // Plain HTTP needs no roots, which are slow to load and missing on some machines.
            client = client.tls_certs_only([]);
        }
        let client = client.build().context("cannot set up a client for the model")?;
        // A user and password in the URL travel in another encoding, which an endpoint could echo.
        let probe = client.post(url.clone()).build().map_err(reqwest::Error::without_url)?;
        let basic = probe.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.strip_prefix("Basic "));
        basic.into_iter().for_each(|encoded| secrets.add(encoded));
        let budget = flags.model_budget.unwrap_or(BUDGET);
        Ok(Self { record, secrets, url, client, timeout, budget, asked: AtomicUsize::new(0) })
    }

    pub async fn answer(&self, api: Api, body: &Value, conversation: &Conversation) -> Result<Message, String> {
        if self.asked.fetch_add(1, Ordering::Relaxed) >= self.budget {
            return Err(format!(
                "the budget of {} is spent: raise --model-budget",
                text::count(self.budget, "request")
            ));
        }
        let answer = async {
            let reply = self.post(&translate::request(&self.record, api, body, conversation)).await?;
            let message = translate::reply(self.record.api, &reply, conversation)?;
            anyhow::Ok(serde_json::from_value(self.secrets.mask_value(serde_json::to_value(message)?))?)
        };
        let blame = |error| text::clip(&self.secrets.mask(&format!("the model at {} {error:#}", self.record.url)), 600);
        answer.await.map_err(blame)
    }

    /// An error reads on from "the model".
    async fn post(&self, request: &Value) -> Result<Value> {
        let lost = |error: reqwest::Error| match error.is_timeout() {
            true => anyhow!("gave no answer within {}: raise --model-timeout", self.timeout),
            false => anyhow!(error.without_url()).context("gave no answer"),
        };
        let mut response = self.client.post(self.url.clone()).json(request).send().await.map_err(lost)?;
        let status = response.status();
        // These replies often quote a part of the key, which masking would miss.
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
            bail!("answered {status}: check the key in KILLPOINT_MODEL_KEY, or in the variable of --model-key-env");
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            body.extend(chunk);
            let most = limits::REQUEST_BODY;
            ensure!(body.len() <= most, "sent a reply larger than the limit of {} MiB", most >> 20);
        }
        match value::parse(&body).map(|reply| self.secrets.mask_value(reply)) {
            Ok(reply) if status.is_success() => Ok(reply),
            Ok(reply) => bail!("answered {status}: {reply}"),
            Err(why) if status.is_success() => bail!("sent a reply that cannot be read: {why}"),
            Err(_) => bail!("answered {status}: {}", String::from_utf8_lossy(&body)),
        }
    }
}

/// The key, and each part of the URL that could be one. No worker gets them, so only what comes back is masked.
fn secrets_of(key: Option<&str>, url: &Url) -> Secrets {
    let values = url.query().into_iter().flat_map(|query| query.split('&'));
    let values = values.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    let segments = url.path().split('/').filter(|segment| segment.len() >= TOKEN);
    let mut secrets = Secrets::new();
    let found = key.into_iter().chain([url.username()]).chain(url.password()).chain(values).chain(segments);
    found.for_each(|secret| secrets.add(secret));
    secrets
}

/// The full path, from a base as the vendors' own clients take it, or from the full path itself.
fn route(base: &str, api: Api) -> String {
    match api {
        Api::Anthropic if base.ends_with("/messages") => base.to_owned(),
        Api::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        _ if base.is_empty() => "/v1/chat/completions".to_owned(),
        _ => format!("{}/chat/completions", base.trim_end_matches("/chat/completions")),
    }
}

fn headers(api: Api, key: Option<&str>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let (name, scheme) = if api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        (HeaderName::from_static("x-api-key"), "")
    } else {
        (AUTHORIZATION, "Bearer ")
    };
    if let Some(key) = key {
        let value = HeaderValue::try_from(format!("{scheme}{key}"));
        let mut value = value.context("the model's key holds a character that a header cannot")?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
