//! One of the manifest's requests with its placeholders filled, and what comes of making it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use cookie_store::RawCookie;
use hyper::header::SET_COOKIE;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::Url;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::reply::{self, brief};
use super::template::Scope;
use crate::sandbox::process::{self, Scratch};
use crate::spec::adapter::{AppRequest, MAIN};
use crate::support::activity::Activity;
use crate::support::client::{self, Client};
use crate::support::limits;
use crate::support::value::{self, Object};
use crate::trial::client::connection::Target;
use crate::trial::client::port::Port;
use crate::world::Signer;

/// By their names in lower case.
pub type Headers = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Filled {
    /// Its key in the manifest.
    pub name: &'static str,
    target: Target,
    way: Way,
    body: Vec<u8>,
    refusals: Vec<i32>,
    temporary: Vec<i32>,
    follows_link: bool,
    signer: Option<Signer>,
}

#[derive(Clone)]
enum Way {
    Http { port: u16, method: String, path: String, headers: Headers },
    Run(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reception {
    Done,
    /// One of the request's `refusals`.
    Refused,
    /// Most likely the manifest does not fit the app.
    Rejected,
    /// A 5xx or no answer, which a fault in the world can cause.
    Failed,
}

#[derive(Clone)]
pub struct AppReply {
    pub verdict: Reception,
    /// The HTTP status or the exit code.
    pub status: Option<u16>,
    pub body: Value,
    /// Where an HTTP request went, and the cookies that its answer set.
    pub url: Option<Url>,
    pub cookies: Vec<RawCookie<'static>>,
    /// The request and what came of it, in words.
    pub story: String,
}

impl Filled {
    pub fn new(name: &'static str, request: &AppRequest, target: &Target, scope: &Scope) -> Result<Self> {
        let resolved = scope.resolve(name, request.placeholders())?;
        let mut headers = Headers::new();
        let body = match (&request.body, &request.form) {
            (Some(body), _) => {
                headers.insert("content-type".to_owned(), "application/json".to_owned());
                scope.render(body, &resolved).unwrap_or_default().to_string()
            }
            (None, Some(form)) => {
                headers.insert("content-type".to_owned(), "application/x-www-form-urlencoded".to_owned());
                let pairs = form.iter().map(|(name, template)| (name, value::fill(template, &resolved)));
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
            }
            (None, None) => String::new(),
        };
        let way = match request.method_and_path() {
            Some((method, path)) => {
                let escape =
                    |(name, found): (&String, &Value)| (name.clone(), client::escape(&value::text(found)).into());
                let mut escaped: Object = resolved.iter().map(escape).collect();
                // A link is a path already.
                escaped.extend(resolved.get("link").map(|link| ("link".to_owned(), link.clone())));
                let port = Port::of(request.process.as_deref().unwrap_or(MAIN), &target.scope);
                Way::Http { port, method: method.to_owned(), path: value::fill(path, &escaped), headers }
            }
            None => Way::Run(request.run.iter().flatten().map(|word| value::fill(word, &resolved)).collect()),
        };
        let (refusals, temporary) = (request.refusals.clone(), request.temporary.clone());
        Ok(Self {
            name,
            target: target.clone(),
            way,
            body: body.into_bytes(),
            refusals,
            temporary,
            follows_link: request.link.is_some(),
            signer: None,
        })
    }

    /// Adds headers or replaces them. One that names a value which is not yet known is left out.
    pub fn add_headers(&mut self, templates: &BTreeMap<String, String>, scope: &Scope) {
        for (name, template) in templates {
            if let Ok(resolved) = scope.resolve(self.name, value::placeholders(template)) {
                self.set_header(name, value::fill(template, &resolved));
            }
        }
    }

    pub fn set_header(&mut self, name: &str, value: String) {
        if let Way::Http { headers, .. } = &mut self.way {
            headers.insert(name.to_ascii_lowercase(), value);
        }
    }

    /// Gives it a vendor's body, which is signed whenever it is sent.
    pub fn seal(&mut self, body: Vec<u8>, signer: Signer) {
        (self.body, self.signer) = (body, Some(signer));
    }

    /// `time` is the app's own, in seconds since 1970.
    pub fn sign(&mut self, time: u64) {
        let headers = self.signer.as_ref().map(|signer| signer.headers(&self.body, time));
        headers.into_iter().flatten().for_each(|(name, value)| self.set_header(&name, value));
    }

    /// The port and the path of an HTTP request.
    pub fn address(&self) -> Option<(u16, &str)> {
        if let Way::Http { port, path, .. } = &self.way { Some((*port, path)) } else { None }
    }

    /// Without the port, which is another on each server.
    pub fn url(&self) -> Option<Url> {
        let Way::Http { path, .. } = &self.way else { return None };
        Url::parse(&format!("https://localhost{path}")).ok()
    }

    /// Such as `POST /jobs`.
    pub fn line(&self) -> String {
        match &self.way {
            Way::Http { method, path, .. } => format!("{method} {path}"),
            Way::Run(words) => words.join(" "),
        }
    }

    /// The answer of a request that got none.
    pub fn unanswered(&self, why: &str) -> AppReply {
        self.answer(Reception::Failed, None, Value::Null, &format!("got no answer: {why}"))
    }

    /// The answer that an HTTP status and a body amount to.
    pub fn answered(&self, status: u16, body: Value) -> AppReply {
        let verdict = match status {
            // After a form, a server sends the browser on with 303, and after a login or a link often with 302.
            200..300 | 303 => Reception::Done,
            302 if self.name == "login" || self.follows_link => Reception::Done,
            500.. if !self.refusals.contains(&status.into()) => Reception::Failed,
            _ => self.failure(status.into()),
        };
        let cause = self.signer.as_ref().map(|signer| likely_cause(status, signer)).unwrap_or_default();
        let what = format!("got {status} {}{cause}", brief(&body));
        self.answer(verdict, Some(status), body, &what)
    }

    /// An error means that the request could not be made at all.
    pub async fn send(&self) -> Result<AppReply> {
        tokio::select! {
            answer = self.make() => answer,
            () = self.target.impatience.notified() => Ok(self.unanswered("it hung")),
        }
    }

    async fn make(&self) -> Result<AppReply> {
        match &self.way {
            Way::Http { port, method, path, headers } => self.http(*port, method, path, headers).await,
            Way::Run(words) => {
                self.run(words).await.with_context(|| format!("cannot run the command of `{}`", self.name))
            }
        }
    }

    fn answer(&self, verdict: Reception, status: Option<u16>, body: Value, what: &str) -> AppReply {
        AppReply {
            verdict,
            status,
            body,
            url: self.url(),
            cookies: Vec::new(),
            story: format!("`{}` ({}) {what}", self.name, self.line()),
        }
    }

    fn failure(&self, code: i32) -> Reception {
        match code {
            _ if self.refusals.contains(&code) => Reception::Refused,
            _ if self.temporary.contains(&code) => Reception::Failed,
            _ => Reception::Rejected,
        }
    }

    async fn http(&self, port: u16, method: &str, path: &str, headers: &Headers) -> Result<AppReply> {
        let headers = Vec::from_iter(headers.iter().map(|(name, value)| (&**name, &**value)));
        let path = utf8_percent_encode(path, CONTROLS).to_string().replace(' ', "%20");
        // A new connection each time, since the server may close an idle one just as it is used.
        let socket = self.target.network().inside(tokio::net::TcpSocket::new_v4)?;
        let mut client = Client::new(&format!("127.0.0.1:{port}")).once(socket);
        Ok(match client.send_bytes(method.parse()?, &path, &headers, self.body.clone(), client::FOR_EVER).await {
            Ok(response) => {
                let set = response.headers.get_all(SET_COOKIE).iter();
                let mut cookies =
                    Vec::from_iter(set.filter_map(|it| RawCookie::parse(it.to_str().ok()?.to_owned()).ok()));
                // The app may think that it has a host name, and its user may be a script that knows no paths.
                for cookie in &mut cookies {
                    cookie.unset_domain();
                    cookie.set_path(cookie.path().unwrap_or("/").to_owned());
                }
                AppReply { cookies, ..self.answered(response.status, reply::parse(&response.body)) }
            }
            Err(error) => self.unanswered(&format!("{error:#}")),
        })
    }

    async fn run(&self, words: &[String]) -> Result<AppReply> {
        // The clock cannot see a command before it has started, nor the driver between two of its steps.
        let _work = Activity::current().work();
        let gone = || self.unanswered("the server is gone");
        let Some(mut child) = self.target.spawn(words, Scratch::file(&self.body)?)? else { return Ok(gone()) };
        let (stdout, stderr) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        // The end of the server's group may have reaped it.
        let Ok(status) = child.wait().await else { return Ok(gone()) };
        let verdict = match status.code() {
            Some(0) => Reception::Done,
            Some(code) => self.failure(code),
            None => Reception::Failed,
        };
        let what = format!("ended with {status} {}", process::tail(if stderr.is_empty() { &stdout } else { &stderr }));
        Ok(self.answer(verdict, status.code().map(|code| code as u16), reply::parse(&stdout), &what))
    }
}

/// Why an app would answer a vendor so.
fn likely_cause(status: u16, signer: &Signer) -> String {
    match status {
        400 | 401 | 403 => format!(
            ". Most likely it rejects the signature. That is made with the app's {}, unless [server.webhooks] names \
             a `secret`, and the app must check it on the raw body",
            signer.variable()
        ),
        300..400 | 404 | 405 => ". Most likely the path is wrong, or behind a login".to_owned(),
        406.. => ". Most likely its handler fails on this event: list those that it takes under `events`".to_owned(),
        _ => String::new(),
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.context("it has no output")?.take(limits::REQUEST_BODY as u64 + 1).read_to_end(&mut bytes).await?;
    ensure!(
        bytes.len() <= limits::REQUEST_BODY,
        "it printed more than the limit of {} MiB",
        limits::REQUEST_BODY >> 20
    );
    Ok(bytes)
}
