//! Hears of SQLite's commits from the preloaded library. preload/sqlite.c describes the exchange.

use std::io;
use std::path::Path;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::task::JoinSet;

use super::held::{Commit, Inbox};
use crate::sandbox::Network;
use crate::support::activity::tracked;

/// Linux allows no longer path.
const LONGEST_PATH: u64 = 4096;

/// Returns the value for `KILLPOINT_COMMITS`, and the work of listening.
pub fn listen(network: &Network, inbox: Inbox) -> io::Result<(String, impl Future<Output = ()> + use<>)> {
    let name = format!("killpoint-{:032x}", rand::random::<u128>());
    let listener = network.listen_at(&name)?;
    let serve = async move {
        let mut links = JoinSet::new();
        while let Ok((link, _)) = listener.accept().await {
            while links.try_join_next().is_some() {}
            // The name is no secret from other users.
            if link.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()) {
                links.spawn(tracked(carry(link, inbox.clone())));
            }
        }
    };
    Ok((name, serve))
}

/// Closing the link lets the thread go on.
async fn carry(link: UnixStream, inbox: Inbox) -> Option<()> {
    let (mut link, mut path) = (BufReader::new(link), Vec::new());
    (&mut link).take(LONGEST_PATH).read_until(0, &mut path).await.ok()?;
    let path = String::from_utf8_lossy(path.strip_suffix(&[0])?).into_owned();
    // SQLite removes a temporary database as it opens it, so nothing in one outlives a kill.
    if path.ends_with(" (deleted)") {
        return None;
    }
    let database = Path::new(&path).file_name()?.to_string_lossy().into_owned();
    let leave = Commit::ask(&inbox, database, Vec::new()).await?;
    link.write_u8(0).await.ok()?;
    link.read_u8().await.ok()?;
    leave.done().await
}
