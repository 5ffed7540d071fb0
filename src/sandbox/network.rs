//! The network that a trial's processes are on, and the sockets there that belong to the trial.

use std::collections::HashSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpSocket, TcpStream, UnixListener};

const BACKLOG: u32 = 1024;
/// Sockets are made this many at a time, unless the limit on open files is below the next.
const SPARE: usize = 8;
const MANY_FILES: u64 = 256;

/// By default, the machine's.
#[derive(Clone, Default)]
pub struct Network(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Its namespace, and a socket in that through which the kernel lists the others.
    private: Option<(OwnedFd, Mutex<OwnedFd>)>,
    own: Mutex<Own>,
    /// Sockets that were made on it ahead, since entering it takes a thread.
    spare: Mutex<Vec<TcpSocket>>,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
#[derive(Default)]
pub(super) struct Own {
    /// By inode.
    pub sockets: HashSet<u64>,
    /// Those of its processes' sockets that are on the machine's network, although the trial has its own.
    pub outside: HashSet<u64>,
    /// Those that have been connected to something else than they asked for.
    pub led: HashSet<u64>,
    /// Those that are the trial's, were, or are about to be.
    pub ports: HashSet<u16>,
    /// Of Unix sockets. An abstract one begins with `@`.
    pub names: HashSet<std::path::PathBuf>,
}

impl Network {
    #[cfg(target_os = "linux")]
    pub(super) fn private(namespace: OwnedFd, tables: OwnedFd) -> Self {
        Self(Arc::new(Shared { private: Some((namespace, Mutex::new(tables))), ..Shared::default() }))
    }

    pub(super) fn namespace(&self) -> Option<&OwnedFd> {
        self.0.private.as_ref().map(|(namespace, _)| namespace)
    }

    pub(super) fn tables(&self) -> Option<&Mutex<OwnedFd>> {
        self.0.private.as_ref().map(|(_, tables)| tables)
    }

    pub(super) fn own(&self) -> std::sync::MutexGuard<'_, Own> {
        self.0.own.lock().unwrap()
    }

    /// A socket stays on the network on which it was made, so make each in here.
    pub fn inside<T: Send>(&self, make: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        match self.namespace() {
            #[cfg(target_os = "linux")]
            Some(namespace) => super::linux::on_thread(|| super::linux::join(namespace).and_then(|()| make())),
            _ => make(),
        }
    }

    fn socket(&self) -> io::Result<TcpSocket> {
        let mut spare = self.0.spare.lock().unwrap();
        if spare.is_empty() && self.namespace().is_some() {
            let is_tight = getrlimit(Resource::Nofile).current.is_some_and(|files| files < MANY_FILES);
            let count = if is_tight { 1 } else { SPARE };
            *spare = self.inside(|| (0..count).map(|_| TcpSocket::new_v4()).collect())?;
        }
        spare.pop().map_or_else(TcpSocket::new_v4, Ok)
    }

    /// On a free port of loopback, which the trial's processes may connect to.
    pub fn listen(&self) -> io::Result<TcpListener> {
        let socket = self.socket()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(BACKLOG)?.into_std()?;
        self.adopt(&listener)?;
        self.claim(listener.local_addr()?.port());
        Ok(listener)
    }

    /// The same for an abstract Unix socket.
    pub fn listen_at(&self, name: &str) -> io::Result<UnixListener> {
        let runtime = tokio::runtime::Handle::current();
        self.own().names.insert(format!("@{name}").into());
        self.inside(|| {
            let _inside = runtime.enter();
            UnixListener::bind(format!("\0{name}"))
        })
    }

    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        self.socket()?.connect((Ipv4Addr::LOCALHOST, port).into()).await
    }

    /// Notes that one of the trial's processes is given this port.
    pub fn claim(&self, port: u16) {
        self.own().ports.insert(port);
    }

    pub(super) fn has_port(&self, port: u16) -> bool {
        self.own().ports.contains(&port)
    }

    pub(super) fn adopt(&self, socket: impl AsFd) -> io::Result<()> {
        self.own().sockets.insert(rustix::fs::fstat(socket)?.st_ino);
        Ok(())
    }
}
