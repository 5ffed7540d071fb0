//! The user and the reviewer of an app that is a server. The driver lives in the controller, so it
//! outlives every kill. It behaves as a person does: it repeats a request that got no answer or a 5xx,
//! and never one that was acknowledged.

mod click;
mod connection;
mod memory;
mod notice;
mod pace;
pub mod path;
mod port;
mod reading;
mod reply;
mod request;
mod template;
mod tempo;
mod visit;

use std::sync::Arc;

use anyhow::Result;

pub use connection::Connection;
pub use memory::Delivery;
pub use notice::Notice;
pub use port::Port;
pub use reading::calls_at;
pub use reply::parse as parse_reply;

use self::memory::Memory;
use self::pace::Pace;
use self::visit::Visit;
use crate::sandbox::clock::policy::Allowance;
use crate::spec::adapter::{Manifest, Server};
use crate::spec::scenario::{Case, Job};
use crate::support::period::Period;
use crate::taps::boundary::Inbox;

pub struct Driver {
    server: Arc<Server>,
    timeout: Period,
    case: Arc<Case>,
    inbox: Inbox,
    memory: Memory,
}

impl Driver {
    /// Nothing if the app is no server.
    pub fn new(manifest: &Manifest, case: &Arc<Case>, inbox: &Inbox) -> Option<Self> {
        Some(Self {
            server: Arc::new(manifest.server.clone()?),
            timeout: manifest.timeout,
            case: case.clone(),
            inbox: inbox.clone(),
            memory: Memory::new(),
        })
    }

    /// Starts the job or delivers its decisions, and watches it until it is at rest. It gives nothing if
    /// the connection is hung up.
    pub fn visit(
        &self,
        connection: &mut Connection,
        job: Job,
        deliveries: Vec<Delivery>,
        notices: Vec<Notice>,
        allowance: Allowance,
    ) -> impl Future<Output = Option<Result<()>>> + use<> {
        let line = connection.call();
        let visit = Visit {
            server: self.server.clone(),
            case: self.case.clone(),
            inbox: self.inbox.clone(),
            memory: self.memory.clone(),
            pace: Pace::new(&self.server, self.timeout, allowance, connection.tempo.clone(), line.held),
            target: line.target,
            is_first: line.is_first,
            is_return: line.is_return,
            job,
            notices,
        };
        async move {
            tokio::select! {
                biased;
                _ = line.hung_up => None,
                result = visit.make(&deliveries) => Some(result),
            }
        }
    }
}
