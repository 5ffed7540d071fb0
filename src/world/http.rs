//! HTTP for one trial. Connections only carry requests to the trial's task and answers back.

use std::error::Error;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::Frame;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::{HeaderMap, Method, Response, Uri};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

use super::Listeners;
use crate::sandbox::Network;
use crate::spec::scenario::Canned;
use crate::support::limits;

pub struct Request {
    pub method: Method,
    /// The host that an intercepted request was meant for. None stands for the world's own address.
    pub host: Option<String>,
    pub uri: Uri,
    pub headers: HeaderMap,
    /// Missing if it was larger than the limit.
    pub body: Option<Bytes>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    /// The API key, wherever the vendors' clients put it.
    pub fn token(&self) -> Option<String> {
        ["x-api-key", "api-key", "x-goog-api-key"].into_iter().find_map(|name| self.header(name)).or_else(|| {
            let header = self.header(AUTHORIZATION.as_str())?;
            let (scheme, token) = header.split_once(' ')?;
            match &*scheme.to_lowercase() {
                "bearer" | "token" => Some(token.trim().to_owned()),
                "basic" => {
                    let pair = String::from_utf8(BASE64_STANDARD.decode(token.trim()).ok()?).ok()?;
                    let (user, password) = pair.split_once(':').unwrap_or((&pair, ""));
                    Some(if password.is_empty() { user } else { password }.to_owned())
                }
                _ => None,
            }
        })
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    /// The provider gave its stored reply to a key that it had seen.
    pub replayed: bool,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self {
            status,
            headers: vec![(CONTENT_TYPE.to_string(), content_type.to_owned())],
            body: body.into(),
            replayed: false,
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::from(&Canned::error(status, message))
    }
}

impl From<&Canned> for Reply {
    fn from(canned: &Canned) -> Self {
        Self::json(canned.status, &canned.body)
    }
}

/// Dropping the sender of an answer closes the connection with none.
pub enum Answer {
    Whole(Reply),
    /// Half the body, and then the connection closes.
    Cut(Reply),
}

pub type Incoming = (Request, oneshot::Sender<Answer>);

/// The world's own address.
pub struct OwnAddress {
    listeners: Listeners<Incoming>,
    pub port: u16,
    pub url: String,
}

impl OwnAddress {
    pub fn bind(network: &Network) -> io::Result<Self> {
        let mut listeners = Listeners::new();
        let inbox = listeners.inbox();
        let port = listeners.bind(network, move |stream| serve(stream, inbox.clone()))?;
        Ok(Self { listeners, port, url: format!("http://127.0.0.1:{port}") })
    }

    pub async fn next(&mut self) -> io::Result<Incoming> {
        self.listeners.next().await
    }

    /// The next request that was already sent, or none once every connection has closed.
    pub async fn remaining(&mut self) -> io::Result<Option<Incoming>> {
        self.listeners.remaining().await
    }
}

async fn serve(stream: tokio::net::TcpStream, inbox: mpsc::Sender<Incoming>) {
    let ask = |request| async {
        let (sender, answer) = oneshot::channel();
        inbox.send((request, sender)).await.ok()?;
        answer.await.ok()
    };
    // What is no HTTP cannot carry a token, so it comes from no worker.
    let _ = serve_http(stream, ask).await;
}

/// Serves a connection until it closes, which it does when `ask` gives no answer. The error is for a
/// request that cannot be read. A client that dies and a drop on purpose are no errors.
pub async fn serve_http<F: Future<Output = Option<Answer>>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    ask: impl Fn(Request) -> F,
) -> Result<(), String> {
    let service = hyper::service::service_fn(|request| carry(request, &ask));
    // A request counts even if its sender has hung up.
    let served = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), service).await;
    let Err(error) = served else { return Ok(()) };
    let mut causes = std::iter::successors(Some(&error as &dyn Error), |cause| Error::source(*cause));
    let is_bad_chunk = |cause: &(dyn Error + 'static)| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        matches!(kind, Some(io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData))
    };
    match causes.find(|cause| error.is_parse() || is_bad_chunk(*cause)) {
        Some(cause) => Err(format!("its HTTP was malformed: {cause}")),
        None => Ok(()),
    }
}

async fn carry<F: Future<Output = Option<Answer>>>(
    request: hyper::Request<hyper::body::Incoming>,
    ask: &impl Fn(Request) -> F,
) -> io::Result<Response<BoxBody<Bytes, io::Error>>> {
    let closed = || io::Error::other("closed on purpose");
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, limits::REQUEST_BODY).collect().await {
        Ok(body) => Some(body.to_bytes()),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => None,
        Err(error) => return Err(io::Error::other(error)),
    };
    let request = Request { method: head.method, host: None, uri: head.uri, headers: head.headers, body };
    let (body, reply) = match ask(request).await.ok_or_else(closed)? {
        Answer::Whole(reply) => (Full::new(reply.body.clone()).map_err(|never| match never {}).boxed(), reply),
        Answer::Cut(reply) => {
            let half = Frame::data(reply.body.slice(..reply.body.len() / 2));
            // Yielding lets the first half be flushed before the error closes the connection.
            let failure = stream::once(async move {
                tokio::task::yield_now().await;
                Err(closed())
            });
            (BodyExt::boxed(StreamBody::new(stream::iter([Ok(half)]).chain(failure))), reply)
        }
    };
    let response =
        reply.headers.iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
    response.status(reply.status).body(body).map_err(io::Error::other)
}
