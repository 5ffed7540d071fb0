//! The process behind a connection, and how what it sends is handed on.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

use super::credentials;
use super::journal::Journal;
use super::rules::{Expected, Rules};
use crate::support::secrets;
use crate::world::{Answer, Incoming, Reply, Request};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// What came through a door.
pub enum Heard {
    Request(Box<Incoming>),
    /// A connection could not be understood, so a send may have been lost.
    Garbled(String),
    /// A client gave up before it had sent anything, as one does that distrusts the certificate or dies.
    Abandoned {
        host: String,
    },
}

pub struct Caller {
    /// The number with which its door was opened.
    pub sender: usize,
    pub rules: Arc<Rules>,
    pub journal: Arc<Journal>,
    pub inbox: mpsc::Sender<(usize, Heard)>,
    /// The hosts to which it has made a request.
    pub reached: Mutex<HashSet<String>>,
}

/// Where a client meant to go.
#[derive(Clone)]
pub struct Target {
    pub expected: Expected,
    pub host: Option<String>,
    pub port: Option<u16>,
}

impl Caller {
    /// Nothing, if the connection is to close with no answer.
    pub async fn ask(&self, request: Request) -> Option<Answer> {
        secrets::learn_sent(credentials::sent_in(&request, &self.rules));
        if let Some(host) = &request.host {
            let path = request.uri.path();
            let reads_a_prompt = request.method == "GET" && self.rules.prompt_paths.iter().any(|it| path.contains(it));
            // Google's fonts are under the same domain as its APIs, for which a route may answer.
            if request.method == "GET" && path.starts_with("/css") && self.rules.lists(host) {
                return Some(Answer::Whole(Reply::new(200, "text/css", "/**/")));
            }
            if self.rules.ignores(host) && !reads_a_prompt {
                return Some(Answer::Whole(Reply::json(200, &serde_json::json!({}))));
            }
            self.reached.lock().ok()?.insert(host.clone());
        }
        let (sender, answer) = oneshot::channel();
        self.tell(Heard::Request(Box::new((request, sender)))).await;
        answer.await.ok()
    }

    /// Fills in what the connection itself did not say, from the last one of its kind that a layer redirected.
    pub fn complete(&self, target: &Target) -> Target {
        let fits = |port| self.rules.ports.expected(port) == target.expected;
        let dialled = target.port.is_none().then(|| self.journal.last_dial(fits)).flatten();
        let (host, port) = dialled.unzip();
        Target { expected: target.expected, host: target.host.clone().or(host), port: target.port.or(port) }
    }

    pub async fn garbled(&self, target: &Target, why: &str) {
        let Target { host, port, .. } = self.complete(target);
        let host = host.unwrap_or_else(|| "an unknown host".to_owned());
        if !self.rules.ignores(&host) {
            let port = port.map(|port| format!(" on port {port}")).unwrap_or_default();
            self.tell(Heard::Garbled(format!("a connection to {host}{port} failed: {why}"))).await;
        }
    }

    /// A pool may open a connection that it never uses, but not as its only one.
    pub async fn abandoned(&self, host: String) {
        if !self.rules.ignores(&host) && self.reached.lock().is_ok_and(|hosts| !hosts.contains(&host)) {
            self.tell(Heard::Abandoned { host }).await;
        }
    }

    async fn tell(&self, heard: Heard) {
        // Nobody listens once the interception is over.
        let _ = self.inbox.send((self.sender, heard)).await;
    }
}
