//! A relay in front of Temporal's server. Its clients speak gRPC, with many calls at once on one connection. A call's
//! name says whether it can change a workflow, and its status whether it did.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self as client, SendRequest};
use hyper::server::conn::http2 as server;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::exchange::{Inbox, Pending, Write};
use super::relay::Upstream;
use super::tasks::Tasks;
use crate::runtime::StoreKind;

const SERVICE: &str = "/temporal.api.workflowservice.v1.WorkflowService/";
const STATUS: &str = "grpc-status";
const UNAVAILABLE: &str = "14";

/// How the names of the calls that write begin, by the word for them in a point. Polls and heartbeats only hold a lease.
const WRITES: [(&str, &[&str]); 4] = [
    ("workflow_task", &["RespondWorkflowTaskCompleted"]),
    ("activity", &["RespondActivityTask", "StartActivity"]),
    ("schedule", &["CreateSchedule", "UpdateSchedule", "PatchSchedule", "DeleteSchedule"]),
    (
        "workflow",
        &[
            "StartWorkflow",
            "Signal",
            "UpdateWorkflow",
            "ExecuteMultiOperation",
            "RequestCancelWorkflow",
            "TerminateWorkflow",
            "ResetWorkflow",
        ],
    ),
];

type Reply = Response<BoxBody<Bytes, hyper::Error>>;

/// Without an inbox, nothing is held. The session ends with either of its connections.
pub async fn carry(app: TcpStream, upstream: Arc<Upstream>, inbox: Option<Inbox>) -> io::Result<()> {
    app.set_nodelay(true)?;
    let (tasks, run) = Tasks::new();
    let (temporal, connection) =
        client::handshake(tasks.clone(), TokioIo::new(upstream.connect().await?)).await.map_err(io::Error::other)?;
    let answer = service_fn(move |call| {
        let passed = pass(call, temporal.clone(), inbox.clone());
        async { passed.await.or_else(|_| unavailable()) }
    });
    tokio::select! {
        ended = server::Builder::new(tasks).serve_connection(TokioIo::new(app), answer) => ended.map_err(io::Error::other),
        ended = connection => ended.map_err(io::Error::other),
        () = run => Ok(()),
    }
}

async fn pass(
    call: Request<Incoming>,
    mut temporal: SendRequest<Incoming>,
    inbox: Option<Inbox>,
) -> anyhow::Result<Reply> {
    let Some((write, inbox)) = write_of(call.uri().path()).zip(inbox) else {
        return Ok(temporal.send_request(call).await?.map(BodyExt::boxed));
    };
    let pending = Pending::begin(&inbox, write, true).await?;
    let (head, body) = temporal.send_request(call).await?.into_parts();
    // A refusal has its status in its head, and no body.
    if head.headers.contains_key(STATUS) {
        return Ok(Response::from_parts(head, body.boxed()));
    }
    let body = body.collect().await?;
    if body.trailers().and_then(|trailers| trailers.get(STATUS)).is_some_and(|status| status == "0") {
        pending.done().await?;
    }
    Ok(Response::from_parts(head, body.map_err(|never| match never {}).boxed()))
}

/// What a client makes of a lost connection.
fn unavailable() -> hyper::http::Result<Reply> {
    let head = Response::builder().header("content-type", "application/grpc").header(STATUS, UNAVAILABLE);
    head.body(Empty::new().map_err(|never| match never {}).boxed())
}

fn write_of(path: &str) -> Option<Write> {
    let name = path.strip_prefix(SERVICE)?;
    let (table, _) = WRITES.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)))?;
    let mut write = Write::uncertain(StoreKind::Temporal.name());
    write.add(name.to_owned(), [(*table).to_owned()]);
    Some(write)
}
