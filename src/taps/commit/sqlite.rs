//! Hears of SQLite's commits from the preloaded library. preload/sqlite.c describes the exchange.

use std::io;
use std::path::Path;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::task::JoinSet;

use super::exchange::{Commit, Inbox, Write};
use super::pages::Pages;
use crate::sandbox::Network;
use crate::support::activity::tracked;

/// Linux allows no longer path.
const LONGEST_PATH: u64 = 4096;
/// The answers to a commit.
const GO: u8 = 0;
const FAIL: u8 = 1;
const SEEM_TO_FAIL: u8 = 2;

/// Returns the value for `KILLPOINT_COMMITS`, and the work of listening. Write locks are told of only `with_locks`.
pub fn listen(
    network: &Network,
    inbox: Inbox,
    with_locks: bool,
) -> io::Result<(String, impl Future<Output = ()> + use<>)> {
    let name = format!("killpoint-{:032x}{}", rand::random::<u128>(), if with_locks { "+locks" } else { "" });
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
    let pid = link.peer_cred().ok()?.pid().unwrap_or_default();
    let (mut link, mut path, mut head) = (BufReader::new(link), Vec::new(), [0; 16]);
    link.read_exact(&mut head).await.ok()?;
    (&mut link).take(LONGEST_PATH).read_until(0, &mut path).await.ok()?;
    let path = String::from_utf8_lossy(path.strip_suffix(&[0])?).into_owned();
    // SQLite removes a temporary database as it opens it, so nothing in one outlives a kill.
    if path.ends_with(" (deleted)") {
        return None;
    }
    let database = Path::new(&path).file_name()?.to_string_lossy().into_owned();
    let (at, page, kind) = (head[..8].try_into().ok()?, head[8..12].try_into().ok()?, head[12]);
    // The app's view of the files may be its own.
    let file = format!("/proc/{pid}/root{path}");
    let pages = || match kind {
        b'W' => Pages::of_log(&file, u64::from_ne_bytes(at), u32::from_ne_bytes(page)),
        _ => Pages::of_journal(&file),
    };
    let tables = || pages().and_then(|pages| pages.tables()).unwrap_or_default();
    let write = (kind != b'L').then(|| Write { database, tables: tables(), wal: kind == b'W', ..Write::default() });
    let Some(leave) = Commit::ask(&inbox, write).await else { return link.write_u8(FAIL).await.ok() };
    link.write_u8(if leave.is_doomed { SEEM_TO_FAIL } else { GO }).await.ok()?;
    link.read_u8().await.ok()?;
    leave.done().await
}
