//! The listener of one trial. Connections only carry requests to the trial's task and answers back.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::Frame;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{HeaderMap, Method, Response, Uri};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::activity::tracked;
use crate::limits;
use crate::scenario::Canned;

pub struct Request {
    pub method: Method,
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

pub struct Server {
    listener: tokio::net::TcpListener,
    /// The same socket, to ask the kernel directly: the reactor may not have heard of a connection yet.
    direct: TcpListener,
    connections: JoinSet<()>,
    sender: mpsc::Sender<Incoming>,
    inbox: mpsc::Receiver<Incoming>,
    pub url: String,
}

impl Server {
    pub fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let (sender, inbox) = mpsc::channel(limits::CONNECTIONS);
        Ok(Self {
            direct: listener.try_clone()?,
            listener: listener.try_into()?,
            connections: JoinSet::new(),
            sender,
            inbox,
            url,
        })
    }

    pub async fn next(&mut self) -> io::Result<Incoming> {
        loop {
            tokio::select! {
                           Some(incoming) = self.inbox.recv() => return Ok(incoming),
                           accepted = self.listener.accept() => match accepted {
            Ok((stream, _)) => self.open(stream)?,
            Err(error) => tolerate(error)?,
            },
                       }
        }
    }

    /// The next request that was already sent, or none once every connection has closed. With no
    /// worker alive this finds the request of one that did not wait for its answer.
    pub async fn remaining(&mut self) -> io::Result<Option<Incoming>> {
        loop {
            match self.direct.accept() {
                Ok((stream, _)) => self.open(stream.set_nonblocking(true).and_then(|()| stream.try_into())?)?,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => tolerate(error)?,
            }
        }
        loop {
            tokio::select! {
                biased;
                Some(incoming) = self.inbox.recv() => return Ok(Some(incoming)),
                closed = self.connections.join_next() => if closed.is_none() { return Ok(None) },
            }
        }
    }

    fn open(&mut self, stream: tokio::net::TcpStream) -> io::Result<()> {
        while self.connections.try_join_next().is_some() {}
        if self.connections.len() >= limits::CONNECTIONS {
            return Err(io::Error::other(format!("more open connections than the limit of {}", limits::CONNECTIONS)));
        }
        // A failure here means that the peer is gone, and its request may still be readable.
        let _ = stream.set_nodelay(true);
        self.connections.spawn(tracked(serve(stream, self.sender.clone())));
        Ok(())
    }
}

/// A client that died while it was connecting is no failure of ours.
fn tolerate(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::ConnectionAborted { Ok(()) } else { Err(error) }
}

async fn serve(stream: tokio::net::TcpStream, inbox: mpsc::Sender<Incoming>) {
    let service = hyper::service::service_fn(|request| carry(request, inbox.clone()));
    // A request counts even if its sender has hung up. An error here is a client that died or a drop on purpose.
    let _ = hyper::server::conn::http1::Builder::new()
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

async fn carry(
    request: hyper::Request<hyper::body::Incoming>,
    inbox: mpsc::Sender<Incoming>,
) -> io::Result<Response<BoxBody<Bytes, io::Error>>> {
    let closed = || io::Error::other("closed on purpose");
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, limits::REQUEST_BODY).collect().await {
        Ok(body) => Some(body.to_bytes()),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => None,
        Err(error) => return Err(io::Error::other(error)),
    };
    let (sender, answer) = oneshot::channel();
    let request = Request { method: head.method, uri: head.uri, headers: head.headers, body };
    inbox.send((request, sender)).await.map_err(|_| closed())?;
    let (body, reply) = match answer.await.map_err(|_| closed())? {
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
