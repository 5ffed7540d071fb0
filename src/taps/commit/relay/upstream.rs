//! What all connections to one of a trial's servers have in common.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::sync::Notify;

use crate::runtime::StoreKind;
use crate::sandbox::{Network, clock};
use crate::support::activity::Activity;
use crate::taps::commit::exchange::Write;

/// A server that is found asleep so often in a row, this far apart, waits for a lock or for data.
const LOOKS: (u32, Duration) = (4, Duration::from_millis(10));
const MOST_IDLE: usize = 1000;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub enum Route {
    /// A port of the trial. The clock sees the server work.
    Inside(Network, u16),
    /// A socket, and the process behind it.
    Outside(PathBuf, Arc<AtomicI32>),
}

/// By session, what each has written and not yet committed.
pub type Transactions = Arc<Mutex<HashMap<Vec<u8>, Write>>>;

pub struct Upstream {
    pub kind: StoreKind,
    pub route: Route,
    pub(super) transactions: Transactions,
    /// The requests that have changed nothing since the store last changed, such as empty polls.
    idle: Mutex<HashSet<Vec<String>>>,
    /// A reply has come or a connection has closed, which may have freed a lock.
    pub(super) stirred: Notify,
}

impl Upstream {
    pub fn new(kind: StoreKind, route: Route) -> Arc<Self> {
        Arc::new(Self { kind, route, transactions: Arc::default(), idle: Mutex::default(), stirred: Notify::new() })
    }

    pub async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let _work = Activity::current().work();
        Ok(match &self.route {
            Route::Inside(network, port) => {
                let stream = network.connect(*port).await?;
                stream.set_nodelay(true)?;
                Box::new(stream)
            }
            Route::Outside(socket, _) => Box::new(UnixStream::connect(socket).await?),
        })
    }

    pub(super) fn is_idle(&self, write: &Write) -> bool {
        self.idle.lock().unwrap().contains(&write.statements)
    }

    pub(super) fn note(&self, write: &Write, has_changed: bool) {
        let mut idle = self.idle.lock().unwrap();
        if has_changed || idle.len() > MOST_IDLE {
            idle.clear();
        } else {
            idle.insert(write.statements.clone());
        }
    }

    /// Keeps the clock from jumping while the server works on a request. It never ends.
    pub(super) async fn attend<T>(&self) -> T {
        let Route::Outside(_, process) = &self.route else { return std::future::pending().await };
        loop {
            let (work, mut asleep) = (Activity::current().work(), 0);
            while asleep < LOOKS.0 {
                tokio::time::sleep(LOOKS.1).await;
                asleep = if clock::is_asleep(process.load(SeqCst)) { asleep + 1 } else { 0 };
            }
            drop(work);
            self.stirred.notified().await;
        }
    }
}
