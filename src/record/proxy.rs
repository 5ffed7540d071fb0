//! Serves the app to its user, and notes each exchange. A reply passes through as it comes.

use std::collections::BTreeMap;
use std::convert::Infallible;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, CONTENT_TYPE, IF_MODIFIED_SINCE, IF_NONE_MATCH, SET_COOKIE};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, client, server};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::fence;
use super::recording::{Tape, Visit};
use crate::sandbox::Network;
use crate::support::console::{FAINT, aside, paint};
use crate::support::{limits, text};
use crate::trial::client::server::parse_reply;

type Body = UnsyncBoxBody<Bytes, hyper::Error>;

#[derive(Clone)]
pub struct AppAddress {
    pub network: Network,
    /// The port on which the app listens, once it does.
    pub port: watch::Receiver<Option<u16>>,
    /// Its pages may reach nothing but itself.
    pub is_fenced: bool,
}

/// Words in the content types of pages and what they load.
const ASSETS: [&str; 8] = ["html", "css", "script", "image/", "font", "audio/", "video/", "wasm"];

pub async fn serve(listener: TcpListener, upstream: AppAddress, tape: Tape) -> std::io::Result<Infallible> {
    loop {
        let (stream, _) = listener.accept().await?;
        let (upstream, tape) = (upstream.clone(), tape.clone());
        let service = hyper::service::service_fn(move |request| {
            let passed = pass(request, upstream.clone(), tape.clone());
            async { Ok::<_, Infallible>(passed.await.unwrap_or_else(|error| failure(&error))) }
        });
        tokio::spawn(
            server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades(),
        );
    }
}

fn failure(error: &anyhow::Error) -> Response<Body> {
    let said = Full::from(format!("killpoint record: {error:#}\n"));
    let mut response = Response::new(said.map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response
}

async fn pass(mut request: Request<Incoming>, mut upstream: AppAddress, tape: Tape) -> Result<Response<Body>> {
    let port = upstream.port.wait_for(Option::is_some).await?.unwrap_or_default();
    let upgrade = hyper::upgrade::on(&mut request);
    let (mut head, body) = request.into_parts();
    let body = Limited::new(body, limits::REQUEST_BODY).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
    if head.uri.path() == fence::REPORTS {
        fence::tell(&body);
        return Ok(Response::default());
    }
    // Every reply must come whole and readable.
    for name in [ACCEPT_ENCODING, IF_NONE_MATCH, IF_MODIFIED_SINCE] {
        head.headers.remove(name);
    }
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), lossy(value.as_bytes())));
    let mut tap = Tap::new(tape, head.method.to_string(), head.uri.to_string(), headers.collect(), &body);

    let stream = upstream.network.connect(port).await.context("the app takes no connection")?;
    let (mut sender, connection) = client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    let request = Request::from_parts(head, Full::new(body));
    let mut response = sender.send_request(request).await.context("the app gave no answer")?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        tokio::spawn(join(upgrade, hyper::upgrade::on(&mut response)));
    }
    tap.begin(&response);
    if upstream.is_fenced {
        fence::put_up(response.headers_mut());
    }
    Ok(response.map(|body| {
        let frames = stream::unfold((BodyStream::new(body), tap), |(mut frames, mut tap)| async {
            let frame = frames.next().await;
            match &frame {
                Some(Ok(frame)) => frame.data_ref().into_iter().for_each(|data| tap.keep(data)),
                Some(Err(_)) => {}
                None => tap.is_whole = true,
            }
            Some((frame?, (frames, tap)))
        });
        StreamBody::new(frames).boxed_unsync()
    }))
}

/// A WebSocket, such as that of a page's hot reload, works and is not recorded.
async fn join(user: OnUpgrade, app: OnUpgrade) -> Result<()> {
    let (user, app) = tokio::try_join!(user, app)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(user), &mut TokioIo::new(app)).await?;
    Ok(())
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// One visit on the tape. It is complete when this is dropped, however the exchange ends.
struct Tap {
    tape: Tape,
    index: usize,
    /// Nothing for an asset.
    reply: Option<Vec<u8>>,
    is_whole: bool,
}

impl Tap {
    fn new(tape: Tape, method: String, target: String, headers: BTreeMap<String, String>, body: &[u8]) -> Self {
        let mut recording = tape.open();
        let (began, index) = (recording.tick(), recording.visits.len());
        recording.size += body.len();
        recording.visits.push(Visit { began, method, target, headers, body: body.to_vec(), ..Visit::default() });
        drop(recording);
        Self { tape, index, reply: None, is_whole: false }
    }

    fn begin(&mut self, response: &Response<Incoming>) {
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| lossy(kind.as_bytes())).unwrap_or_default();
        self.reply = (!ASSETS.iter().any(|word| kind.contains(word))).then(Vec::new);
        let cookies = response.headers().get_all(SET_COOKIE).iter();
        let mut recording = self.tape.open();
        let Some(visit) = recording.visits.get_mut(self.index) else { return };
        visit.status = response.status().as_u16();
        visit.is_stream = kind.contains("event-stream");
        visit.is_endless = visit.is_stream;
        visit.cookies = cookies.filter_map(|set| Some(lossy(set.as_bytes()).split_once('=')?.0.to_owned())).collect();
        if visit.writes() {
            aside(paint(FAINT, text::line(&format!("  you:   {} got {}", visit.line(), visit.status))));
        }
    }

    fn keep(&mut self, data: &[u8]) {
        self.reply.iter_mut().for_each(|reply| reply.extend(data));
        self.reply.take_if(|reply| reply.len() > limits::REQUEST_BODY);
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let reply = self.reply.as_deref().map(parse_reply).unwrap_or_default();
        let mut recording = self.tape.open();
        let ended = Some(recording.tick());
        recording.size += self.reply.as_ref().map_or(0, Vec::len);
        if let Some(visit) = recording.visits.get_mut(self.index) {
            (visit.ended, visit.reply) = (ended, reply);
            visit.is_endless &= !self.is_whole;
        }
    }
}
