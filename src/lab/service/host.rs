//! `killpoint service-worker COMMAND`: serves on loopback for as long as the adapter's command runs.

use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::task::{LocalSet, spawn_local};

use super::api::ServiceApi;
use super::mcp;
use super::world::WorldClient;
use crate::support::limits;

/// Ends as the command does. Being its parent, the service is in its group, and one kill ends both.
pub async fn host(command: &[String]) -> Result<ExitCode> {
    let (program, args) = command.split_first().context("service-worker needs a command")?;
    let api = Rc::new(ServiceApi::new(WorldClient::from_env()?));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    let child = Command::new(program).args(args).env("KILLPOINT_SERVICE", url).spawn();
    let mut child = child.with_context(|| format!("cannot start `{}`", command.join(" ")))?;
    let tasks = LocalSet::new();
    let status = tokio::select! {
        status = child.wait() => status?,
        Err(error) = tasks.run_until(accept(listener, api)) => return Err(error),
    };
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

async fn accept(listener: TcpListener, api: Rc<ServiceApi>) -> Result<()> {
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let api = api.clone();
        // In a task of its own, a call goes on to its end when the SDK stops waiting for it.
        let handle = service_fn(move |request| {
            let task = spawn_local(respond(api.clone(), request));
            async { task.await? }
        });
        spawn_local(http1::Builder::new().serve_connection(TokioIo::new(stream), handle));
    }
}

async fn respond(api: Rc<ServiceApi>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let (status, body) = match request.method() {
        &Method::POST => match answer(&api, request).await {
            Ok(Some(body)) => (200, body.to_string()),
            Ok(None) => (202, String::new()),
            Err(error) => (500, json!({"error": format!("{error:#}")}).to_string()),
        },
        // To an MCP client this says that there is no stream of events to listen to.
        _ => (405, json!({"error": "every route is a POST"}).to_string()),
    };
    Ok(Response::builder().status(status).header("content-type", "application/json").body(body.into())?)
}

async fn answer(api: &ServiceApi, request: Request<Incoming>) -> Result<Option<Value>> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, limits::REQUEST_BODY).collect().await.map_err(anyhow::Error::from_boxed)?;
    let body = serde_json::from_slice(&body.to_bytes()).context("the body is not JSON")?;
    match head.uri.path() {
        "/mcp" => Ok(mcp::answer(&*api.service()?, &body).await),
        route => api.answer(route, body).await.map(Some),
    }
}
