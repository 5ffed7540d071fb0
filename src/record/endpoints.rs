//! Finds where the app takes the webhooks of the vendors that it has used. Replays then show whether it needs them.

use std::time::Duration;

use anyhow::{Result, ensure};
use hyper::Method;
use indexmap::IndexMap;

use super::recording::{Answered, AppRecording, SeenEndpoint, Tape};
use super::stand_in::Vendors;
use crate::sandbox::Network;
use crate::support::client::Client;
use crate::support::{text, value};

const PREFIXES: [&str; 3] = ["", "/api", "/api/v1"];
/// With `*` for the vendor.
const PATHS: [&str; 9] = [
    "/webhooks/*",
    "/webhook/*",
    "/*/webhook",
    "/*/webhooks",
    "/*-webhook",
    "/*_webhook",
    "/hooks/*",
    "/webhook",
    "/webhooks",
];
/// No app serves it, so it shows how this one says that.
const NOWHERE: &str = "/killpoint/nowhere";
/// For all the paths together. A development server may compile each route that it is asked for.
const PATIENCE: Duration = Duration::from_secs(10);

/// Takes the vendors and paths of `--webhook`.
pub fn give(recording: &mut AppRecording, given: &[(String, String)]) -> Result<()> {
    for (vendor, path) in given {
        let all = Vendors::load(&[])?.case.workload.webhooks;
        let known = Vec::from_iter(all.iter().filter(|(_, it)| !it.events.is_empty()).map(|(name, _)| name));
        ensure!(known.contains(&vendor), "--webhook: {}", text::unknown("vendor", vendor, &known));
        ensure!(!recording.launch.is_terminal, "--webhook: only a server takes webhooks");
        recording.endpoints.insert(vendor.clone(), SeenEndpoint { path: Some(path.clone()), is_given: true });
    }
    Ok(())
}

/// Asks the app, which listens at `port`, at the usual paths. Each request is unsigned, and tells of nothing.
pub async fn look_for(tape: &Tape, vendors: &Vendors, network: &Network, port: u16) {
    let status = async |path: &str| {
        let socket = network.inside(tokio::net::TcpSocket::new_v4).ok()?;
        let mut client = Client::new(&format!("127.0.0.1:{port}")).once(socket);
        Some(client.send(Method::POST, path, &[], Some(&serde_json::json!({})), PATIENCE).await.ok()?.status)
    };
    let search = async {
        let wanted = senders(&tape.open(), vendors);
        for (vendor, has_address) in wanted {
            let mut found = has_address.then_some(None);
            let missing = if has_address { None } else { status(NOWHERE).await };
            for path in PREFIXES.iter().flat_map(|prefix| PATHS.map(|path| format!("{prefix}{path}"))) {
                let (is_named, path) = (path.contains('*'), path.replace('*', &vendor));
                if found.is_some() {
                    break;
                }
                let answer = status(&path).await.filter(|it| Some(*it) != missing);
                found = answer.filter(|it| is_endpoint(*it, is_named)).map(|_| Some(path));
            }
            tape.open().endpoints.extend(found.map(|path| (vendor, SeenEndpoint { path, is_given: false })));
        }
    };
    let _ = tokio::time::timeout(PATIENCE, search).await;
}

/// A path that names no vendor may be anyone's, so it must at least ask for a signature.
fn is_endpoint(status: u16, is_named: bool) -> bool {
    matches!(status, 400 | 401 | 403) || is_named && matches!(status, 200..300 | 422 | 500)
}

/// The vendors that would tell of what the app has sent, each with whether the app told it where.
fn senders(recording: &AppRecording, vendors: &Vendors) -> IndexMap<String, bool> {
    let mut all = IndexMap::new();
    for sent in &recording.outgoing {
        let Answered::Provider { name, payload, .. } = &sent.answered else { continue };
        for (vendor, webhook) in &vendors.case.workload.webhooks {
            if webhook.events.iter().any(|event| event.route == *name) && !recording.endpoints.contains_key(vendor) {
                let has_address = webhook.callback.as_ref().is_some_and(|field| value::at(payload, field).is_some());
                *all.entry(vendor.clone()).or_default() |= has_address;
            }
        }
    }
    all
}
