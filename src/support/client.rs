//! A plain HTTP client for loopback. It starts in no time, which one with TLS and proxies does not.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{HeaderMap, Method, Request};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};

use crate::support::activity::{Activity, tracked};
use crate::support::limits;

/// Longer than any hold: the controller ends a worker that takes too long.
pub const FOR_EVER: Duration = Duration::from_secs(24 * 3600);

pub struct Client {
    /// Host and port.
    authority: String,
    /// A connection whose last exchange ended well.
    idle: Option<SendRequest<Full<Bytes>>>,
    /// For its only connection.
    socket: Option<TcpSocket>,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { authority: url.trim_start_matches("http://").to_owned(), idle: None, socket: None }
    }

    /// Makes one connection, from this socket, and ends it with a reset. One that is closed in order keeps the
    /// server's port in use for a minute, and a new server that does not ask to reuse it cannot start.
    pub fn once(self, socket: TcpSocket) -> Self {
        Self { socket: Some(socket), ..self }
    }

    /// Makes one attempt. An error means that the request may or may not have arrived.
    pub async fn send(
        &mut self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Response> {
        let headers = Vec::from_iter(headers.iter().copied().chain(body.map(|_| ("content-type", "application/json"))));
        self.send_bytes(method, path, &headers, body.map(Value::to_string).unwrap_or_default().into(), timeout).await
    }

    pub async fn send_bytes(
        &mut self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
        timeout: Duration,
    ) -> Result<Response> {
        let own = [("host", &*self.authority)].into_iter().filter(|_| headers.iter().all(|(name, _)| *name != "host"));
        let mut request = Request::builder().method(method).uri(path);
        for (name, value) in own.chain(headers.iter().copied()) {
            request = request.header(name, value);
        }
        let request = request.body(Full::from(body))?;
        tokio::time::timeout(timeout, self.exchange(request)).await.context("no answer in time")?
    }

    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> Result<Response> {
        let mut idle = self.idle.take();
        if let Some(connection) = &mut idle
            && connection.ready().await.is_err()
        {
            idle = None;
        }
        let mut connection = match idle {
            Some(connection) => connection,
            None => {
                // A server that has accepted and waits for the request looks idle.
                let _work = Activity::current().work();
                let is_abrupt = self.socket.is_some();
                let stream = match self.socket.take() {
                    Some(socket) => socket.connect(self.authority.parse()?).await?,
                    None => TcpStream::connect(&self.authority).await?,
                };
                stream.set_nodelay(true)?;
                if is_abrupt {
                    stream.set_zero_linger()?;
                }
                let (connection, driver) = http1::handshake(TokioIo::new(stream)).await?;
                match is_abrupt {
                    true => drop(tokio::spawn(tracked(driver.without_shutdown()))),
                    false => drop(tokio::spawn(tracked(driver))),
                }
                connection
            }
        };
        let (head, body) = connection.send_request(request).await?.into_parts();
        let body =
            Limited::new(body, limits::REQUEST_BODY).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
        self.idle = Some(connection);
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body })
    }
}

/// For an address that may be anywhere: with TLS, and the user's proxies and certificates.
pub fn internet() -> reqwest::ClientBuilder {
    // An error means that an earlier call has done this.
    let _ = ciphers().install_default();
    reqwest::Client::builder()
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is slow to build")]
pub fn ciphers() -> CryptoProvider {
    ring::default_provider()
}

/// Text as one segment of a path, or as a value in a query.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
