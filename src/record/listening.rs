//! Finds the port on which the app listens. Many apps ignore `PORT`.

use std::collections::HashSet;
use std::fs;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::net::TcpStream;

use crate::process::Tree;

const PAUSE: Duration = Duration::from_millis(100);
/// An app may open another port first, so that one counts only after this many looks.
const PATIENCE: usize = 30;
/// The same where its command names the given port.
const LONG_PATIENCE: usize = 600;

/// `given` as soon as it takes a connection, or else a port that one of the app's own processes holds.
pub async fn wait(given: u16, is_named: bool, tree: Tree) -> u16 {
    let mut looks = 0;
    loop {
        if TcpStream::connect((Ipv4Addr::LOCALHOST, given)).await.is_ok() {
            return given;
        }
        if let Some(other) = ports_of(tree).into_iter().min() {
            looks += 1;
            if looks > if is_named { LONG_PATIENCE } else { PATIENCE } {
                return other;
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Empty where there is no /proc.
fn ports_of(tree: Tree) -> Vec<u16> {
    const LISTENS: &str = "0A";
    let folders = tree.processes().into_iter().map(|pid| format!("/proc/{}/fd", pid.as_raw_nonzero()));
    let files = folders.flat_map(fs::read_dir).flatten().flatten().flat_map(|file| fs::read_link(file.path()));
    let own: HashSet<String> = files.map(|file| file.to_string_lossy().into_owned()).collect();
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let port = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, address, _, LISTENS, _, _, _, _, _, inode, ..] if own.contains(&format!("socket:[{inode}]")) => {
            u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok()
        }
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}
