//! Tells by its first bytes what a connection speaks: a proxy's CONNECT, TLS or plain HTTP. In SMTP the
//! server speaks first, so that is known by the port.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::HOST;
use hyper::http::uri::Authority;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::caller::{Caller, Stream, Target};
use super::rules::Expected;
use super::{smtp, tls};
use crate::support::limits;
use crate::world::{Request, serve_http};

/// How long a client on an unknown port may say nothing, before it counts as waiting for the server.
const SILENCE: Duration = Duration::from_secs(5);

const UNKNOWN: &str = "the client speaks neither HTTP/1 nor SMTP. \
    If the app must reach this host, add it to `leave_alone` in adapter.toml, or else to `ignore_hosts`";

enum Opening {
    Nothing,
    Tls,
    Connect(Authority),
    Http,
    Other,
}

pub async fn serve(mut stream: Stream, expected: Expected, caller: Arc<Caller>) {
    let mut target = Target { expected, host: None, port: None };
    let (mut tunnelled, mut encrypted) = (false, false);
    while !matches!(target.expected, Expected::Smtp | Expected::Smtps) {
        let mut reader = BufReader::new(stream);
        let mut line = Vec::new();
        let opening = match target.expected {
            Expected::Web => opening(&mut reader, &mut line).await,
            _ => timeout(SILENCE, opening(&mut reader, &mut line)).await.unwrap_or(Opening::Other),
        };
        match opening {
            Opening::Connect(to) if !tunnelled && !encrypted => {
                let Some(()) = open_tunnel(&mut reader).await else { return };
                let port = to.port_u16().unwrap_or(443);
                target =
                    Target { expected: caller.rules.ports.expected(port), host: Some(name(&to)), port: Some(port) };
                (stream, tunnelled) = (Box::new(reader), true);
            }
            Opening::Tls if !encrypted => {
                let Some(inner) = tls::accept(Box::new(reader), &mut target, &caller).await else { return };
                (stream, encrypted) = (inner, true);
            }
            Opening::Http => {
                let (rest, writer) = tokio::io::split(reader);
                return http(Box::new(tokio::io::join(Cursor::new(line).chain(rest), writer)), target, caller).await;
            }
            Opening::Nothing if encrypted => return caller.abandoned(target.host.unwrap_or_default()).await,
            Opening::Nothing if target.expected == Expected::Web => return,
            _ => return caller.garbled(&target, UNKNOWN).await,
        }
    }
    smtp::serve(stream, target, &caller).await;
}

/// Takes the first line, for as long as it can be one of HTTP.
async fn opening(reader: &mut BufReader<Stream>, line: &mut Vec<u8>) -> Opening {
    if reader.fill_buf().await.is_ok_and(|bytes| bytes.first() == Some(&tls::HANDSHAKE)) {
        return Opening::Tls;
    }
    while !line.ends_with(b"\n") {
        let Ok(byte) = reader.read_u8().await else { return Opening::Nothing };
        line.push(byte);
        let in_method = !line.iter().take(16).any(|&byte| byte == b' ');
        let fits = if in_method { byte.is_ascii_uppercase() } else { byte >= b' ' || byte.is_ascii_whitespace() };
        if !fits || line.len() > limits::LINE {
            return Opening::Other;
        }
    }
    match Vec::from_iter(String::from_utf8_lossy(line).split_ascii_whitespace())[..] {
        ["CONNECT", to, "HTTP/1.0" | "HTTP/1.1"] => to.parse().map_or(Opening::Other, Opening::Connect),
        [_, _, "HTTP/1.0" | "HTTP/1.1"] => Opening::Http,
        _ => Opening::Other,
    }
}

/// Passes over the headers of a CONNECT, and agrees to it. The tunnel ends here.
async fn open_tunnel(reader: &mut BufReader<Stream>) -> Option<()> {
    let mut headers = (&mut *reader).take(limits::LINE as u64).split(b'\n');
    while !headers.next_segment().await.ok()??.trim_ascii().is_empty() {}
    reader.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()
}

async fn http(stream: Stream, target: Target, caller: Arc<Caller>) {
    let ask = |mut request: Request| {
        let named = request.uri.authority().cloned().or_else(|| request.header(HOST.as_str())?.parse().ok());
        let host = named.as_ref().map(name).or_else(|| target.host.clone());
        // A request to this machine is one to the world's own address.
        request.host = host.filter(|host| !["127.0.0.1", "localhost", "::1", "0.0.0.0"].contains(&host.as_str()));
        caller.ask(request)
    };
    if let Err(why) = serve_http(stream, ask).await {
        caller.garbled(&target, &why).await;
    }
}

fn name(authority: &Authority) -> String {
    authority.host().trim_matches(['[', ']', '.']).to_ascii_lowercase()
}
