//! Making the manifest's requests to the app.

use std::io::{Seek, Write};
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::adapter::{Request, Server};
use crate::client::{self, Client, World};
use crate::value::{self, Object};
use crate::{limits, process, text};

/// Between two looks at a server that is starting or a job that is running.
pub const POLL: Duration = Duration::from_millis(25);

pub struct App<'a> {
    pub server: &'a Server,
    /// What templates can name.
    pub scope: Object,
    port: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Done,
    /// One of the request's `refusals`.
    Refused,
    /// A 5xx or no answer, which a fault in the world can cause.
    Failed,
    /// Anything else: most likely the manifest does not fit the app.
    Rejected,
}

pub struct Answer {
    pub verdict: Verdict,
    /// JSON, or else the text.
    pub body: Value,
    /// The request and what came of it, in words.
    pub story: String,
}

impl<'a> App<'a> {
    pub fn new(server: &'a Server, port: u16) -> Result<Self> {
        let mut scope = value::object([("port", port.into())]);
        for name in ["state", "url", "token"] {
            let variable = format!("KILLPOINT_{}", name.to_uppercase());
            scope.insert(name.to_owned(), std::env::var(&variable).context(variable)?.into());
        }
        Ok(Self { server, scope, port })
    }

    /// The server's command or a request's. It stays in this worker's process group.
    pub fn command(&self, words: &[String]) -> Command {
        let mut words = words.iter().map(|word| value::fill(word, &self.scope));
        let mut command = Command::new(words.next().unwrap_or_default());
        let port = self.port.to_string();
        let variables = std::env::vars_os().filter_map(|(name, value)| Some((name, value.into_string().ok()?)));
        let filled = variables.map(|(name, value)| (name, value.replace("{port}", &port)));
        command.args(words).envs(filled).env("PORT", &port);
        command
    }

    pub async fn ready(&self) -> Result<()> {
        let limit = self.server.ready_within.unwrap_or_default();
        let mut last = "its check never came back".to_owned();
        let poll = async {
            while let Some(why) = self.why_not_ready().await? {
                last = why;
                sleep(POLL).await;
            }
            Ok(())
        };
        let polled = timeout(limit.0, poll).await;
        polled.unwrap_or_else(|_| bail!("the server was not ready within {limit}: {last}"))
    }

    async fn why_not_ready(&self) -> Result<Option<String>> {
        let check = self.server.ready.as_ref();
        if check.is_none_or(|check| check.http.is_some())
            && TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.is_err()
        {
            return Ok(Some(format!("nothing listens on 127.0.0.1:{}, the port in PORT", self.port)));
        }
        let Some(check) = check else { return Ok(None) };
        let answer = self.ask("ready", check).await?;
        Ok((answer.verdict != Verdict::Done).then_some(answer.story))
    }

    /// An error means that the request could not be made at all.
    pub async fn ask(&self, name: &str, request: &Request) -> Result<Answer> {
        let mut escaped = Object::new();
        for path in request.placeholders() {
            let Some(found) = value::field(&self.scope, path) else {
                let root = value::root(path);
                let has = self.scope.get(root).map_or_else(|| "missing".to_owned(), brief);
                bail!("`{name}` names {{{path}}}, but `{root}` is {has}");
            };
            escaped.insert(path.to_owned(), client::escape(&value::text(found)).into());
        }
        let body = request.body.as_ref().map(|body| value::render(body, &self.scope));
        let mut answer = match request.method_and_path() {
            Some((method, path)) => self.http(request, method, &value::fill(path, &escaped), body).await?,
            None => self.run(request, body).await.with_context(|| format!("cannot run the command of `{name}`"))?,
        };
        answer.story = format!("`{name}` {}", answer.story);
        Ok(answer)
    }

    async fn http(&self, request: &Request, method: &str, path: &str, body: Option<Value>) -> Result<Answer> {
        let values: Vec<_> = self.server.headers.values().map(|template| value::fill(template, &self.scope)).collect();
        let headers: Vec<_> =
            self.server.headers.keys().zip(&values).map(|(name, value)| (&**name, &**value)).collect();
        let target = utf8_percent_encode(path, CONTROLS).to_string().replace(' ', "%20");
        // A new connection each time, since the server may close an idle one just as it is used.
        let mut client = Client::new(&format!("127.0.0.1:{}", self.port));
        Ok(match client.send(method.parse()?, &target, &headers, body.as_ref(), World::FOR_EVER).await {
            Ok(response) => {
                let verdict = match response.status {
                    _ if response.is_success() => Verdict::Done,
                    status if request.refusals.contains(&status.into()) => Verdict::Refused,
                    500.. => Verdict::Failed,
                    _ => Verdict::Rejected,
                };
                let body = parse(&response.body);
                Answer { verdict, story: format!("({method} {path}) got {} {}", response.status, brief(&body)), body }
            }
            Err(error) => Answer {
                verdict: Verdict::Failed,
                body: Value::Null,
                story: format!("({method} {path}) got no answer: {error:#}"),
            },
        })
    }

    async fn run(&self, request: &Request, body: Option<Value>) -> Result<Answer> {
        let words = request.run.as_deref().unwrap_or_default();
        let mut input = tempfile::tempfile()?;
        input.write_all(body.as_ref().map(Value::to_string).unwrap_or_default().as_bytes())?;
        input.rewind()?;
        let mut child = self.command(words).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdout, stderr) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        let status = child.wait().await?;
        let verdict = match status.code() {
            Some(0) => Verdict::Done,
            Some(code) if request.refusals.contains(&code) => Verdict::Refused,
            _ => Verdict::Rejected,
        };
        let said = process::tail(if stderr.is_empty() { &stdout } else { &stderr });
        Ok(Answer { verdict, body: parse(&stdout), story: format!("({}) ended with {status} {said}", words.join(" ")) })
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

fn parse(bytes: &[u8]) -> Value {
    value::parse(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).trim().into())
}

pub fn brief(value: &Value) -> String {
    text::clip(&value.to_string(), 400)
}
