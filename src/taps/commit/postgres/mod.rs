//! A proxy in front of a trial's database. It shows the commits, and puts each session on the world's clock.

mod frame;
mod link;
mod session;

use std::io;

use tokio::net::TcpStream;

use self::link::Link;
use self::session::Session;
use super::exchange::Inbox;

pub use link::Upstream;

/// Without an inbox, nothing is held. An error ends the session, and the client sees its connection close.
pub async fn carry(client: TcpStream, upstream: Upstream, inbox: Option<Inbox>) -> io::Result<()> {
    Session::new(Link::open(client, upstream).await?, inbox).serve().await
}
