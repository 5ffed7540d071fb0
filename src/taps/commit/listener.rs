//! The port at which a worker, or the hooks, reach one of the trial's servers.

use std::io;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::sandbox::Network;
use crate::support::activity::carrying;

/// Returns a port on loopback, and the work of serving it.
pub fn listen<F: Future<Output = io::Result<()>> + Send + 'static, C: Fn(TcpStream) -> F>(
    network: &Network,
    carry: C,
) -> io::Result<(u16, impl Future<Output = ()> + use<F, C>)> {
    let listener = network.listen()?;
    let (port, listener) = (listener.local_addr()?.port(), TcpListener::try_from(listener)?);
    let serve = async move {
        let mut sessions = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            while sessions.try_join_next().is_some() {}
            sessions.spawn(carrying(carry(client)));
        }
    };
    Ok((port, serve))
}
