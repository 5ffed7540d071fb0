//! A proxy in front of a trial's database. It shows the commits, and puts each session on the world's clock.

mod frame;
mod link;
mod session;
mod sql;

use std::io;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use self::link::Link;
use self::session::Session;
use super::exchange::Inbox;
use crate::sandbox::Network;
use crate::support::activity::tracked;

pub use link::Upstream;

/// Returns a port on loopback, and the work of serving it. Without an inbox, nothing is held.
pub fn listen(
    network: &Network,
    upstream: Upstream,
    inbox: Option<Inbox>,
) -> io::Result<(u16, impl Future<Output = ()> + use<>)> {
    let listener = network.listen()?;
    let (port, listener) = (listener.local_addr()?.port(), TcpListener::try_from(listener)?);
    let serve = async move {
        let mut sessions = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            while sessions.try_join_next().is_some() {}
            sessions.spawn(tracked(carry(client, upstream.clone(), inbox.clone())));
        }
    };
    Ok((port, serve))
}

/// An error ends the session, and the client sees its connection close.
async fn carry(client: TcpStream, upstream: Upstream, inbox: Option<Inbox>) -> io::Result<()> {
    Session::new(Link::open(client, upstream).await?, inbox).serve().await
}
